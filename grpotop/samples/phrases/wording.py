"""Which phrases mean nothing, and how a phrase is found in a text."""

import re
from collections.abc import Sequence
from itertools import pairwise

from grpotop.samples.text import tokens

PUNCTUATION = frozenset(".,;:'\"()-–—…’“”。，、")
"""The marks that only part a text. Others, such as `=` and `?`, can be a habit in themselves."""
_BRACKETS = frozenset("<>[]{}/\\")
# These words mean nothing even beside each other, as in "of the".
_JOINING_WORDS = frozenset(
    tokens("a an the and or but of to in on at by for from with as into this that these those it its 的 了")
)
# These mean nothing alone, but do in a pair such as "let me" or "there are".
_COMMON_WORDS = frozenset(
    tokens(
        "i me my we us our you your he she they them his her their is are was were be been am do does did "
        "has have had can will would so if then than there here each which what who it's we're that's i'm"
    )
)


def means_nothing(words: Sequence[str]) -> bool:
    """Tell whether a phrase is only punctuation, or words that any English text is full of."""
    real_words = [word for word in words if word not in PUNCTUATION and word not in _BRACKETS]
    if len(real_words) == 1 and real_words[0] in _COMMON_WORDS:
        return True
    return _JOINING_WORDS.issuperset(real_words)


def pattern_for(words: Sequence[str]) -> str:
    """Write a regular expression for a phrase, in the syntax that Python and RE2 share."""
    pattern = re.escape(words[0])
    for previous, word in pairwise(words):
        needs_space = _is_word_character(previous[-1]) and _is_word_character(word[0])
        pattern += r"\s+" if needs_space else r"\s*"
        pattern += re.escape(word)
    if _is_word_character(words[0][0]):
        pattern = rf"\b{pattern}"
    if _is_word_character(words[-1][-1]):
        pattern = rf"{pattern}\b"
    return pattern


def _is_word_character(character: str) -> bool:
    """Tell whether a character is a letter or a digit to RE2, whose word boundaries know only ASCII."""
    return character.isascii() and character.isalnum()
