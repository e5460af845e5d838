"""Counts that show what a run's reward really pays for, and how its answers end."""

import math
from collections.abc import Mapping
from enum import Enum, auto

import numpy as np
from msgspec import Struct, field

from grpotop.model.series import EMPTY, Floats, Ints, Series


class Question(Enum):
    """Something that is counted in each step's samples. The value names the curve of its share."""

    INVERTED = "wrong_beats_right"
    """Groups in which a wrong answer has a higher reward than a right one, of the groups that have both."""
    INCONSISTENT = "copies_score_differently"
    """Sets of identical answers in a group whose scores differ, of all such sets."""
    ENDS_IN_TRUTH = "ends_in_ground_truth"
    """Answers that end in the ground truth, of those that can be compared with it."""
    RIGHT_UNPAID = "right_but_unpaid"
    """Answers that get no more than a failing score, of those that end in the ground truth."""
    WRONG_PAID = "wrong_but_paid"
    """Answers that get a passing score, of those that end in something other than the ground truth."""
    LONGEST_WINS = "longest_wins"
    """Groups whose longest answer has the highest reward, of those whose lengths and rewards both vary."""
    SHORTEST_WINS = "shortest_wins"
    """Groups whose shortest answer has the highest reward, of the same groups."""
    PAST_END_TOKEN = "past_end_token"
    """Answers that go on after a token that ends a turn."""
    ANSWERED_EARLY = "answered_early"
    """Answers that give their final answer in their first half, and then go on."""
    UNOPENED_TAG = "unopened_tag"
    """Answers that never open a tag, because the end of their prompt has done so."""

    @property
    def metric(self) -> str:
        return f"samples/{self.value}"

    @property
    def title(self) -> str:
        return _TITLES[self]


_TITLES = {
    Question.INVERTED: "Groups where wrong beats right",
    Question.INCONSISTENT: "Copies that score differently",
    Question.ENDS_IN_TRUTH: "Answers that end in the ground truth",
    Question.RIGHT_UNPAID: "Right answers scored as wrong",
    Question.WRONG_PAID: "Wrong answers scored as right",
    Question.LONGEST_WINS: "Groups that the longest answer wins",
    Question.SHORTEST_WINS: "Groups that the shortest answer wins",
    Question.PAST_END_TOKEN: "Answers that pass an end token",
    Question.ANSWERED_EARLY: "Answers that go on after answering",
    Question.UNOPENED_TAG: "Answers whose tag is in the prompt",
}


class Tally(Struct, frozen=True):
    """How many of some things have a property."""

    count: int = 0
    of: int = 0

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(self.count + other.count, self.of + other.of)

    @property
    def share(self) -> float:
        return self.count / self.of if self.of else 0.0


class PairSums(Struct, frozen=True):
    """The sums from which the correlation of two quantities follows. Those of several steps can be added."""

    count: int = 0
    x: float = 0.0
    y: float = 0.0
    xx: float = 0.0
    yy: float = 0.0
    xy: float = 0.0

    @classmethod
    def of(cls, x: Floats, y: Floats) -> "PairSums":
        return cls(len(x), float(x.sum()), float(y.sum()), float(x @ x), float(y @ y), float(x @ y))

    def __add__(self, other: "PairSums") -> "PairSums":
        return PairSums(
            count=self.count + other.count,
            x=self.x + other.x,
            y=self.y + other.y,
            xx=self.xx + other.xx,
            yy=self.yy + other.yy,
            xy=self.xy + other.xy,
        )

    @property
    def correlation(self) -> float | None:
        """Pearson's correlation, or None if either quantity never varies."""
        spread_x = self.count * self.xx - self.x * self.x
        spread_y = self.count * self.yy - self.y * self.y
        if not 0 < spread_x < math.inf or not 0 < spread_y < math.inf:
            return None
        return (self.count * self.xy - self.x * self.y) / math.sqrt(spread_x) / math.sqrt(spread_y)


class ComponentSums(Struct, frozen=True, eq=False):
    """The sums for a least-squares fit of the advantages to the reward components, within groups."""

    names: tuple[str, ...] = ()
    products: Floats = field(default_factory=lambda: np.zeros((1, 1)))
    """The sum of the products of each pair of columns. The components come first, and the advantage last."""


class Slice(Struct, frozen=True):
    """The samples that have one value in one of a dump's extra columns."""

    column: str
    value: str


class ScoreSum(Struct, frozen=True):
    """The sum of some scores, and their number."""

    total: float = 0.0
    count: int = 0

    def __add__(self, other: "ScoreSum") -> "ScoreSum":
        return ScoreSum(self.total + other.total, self.count + other.count)

    @property
    def mean(self) -> float | None:
        return self.total / self.count if self.count else None


