"""What grpotop knows about a run. Everything here is immutable, so threads share it freely."""

from __future__ import annotations

from collections.abc import Mapping
from enum import Enum
from functools import cached_property
from pathlib import Path

from msgspec import Struct, field

from grpotop.formatting import count
from grpotop.model.ending import Ending
from grpotop.model.health import Health
from grpotop.model.job import SlurmStatus
from grpotop.model.launch import Launch, restart_steps
from grpotop.model.sample import SampleSummary
from grpotop.model.series import EMPTY, Series
from grpotop.model.terms import Role, Settings


class Roles(Struct, frozen=True, eq=False):
    """Which of a run's metrics plays each role."""

    trainer: str | None = None
    names: Mapping[Role, str] = field(default_factory=dict)
    components: Mapping[str, str] = field(default_factory=dict)
    """Each reward function's short name, and the metric that holds its mean."""
    validation: Mapping[str, str] = field(default_factory=dict)
    """Each validation set's name, and the metric that holds its score."""
    evaluations: frozenset[str] = frozenset()
    """Every metric that is measured on held-out data."""
    guessed: frozenset[str] = frozenset()
    """The metrics in `names`, `components` and `validation` that were guessed, not found in a record."""

    def role_of(self, metric: str) -> Role | None:
        for role, name in self.names.items():
            if name == metric:
                return role
        return None


class State(Enum):
    QUEUED = "queued"
    LIVE = "live"
    STALLED = "stalled"
    DIED = "died"
    FINISHED = "finished"
    ENDED = "ended"
    QUIET = "quiet"

    @property
    def is_going(self) -> bool:
        """Whether its job is taken to be running, even if it has hung."""
        return self in (State.LIVE, State.STALLED)

    @property
    def is_over(self) -> bool:
        return self in (State.DIED, State.ENDED, State.FINISHED)


class Progress(Struct, frozen=True):
    state: State = State.QUIET
    step: int | None = None
    max_steps: int | None = None
    seconds_per_step: float | None = None
    updated_at: float | None = None
    """When the run last advanced, by this machine's clock."""
    may_have_hung: bool = False
    """Whether the run is live only because its console goes on printing, with no steps and no times."""

    @property
    def fraction(self) -> float | None:
        """Return the share of its steps that the run has done, or None if the step or limit is unknown."""
        if self.step is None or not self.max_steps:
            return None
        return min(1.0, self.step / self.max_steps)

    @property
    def eta_seconds(self) -> float | None:
        """Estimate how long a live run will take to reach its last step."""
        if self.state is not State.LIVE or not self.seconds_per_step:
            return None
        if self.step is None or self.max_steps is None or self.step >= self.max_steps:
            return None
        return (self.max_steps - self.step) * self.seconds_per_step


class ConsoleFile(Struct, frozen=True, eq=False):
    path: Path
    step_offsets: Series = EMPTY
    """For each step, the byte offset at which the file first mentions it."""
    is_copy: bool = False
    """Whether it is a tracker's copy of the job's output."""
    is_pane: bool = False


class ConsoleWarning(Struct, frozen=True):
    """The lines of a run's consoles that give one warning. They may differ in their numbers and prefixes."""

    text: str
    """The first such line, without its prefixes and with its credentials masked."""
    count: int
    path: Path
    line: int
    """The number of the first such line in the file at `path`."""
    offset: int
    """The byte offset of that line."""


class Checkpoint(Struct, frozen=True):
    """A complete checkpoint on disk."""

    step: int
    path: Path
    is_stale: bool = False
    """Whether an earlier launch saved it, so that the metrics at its step describe different weights."""
    has_weights: bool = True
    settings: Settings = field(default_factory=dict)
    """The training arguments that were saved in it, if its trainer saves any."""

    def __hash__(self) -> int:
        """Leave out the settings, since a mapping cannot be hashed."""
        return hash((self.step, self.path))


class Origin(Struct, frozen=True):
    """One file that a run was read from."""

    path: Path
    format: str
    last_step: int | None


