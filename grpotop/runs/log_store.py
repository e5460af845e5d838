"""The latest logs of every source, including those whose file has gone."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from grpotop.model.reading import GONE, Reading
from grpotop.runs.found_log import FoundLog
from grpotop.runs.group import Group

_SWAP_SECONDS = 5  # A new file may be noticed this long before the old one is missed.


class LogStore:
    def __init__(self) -> None:
        self._logs: dict[Path, tuple[FoundLog, ...]] = {}
        self._found_at: dict[Path, float] = {}
        self._gone_at: dict[Path, float] = {}

    def __iter__(self) -> Iterator[FoundLog]:
        return (found for logs in self._logs.values() for found in logs)

    def take(self, source: Path, reading: Reading, now: float) -> bool:
        """Returns whether this could change how logs are grouped."""
        before = self._fingerprints(source)
        if not reading.logs:
            self._forget(source)
            return self._fingerprints(source) != before
        self._logs[source] = tuple(FoundLog(source, reading, index) for index in range(len(reading.logs)))
        self._found_at.setdefault(source, now)
        if reading.trouble == GONE:
            self._gone_at.setdefault(source, now)
        else:
            self._gone_at.pop(source, None)
        return self._fingerprints(source) != before

    def outline(self, source: Path) -> list[object]:
        """What decides at once whether its logs are listed, and under which run."""
        logs = self._logs.get(source, ())
        return [
            source in self._gone_at,
            *((one.home, bool(one.log.metrics), bool(one.log.ending)) for one in logs),
        ]

    def current(self, group: Group) -> list[FoundLog]:
        return [self._logs[found.source][found.index] for found in group.logs]

    def forget_superseded(self, groups: Iterable[Group]) -> bool:
        """A file that has gone keeps its data on screen only while nothing else tells of its run.

        Returns whether any was forgotten.
        """
        gone = (
            {found.source for group in groups if self._is_superseded(group) for found in group.logs}
            if self._gone_at
            else set()
        )
        for source in (superseded := gone & self._gone_at.keys()):
            self._forget(source)
        return bool(superseded)

    def _fingerprints(self, source: Path) -> list[int]:
        return [source in self._gone_at, *(found.fingerprint for found in self._logs.get(source, ()))]

    def _forget(self, source: Path) -> None:
        for known in (self._logs, self._found_at, self._gone_at):
            known.pop(source, None)

    def _is_superseded(self, group: Group) -> bool:
        sources = {found.source for found in group.logs}
        if not sources <= self._gone_at.keys():
            return True
        since = max(max(self._found_at[one], self._gone_at[one] - _SWAP_SECONDS) for one in sources)
        folders = {
            source.parent
            for source in sources
            if source != group.home.path or not group.home.is_output_folder
        }
        newer = (
            path
            for path, found_at in self._found_at.items()
            if found_at > since and path not in self._gone_at
        )
        return any(path.parent in folders or path.is_relative_to(group.home.path) for path in newer)
