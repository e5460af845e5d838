"""What every reader does, and what it yields."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import ClassVar

from grpotop.formatting import count
from grpotop.model import EMPTY, Format, Series
from grpotop.readers.history import History, is_training_metric
from grpotop.settings import Setting, Settings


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
    """What the tracker calls the run."""

    @cached_property
    def first_step(self) -> int | None:
        """Of its training rows."""
        firsts = (series.first_step for name, series in self.metrics.items() if is_training_metric(name))
        return min(firsts, default=None)

    @property
    def last_step(self) -> int | None:
        return self.rows.last_step if len(self.rows) else None


class Recorder:
    """Gathers what one source says about one run."""

    format: ClassVar[Format]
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
    """Turns the bytes of one file into a `Log`, in pieces cut anywhere.

    A reader holds no partial record. What `feed` does not consume is offered again, read afresh,
    so bytes that a network file system fills in late are seen.
    """

    def begin(self, head: bytes, end: bytes) -> int:
        """See both ends of a new or changed file, and return the offset of its first record."""
        return 0

    @abstractmethod
    def feed(self, data: bytes) -> int:
        """Read the whole records at the start of `data`, and return how many bytes they take."""

    def finish(self, tail: bytes) -> int:
        """As `feed`, for what is left of a file that has stopped growing: a line with no line end."""
        return 0

    @property
    def provisional(self) -> bool:
        """Whether a longer start of the file might call for another reader."""
        return not len(self.history.rows)

    @property
    def whole(self) -> bool:
        """False for a file that can be seen to be half written."""
        return True
