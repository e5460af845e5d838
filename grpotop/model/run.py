"""What grpotop knows about a run. Everything here is immutable, so threads share it freely."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum, IntEnum
from functools import cached_property
from pathlib import Path

from grpotop.formatting import count
from grpotop.model.ending import Ending
from grpotop.model.job import SlurmStatus
from grpotop.model.launch import Launch, restart_steps
from grpotop.model.sample import SampleSummary
from grpotop.model.series import EMPTY, Series
from grpotop.model.terms import Role, Settings

MUTED = "muted in config.toml"
"""Why a check was skipped."""


@dataclass(frozen=True, eq=False)
class Roles:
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
    """The metrics among these that have their place only by the words of their names."""

    def role_of(self, metric: str) -> Role | None:
        return next((role for role, name in self.names.items() if name == metric), None)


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


@dataclass(frozen=True)
class Progress:
    state: State = State.QUIET
    step: int | None = None
    max_steps: int | None = None
    seconds_per_step: float | None = None
    updated_at: float | None = None
    """When the run last advanced, by this machine's clock."""

    @property
    def fraction(self) -> float | None:
        return min(1.0, self.step / self.max_steps) if self.step is not None and self.max_steps else None

    @property
    def eta_seconds(self) -> float | None:
        if self.state is State.LIVE and self.step is not None and self.max_steps and self.seconds_per_step:
            return max(0, self.max_steps - self.step) * self.seconds_per_step or None
        return None


class Severity(IntEnum):
    NOTE = 1
    WARNING = 2
    CRITICAL = 3

    @property
    def label(self) -> str:
        return self.name.lower()


class Kind(Enum):
    """The kinds of finding. Among equally severe findings, an earlier kind is told first."""

    DIED = "died"
    NON_FINITE = "non_finite"
    REWARD_COLLAPSE = "reward_collapse"
    HACKING_SUSPECT = "hacking_suspect"
    DEGENERATE_TEXT = "degenerate_text"
    KL_BLOWUP = "kl_blowup"
    ENTROPY_EXPLOSION = "entropy_explosion"
    STALLED = "stalled"
    TIME_LIMIT_NEAR = "time_limit_near"
    NO_GRADIENT = "no_gradient"
    EVAL_DECLINE = "eval_decline"
    ZERO_ADVANTAGE = "zero_advantage"
    TRUNCATION_RISING = "truncation_rising"
    TRUNCATION_HIGH = "truncation_high"
    LENGTH_RUNAWAY = "length_runaway"
    LENGTH_COLLAPSE = "length_collapse"
    SAMPLER_MISMATCH = "sampler_mismatch"
    DEAD_COMPONENT = "dead_component"
    ENTROPY_COLLAPSE = "entropy_collapse"
    REWARD_NOT_IMPROVING = "reward_not_improving"
    GRAD_SPIKE = "grad_spike"
    SLOWDOWN = "slowdown"
    SATURATED_COMPONENT = "saturated_component"


@dataclass(frozen=True)
class Finding:
    kind: Kind
    severity: Severity
    metric: str
    """Empty for a finding about the job."""
    start_step: int
    end_step: int
    active: bool
    message: str
    advice: str
    part_of: Kind | None = None
    """The more important finding whose story this one belongs to."""
    pattern: str = ""
    """A regular expression for the completions that show it."""


@dataclass(frozen=True)
class Health:
    findings: tuple[Finding, ...] = ()
    """Most important first."""
    passed: tuple[Kind, ...] = ()
    skipped: Mapping[Kind, str] = field(default_factory=dict)
    """The checks that could not run, and why."""
    errors: Mapping[Kind, str] = field(default_factory=dict)
    """The checks that raised an exception, which is a fault of ours."""
    normal: tuple[str, ...] = ()
    """What looks odd in this run and is not."""
    unassessed: str | None = "it has not been checked yet"
    """Why a lack of findings would mean nothing. None for a run that was understood."""
    unsound_from: int | None = None
    """The step from which a collapse, a NaN or a hack has spoilt its checkpoints."""

    @property
    def is_checked(self) -> bool:
        return bool(self.passed or self.skipped or self.errors)

    @property
    def alarms(self) -> tuple[Finding, ...]:
        return tuple(finding for finding in self.findings if finding.severity > Severity.NOTE)


@dataclass(frozen=True, eq=False)
class ConsoleFile:
    path: Path
    step_offsets: Series = EMPTY
    """Where in the file each step is first mentioned."""


@dataclass(frozen=True)
class Checkpoint:
    """A whole one, on disk."""

    step: int
    path: Path
    is_stale: bool = False
    """Whether an earlier launch saved it, so that the metrics at its step are not about it."""
    has_weights: bool = True


@dataclass(frozen=True)
class Origin:
    """One file that a run was read from."""

    path: Path
    format: str
    last_step: int | None


@dataclass(frozen=True, eq=False)
class Run:
    """All the sources of one training job, merged."""

    key: str
    """Stays the same for as long as the run has the same home."""
    name: str
    path: Path
    metrics: Mapping[str, Series] = field(default_factory=dict)
    roles: Roles = field(default_factory=Roles)
    settings: Settings = field(default_factory=dict)
    extra_settings: tuple[str, ...] = ()
    """The names that the user has added to the list of settings that matter."""
    clock: Series = EMPTY
    """The time of each step in seconds, from any fixed moment."""
    launches: tuple[Launch, ...] = (Launch(),)
    """In order, and never none."""
    steps_inferred: bool = False
    sources: tuple[Origin, ...] = ()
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
    """The one most worth reading first."""
    samples: SampleSummary | None = None
    """None until its dumps have been looked for."""
    checkpoints: tuple[Checkpoint, ...] | None = None
    """By ascending step. None until they have been looked for."""
    is_starting: bool = False
    """Whether a new launch has yet to log anything, so that all the data is an earlier one's."""

    def series(self, role: Role) -> Series:
        return self.metrics[self.roles.names[role]] if role in self.roles.names else EMPTY

    @property
    def last_launch(self) -> Launch:
        return self.launches[-1]

    @cached_property
    def restarts(self) -> tuple[int, ...]:
        return restart_steps(self.launches)

    @property
    def problems(self) -> tuple[str, ...]:
        """Every way in which the data differs from what its files hold."""
        replaced = f"a restart replaced {count(self.replaced_rows, 'row')}"
        return (*self.read_problems, replaced) if self.replaced_rows else self.read_problems

    @cached_property
    def extent(self) -> tuple[int, int]:
        """The first and the last step that has a value."""
        all_series = self.metrics.values()
        first = min((series.first_step for series in all_series), default=0)
        return first, max((series.last_step for series in all_series), default=0)
