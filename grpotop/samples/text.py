"""Splits text into tokens, and shortens long texts."""

import re

# Each of these is the inside of a regular expression's character class.
CHINESE_AND_JAPANESE = "\u3040-\u30ff\u3400-\u9fff"
THAI_AND_LAO = "\u0e00-\u0eff"
_BURMESE_AND_KHMER = "\u1000-\u109f\u1780-\u17ff"
_WITHOUT_SPACES = CHINESE_AND_JAPANESE + THAI_AND_LAO + _BURMESE_AND_KHMER

WORD_CHARACTER = rf"[^\W{_WITHOUT_SPACES}]"
"""Matches the characters that join into one token. Any other character but a space is a token by itself."""

# The values of the limits below are our own choice.

LONGEST_TOKEN = 24
"""A longer word is split, so that repetition inside it can be detected."""
CHARACTERS_FOR_PHRASES = 32_000
"""Longer texts are cut to this length before they are searched for phrases."""

_TOKEN = re.compile(rf"{WORD_CHARACTER}{{1,{LONGEST_TOKEN}}}(?:['’][a-z]{{1,2}}\b)?|\S")


def tokens(text: str) -> list[str]:
    return _TOKEN.findall(text)


def excerpt(text: str, most_characters: int) -> str:
    """Cut the middle out of a long text. Stock phrases tend to be at the start, and loops at the end."""
    if len(text) <= most_characters:
        return text
    half = most_characters // 2
    return f"{text[:half]}\n…\n{text[-half:]}"
