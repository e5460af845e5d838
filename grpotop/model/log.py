"""What one file says about one run."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from grpotop.model.ending import Ending, Excerpt
from grpotop.model.launch import Launch, restart_steps
from grpotop.model.series import EMPTY, Series
from grpotop.model.terms import Settings


@dataclass(frozen=True)
class Home:
    """The folder or file that stands for a run. Logs with the same home are always one run."""

    path: Path
    is_output_folder: bool = False
    key: str = ""
    """Tells apart the runs of one database, and joins the folders of one resumed W&B run."""

    @property
    def identity(self) -> str:
        return self.key or str(self.path)


def own_file(path: Path, log: Log) -> Home:
    """Make a log's own file its home. The first run of a file keeps its home when a second begins."""
    if log.position:
        return Home(path, key=f"{path}#{log.position}")
    return Home(path)


def place_in_database(path: Path, log: Log) -> Home:
    """Make a home for one of a database's runs. An id holds across the databases of one folder."""
    if log.identity:
        return Home(path, key=f"{path.parent}#{log.identity}")
    return Home(path, key=f"{path}#{log.name}")


@dataclass(frozen=True, eq=False)
class Format:
    """All that the rest of grpotop needs to know about a format."""

    name: str
    file_names: str
    """A regular expression for the names that a search opens first. Only content decides a file's format."""
    precision: int
    """Where two logs of a run have the same step, the higher wins. A console has 1, and a trainer state 8."""
    home_of: Callable[[Path, Log], Home] = own_file
    named_by_place: Callable[[Path, Log], Log] | None = None
    """Completes the names of a log's metrics, where its file's place is part of them."""
    precision_in_full: int | None = None
    """The precision of a metric that is seen to be written with all its digits."""
    rounded: bool = False
    """Whether values may have been cut to a few digits."""
    binary: bool = False
    is_checkpoint: bool = False
    """Whether it is written whole at each save, with the history so far."""
    is_console: bool = False
    """Whether it is a job's output, in which rows are only some of the lines."""
    is_tracker: bool = False
    """Whether each launch starts a log of its own."""
    holds_only_samples: bool = False
    exits_cleanly_on_crash: bool = False
    """Whether some trainers tell it that all went well, whatever happened."""
    working_folders: slice = field(default_factory=lambda: slice(5))
    """Which of a file's parents may be the folder that its job ran in."""


@dataclass(frozen=True)
class Bar:
    """The latest state of a trainer's progress bar."""

    step: int
    total: int
    seconds_per_step: float | None


@dataclass(frozen=True, eq=False)
class Log:
    """What one file says about one run, after interpretation. A file may hold several logs."""

    format: Format
    metrics: Mapping[str, Series] = field(default_factory=dict)
    rows: Series = EMPTY
    """Every step that has a record, with its time in seconds or NaN."""
    settings: Settings = field(default_factory=dict)
    launches: tuple[Launch, ...] = (Launch(),)
    replaced_rows: int = 0
    first_launch_metrics: Mapping[str, Series] = field(default_factory=dict)
    """How the run began, once a restart has replaced that. It links a log to old checkpoints."""
    problems: tuple[str, ...] = ()
    steps_inferred: bool = False
    finished: bool = False
    bar: Bar | None = None
    name: str | None = None
    """What the tracker, or a field of the rows, calls the run."""
    position: int = 0
    """Its place among the logs of its file."""
    identity: str = ""
    """The id that a tracker gave the run."""
    only_tag: str = ""
    """For TensorBoard's events, their tag if they all have the same."""
    looks_like_training: bool = True
    """If not, it is a run only where the user names its file."""

    # Only a console has these.
    announced_steps: tuple[int, ...] = ()
    """If it has only bars: the steps at which a row was printed somewhere else."""
    last_words: tuple[Excerpt, ...] = ()
    """What it holds after the last sign of progress. `ending` is read from that."""
    ending: Ending | None = None
    step_offsets: Series = EMPTY
    """Where in the file each step is first mentioned."""
    latest_activity: bytes = b""
    """Changes whenever any of its progress bars moves, or its sampler reports work."""

    @cached_property
    def restarts(self) -> tuple[int, ...]:
        return restart_steps(self.launches)

    @property
    def last_step(self) -> int | None:
        """The step of its last row."""
        return self.rows.last_step if len(self.rows) else None

    @property
    def furthest_step(self) -> int | None:
        """The furthest step that its rows or its bar show."""
        if self.bar is None:
            return self.last_step
        return max(self.bar.step, self.last_step or 0)
