"""Finds groups by their folder, so that no search has to go through all the groups."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

from grpotop.runs.group import Group

_FolderParts = tuple[str, ...]
"""A folder as the parts of its path, which are much quicker to cut and to hash than a `Path`."""


class FolderIndex:
    """An index of groups by every folder above their homes."""

    def __init__(self, groups: Iterable[Group]) -> None:
        self._written_at = {group: _written_at(group) for group in groups if group.logs}
        self._groups_under: dict[_FolderParts, list[Group]] = defaultdict(list)
        """For each folder, all the groups at any depth below it, from the oldest to the newest."""
        for group in sorted(self._written_at, key=self._written_at.__getitem__):
            parts = group.home.path.parts
            for depth in range(1, len(parts) + 1):
                self._groups_under[parts[:depth]].append(group)

    def under(self, folder: Path) -> list[Group]:
        return self._groups_under.get(folder.parts, [])

    def nearest(self, group: Group, top: Path, limit: int) -> Iterator[list[Group]]:
        """For each folder from `group`'s own up to `top`, yield the groups written closest in time to it.

        Each list has at most `limit` groups that were written before `group`, and as many that were written
        after.
        """
        for folder in _folders_up_to(group.home.path.parts, top.parts):
            inside = self._groups_under.get(folder, [])
            position = bisect_left(inside, _written_at(group), key=self._written_at.__getitem__)
            yield inside[max(0, position - limit) : position + limit]
            if len(inside) > limit:  # There are enough candidates without going further up.
                return


def _written_at(group: Group) -> float:
    return group.logs[0].reading.modified_at


def _folders_up_to(start: _FolderParts, top: _FolderParts) -> list[_FolderParts]:
    """List `start` and its parents as far as `top`, or only `top` if that is not among them."""
    if start[: len(top)] != top:
        return [top]
    return [start[:depth] for depth in range(len(start), len(top) - 1, -1)]
