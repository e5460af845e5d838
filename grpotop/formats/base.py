"""What every reader does, and what it yields."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from grpotop.formats.history import History
from grpotop.formats.limits import MAX_RECORD_BYTES
from grpotop.formatting import count
from grpotop.model.run import Ending, Excerpt
from grpotop.model.series import EMPTY, Series
from grpotop.model.terms import Setting, Settings
from grpotop.trainers import is_training_metric

if TYPE_CHECKING:
    from sqlite3 import Connection


@dataclass(frozen=True, eq=False)
class Format:
    """A row of `formats.FORMATS`: all that the rest of grpotop needs to know of a format."""

    name: str
    reader_for: Callable[[bytes], AnyReader | None]
    """A reader, if these are the first bytes of such a file."""
    home_of: Callable[[Path, Log], Home]
    file_names: str
    """A regular expression for the names that a search opens first."""
    precision: int
    """Where two logs have the same step, the higher wins."""
    precision_in_full: int | None = None
    """The same, for a metric that is seen to be written with all its digits."""
    rounded: bool = False
    binary: bool = False
    is_checkpoint: bool = False
    """Written whole at each save, with the history so far."""
    is_console: bool = False
    """A job's output, in which rows are only some of the lines."""
    is_tracker: bool = False
    """Each launch starts a log of its own."""
    exits_cleanly_on_crash: bool = False
    """Some trainers tell it that all went well, whatever happened."""
    is_folder: bool = False
    """Its files are read together, and any one that has a name in `file_names` stands for all."""
    working_folders: slice = field(default_factory=lambda: slice(5))
    """Which of a file's parents may be the folder that its job ran in."""


@dataclass(frozen=True)
class Home:
    """The folder or file that stands for a run."""

    path: Path
    is_output_folder: bool = False
    key: str = ""
    """Tells apart the runs of one database, and joins the folders of one resumed W&B run."""

    @property
    def identity(self) -> str:
        return self.key or str(self.path)


@dataclass(frozen=True)
class Bar:
    """The latest state of a trainer's progress bar."""

    step: int
    total: int
    seconds_per_step: float | None


@dataclass(frozen=True, eq=False)
class Log:
    """What one source says about one run."""

    format: Format
    metrics: Mapping[str, Series] = field(default_factory=dict)
    rows: Series = EMPTY
    """Every step that has a record, with its time in seconds or NaN."""
    settings: Settings = field(default_factory=dict)
    restarts: tuple[int, ...] = ()
    replaced_rows: int = 0
    first_launch: Mapping[str, Series] = field(default_factory=dict)
    problems: tuple[str, ...] = ()
    steps_inferred: bool = False
    finished: bool = False
    bar: Bar | None = None
    announced_steps: tuple[int, ...] = ()
    """For a console log with bars only: the steps at which a row was printed somewhere else."""
    name: str | None = None
    """What the tracker, or a field of the rows, calls the run."""
    position: int = 0
    """Among the logs of its file."""
    identity: str = ""
    """The id that a tracker gave the run."""
    only_tag: str = ""
    """For TensorBoard's events, if they all have one."""
    looks_like_training: bool = True
    """If not, it is a run only where the user names its file."""
    last_words: tuple[Excerpt, ...] = ()
    """What a console holds after the last sign of progress. A source reads `ending` from it."""
    ending: Ending | None = None
    step_offsets: Series = EMPTY
    last_bar: bytes = b""
    """Changes whenever any of a console's progress bars moves, or its sampler reports work."""

    @cached_property
    def first_step(self) -> int | None:
        """Of its training rows."""
        firsts = (series.first_step for name, series in self.metrics.items() if is_training_metric(name))
        return min(firsts, default=None)

    @property
    def last_step(self) -> int | None:
        return self.rows.last_step if len(self.rows) else None

    def shares_most_metrics(self, other: Log) -> bool:
        mine, theirs = (set(filter(is_training_metric, log.metrics)) for log in (self, other))
        return 2 * len(mine & theirs) > max(len(mine), len(theirs))


class Recorder:
    """Gathers what one source says about one run."""

    format: Format
    """Set by `formats.reader_for`."""
    record: ClassVar[str] = "line"

    def __init__(self) -> None:
        self.history = History()
        self.settings: dict[str, Setting] = {}
        self.skipped = 0
        self.finished = False
        self.steps_inferred = False

    def snapshot(self) -> Log:
        return Log(
            format=self.format,
            metrics=self.history.metrics,
            rows=self.history.rows,
            settings=dict(self.settings),
            restarts=self.history.restarts,
            first_launch=self.history.first_launch,
            replaced_rows=self.history.replaced_rows,
            problems=(f"skipped {count(self.skipped, f'bad {self.record}')}",) if self.skipped else (),
            steps_inferred=self.steps_inferred,
            finished=self.finished,
        )


class Reader(Recorder, ABC):
    """Turns the bytes of one file into logs, in pieces cut anywhere.

    A reader holds no partial record. What `feed` does not consume is offered again, read afresh,
    so bytes that a network file system fills in late are seen.
    """

    longest_record: ClassVar[int] = MAX_RECORD_BYTES

    def begin(self, head: bytes, end: bytes) -> int:
        """See both ends of a new or changed file, and return the offset of its first record."""
        return 0

    @abstractmethod
    def feed(self, data: bytes) -> int:
        """Read the whole records at the start of `data`, and return how many bytes they take."""

    def finish(self, tail: bytes) -> int:
        """As `feed`, for what is left of a file that has stopped growing: a line with no line end."""
        return 0

    def logs(self) -> tuple[Log, ...]:
        """One for each run in the file, and never none."""
        return (self.snapshot(),)

    @property
    def has_rows(self) -> bool:
        return len(self.history.rows) > 0

    @property
    def provisional(self) -> bool:
        """Whether a longer start of the file might call for another reader."""
        return not self.has_rows

    @property
    def whole(self) -> bool:
        """False for a file that can be seen to be half written."""
        return True


class DatabaseReader(ABC):
    """Turns the rows of a SQLite database into logs, a slice at a time."""

    format: Format
    """Set by `formats.reader_for`."""

    @abstractmethod
    def continues(self, database: Connection) -> bool:
        """Whether `database` still has the last row that was read."""

    @abstractmethod
    def read(self, database: Connection) -> bool:
        """Read one slice, and say whether more is waiting."""

    @abstractmethod
    def snapshot(self) -> tuple[Log, ...]: ...


class FolderReader(ABC):
    """Turns the lines of the files in one folder into logs."""

    format: Format
    """Set by `formats.reader_for`."""
    pattern: ClassVar[str]
    """A regular expression for the files that it wants, by their path inside the folder."""
    subfolders: ClassVar[tuple[str, ...]] = ()
    files_grow: ClassVar[bool] = True
    """If not, each file is read once, and may then be removed."""

    @abstractmethod
    def feed(self, name: str, data: bytes) -> int:
        """As `Reader.feed`, for the next bytes of the file at `name`."""

    @abstractmethod
    def snapshot(self) -> tuple[Log, ...]: ...


AnyReader = Reader | DatabaseReader | FolderReader
