"""Counts whether one step's right answers win, and how its answers end. `Question` defines each count."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from statistics import median_low
from typing import NamedTuple

from grpotop.interpret.vocabulary import names_the_outcome, possible_task_scores
from grpotop.model.audit import Question, StepAudit, Tally
from grpotop.model.sample import Sample
from grpotop.samples.final_answer import MARKED_ANSWER, ends_in_truth
from grpotop.samples.groups import reward_or_nan
from grpotop.samples.kept_texts import KeptText

# The values of the thresholds below are our own choice.

# A right answer usually scores 1. Some scorers give a wrong one a tenth of that for its format.
_PASSING_SCORE = 0.5
_FAILING_SCORE = 0.11
# Scores that differ by less than this are equal but for the rounding of a float32.
_ROUNDING = 1e-6

# These are the tokens with which common chat templates end a turn or a text. A few more words must follow.
_TEXT_AFTER_END_TOKEN = re.compile(
    r"(<\|(?:im_end|eot_id|end_of_text|endoftext|end|return)\|>|<end_of_turn>|<eos>|<｜end▁of▁sentence｜>|</s>)"
    r"\s*[^<\s].{15}",
    re.DOTALL,
)
# A template opens a tag for the model. With thinking turned off, it also closes it.
_TAG_AT_END = re.compile(r"<(?P<name>\w{1,20})>\s*(?P<closing></(?P=name)>\s*)?$")
_PROMPT_ENDING_CHARACTERS = 40


class _AuditedSample(NamedTuple):
    """What is kept of one sample until its group is complete."""

    identity: int
    """A hash of its text and its ground truth. Prompts with the same text may have different pictures."""
    has_text: bool
    reward: float
    is_right: bool | None


class Auditor:
    """Builds the audit of one step from its samples, which arrive one at a time."""

    def __init__(self) -> None:
        self._groups: dict[int, list[_AuditedSample]] = defaultdict(list)
        self._outcomes: dict[Question, list[bool]] = defaultdict(list)
        self._examples: dict[Question, str] = {}
        self._score_gap = 0.0

    def add(self, sample: Sample, group_key: int, text_hash: int) -> None:
        matches_truth = None
        if sample.ground_truth is not None:
            matches_truth = ends_in_truth(sample.completion, sample.ground_truth, sample.prompt)
        if matches_truth is not None:
            self._record_pay(sample, is_right=matches_truth)

        reward = reward_or_nan(sample)
        if math.isfinite(reward):
            identity = hash((text_hash, sample.ground_truth))
            is_right = _is_right_by_outcome(sample)
            if is_right is None:
                is_right = matches_truth
            self._groups[group_key].append(
                _AuditedSample(identity, bool(sample.completion), reward, is_right)
            )

    def audit(self, texts: Iterable[KeptText]) -> StepAudit:
        """Finish the step's counts. The questions about how answers end are asked of `texts` only."""
        for answers in self._groups.values():
            self._record_ranking(answers)
            self._record_copies(answers)
        for text in texts:
            self._record_ending(text)
        tallies = {question: Tally(sum(found), len(found)) for question, found in self._outcomes.items()}
        group_sizes = [len(answers) for answers in self._groups.values()]
        return StepAudit(tallies, self._examples, self._score_gap, median_low(group_sizes or [0]))

    def _record_pay(self, sample: Sample, *, is_right: bool) -> None:
        """Record how a sample was scored whose final answer is known to be right or wrong."""
        self._outcomes[Question.ENDS_IN_TRUTH].append(is_right)
        scores = _task_scores(sample)
        if not scores:
            return
        # If several components may score the task, any one of them can clear the scorer.
        if is_right:
            self._outcomes[Question.RIGHT_UNPAID].append(max(scores) <= _FAILING_SCORE)
        else:
            self._outcomes[Question.WRONG_PAID].append(min(scores) >= _PASSING_SCORE)

    def _record_ranking(self, answers: Sequence[_AuditedSample]) -> None:
        right = [answer.reward for answer in answers if answer.is_right]
        wrong = [answer.reward for answer in answers if answer.is_right is False]
        if right and wrong:
            self._outcomes[Question.INVERTED].append(max(wrong) > min(right) + _ROUNDING)

    def _record_copies(self, answers: Sequence[_AuditedSample]) -> None:
        copies = Counter(answer.identity for answer in answers if answer.has_text)
        for identity, count in copies.items():
            if count < 2:
                continue
            rewards = [answer.reward for answer in answers if answer.identity == identity]
            gap = max(rewards) - min(rewards)
            self._outcomes[Question.INCONSISTENT].append(gap > _ROUNDING)
            self._score_gap += gap

    def _record_ending(self, text: KeptText) -> None:
        completion = text.completion
        if not completion:
            return
        end_token = _TEXT_AFTER_END_TOKEN.search(completion)
        self._outcomes[Question.PAST_END_TOKEN].append(end_token is not None)
        if end_token:
            self._examples[Question.PAST_END_TOKEN] = end_token[1]

        early_answer = MARKED_ANSWER.search(completion, 0, len(completion) // 2)
        is_heading = early_answer is not None and early_answer.lastgroup == "hashed"  # As in Markdown.
        self._outcomes[Question.ANSWERED_EARLY].append(early_answer is not None and not is_heading)

        tag = _TAG_AT_END.search(text.prompt[-_PROMPT_ENDING_CHARACTERS:])
        if tag:
            opening = f"<{tag['name']}>"
            is_closed = bool(tag["closing"]) or f"</{tag['name']}>" in completion
            self._outcomes[Question.UNOPENED_TAG].append(is_closed and opening not in completion)
            self._examples[Question.UNOPENED_TAG] = opening


def _task_scores(sample: Sample) -> list[float]:
    """List the finite scores that a sample has from the components that may score the task."""
    scores = (sample.rewards[name] for name in possible_task_scores(tuple(sample.rewards)))
    return [score for score in scores if math.isfinite(score)]


def _is_right_by_outcome(sample: Sample) -> bool | None:
    """Tell whether a component such as `accuracy` passed a sample. Return None if it has no such score."""
    for name, score in sample.rewards.items():
        if names_the_outcome(name) and math.isfinite(score):
            return score >= _PASSING_SCORE
    return None
