"""What one file says about one run."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import cached_property
from pathlib import Path

from msgspec import Struct, field

from grpotop.model.ending import Ending, Excerpt
from grpotop.model.launch import Launch, restart_steps
from grpotop.model.series import EMPTY, Series
from grpotop.model.terms import Settings


class Home(Struct, frozen=True):
    """The folder or file that stands for a run. Logs with the same home are always one run."""

    path: Path
    is_output_folder: bool = False
    key: str = ""
    """If set, this identifies the run in place of `path`.

    It separates the runs of one database, and joins the folders of one resumed W&B run.
    """

    @property
    def identity(self) -> str:
        return self.key or str(self.path)


def own_file(path: Path, log: Log) -> Home:
    """Return the log's own file as its home.

    A file's first run gets no key, so that its home does not change when a second run appears in the file.
    """
    if log.position:
        return Home(path, key=f"{path}#{log.position}")
    return Home(path)


def place_in_database(path: Path, log: Log) -> Home:
    """Return the home of one run in a database. Runs with the same id in one folder's databases share it."""
    if log.identity:
        return Home(path, key=f"{path.parent}#{log.identity}")
    return Home(path, key=f"{path}#{log.name}")


class Format(Struct, frozen=True, eq=False):
    """All that the rest of grpotop needs to know about a format."""

    name: str
    file_names: str
    """A regular expression for the names that a search opens first. Only content decides a file's format."""
    precision: int
    """Where two logs of a run have the same step, the higher wins. A console has 1, and a trainer state 8."""
    home_of: Callable[[Path, Log], Home] = own_file
    named_by_place: Callable[[Path, Log], Log] | None = None
    """Adds to a log's metric names, for a format that keeps part of each name in the file's path."""
    settings_file: str = ""
    """The path of a YAML file with the run's settings, relative to the log's folder."""
    precision_in_full: int | None = None
    """Replaces `precision` for a metric whose values turn out not to be rounded."""
    rounded: bool = False
    """Whether values may have been cut to a few digits."""
    binary: bool = False
    is_checkpoint: bool = False
    """Whether the file is written anew at each save, with the whole history so far."""
    is_console: bool = False
    """Whether it is a job's output, in which rows are only some of the lines."""
    is_tracker: bool = False
    """Whether each launch starts a log of its own."""
    holds_only_samples: bool = False
    exits_cleanly_on_crash: bool = False
    """Whether the log may record a successful exit although the trainer crashed."""
    working_folders: slice = field(default_factory=lambda: slice(5))
    """Which of a file's parents may be the folder that its job ran in."""


class Bar(Struct, frozen=True):
    """The latest state of a trainer's progress bar."""

    step: int
    total: int
    seconds_per_step: float | None


class Log(Struct, frozen=True, eq=False, dict=True):
    """What one file says about one run, after interpretation. A file may hold several logs."""

    format: Format
    metrics: Mapping[str, Series] = field(default_factory=dict)
    valueless: frozenset[str] = frozenset()
    """The reward components that were logged, but only ever as None."""
    rows: Series = EMPTY
    """Every step that has a record, with its time in seconds or NaN."""
    settings: Settings = field(default_factory=dict)
    launches: tuple[Launch, ...] = (Launch(),)
    replaced_rows: int = 0
    first_launch_metrics: Mapping[str, Series] = field(default_factory=dict)
    """The first points of the first launch, saved at a restart, to match the log with older checkpoints."""
    problems: tuple[str, ...] = ()
    steps_inferred: bool = False
    """Whether the file has no steps, so that its rows were numbered by counting."""
    finished: bool = False
    bar: Bar | None = None
    name: str | None = None
    """What the tracker, or a field of the rows, calls the run."""
    position: int = 0
    """The index of this log among the logs of its file."""
    identity: str = ""
    """The id that a tracker gave the run."""
    only_tag: str = ""
    """For a TensorBoard file whose events all have the same tag, that tag."""
    looks_like_training: bool = True
    """If False, the log is shown as a run only when the user names its file."""

    has_job_ended: bool = False
    """Whether the job is known to have ended, though the text may not show it."""
    launch_id: str = ""
    """For a tmux pane, what tells this launch from all others that have printed to it."""
    failure: str = ""
    """What a tracker recorded of its job's failure, as a sentence."""
    last_words: tuple[Excerpt, ...] = ()
    """What the job printed after its last sign of progress. `ending` is read from this."""
    ending: Ending | None = None

    # Only a console has these.
    announced_steps: tuple[int, ...] = ()
    """For a console with progress bars but no rows, the steps at which a row was printed somewhere else."""
    step_offsets: Series = EMPTY
    """For each step, the byte offset at which the file first mentions it."""
    latest_activity: bytes = b""
    """An opaque value that changes whenever a progress bar moves or the sampler reports work."""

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
