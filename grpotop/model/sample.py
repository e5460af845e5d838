"""What grpotop knows of a run's completions. Everything here is immutable."""

from collections.abc import Mapping
from enum import Enum
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct, field

from grpotop.model.audit import Answer, Audit, Distribution, Showing
from grpotop.model.series import Series
from grpotop.model.terms import Role

DERIVED_PREFIX = "samples/"
"""The prefix of every metric that is computed from samples."""
PATTERN_PREFIX = f"{DERIVED_PREFIX}match:"
"""This prefix and a regular expression name the metric for the share of completions that match."""


Extra = str | int | float | bool
"""The value of a column of a dump that has no meaning to grpotop."""


class Turn(NamedTuple):
    """One part of a prompt or a completion."""

    label: str
    """Who speaks, or what this part is: `user`, `reasoning`, `tool call`. Empty for plain text."""
    text: str


class Sample(Struct, frozen=True, eq=False):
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
    extras: Mapping[str, Extra] = field(default_factory=dict)
    """The dump's other columns, such as the source of the prompt."""
    reward_is_sum: bool = False
    """Whether `reward` is a plain sum of components whose weights are unknown."""


class SampleRequest(Struct, frozen=True):
    """A request to read the samples of some steps of a run."""

    steps: tuple[int | None, ...]
    """Each step gets a page, from the nearest step that has samples. None means the newest step."""
    group_key: int | None = None
    """If this is set, only the samples of that prompt are wanted."""
    showing: Showing | None = None
    """If this is set, the pages also say which samples show that answer of the audit."""


class SamplePage(Struct, frozen=True, weakref=True):
    """The samples of one step of one run."""

    run_key: str
    request: SampleRequest
    step: int | None = None
    samples: tuple[Sample, ...] = ()
    path: Path | None = None
    trouble: str | None = None
    """Why the step that was asked for could not be read."""
    caveat: str = ""
    """A warning that these samples may be incomplete, or may not be this step's training samples."""
    computed_advantages: bool = False
    """Whether grpotop computed the advantages, because the dump has none."""
    shown_indices: tuple[int, ...] = ()
    """The samples that show what the request's `showing` names."""


class Phrase(Struct, frozen=True, eq=False):
    """A few words whose share of the completions changed during training."""

    text: str
    pattern: str
    """A regular expression that finds it."""
    shares: Series
    """The share of each step's completions that have it."""
    share_before: float
    share_after: float
    onset_step: int
    """The step at which its share began to move."""
    advantage: float | None
    """The advantage of completions with the phrase, minus that of the others in the same group."""
    example: str = ""
    """A completion that has it."""


class Fate(Enum):
    """What became of a prompt during training. Prompts are listed in this order."""

    FORGOTTEN = "forgotten"
    ALWAYS_FAILED = "always failed"
    LEARNED = "learned"
    MIXED = "mixed"
    ALWAYS_SOLVED = "always solved"
    SEEN_ONCE = "seen once"


class PromptHistory(Struct, frozen=True, eq=False):
    """How the model did on one prompt, each time that it was trained on it."""

    key: int
    label: str
    rewards: Series
    """The mean reward at each step that had the prompt."""
    fate: Fate


class PatternCount(Struct, frozen=True):
    """The share of each step's samples that match a pattern or a query of the user's."""

    shares: Series
    done: float
    """The share of the steps that have been counted."""
    matches: int = 0
    trouble: str | None = None


class Trends(Struct, frozen=True, eq=False):
    """The phrases that rose or fell between some early steps and some late ones."""

    phrases: tuple[Phrase, ...] = ()
    """The phrases, the most important first."""
    early: tuple[int, int] = (0, 0)
    """The first and the last of the early steps."""
    late: tuple[int, int] = (0, 0)
    """The first and the last of the late steps."""

    @property
    def why_no_phrases(self) -> str:
        if self.late <= self.early:
            return "It takes samples from two steps to see a change."
        return "No phrase changed its share by more than noise and the length of the texts explain."


def advantage_text(advantage: float | None) -> str:
    if advantage is None:
        return ""
    rounded = round(advantage, 1) + 0.0  # Adding zero turns -0.0 into 0.0.
    return f"{rounded:+.1f}"


class SampleSummary(Struct, frozen=True, eq=False, weakref=True):
    """What a run's dumps show across its steps. It grows while they are read."""

    steps: tuple[int, ...] = ()
    """The steps that have training samples."""
    done: float = 1.0
    """The share of the reading that is done."""
    curves: Mapping[str, Series] = field(default_factory=dict)
    roles: Mapping[Role, str] = field(default_factory=dict)
    """The curve that can play each role."""
    components: Mapping[str, str] = field(default_factory=dict)
    """The curve of each reward function."""
    audit: Audit = field(default_factory=Audit)
    answers: tuple[Answer, ...] = ()
    """The audit in words. It is empty unless it was asked for."""
    rewards: Distribution = field(default_factory=Distribution)
    lengths: Distribution = field(default_factory=Distribution)
    """The lengths of the completions, in characters."""
    trends: Trends = field(default_factory=Trends)
    trends_in_range: Trends | None = None
    """The trends within the range of steps that was asked for, if one was."""
    samples_read: int = 0
    texts_kept: int = 0
    texts_cut: int = 0
    """How many of the kept texts were so long that only their two ends were read."""
    is_partial: bool = False
    """Whether some steps were left out, or read only in part."""
    prompts: tuple[PromptHistory, ...] | None = None
    """None unless they were asked for."""
    counts: Mapping[str, PatternCount] = field(default_factory=dict)
    """The matches of each pattern that was asked for."""
    query_counts: Mapping[str, PatternCount] = field(default_factory=dict)
    """The matches of the query that was asked for, if one was."""
    trouble: str | None = None

    @property
    def is_sampled(self) -> bool:
        """Whether some of the samples' text was not looked at."""
        return self.is_partial or self.texts_kept < self.samples_read or self.texts_cut > 0


class StudyRequest(Struct, frozen=True):
    """What to compute from a run's dumps, besides the curves and the trends over all steps."""

    steps: tuple[int, int] | None = None
    """The first and the last step of a range whose own trends are wanted."""
    patterns: tuple[str, ...] = ()
    query: str = ""
    """Words and conditions whose matches are to be counted."""
    with_prompts: bool = False
    with_answers: bool = False
    with_texts: bool = True
    """Whether to keep any text, which the phrases and the signs of degenerate text need."""
    is_bounded: bool = False
    """Whether to read only an evenly spread subset of limited size, except when counting `patterns`."""
    counts_only: bool = False
    """Whether nothing but `patterns` is wanted."""
