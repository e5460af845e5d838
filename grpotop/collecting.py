"""Groups the items of a collection, and compares the starts of two sequences."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import TypeVar

_Item = TypeVar("_Item")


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
