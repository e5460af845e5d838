"""Counts how a step's answers end, which shows a chat template that does not fit."""

import re
from collections import defaultdict
from collections.abc import Iterable

from grpotop.model.audit import Question, Tally
from grpotop.samples.audit.final_answer import MARKED_ANSWER
from grpotop.samples.kept_texts import KeptText

# These are the tokens with which common chat templates end a turn or a text. A few more words must follow.
_TEXT_AFTER_END_TOKEN = re.compile(
    r"(<\|(?:im_end|eot_id|end_of_text|endoftext|end|return)\|>|<end_of_turn>|<eos>|<｜end▁of▁sentence｜>|</s>)"
    r"\s*[^<\s].{15}",
    re.DOTALL,
)
# A template opens a tag for the model. With thinking turned off, it also closes it.
_TAG_AT_END = re.compile(r"<(?P<name>\w{1,20})>\s*(?P<closing></(?P=name)>\s*)?$")
_PROMPT_ENDING_CHARACTERS = 40


class EndingCounts:
    """The counts for the texts that were kept of one step."""

    def __init__(self, texts: Iterable[KeptText]) -> None:
        self.tallies: dict[Question, Tally] = defaultdict(Tally)
        self.examples: dict[Question, str] = {}
        for text in texts:
            if text.completion:
                self._count_text_after_the_end(text.completion)
                self._count_unopened_tag(text.completion, text.prompt)

    def _count(self, question: Question, *, holds: bool) -> None:
        self.tallies[question] += Tally(int(holds), of=1)

    def _count_text_after_the_end(self, completion: str) -> None:
        end_token = _TEXT_AFTER_END_TOKEN.search(completion)
        self._count(Question.PAST_END_TOKEN, holds=end_token is not None)
        if end_token:
            self.examples[Question.PAST_END_TOKEN] = end_token[1]

        early_answer = MARKED_ANSWER.search(completion, 0, len(completion) // 2)
        is_heading = early_answer is not None and early_answer.lastgroup == "hashed"  # As in Markdown.
        self._count(Question.ANSWERED_EARLY, holds=early_answer is not None and not is_heading)

    def _count_unopened_tag(self, completion: str, prompt: str) -> None:
        tag = _TAG_AT_END.search(prompt[-_PROMPT_ENDING_CHARACTERS:])
        if tag is None:
            return
        opening = f"<{tag['name']}>"
        is_closed = bool(tag["closing"]) or f"</{tag['name']}>" in completion
        self._count(Question.UNOPENED_TAG, holds=is_closed and opening not in completion)
        self.examples[Question.UNOPENED_TAG] = opening
