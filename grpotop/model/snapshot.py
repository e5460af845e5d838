"""What the monitor hands to a front end. Everything here is immutable."""

from functools import cached_property
from pathlib import Path

from msgspec import Struct, field

from grpotop.model.run import Run
from grpotop.model.sample import SamplePage
from grpotop.model.saved_state import SavedState


class ConsoleRow(Struct, frozen=True):
    """One line of a job's output, safe to show."""

    offset: int
    text: str
    is_error: bool = False
    is_metrics: bool = False
    is_bar: bool = False


class ConsoleRequest(Struct, frozen=True):
    path: Path
    offset: int | None = None
    """The byte offset of the line to read around. None means the last line."""
    hides_metrics: bool = False
    direction: int = 0
    """1 to search forwards from `offset`, -1 to search backwards, or 0 for no search."""
    query: str = ""
    """The text to search for. If it is empty, the search is for the next error."""


class ConsolePage(Struct, frozen=True):
    """Some hundreds of lines of a job's output."""

    request: ConsoleRequest
    rows: tuple[ConsoleRow, ...] = ()
    offset: int | None = None
    """The byte offset of the line that was asked for, or None if a search found nothing."""
    size: int = 0
    has_start: bool = True
    has_end: bool = True
    trouble: str | None = None


class Gpu(Struct, frozen=True):
    index: int
    utilisation: float | None
    memory_used: int | None
    memory_total: int | None
    pids: frozenset[int]
    """The processes that use it, and their ancestors."""


class UnreadFile(Struct, frozen=True, order=True):
    """A file that looks like training, or could not be opened to find out, and is part of no run."""

    path: Path
    reason: str

    def __str__(self) -> str:
        return f"{self.path}: {self.reason}"


class Snapshot(Struct, frozen=True, eq=False, dict=True, weakref=True):
    """Everything that the monitor knows at one moment."""

    runs: tuple[Run, ...] = ()
    left_out_runs: tuple[Run, ...] = ()
    """The hidden runs, once the app has taken them out of `runs`."""
    searched: tuple[Path, ...] = ()
    settled: bool = False
    """Whether the first search has finished, and every file that it found has been read once."""
    notices: tuple[str, ...] = ()
    """Problems that belong to no run."""
    unread: tuple[UnreadFile, ...] = ()
    saved_state: SavedState = field(default_factory=SavedState)
    baseline: Run | None = None
    """The run that the user has made the baseline. It need not be among `runs`."""
    gpus: tuple[Gpu, ...] = ()
    samples: tuple[SamplePage, ...] = ()
    """The answer to the latest request for samples."""
    console: ConsolePage | None = None
    errors: tuple[str, ...] = ()
    """Internal errors of grpotop. If there are any, the other fields may be incomplete or out of date."""

    @property
    def unread_text(self) -> str:
        """Count the unread files in a few words, or return "" if there are none."""
        if not self.unread:
            return ""
        if len(self.unread) == 1:
            return "1 file that looks like training was not read"
        return f"{len(self.unread):,} files that look like training were not read"

    def problems(self, most: int) -> list[str]:
        """List up to `most` notices, and then count the unread files in one line that names the first."""
        problems = list(self.notices[:most])
        unmentioned = [file for file in self.unread if str(file) not in self.notices]
        if unmentioned:
            joint = ":" if len(self.unread) == 1 else ", such as"
            problems.append(f"{self.unread_text}{joint} {unmentioned[0]}")
        return problems

    @cached_property
    def runs_by_key(self) -> dict[str, Run]:
        return {run.key: run for run in self.runs}

    @cached_property
    def run_paths(self) -> frozenset[Path]:
        return frozenset(run.path for run in self.runs)
