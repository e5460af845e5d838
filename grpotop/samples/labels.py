"""Makes short labels for prompts, out of the part that tells each from the others."""

import re
from collections.abc import Sequence

from grpotop.collecting import shared_length
from grpotop.model.sample import Sample, Turn

_SPEAKER = re.compile(r"^(?:<\|im_start\|>)?(system|user|assistant)$\n?", re.MULTILINE)
# All are our own choice.
_LONGEST_LABEL = 600
_SHORTEST_CUT_LABEL = 40
_MOST_SHARED_WORDS_KEPT = 6  # A few, as in "What is", make a label easier to read.


def spoken_prompt(sample: Sample) -> Sequence[Turn]:
    """Return a prompt's turns, even where its chat template was decoded to plain text.

    In such a text, each speaker's name stands on a line of its own.
    """
    if len(sample.prompt_turns) != 1 or not _SPEAKER.match(sample.prompt):
        return sample.prompt_turns
    _, *speakers_and_texts = _SPEAKER.split(sample.prompt)
    speakers = speakers_and_texts[::2]
    texts = [text.strip().removesuffix("<|im_end|>") for text in speakers_and_texts[1::2]]
    return [Turn(speaker, text) for speaker, text in zip(speakers, texts, strict=True) if text]


def prompt_label(sample: Sample) -> str:
    """Put on one line the last thing that the user said, or the end of a prompt that is plain text."""
    said_by_user = [turn.text for turn in spoken_prompt(sample) if turn.label == "user"]
    text = said_by_user[-1] if said_by_user else sample.prompt
    return " ".join(_end_of(text.strip()).split())


def distinct_parts(labels: Sequence[str]) -> list[str]:
    """Cut from each label the words that all of them begin with, and those that all of them end with."""
    if len(set(labels)) < 2:
        return list(labels)
    word_lists = [label.split(" ") for label in labels]
    leading = _shared_first_words(word_lists)
    trailing = _shared_first_words([words[leading:][::-1] for words in word_lists])
    if trailing > _MOST_SHARED_WORDS_KEPT:
        word_lists = [words[:-trailing] for words in word_lists]
    if leading > _MOST_SHARED_WORDS_KEPT:
        return ["… " + " ".join(words[leading:]) for words in word_lists]
    return [" ".join(words) for words in word_lists]


def _end_of(text: str) -> str:
    """Cut a long text down to its end. Whole lines are kept, so that those that all prompts share match."""
    if len(text) <= _LONGEST_LABEL:
        return text
    earliest_start = len(text) - _LONGEST_LABEL
    line_start = text.find("\n", earliest_start, len(text) - _SHORTEST_CUT_LABEL)
    if line_start == -1:
        return text[earliest_start:]
    return text[line_start:]


def _shared_first_words(word_lists: Sequence[Sequence[str]]) -> int:
    return min(shared_length(word_lists[0], other) for other in word_lists)
