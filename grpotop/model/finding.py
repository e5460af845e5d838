"""A finding is a symptom: something that a run's numbers did."""

from enum import IntEnum

from msgspec import Struct

from grpotop.model.terms import QuickKey


class Severity(IntEnum):
    """How much a finding matters. A more severe one compares as greater."""

    NOTE = 1
    WARNING = 2
    CRITICAL = 3

    @property
    def label(self) -> str:
        return self.name.lower()


class Kind(QuickKey):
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

    @property
    def title(self) -> str:
        return _TITLES[self]


_TITLES = {
    Kind.DIED: "job died",
    Kind.STALLED: "job stalled",
    Kind.TIME_LIMIT_NEAR: "time limit near",
    Kind.NON_FINITE: "NaN or infinity",
    Kind.REWARD_COLLAPSE: "reward collapse",
    Kind.REWARD_NOT_IMPROVING: "reward not improving",
    Kind.HACKING_SUSPECT: "reward without the task",
    Kind.DEGENERATE_TEXT: "degenerate text",
    Kind.DEAD_COMPONENT: "a reward never scores",
    Kind.SATURATED_COMPONENT: "a reward at its best",
    Kind.ZERO_ADVANTAGE: "groups score alike",
    Kind.NO_GRADIENT: "no gradient",
    Kind.EVAL_DECLINE: "validation falling",
    Kind.TRUNCATION_HIGH: "many answers cut off",
    Kind.TRUNCATION_RISING: "more answers cut off",
    Kind.LENGTH_RUNAWAY: "answers growing",
    Kind.LENGTH_COLLAPSE: "answers shrinking",
    Kind.KL_BLOWUP: "KL blow-up",
    Kind.GRAD_SPIKE: "large gradients",
    Kind.ENTROPY_COLLAPSE: "entropy collapse",
    Kind.ENTROPY_EXPLOSION: "entropy explosion",
    Kind.SAMPLER_MISMATCH: "gap to the sampler",
    Kind.SLOWDOWN: "slowdown",
}


class Finding(Struct, frozen=True):
    """A symptom that a run showed over a range of steps."""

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
    """What to look at next. It is empty if a diagnosis explains this finding."""
    part_of: Kind | None = None
    """The kind of a more important finding that describes the same problem, if there is one."""
    pattern: str = ""
    """A regular expression for the completions that show the symptom."""

    @property
    def name(self) -> str:
        """The name by which JSON and config.toml know its kind."""
        return self.kind.value

    @property
    def title(self) -> str:
        return self.kind.title
