"""Splits text into tokens, and looks for signs of degenerate text that need no language model."""

import re
from collections.abc import Callable, Iterator, Sequence
from itertools import filterfalse, islice

from grpotop.model.terms import Role

_CHINESE_AND_JAPANESE = "\u3040-\u30ff\u3400-\u9fff"
_THAI_AND_LAO = "\u0e00-\u0eff"
_BURMESE_AND_KHMER = "\u1000-\u109f\u1780-\u17ff"
_KOREAN = "\uac00-\ud7af"
_CYRILLIC = "\u0400-\u04ff"
_HEBREW = "\u0590-\u05ff"
_ARABIC = "\u0600-\u06ff"
_INDIC = "\u0900-\u0dff"
_LATIN_AND_GREEK = "\x00-\u03ff\u1e00-\u1eff"
_BROKEN_CHARACTER = "\ufffd"

_WITHOUT_SPACES = _CHINESE_AND_JAPANESE + _THAI_AND_LAO + _BURMESE_AND_KHMER
# In scripts without spaces each character is a token. A very long word is split, so that repetition inside it
# can be detected.
_TOKEN = re.compile(rf"[^\W{_WITHOUT_SPACES}]{{1,24}}(?:['’][a-z]{{1,2}}\b)?|\S")
_OTHER_SCRIPTS = [
    re.compile(f"[{letters}]")
    for letters in (_CHINESE_AND_JAPANESE, _KOREAN, _CYRILLIC, _HEBREW, _ARABIC, _INDIC, _THAI_AND_LAO)
]
_LATIN_LETTER = re.compile("[A-Za-z]")
_WORD = re.compile(rf"[^\W\d_]+|{_BROKEN_CHARACTER}")
_ASCII_NON_LETTERS_TO_SPACES = {code: " " for code in range(128) if not chr(code).isalpha()}
# Matches where unrelated tokens were joined into one word: a change of case as in `theOf`, a change of
# script, or an undecodable character.
_TOKEN_JOIN = re.compile(
    f"[a-z][A-Z]|[A-Za-z][^{_LATIN_AND_GREEK}]|[^{_LATIN_AND_GREEK}][A-Za-z]|{_BROKEN_CHARACTER}"
)
_CODE = re.compile(r"```|[;{]\s*\n|\w\(.*\)|\\[a-z]+\{")

# The values of the thresholds below are our own choice.

# Longer texts are cut to these lengths before they are searched for phrases, and for degenerate text.
CHARACTERS_FOR_PHRASES = 32_000
_CHARACTERS_FOR_SIGNALS = 3000
# A text is a loop if too few of its n-grams are distinct. Normal prose seldom repeats this many tokens.
_NGRAM_TOKENS = 6
_MIN_NGRAMS_FOR_LOOP = 8
_MAX_DISTINCT_NGRAM_SHARE = 0.55
# A prompt counts as written in Latin script if more than this share of its characters are Latin letters.
_LATIN_PROMPT_SHARE = 1 / 3
_MIN_WORDS_FOR_LANGUAGE = 8  # A shorter answer may be just a formula.
# A text this long is random words if over this share of its words are distinct. Real prose repeats words such
# as "the" and "of" far more often.
_MIN_RANDOM_WORDS = 60
_RANDOM_WORDS_DISTINCT_SHARE = 0.93
# A text is token soup if at least this share of its words are garbled.
_MIN_GARBLED_SHARE = 0.1
_MIN_GARBLED_SHARE_IN_CODE = 0.3  # Code has names such as `getName`.


def tokens(text: str) -> list[str]:
    return _TOKEN.findall(text)


def excerpt(text: str, most_characters: int = _CHARACTERS_FOR_SIGNALS) -> str:
    """Cut the middle out of a long text. Stock phrases tend to be at the start, and loops at the end."""
    if len(text) <= most_characters:
        return text
    half = most_characters // 2
    return f"{text[:half]}\n…\n{text[-half:]}"


def is_repetitive(completion: str, prompt: str) -> bool:
    """Tell whether a completion repeats itself, either as a whole or in its second half.

    `prompt` is unused. It is there because all the functions in `SIGNALS` have the same signature.
    """
    all_tokens = tokens(completion)
    middle = len(all_tokens) // 2
    ngram_count = len(all_tokens) - _NGRAM_TOKENS + 1
    distinct_ngrams = set(_ngrams(all_tokens[middle:]))
    if _is_loop(len(distinct_ngrams), ngram_count - middle):
        return True
    distinct_ngrams.update(islice(_ngrams(all_tokens), middle))
    return _is_loop(len(distinct_ngrams), ngram_count)


