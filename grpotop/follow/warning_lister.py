"""Keeps the counts of some runs' console warnings up to date."""

from collections.abc import Mapping
from pathlib import Path
from typing import BinaryIO

from msgspec import Struct, field
from msgspec.structs import replace

from grpotop.errors import UnreadableError
from grpotop.files import Stamp, read_at, stamp_of
from grpotop.follow.copies import open_log, open_unpacked
from grpotop.follow.on_demand import OnDemand, RunRequest
from grpotop.follow.slices import Work
from grpotop.formats.console.warning_lines import WarningCounter
from grpotop.model.run import ConsoleWarning, Run

# The values of the limits below are our own choice.

_BLOCK_BYTES = 256 << 10
_COOLDOWN_SECONDS = 2
# A run keeps this many warnings. Those that were printed only once are among them, as evidence for a cause.
_MOST_WARNINGS_OF_A_RUN = 200
# The counts of this many consoles are kept, so that going back to a run does not read its console again.
_MOST_CONSOLES = 32
# A console is taken to be the same file as long as this many bytes before the end of the last read are.
_COMPARED_BYTES = 256


class _CountedConsole(Struct):
    counter: WarningCounter = field(default_factory=WarningCounter)
    last_bytes: bytes = b""
    stamp: Stamp | None = None
    """The version of the file that has been counted in full."""

    def is_continued_by(self, file: BinaryIO) -> bool:
        length = len(self.last_bytes)
        return read_at(file, self.counter.offset - length, length) == self.last_bytes

    def read_new_lines(self, file: BinaryIO) -> Work[None]:
        """Count the warnings in the whole lines that have been added. A line longer than a block is split."""
        size = stamp_of(file).size
        while self.counter.offset < size:
            block = read_at(file, self.counter.offset, _BLOCK_BYTES)
            end = max(block.rfind(b"\n"), block.rfind(b"\r")) + 1
            if not end and len(block) < _BLOCK_BYTES:
                return
            block = block[: end or _BLOCK_BYTES]
            self.counter.add(block)
            self.last_bytes = block[-_COMPARED_BYTES:]
            yield


class WarningLister(OnDemand[tuple[RunRequest[None], ...], Mapping[str, tuple[ConsoleWarning, ...]]]):
    """Counts the warnings of the requested runs. `result` maps each run's key to its warnings."""

    def __init__(self) -> None:
        super().__init__(Path("warnings"), {})
        self._consoles: dict[Path, _CountedConsole] = {}
        """The least recently read comes first."""

    def _update_result(self, requests: tuple[RunRequest[None], ...]) -> Work[None]:
        found = {}
        for request in requests:
            found[request.run_key] = yield from self.warnings_of(request.run)
        self._start_cooldown(_COOLDOWN_SECONDS)
        if found != self.result:
            self.result = found

    def warnings_of(self, run: Run) -> Work[tuple[ConsoleWarning, ...]]:
        """Add up the warnings of a run's consoles. A tracker's copy is read only if there is no original."""
        originals = [console for console in run.consoles if not console.is_copy]
        by_key: dict[str, ConsoleWarning] = {}
        for console in originals or run.consoles:
            counter = yield from self._count(console.path)
            for key, found in counter.warnings.items():
                known = by_key.get(key) or ConsoleWarning(
                    found.text, 0, console.path, found.line, found.offset
                )
                by_key[key] = replace(known, count=known.count + found.count)
        most_frequent_first = sorted(by_key.values(), key=lambda warning: -warning.count)
        return tuple(most_frequent_first[:_MOST_WARNINGS_OF_A_RUN])

    def _count(self, path: Path) -> Work[WarningCounter]:
        """Bring one console's counts up to date. If it cannot be read, its log reports that."""
        console = self._consoles.pop(path, None) or _CountedConsole()
        if len(self._consoles) >= _MOST_CONSOLES:
            del self._consoles[next(iter(self._consoles))]
        try:
            with open_log(path) as stored:
                stamp = stamp_of(stored)
            self._consoles[path] = console
            if stamp == console.stamp:  # This saves unpacking a compressed file again.
                return console.counter
            with open_unpacked(path) as file:
                if not console.is_continued_by(file):
                    console = self._consoles[path] = _CountedConsole()
                yield from console.read_new_lines(file)
            console.stamp = stamp
        except (OSError, UnreadableError):
            pass
        return console.counter
