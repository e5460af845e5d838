"""What grpotop knows of a run's completions. Everything here is immutable."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum
from pathlib import Path
from typing import NamedTuple

from grpotop.model.series import Series
from grpotop.model.terms import Role

DERIVED_PREFIX = "samples/"
PATTERN_PREFIX = f"{DERIVED_PREFIX}match:"
"""Before a regular expression, it names the share of completions that match."""


class Turn(NamedTuple):
    label: str
    """Who speaks, or what this part is: `user`, `reasoning`, `tool call`. Empty for plain text."""
    text: str


@dataclass(frozen=True, eq=False)
class Sample:
    """One completion. Its text is the model's, and so untrusted."""

    prompt_turns: tuple[Turn, ...]
    completion_turns: tuple[Turn, ...]
    prompt: str
    completion: str
    group: str
    """What the samples of one group share: their prompt, or its id where the dump has no text."""
    reward: float | None
    rewards: Mapping[str, float]
    """Each reward function's score, and the total if the dump has a column for it."""
    advantage: float | None = None
    ground_truth: str | None = None
    extras: Mapping[str, float] = field(default_factory=dict)
    """Numbers that are not rewards."""
    reward_is_sum: bool = False
    """Whether `reward` is a plain sum of components whose weights are unknown."""


@dataclass(frozen=True)
class SampleRequest:
    steps: tuple[int | None, ...]
    """A page is wanted at or nearest to each. None is the newest."""
    group_key: int | None = None
    """If set, only the samples of that prompt."""


@dataclass(frozen=True)
class SamplePage:
    """The samples of one step of one run."""

    run_key: str
    request: SampleRequest
    step: int | None = None
    samples: tuple[Sample, ...] = ()
    path: Path | None = None
    trouble: str | None = None
    caveat: str = ""
    computed_advantages: bool = False


@dataclass(frozen=True, eq=False)
class Phrase:
    text: str
    pattern: str
    shares: Series
    share_before: float
    share_after: float
    onset_step: int
    advantage: float | None
    """Of the completions that have it, less that of those in the same group that do not."""
    example: str = ""


class Fate(Enum):
    FORGOTTEN = "forgotten"
    ALWAYS_FAILED = "always failed"
    LEARNED = "learned"
    MIXED = "mixed"
    ALWAYS_SOLVED = "always solved"
    SEEN_ONCE = "seen once"


@dataclass(frozen=True, eq=False)
class PromptHistory:
    key: int
    label: str
    rewards: Series
    """The mean at each visit."""
    fate: Fate


@dataclass(frozen=True)
class PatternCount:
    shares: Series
    done: float
    """The share of the steps that have been counted."""
    trouble: str | None = None


@dataclass(frozen=True, eq=False)
class Trends:
    phrases: tuple[Phrase, ...] = ()
    """The most telling first."""
    early: tuple[int, int] = (0, 0)
    late: tuple[int, int] = (0, 0)
    """The first and last of the steps that were compared."""


@dataclass(frozen=True, eq=False)
class SampleSummary:
    """What a run's dumps show across its steps. It grows while they are read."""

    steps: tuple[int, ...] = ()
    """Those with training samples."""
    done: float = 1.0
    curves: Mapping[str, Series] = field(default_factory=dict)
    roles: Mapping[Role, str] = field(default_factory=dict)
    components: Mapping[str, str] = field(default_factory=dict)
    trends: Trends = field(default_factory=Trends)
    trends_in_range: Trends | None = None
    """Between the steps that were asked for."""
    samples_read: int = 0
    texts_kept: int = 0
    texts_cut: int = 0
    """How many of those were so long that only their two ends were read."""
    is_partial: bool = False
    """Whether some steps were left out, or read only in part."""
    prompts: tuple[PromptHistory, ...] | None = None
    """None unless they were asked for."""
    counts: Mapping[str, PatternCount] = field(default_factory=dict)
    trouble: str | None = None

    @property
    def is_sampled(self) -> bool:
        """Whether some of the samples' text was not looked at."""
        return self.is_partial or self.texts_kept < self.samples_read or self.texts_cut > 0


@dataclass(frozen=True)
class StudyRequest:
    """What is wanted from a run's dumps, besides the curves and the trends of the whole."""

    steps: tuple[int, int] | None = None
    patterns: tuple[str, ...] = ()
    with_prompts: bool = False
    is_bounded: bool = False
    """Whether an evenly spread sample of bounded size will do for everything but `patterns`."""
    counts_only: bool = False
    """Whether nothing but `patterns` is wanted."""