class SliceScores(Struct, frozen=True):
    """How many samples a slice has, and their scores by name. The total is named `reward`."""

    count: int = 0
    scores: Mapping[str, ScoreSum] = field(default_factory=dict)

    def __add__(self, other: "SliceScores") -> "SliceScores":
        scores = dict(self.scores)
        for name, score in other.scores.items():
            scores[name] = scores.get(name, ScoreSum()) + score
        return SliceScores(self.count + other.count, scores)


class Distribution(Struct, frozen=True, eq=False, weakref=True):
    """How many samples had each value at each step, as three parallel arrays in the order of the steps."""

    steps: Ints = field(default_factory=lambda: np.zeros(0, np.int64))
    values: Floats = field(default_factory=lambda: np.zeros(0))
    counts: Ints = field(default_factory=lambda: np.zeros(0, np.int64))

    def __len__(self) -> int:
        return len(self.steps)


class StepAudit(Struct, frozen=True, eq=False):
    """The counts for one step. A question that its samples cannot answer has none."""

    tallies: Mapping[Question, Tally] = field(default_factory=dict)
    examples: Mapping[Question, str] = field(default_factory=dict)
    """What was seen, where a question is about a token or a tag."""
    score_gap: float = 0.0
    """For the identical answers whose scores differ, the sum over their sets of highest minus lowest."""
    usual_group_size: int = 0
    length_pay: PairSums = PairSums()
    """Pairs of an advantage, and a length in characters less the mean of its group."""
    length_pay_among_equals: PairSums = PairSums()
    """The same, with both measured from the mean of the group's answers that are equally right."""
    components: ComponentSums = field(default_factory=ComponentSums)
    varying: Mapping[str, Tally] = field(default_factory=dict)
    """For each component, the groups in which its scores differ, of all groups with several answers."""
    slices: Mapping[Slice, SliceScores] = field(default_factory=dict)
    crowded_columns: frozenset[str] = frozenset()
    """The extra columns that have too many values, or too long ones, to divide the data."""


class Audit(Struct, frozen=True, eq=False):
    """The counts for a whole run."""

    by_step: Mapping[int, StepAudit] = field(default_factory=dict)
    """The steps that have been read, in ascending order."""

    @property
    def has_ground_truth(self) -> bool:
        return self.tally(Question.ENDS_IN_TRUTH).of > 0

    @property
    def mean_score_gap(self) -> float:
        """How far apart the scores of identical answers are, on average, where they differ at all."""
        set_count = self.tally(Question.INCONSISTENT).count
        return sum(audit.score_gap for audit in self.by_step.values()) / max(1, set_count)

    def tally(self, question: Question, first_step: int = 0, last_step: int | None = None) -> Tally:
        """Add up a question's counts from one step to another, both included, or to the end."""
        total = Tally()
        for step, audit in self.by_step.items():
            if step >= first_step and (last_step is None or step <= last_step):
                total += audit.tallies.get(question, Tally())
        return total

    def shares(self, question: Question) -> Series:
        """Return a question's share at each step that can answer it."""
        shares = {}
        for step, audit in self.by_step.items():
            if question in audit.tallies:
                shares[step] = audit.tallies[question].share
        return Series.of(shares)

    def length_correlation(self, *, among_equals: bool = False) -> float | None:
        """Return the correlation of advantage with length within groups, or None if it cannot be told."""
        total = PairSums()
        for audit in self.by_step.values():
            total += audit.length_pay_among_equals if among_equals else audit.length_pay
        return total.correlation

    def example(self, question: Question) -> str:
        """Return the latest token or tag that was seen for a question, or "" if there was none."""
        for audit in reversed(list(self.by_step.values())):
            if question in audit.examples:
                return audit.examples[question]
        return ""


class Standing(Enum):
    """What an answer of the audit means for the user."""

    CALM = auto()
    NOTABLE = auto()
    UNKNOWN = auto()


class Varying(Struct, frozen=True):
    """The groups in which one reward component tells the answers apart."""

    component: str


Showing = Question | Varying | Slice
"""Something that picks out the samples which show an answer of the audit."""


class Answer(Struct, frozen=True, eq=False):
    """One row of the audit: a question, and what the dumps say to it."""

    question: str
    verdict: str
    standing: Standing = Standing.CALM
    detail: str = ""
    """How the figure is counted or, if it is unknown, what the dumps lack."""
    section: str = ""
    """The question that this row is a part of, if it is about one component or one slice."""
    series: Series = EMPTY
    series_title: str = ""
    is_share: bool = True
    """Whether `series` holds shares, which are shown as percentages."""
    showing: Showing | None = None
    matches: Series = EMPTY
    """At each step, the share of the groups or the samples that `showing` picks out."""
