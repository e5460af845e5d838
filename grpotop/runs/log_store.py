"""Holds the latest logs of every source, including sources whose file has been deleted."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from grpotop.model.reading import GONE, Reading
from grpotop.runs.found_log import FoundLog
from grpotop.runs.group import Group

# A new file may be noticed up to this long before the deletion of the file that it replaces. Our own choice.
_SWAP_SECONDS = 5


class LogStore:
    def __init__(self) -> None:
        self._logs: dict[Path, tuple[FoundLog, ...]] = {}
        self._found_at: dict[Path, float] = {}
        self._gone_at: dict[Path, float] = {}

    def __iter__(self) -> Iterator[FoundLog]:
        for logs in self._logs.values():
            yield from logs

    def update(self, source: Path, reading: Reading, now: float) -> bool:
        """Store a source's latest reading, and tell whether it could change how logs are grouped."""
        fingerprints_before = self._fingerprints(source)
        if reading.logs:
            self._store(source, reading, now)
        else:
            self._forget(source)
        return self._fingerprints(source) != fingerprints_before

    def listing_facts(self, source: Path) -> list[object]:
        """List the facts that decide whether a source's logs are shown, and under which run.

        If these change, the logs must be regrouped at once. If only a fingerprint changes, regrouping can
        wait.
        """
        facts: list[object] = [source in self._gone_at]
        for found in self._logs.get(source, ()):
            facts.append((found.home, bool(found.log.metrics), bool(found.log.ending)))
        return facts

    def current(self, group: Group) -> list[FoundLog]:
        """Return the latest version of each of a group's logs."""
        return [self._logs[found.source][found.index] for found in group.logs]

    def forget_superseded(self, groups: Iterable[Group]) -> bool:
        """Forget each deleted file whose run has another file, and tell whether any was forgotten.

        A deleted file with no such replacement keeps its data on screen.
        """
        if not self._gone_at:
            return False
        superseded: set[Path] = set()
        for group in groups:
            sources = {found.source for found in group.logs}
            gone = sources & self._gone_at.keys()
            has_remaining_file = gone != sources
            if gone and (has_remaining_file or self._has_replacement(group, gone)):
                superseded |= gone
        for source in superseded:
            self._forget(source)
        return bool(superseded)

    def _store(self, source: Path, reading: Reading, now: float) -> None:
        logs = [FoundLog(source, reading, index) for index in range(len(reading.logs))]
        # A database holds many runs. Keeping the old entry of an unchanged one saves assembling it again.
        if len(logs) > 1:
            for old, new in zip(self._logs.get(source, ()), logs, strict=False):
                if old.has_same_contents(new):
                    logs[new.index] = old
        self._logs[source] = tuple(logs)
        self._found_at.setdefault(source, now)
        if reading.trouble == GONE:
            self._gone_at.setdefault(source, now)
        else:
            self._gone_at.pop(source, None)

    def _forget(self, source: Path) -> None:
        self._logs.pop(source, None)
        self._found_at.pop(source, None)
        self._gone_at.pop(source, None)

    def _fingerprints(self, source: Path) -> list[int]:
        return [source in self._gone_at, *(found.fingerprint for found in self._logs.get(source, ()))]

    def _has_replacement(self, group: Group, gone: set[Path]) -> bool:
        """Tell whether a new log has appeared in the place of a group whose files have all gone."""
        last_found_at = max(self._found_at[source] for source in gone)
        last_gone_at = max(self._gone_at[source] for source in gone)
        new_since = max(last_found_at, last_gone_at - _SWAP_SECONDS)

        # A new file next to a deleted file may replace it. Anything next to an output folder is another run.
        gone_files = gone - {group.home.path} if group.home.is_output_folder else gone
        folders = {source.parent for source in gone_files}
        for path, found_at in self._found_at.items():
            is_new = found_at > new_since and path not in self._gone_at
            if is_new and (path.parent in folders or path.is_relative_to(group.home.path)):
                return True
        return False
