"""The shortening of a list of names, in such a way that they can still be told apart."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache

from grpotop.collecting import grouped_by
from grpotop.widgets.cells import shortened

_LETTER = r"[^\W\d_]"
_NUMBER = re.compile(r"\d+(?:\.\d+)?(?:e-\d+)?")
# A name is split into words, numbers and single other characters.
_PIECE = re.compile(rf"{_LETTER}+|{_NUMBER.pattern}|.", re.DOTALL)
# Words are abbreviated to each of these lengths in turn.
_ABBREVIATION_LETTERS = (4, 2, 1)


@lru_cache(maxsize=16)
def shortened_apart(names: tuple[str, ...], width: int) -> dict[str, str]:
    """Shorten each name to at most `width` cells, so that no two get the same label."""
    labels = {name: shortened(name, width) for name in names}

    # The names of a sweep differ only in their numbers, and those are what must stay.
    for sweep in _groups_of_several(labels, lambda name: _NUMBER.sub("", name)):
        if any(labels[name] != name for name in sweep):
            labels.update(_distinct_labels(sweep, _abbreviate_shared_words(sweep), width, taken=set()))

    for clashing in _groups_of_several(labels, lambda name: labels[name]):
        too_long = [name for name in clashing if labels[name] != name]
        taken = {label for name, label in labels.items() if name not in too_long}
        labels.update(_distinct_labels(too_long, _abbreviate_sections(too_long), width, taken))
    return labels


def _groups_of_several(names: Iterable[str], key: Callable[[str], str]) -> list[list[str]]:
    return [group for group in grouped_by(key, names) if len(group) > 1]


def _distinct_labels(
    names: list[str], abbreviations: Iterable[list[str]], width: int, taken: set[str]
) -> dict[str, str]:
    """Choose a label for each name from ever shorter abbreviations of them all.

    The first abbreviation that fits uncut wins. Failing that, the last one wins whose labels differ from
    each other and from those that are `taken`. Failing that too, the names are numbered.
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
            if labels == abbreviated:
                break
    return dict(zip(names, chosen, strict=True))


def _abbreviate_sections(names: Sequence[str]) -> Iterator[list[str]]:
    """Yield the names with ever shorter words before their last slash, as in `prom_leng/max`."""
    for letters in _ABBREVIATION_LETTERS:
        long_word = re.compile(rf"({_LETTER}{{{letters}}}){_LETTER}+(?=.*/)")
        yield [long_word.sub(r"\1", name) for name in names]


def _abbreviate_shared_words(names: Sequence[str]) -> Iterator[list[str]]:
    """Yield the names with the words that they all share cut ever shorter, and in the end left out."""
    split_names = [_PIECE.findall(name) for name in names]
    shared = set.intersection(*map(set, split_names))
    for letters in _ABBREVIATION_LETTERS:
        short_words = {piece: piece[:letters] for piece in shared if piece.isalpha()}
        yield [_joined(pieces, short_words) for pieces in split_names]
    yield [_joined_without(pieces, shared) for pieces in split_names]


def _joined(pieces: list[str], replacements: dict[str, str]) -> str:
    return "".join(replacements.get(piece, piece) for piece in pieces)


def _joined_without(pieces: list[str], unwanted: set[str]) -> str:
    return " ".join(piece for piece in pieces if piece not in unwanted)
