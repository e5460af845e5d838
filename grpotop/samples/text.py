"""Splits text into tokens, and looks for signs of degenerate text that need no language model."""

import re
from collections.abc import Callable, Sequence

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
# In scripts without spaces each character is a token. A very long word is cut, so that its loops show.
_TOKEN = re.compile(rf"[^\W{_WITHOUT_SPACES}]{{1,24}}(?:['’][a-z]{{1,2}}\b)?|\S")
_OTHER_SCRIPTS = [
    re.compile(f"[{letters}]")
    for letters in (_CHINESE_AND_JAPANESE, _KOREAN, _CYRILLIC, _HEBREW, _ARABIC, _INDIC, _THAI_AND_LAO)
]
_LATIN_LETTER = re.compile("[A-Za-z]")
_WORD = re.compile(rf"[^\W\d_]+|{_BROKEN_CHARACTER}")
# Where tokens are run together, the case or the script changes within a word.
_SEAM = re.compile(
    f"[a-z][A-Z]|[A-Za-z][^{_LATIN_AND_GREEK}]|[^{_LATIN_AND_GREEK}][A-Za-z]|{_BROKEN_CHARACTER}"
)
_CODE = re.compile(r"```|[;{]\s*\n|\w\(.*\)|\\[a-z]+\{")

# All are our own choice.
CHARACTERS_FOR_PHRASES = 32_000
_CHARACTERS_FOR_SIGNALS = 3000
_LOOP_TOKENS = 6  # Sound prose seldom says this many tokens twice.
_FEWEST_RUNS_OF_A_LOOP = 8
_DISTINCT_SHARE_OF_A_LOOP = 0.55
_LATIN_SHARE_OF_A_LATIN_PROMPT = 1 / 3
_FEWEST_WORDS_OF_A_LANGUAGE = 8  # A shorter answer may be just a formula.
_FEWEST_RANDOM_WORDS = 60
_DISTINCT_SHARE_OF_RANDOM_WORDS = 0.93  # Prose repeats "the" and "of" far more often.
_MASHED_SHARE_OF_SOUP = 0.1
_MASHED_SHARE_OF_SOUP_IN_CODE = 0.3  # Code has names such as `getName`.


def tokens(text: str) -> list[str]:
    return _TOKEN.findall(text)


def excerpt(text: str, most_characters: int = _CHARACTERS_FOR_SIGNALS) -> str:
    """Cut the middle out of a long text. Habits show at its start, and loops at its end."""
    if len(text) <= most_characters:
        return text
    half = most_characters // 2
    return f"{text[:half]}\n…\n{text[-half:]}"


def is_repetitive(completion: str, prompt: str) -> bool:
    """Tell whether a completion loops. Its second half is tried too, as a loop may follow a sound start."""
    all_tokens = tokens(completion)
    second_half = all_tokens[len(all_tokens) // 2 :]
    return _is_loop(all_tokens) or _is_loop(second_half)


def has_other_script(completion: str, prompt: str) -> bool:
    """Tell whether a completion uses a script that its prompt does not.

    Formulas and code are in Latin letters in any language. So those count only where they are all there is.
    """
    answered_in = _other_scripts_in(completion)
    if answered_in:
        return any(not script.search(prompt) for script in answered_in)
    if not _other_scripts_in(prompt):
        return False
    is_latin_prompt = len(_LATIN_LETTER.findall(prompt)) > _LATIN_SHARE_OF_A_LATIN_PROMPT * len(prompt)
    return not is_latin_prompt and len(_WORD.findall(completion)) >= _FEWEST_WORDS_OF_A_LANGUAGE


def is_soup(completion: str, prompt: str) -> bool:
    """Tell whether a completion is random words, or has many tokens that are run together into no word."""
    words = _WORD.findall(completion)
    if _are_random_words(words, completion):
        return True
    if _other_scripts_in(prompt):
        # Such languages put Latin letters right beside their own, so a seam says nothing.
        mashed_words = completion.count(_BROKEN_CHARACTER)
    else:
        mashed_words = sum(word not in prompt for word in words if _SEAM.search(word))
    if not mashed_words:
        return False
    least_share = _MASHED_SHARE_OF_SOUP_IN_CODE if _CODE.search(completion) else _MASHED_SHARE_OF_SOUP
    return mashed_words >= least_share * len(words)


def _is_loop(text_tokens: Sequence[str]) -> bool:
    """Tell whether few of the runs of consecutive tokens in a text differ."""
    shifted_copies = [text_tokens[start:] for start in range(_LOOP_TOKENS)]
    runs = list(zip(*shifted_copies, strict=False))
    return len(runs) >= _FEWEST_RUNS_OF_A_LOOP and len(set(runs)) < _DISTINCT_SHARE_OF_A_LOOP * len(runs)


def _other_scripts_in(text: str) -> list[re.Pattern[str]]:
    """List the scripts besides Latin that a text uses."""
    if text.isascii():
        return []
    return [script for script in _OTHER_SCRIPTS if script.search(text)]


def _are_random_words(words: Sequence[str], text: str) -> bool:
    """Tell whether hardly a word comes twice in a long text. Without spaces, whole clauses pass for words."""
    if len(words) < _FEWEST_RANDOM_WORDS:
        return False
    has_spaces = text.count(" ") > len(words) / 2
    return has_spaces and len(set(words)) > _DISTINCT_SHARE_OF_RANDOM_WORDS * len(words)


SIGNALS: dict[Role, Callable[[str, str], bool]] = {
    Role.REPETITION: is_repetitive,
    Role.TOKEN_SOUP: is_soup,
    Role.OTHER_SCRIPT: has_other_script,
}
"""Each takes a completion and its prompt."""
SIGNAL_NAMES = {
    Role.REPETITION: "repeated text",
    Role.TOKEN_SOUP: "token soup",
    Role.OTHER_SCRIPT: "another script",
    Role.DUPLICATES: "duplicates in a group",
}
