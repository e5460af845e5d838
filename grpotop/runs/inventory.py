"""The latest logs of every source, including those whose file has gone."""

import time
from collections.abc import Iterator
from pathlib import Path

from grpotop.runs.grouping import Group, outline
from grpotop.runs.parts import Part
from grpotop.runs.source import GONE, Reading

_SWAP_SECONDS = 5  # A new file may be noticed this long before the old one is missed.


class Inventory:
    def __init__(self) -> None:
        self._parts: dict[Path, tuple[Part, ...]] = {}
        self._outlines: dict[Path, object] = {}
        self._found_at: dict[Path, float] = {}
        self._gone_at: dict[Path, float] = {}

    def __iter__(self) -> Iterator[Part]:
        return (part for parts in self._parts.values() for part in parts)

    def take(self, source: Path, reading: Reading, *, at_start: bool) -> bool:
        """Returns whether this could change how logs are grouped."""
        self._parts[source] = tuple(Part(source, reading, index) for index in range(len(reading.logs)))
        self._found_at.setdefault(source, 0.0 if at_start else time.monotonic())
        if reading.trouble == GONE:
            self._gone_at.setdefault(source, time.monotonic())
        else:
            self._gone_at.pop(source, None)
        before = self._outlines.get(source)
        self._outlines[source] = reading.trouble == GONE, list(map(outline, self._parts[source]))
        return self._outlines[source] != before

    def current_parts(self, group: Group) -> list[Part]:
        """A file that has gone keeps its data on screen, until a new one takes its place."""
        kept = (part for part in group.parts if not self._is_superseded(part.source, group))
        return [self._parts[part.source][part.index] for part in kept]

    def _is_superseded(self, source: Path, group: Group) -> bool:
        if source not in self._gone_at:
            return False
        related = {part.source for part in group.parts}
        related.update(path for path in self._parts if path.parent == source.parent)
        since = max(self._found_at[source], self._gone_at[source] - _SWAP_SECONDS)
        return any(self._found_at[path] > since for path in related - self._gone_at.keys())