def has_other_script(completion: str, prompt: str) -> bool:
    """Tell whether a completion uses a script that its prompt does not, such as Chinese for English.

    Formulas and code use Latin letters in any language. Latin therefore counts as another script only if the
    prompt is mostly not Latin, and the completion has several words and no script but Latin.
    """
    answered_in = _other_scripts_in(completion)
    if answered_in:
        return any(not script.search(prompt) for script in answered_in)
    if not _other_scripts_in(prompt):
        return False
    is_latin_prompt = len(_LATIN_LETTER.findall(prompt)) > _LATIN_PROMPT_SHARE * len(prompt)
    return not is_latin_prompt and len(_WORD.findall(completion)) >= _MIN_WORDS_FOR_LANGUAGE


def is_soup(completion: str, prompt: str) -> bool:
    """Tell whether a completion is token soup: random words, or many words made of unrelated tokens."""
    words = _words(completion)
    if _are_random_words(words, completion):
        return True
    if _other_scripts_in(prompt):
        # These languages put Latin letters directly beside their own, so count only undecodable characters.
        garbled_words = completion.count(_BROKEN_CHARACTER)
    else:
        garbled_words = sum(word not in prompt for word in _joined_words(words, completion))
    garbled_share = garbled_words / max(1, len(words))
    if garbled_share < _MIN_GARBLED_SHARE:
        return False
    return garbled_share >= _MIN_GARBLED_SHARE_IN_CODE or not _CODE.search(completion)


def _words(text: str) -> list[str]:
    if text.isascii():  # This gives the same words as the regular expression, several times faster.
        return text.translate(_ASCII_NON_LETTERS_TO_SPACES).split()
    return _WORD.findall(text)


def _joined_words(words: Sequence[str], text: str) -> list[str]:
    """List the words of a text that seem to be made of unrelated tokens. A plain lower-case word never is."""
    if text.isascii():
        unusual = list(filterfalse(str.islower, words))
    else:
        unusual = [word for word in words if not (word.islower() and word.isascii())]
    return list(filter(_TOKEN_JOIN.search, unusual))


def _ngrams(some_tokens: list[str]) -> Iterator[int]:
    """Yield a hash of each stretch of `_NGRAM_TOKENS` tokens."""
    shifted_copies = [some_tokens[start:] for start in range(_NGRAM_TOKENS)]
    return map(hash, zip(*shifted_copies, strict=False))


def _is_loop(distinct_count: int, ngram_count: int) -> bool:
    """Tell whether a text has enough n-grams to judge, and few of them are distinct."""
    return ngram_count >= _MIN_NGRAMS_FOR_LOOP and distinct_count < _MAX_DISTINCT_NGRAM_SHARE * ngram_count


def _other_scripts_in(text: str) -> list[re.Pattern[str]]:
    """List the scripts besides Latin that a text uses."""
    if text.isascii():
        return []
    return [script for script in _OTHER_SCRIPTS if script.search(text)]


def _are_random_words(words: Sequence[str], text: str) -> bool:
    """Tell whether a long text hardly ever repeats a word.

    A text with few spaces is excluded, because in a language such as Chinese each "word" is a whole clause.
    """
    if len(words) < _MIN_RANDOM_WORDS:
        return False
    has_spaces = text.count(" ") > len(words) / 2
    return has_spaces and len(set(words)) > _RANDOM_WORDS_DISTINCT_SHARE * len(words)


SIGNALS: dict[Role, Callable[[str, str], bool]] = {
    Role.REPETITION: is_repetitive,
    Role.TOKEN_SOUP: is_soup,
    Role.OTHER_SCRIPT: has_other_script,
}
"""The detector for each sign of degenerate text. Each takes a completion and its prompt."""
SIGNAL_NAMES = {
    Role.REPETITION: "repeated text",
    Role.TOKEN_SOUP: "token soup",
    Role.OTHER_SCRIPT: "another script",
    Role.DUPLICATES: "duplicates in a group",
}
