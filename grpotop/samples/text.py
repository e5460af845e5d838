"""Signs of degenerate text that need no language model. All thresholds are our own."""

import re
from collections.abc import Callable

from grpotop.model.terms import Role

_NO_SPACES = "\u3040-\u30ff\u3400-\u9fff\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff"
# In scripts without spaces each character is a token. A very long word is cut, so that its loops show.
_TOKEN = re.compile(rf"[^\W{_NO_SPACES}]{{1,24}}(?:['’][a-z]{{1,2}}\b)?|\S")
_SCRIPTS = [
    re.compile(f"[{letters}]")
    for letters in (
        "\u3040-\u30ff\u3400-\u9fff",
        "\uac00-\ud7af",
        "\u0400-\u04ff",
        "\u0590-\u05ff",
        "\u0600-\u06ff",
        "\u0900-\u0dff",
        "\u0e00-\u0eff",
    )
]
_LATIN = re.compile("[A-Za-z]")
_WORD = re.compile(r"[^\W\d_]+|\ufffd")
_MASHED = re.compile(
    r"[a-z][A-Z]|[A-Za-z][^\x00-\u03ff\u1e00-\u1eff]|[^\x00-\u03ff\u1e00-\u1eff][A-Za-z]|\ufffd"
)
_CODE = re.compile(r"```|[;{]\s*\n|\w\(.*\)|\\[a-z]+\{")
_LOOP_TOKENS = 6
_CHARACTERS_FOR_SIGNALS = 3000
CHARACTERS_FOR_PHRASES = 32_000


def tokens(text: str) -> list[str]:
    return _TOKEN.findall(text)


def excerpt(text: str, most_characters: int = _CHARACTERS_FOR_SIGNALS) -> str:
    """Cut the middle out of a longer text. Habits show at its start, and loops at its end."""
    half = most_characters // 2
    return text if len(text) <= most_characters else f"{text[:half]}\n…\n{text[-half:]}"


def is_repetitive(completion: str, prompt: str) -> bool:
    """Going by its second half too, since a loop mostly follows a sound start."""
    found = tokens(completion)
    for part in (found, found[len(found) // 2 :]):
        runs = list(zip(*(part[start:] for start in range(_LOOP_TOKENS)), strict=False))
        if len(runs) >= 8 and len(set(runs)) < 0.55 * len(runs):
            return True
    return False


def has_other_script(completion: str, prompt: str) -> bool:
    """Formulas and code are in Latin letters in any language, so those count only where they are all."""
    if not completion.isascii() and any(
        one.search(completion) and not one.search(prompt) for one in _SCRIPTS
    ):
        return True
    if prompt.isascii() or 3 * len(_LATIN.findall(prompt)) > len(prompt):
        return False
    is_only_latin = (
        not any(one.search(completion) for one in _SCRIPTS) and len(_WORD.findall(completion)) >= 8
    )
    return is_only_latin and any(one.search(prompt) for one in _SCRIPTS)


def is_soup(completion: str, prompt: str) -> bool:
    """Tokens that are run together into no word, or a long text in which hardly a word comes twice."""
    found = _WORD.findall(completion)
    if len(found) >= 60 and len(set(found)) > 0.93 * len(found) and completion.count(" ") > len(found) / 2:
        return True
    if any(one.search(prompt) for one in _SCRIPTS if not prompt.isascii()):
        mashed = completion.count("\ufffd")  # Such languages put Latin letters right beside their own.
    else:
        mashed = sum(word not in prompt for word in found if _MASHED.search(word))
    return mashed > 0 and mashed >= (0.3 if _CODE.search(completion) else 0.1) * len(found)


SIGNALS: dict[Role, Callable[[str, str], bool]] = {
    Role.REPETITION: is_repetitive,
    Role.TOKEN_SOUP: is_soup,
    Role.OTHER_SCRIPT: has_other_script,
}
SIGNAL_NAMES = {
    Role.REPETITION: "repeated text",
    Role.TOKEN_SOUP: "token soup",
    Role.OTHER_SCRIPT: "another script",
    Role.DUPLICATES: "duplicates in a group",
}
