"""A diagnosis is a cause: something that the user can change. It explains some findings, or none."""

from enum import Enum

from msgspec import Struct

from grpotop.model.finding import Finding, Severity


class RootCause(Enum):
    """The causes that grpotop can name. Users name them in config.toml.

    Of two causes that began at about the same step, the one that stands first here is taken to be the root.
    Broken connections therefore come before settings, and the difficulty of the task comes after both.
    """

    RESUME = "resume"
    SAMPLER_WEIGHTS = "sampler_weights"
    NO_DIVERSITY = "no_diversity"
    LEARNING_RATE_HIGH = "learning_rate_high"
    SAMPLER_NUMERICS = "sampler_numerics"
    TEMPLATE = "template"
    PROMPTS_CUT = "prompts_cut"
    LENGTH_CAP = "length_cap"
    NOT_UPDATING = "not_updating"
    SCORER = "scorer"
    REWARD_HACKED = "reward_hacked"
    TOO_HARD = "too_hard"
    TOO_EASY = "too_easy"
    MEMORY_LEAK = "memory_leak"
    DATA_RAN_OUT = "data_ran_out"

    @property
    def title(self) -> str:
        return _TITLES[self]


_TITLES = {
    RootCause.RESUME: "bad resume",
    RootCause.SAMPLER_WEIGHTS: "sampler out of sync",
    RootCause.NO_DIVERSITY: "answers are copies",
    RootCause.LEARNING_RATE_HIGH: "learning rate too high",
    RootCause.SAMPLER_NUMERICS: "sampler numerics",
    RootCause.TEMPLATE: "chat template",
    RootCause.PROMPTS_CUT: "prompts cut off",
    RootCause.LENGTH_CAP: "length cap too low",
    RootCause.NOT_UPDATING: "policy not updating",
    RootCause.SCORER: "faulty scorer",
    RootCause.REWARD_HACKED: "reward hacked",
    RootCause.TOO_HARD: "prompts too hard",
    RootCause.TOO_EASY: "prompts too easy",
    RootCause.MEMORY_LEAK: "memory leak",
    RootCause.DATA_RAN_OUT: "data runs out",
}


class Certainty(Enum):
    SHOWN = "shown"
    """The evidence leaves no other cause."""
    LIKELY = "likely"


class Diagnosis(Struct, frozen=True):
    """One mistake in a run, the evidence for it, and how to fix it."""

    cause: RootCause
    severity: Severity
    certainty: Certainty
    step: int
    """The step at which the trouble began."""
    message: str
    evidence: tuple[str, ...]
    """Whole sentences, each with the numbers that it rests on."""
    advice: str
    is_from_the_start: bool = False
    """Whether `step` is that of the first row, so that the trouble may be older."""
    findings: tuple[Finding, ...] = ()
    """The symptoms that it explains."""
    metrics: tuple[str, ...] = ()
    """The series that its evidence quotes, the most telling first."""
    pattern: str = ""
    """A regular expression for the completions that show it."""

    @property
    def name(self) -> str:
        """The name by which JSON and config.toml know its cause."""
        return self.cause.value

    @property
    def title(self) -> str:
        return self.cause.title

    @property
    def kinds(self) -> tuple[str, ...]:
        """The names of the kinds of finding that it explains, each once."""
        return tuple(dict.fromkeys(finding.name for finding in self.findings))
