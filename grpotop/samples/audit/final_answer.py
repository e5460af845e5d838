"""Compares the end of a completion with the ground truth, without running anybody's reward function."""

import math
import re
from functools import lru_cache

# Only this much of a completion's end is searched, which keeps long transcripts quick. This limit and the
# next are our own choice.
_ENDING_CHARACTERS = 400
# A longer ground truth is a worked solution or a test suite, and not an answer to compare with.
_LONGEST_TRUTH = 80

MARKED_ANSWER = re.compile(
    r"\\boxed\{(?P<boxed>(?:[^{}]|\{[^{}]*\})*)\}|<answer>(?P<tagged>[^<]*)</answer>|#### *(?P<hashed>.+)"
)
"""The usual ways to mark a final answer."""
_NUMBER = re.compile(r"-?\d+(?:,\d{3})*(?:\.\d+)?")
# A bare answer is final only if nothing but a unit or punctuation follows it.
_LAST_NUMBER = re.compile(rf"(?<![\w.,/^-])({_NUMBER.pattern})[^\d\n]{{0,20}}\s*$")
_DECORATION = " \t\n.$*"


def ends_in_truth(completion: str, truth: str, prompt: str) -> bool | None:
    """Tell whether a completion's final answer is the ground truth. Return None if that cannot be told.

    Only numbers can be shown to differ, since two texts may mean the same, as `1/2` and `\\frac{1}{2}` do.
    """
    truth = _answer_in_truth(truth)
    if not truth or len(truth) > _LONGEST_TRUTH:
        return None
    ending = completion[-_ENDING_CHARACTERS:]
    answer = _marked_answer(ending)
    if answer is None:
        if _has_word(prompt, truth):
            return None  # The completion may only be quoting the prompt.
        if _as_number(truth) is None:
            return _ends_in_word(ending, truth) or None
        answer = _last_number(ending)
    return None if answer is None else _are_same(answer, truth)


@lru_cache(maxsize=1)  # The samples of a group come one after another.
def _answer_in_truth(truth: str) -> str:
    return _marked_answer(truth[-_ENDING_CHARACTERS:]) or _bare(truth)


def _marked_answer(text: str) -> str | None:
    """Return the last answer that a text marks as final, or None if it marks none."""
    matches = MARKED_ANSWER.findall(text)
    if not matches:
        return None
    return _unwrapped("".join(matches[-1]))  # All but one of a match's groups are empty.


@lru_cache(maxsize=16)  # Many samples of a group give the same answer.
def _unwrapped(answer: str) -> str:
    return _marked_answer(answer) or _bare(answer)  # A box may stand inside the tags.


def _last_number(text: str) -> str | None:
    match = _LAST_NUMBER.search(text[-_LONGEST_TRUTH:])
    return match[1] if match else None


@lru_cache(maxsize=16)  # Many samples of a group give the same answer.
def _are_same(answer: str, truth: str) -> bool | None:
    if answer.casefold() == truth.casefold():
        return True
    answer_value = _as_number(answer)
    truth_value = _as_number(truth)
    if answer_value is None or truth_value is None:
        return None
    return math.isclose(answer_value, truth_value)


def _bare(text: str) -> str:
    return text.strip(_DECORATION)


def _as_number(text: str) -> float | None:
    return float(text.replace(",", "")) if _NUMBER.fullmatch(text) else None


def _has_word(text: str, word: str) -> bool:
    """Tell whether `word` stands in a text by itself, so that `5` is not found in `15`."""
    start = text.find(word)
    while start >= 0:
        end = start + len(word)
        if not text[start - 1 : start].isalnum() and not text[end : end + 1].isalnum():
            return True
        start = text.find(word, end)
    return False


def _ends_in_word(text: str, word: str) -> bool:
    text = _bare(text)
    return text.endswith(word) and not text[: -len(word)][-1:].isalnum()