class Run(Struct, frozen=True, eq=False, dict=True, weakref=True):
    """All the sources of one training job, merged."""

    key: str
    """A unique id, which is stable while the logs are not moved. `name` may change as other runs appear."""
    name: str
    path: Path
    metrics: Mapping[str, Series] = field(default_factory=dict)
    valueless: frozenset[str] = frozenset()
    """The reward components that were logged, but only ever as None. They are not among `metrics`."""
    roles: Roles = field(default_factory=Roles)
    settings: Settings = field(default_factory=dict)
    extra_settings: tuple[str, ...] = ()
    """The names that the user has added to the list of settings that matter."""
    clock: Series = EMPTY
    """The time of each step in seconds. The zero point is arbitrary, so use only differences."""
    launches: tuple[Launch, ...] = (Launch(),)
    """The launches, oldest first. There is always at least one."""
    steps_inferred: bool = False
    sources: tuple[Origin, ...] = ()
    is_only_in_a_pane: bool = False
    checkpoints_only: bool = False
    rounded: bool = False
    """Whether some values may have been cut to a few digits, as on a console."""
    read_problems: tuple[str, ...] = ()
    replaced_rows: int = 0
    progress: Progress = Progress()
    health: Health = field(default_factory=Health)
    loaded: float = 1.0
    """The share of its bytes that have been read."""
    pids: frozenset[int] = frozenset()
    ending: Ending | None = None
    slurm: SlurmStatus | None = None
    consoles: tuple[ConsoleFile, ...] = ()
    """The files that got the job's output, the most useful first."""
    samples: SampleSummary | None = None
    """None until its dumps have been looked for."""
    checkpoints: tuple[Checkpoint, ...] | None = None
    """By ascending step. None until they have been looked for."""
    warnings: tuple[ConsoleWarning, ...] = ()
    """The warnings in its consoles, the most frequent first. They are counted only on demand."""
    ids: frozenset[str] = frozenset()
    """Every id by which the saved state may know this run. They are the places of its logs."""
    name_before_renaming: str | None = None
    note: str = ""
    is_hidden: bool = False
    is_unseen: bool = False
    """Whether it is a job whose output cannot be read. `read_problems` then says what to change."""
    is_starting: bool = False
    """Whether a new launch has logged nothing yet, so that all the data is from earlier launches."""

    def series(self, role: Role) -> Series:
        """Return the metric that plays a role, or an empty series if none does."""
        if role not in self.roles.names:
            return EMPTY
        return self.metrics[self.roles.names[role]]

    @property
    def found_name(self) -> str:
        """The name that its logs and folders give it, whatever the user has called it."""
        return self.name_before_renaming or self.name

    @property
    def is_loaded(self) -> bool:
        """Whether all its files have been read to their ends."""
        return self.loaded >= 1

    @property
    def eta_seconds(self) -> float | None:
        """The time left, which is unknown while the progress is still that of an earlier launch."""
        return None if self.is_starting else self.progress.eta_seconds

    @property
    def repeated_warnings(self) -> tuple[ConsoleWarning, ...]:
        return tuple(warning for warning in self.warnings if warning.count > 1)

    @property
    def last_launch(self) -> Launch:
        return self.launches[-1]

    @cached_property
    def restarts(self) -> tuple[int, ...]:
        return restart_steps(self.launches)

    @property
    def problems(self) -> tuple[str, ...]:
        """List every way in which the data differs from what its files hold, or may mislead."""
        problems = list(self.read_problems)
        if self.replaced_rows:
            problems.append(f"a restart replaced {count(self.replaced_rows, 'row')}")
        if self.progress.may_have_hung:
            problems.append("it may have hung, as much output with no times has followed its last step")
        return tuple(problems)

    @cached_property
    def extent(self) -> tuple[int, int]:
        """Return the first and the last step that has a value."""
        all_series = [series for series in self.metrics.values() if len(series)]
        first = min((series.first_step for series in all_series), default=0)
        last = max((series.last_step for series in all_series), default=0)
        return first, last
