"""What the health checks say about a run."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum, IntEnum

MUTED = "muted in config.toml"
"""The reason that is given for skipping a check which the user has turned off."""


class Severity(IntEnum):
    """How much a finding matters. A more severe one compares as greater."""

    NOTE = 1
    WARNING = 2
    CRITICAL = 3

    @property
    def label(self) -> str:
        return self.name.lower()


class Kind(Enum):
    """The kinds of finding, in the order in which checks are listed. Users name them in config.toml."""

    # These are about the job. `analysis/job_findings.py` gives them.
    DIED = "died"
    STALLED = "stalled"
    TIME_LIMIT_NEAR = "time_limit_near"

    # Each of these has a check in `analysis/health/checks/`, which also declares its priority.
    NON_FINITE = "non_finite"
    REWARD_COLLAPSE = "reward_collapse"
    REWARD_NOT_IMPROVING = "reward_not_improving"
    HACKING_SUSPECT = "hacking_suspect"
    DEGENERATE_TEXT = "degenerate_text"
    DEAD_COMPONENT = "dead_component"
    SATURATED_COMPONENT = "saturated_component"
    ZERO_ADVANTAGE = "zero_advantage"
    NO_GRADIENT = "no_gradient"
    EVAL_DECLINE = "eval_decline"
    TRUNCATION_HIGH = "truncation_high"
    TRUNCATION_RISING = "truncation_rising"
    LENGTH_RUNAWAY = "length_runaway"
    LENGTH_COLLAPSE = "length_collapse"
    KL_BLOWUP = "kl_blowup"
    GRAD_SPIKE = "grad_spike"
    ENTROPY_COLLAPSE = "entropy_collapse"
    ENTROPY_EXPLOSION = "entropy_explosion"
    SAMPLER_MISMATCH = "sampler_mismatch"
    SLOWDOWN = "slowdown"


@dataclass(frozen=True)
class Finding:
    """A symptom that a run showed over a range of steps, and what to do about it."""

    kind: Kind
    severity: Severity
    metric: str
    """The metric that shows the symptom. It is empty for a finding about the job."""
    start_step: int
    end_step: int
    active: bool
    """Whether the symptom is still present."""
    message: str
    advice: str
    part_of: Kind | None = None
    """The kind of a more important finding that describes the same problem, if there is one."""
    pattern: str = ""
    """A regular expression for the completions that show the symptom."""


@dataclass(frozen=True)
class Health:
    """The outcome of all the checks on one run."""

    findings: tuple[Finding, ...] = ()
    """What was found, the most important first."""
    passed: tuple[Kind, ...] = ()
    """The checks that ran and found nothing."""
    skipped: Mapping[Kind, str] = field(default_factory=dict)
    """The checks that could not run, and why."""
    errors: Mapping[Kind, str] = field(default_factory=dict)
    """The checks that raised an exception, which is a bug in grpotop."""
    normal: tuple[str, ...] = ()
    """Explanations of things in this run that look wrong but are harmless."""
    unassessed: str | None = "it has not been checked yet"
    """Why having no findings does not show this run to be healthy. None if the run could be assessed."""
    unsound_from: int | None = None
    """The step from which a collapse, a NaN or a hack has spoilt the run's checkpoints."""

    @property
    def is_checked(self) -> bool:
        return bool(self.passed or self.skipped or self.errors)

    @property
    def alarms(self) -> tuple[Finding, ...]:
        """Return the findings that are more than notes."""
        return tuple(finding for finding in self.findings if finding.severity > Severity.NOTE)
