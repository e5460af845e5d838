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


def shared_length(one: Sequence[object], other: Sequence[object]) -> int:
    """Count the items that two sequences have in common at their start."""
    for index, (item, other_item) in enumerate(zip(one, other, strict=False)):
        if item != other_item:
            return index
    return min(len(one), len(other))
