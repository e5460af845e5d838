"""Groups the items of a collection, and compares the starts of two sequences."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from itertools import groupby
from typing import TypeVar

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


def grouped_by(key: Callable[[_Item], Hashable], items: Iterable[_Item]) -> list[list[_Item]]:
    """Group the items that have equal keys. Both the groups and their items keep the order of `items`."""
    groups: dict[Hashable, list[_Item]] = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return list(groups.values())


def shared_length(first: Sequence[object], second: Sequence[object]) -> int:
    """Return the length of the common prefix of two sequences."""
    for index, (first_item, second_item) in enumerate(zip(first, second, strict=False)):
        if first_item != second_item:
            return index
    return min(len(first), len(second))


def map_skipping_repeats(function: Callable[[_Item], _Result], items: Iterable[_Item]) -> list[_Result]:
    """Map a slow function over some items. It is called only once for equal items that stand together."""
    results: list[_Result] = []
    for item, repeats in groupby(items):
        results += [function(item)] * len(list(repeats))
    return results
