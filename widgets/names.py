"""Shortens a list of names while keeping them distinct."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache

from grpotop.collecting import grouped_by
from grpotop.widgets.cells import shortened

_LETTER = r"[^\W\d_]"
_NUMBER = re.compile(r"\d+(?:\.\d+)?(?:e-\d+)?")
# A name is split into words, numbers and single other characters.
_TOKEN = re.compile(rf"{_LETTER}+|{_NUMBER.pattern}|.", re.DOTALL)
# Words are abbreviated to each of these lengths in turn.
_ABBREVIATION_LETTERS = (4, 2, 1)


@lru_cache(maxsize=16)
def shortened_apart(names: tuple[str, ...], width: int) -> dict[str, str]:
    """Shorten each name to at most `width` cells, so that no two get the same label."""
    labels = {name: shortened(name, width) for name in names}

    # Names in a sweep, such as `qwen-lr1e-6` and `qwen-lr5e-6`, differ only in their numbers. If any of them
    # was cut, abbreviate the words that they share, so that the numbers stay visible.
    for sweep in _groups_with_same_key(labels, lambda name: _NUMBER.sub("", name)):
        if any(labels[name] != name for name in sweep):
            labels.update(_distinct_labels(sweep, _abbreviate_shared_words(sweep), width, taken=set()))

    # Some names may still have the same label, such as `prompt_length/max` and `response_length/max`.
    # Abbreviate their leading sections instead of dropping them.
    for clashing in _groups_with_same_key(labels, lambda name: labels[name]):
        too_long = [name for name in clashing if labels[name] != name]
        taken = {label for name, label in labels.items() if name not in too_long}
        labels.update(_distinct_labels(too_long, _abbreviate_sections(too_long), width, taken))
    return labels


def _groups_with_same_key(names: Iterable[str], key: Callable[[str], str]) -> list[list[str]]:
    """Return each group of two or more names that have the same key."""
    return [group for group in grouped_by(key, names) if len(group) > 1]


def _distinct_labels(
    names: list[str], abbreviations: Iterable[list[str]], width: int, taken: set[str]
) -> dict[str, str]:
    """Choose a distinct label for each name. `abbreviations` yields ever shorter versions of all the names.

    A version is usable if its labels, cut to `width`, differ from each other and from those in `taken`. The
    first usable version that needs no cutting is chosen, or else the last usable one. If none is usable, the
    names get the suffixes `~1`, `~2` and so on.
    """
    chosen = []
    for number, name in enumerate(names, len(taken) + 1):
        suffix = f"~{number}"
        chosen.append(shortened(name, width - len(suffix)) + suffix)

    for abbreviated in abbreviations:
        labels = [shortened(name, width, keeps_sections=True) for name in abbreviated]
        are_distinct = len(set(labels)) == len(labels) and taken.isdisjoint(labels)
        if all(labels) and are_distinct:
            chosen = labels
            fits_uncut = labels == abbreviated
            if fits_uncut:
                break
    return dict(zip(names, chosen, strict=True))


def _abbreviate_sections(names: Sequence[str]) -> Iterator[list[str]]:
    """Yield the names with ever shorter words before their last slash, as in `prom_leng/max`."""
    for letters in _ABBREVIATION_LETTERS:
        long_word = re.compile(rf"({_LETTER}{{{letters}}}){_LETTER}+(?=.*/)")
        yield [long_word.sub(r"\1", name) for name in names]


def _abbreviate_shared_words(names: Sequence[str]) -> Iterator[list[str]]:
    """Yield the names with their shared words ever shorter, and finally with all shared tokens removed.

    For example, `warmup-lr1` beside `warmup-lr2` becomes `warm-lr1`, `wa-lr1`, `w-l1` and then `1`.
    """
    split_names = [_TOKEN.findall(name) for name in names]
    shared = set.intersection(*map(set, split_names))
    for letters in _ABBREVIATION_LETTERS:
        short_words = {token: token[:letters] for token in shared if token.isalpha()}
        yield [_join_with_replacements(tokens, short_words) for tokens in split_names]
    yield [_join_without(tokens, shared) for tokens in split_names]


def _join_with_replacements(tokens: list[str], replacements: dict[str, str]) -> str:
    return "".join(replacements.get(token, token) for token in tokens)


def _join_without(tokens: list[str], unwanted: set[str]) -> str:
    return " ".join(token for token in tokens if token not in unwanted)
