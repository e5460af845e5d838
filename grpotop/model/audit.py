"""Counts that show what a run's reward really pays for, and how its answers end."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum

from grpotop.model.series import Series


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
    Question.PAST_END_TOKEN: "Answers that pass an end token",
    Question.ANSWERED_EARLY: "Answers that go on after answering",
    Question.UNOPENED_TAG: "Answers whose tag is in the prompt",
}


@dataclass(frozen=True)
class Tally:
    """How many of some things have a property."""

    count: int = 0
    of: int = 0

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(self.count + other.count, self.of + other.of)

    @property
    def share(self) -> float:
        return self.count / self.of if self.of else 0.0


@dataclass(frozen=True)
class StepAudit:
    """The counts for one step. A question that its samples cannot answer has none."""

    tallies: Mapping[Question, Tally] = field(default_factory=dict)
    examples: Mapping[Question, str] = field(default_factory=dict)
    """What was seen, where a question is about a token or a tag."""
    score_gap: float = 0.0
    """For the identical answers whose scores differ, the sum over their sets of highest minus lowest."""
    usual_group_size: int = 0


@dataclass(frozen=True, eq=False)
class Audit:
    """The counts for a whole run."""

    by_step: Mapping[int, StepAudit] = field(default_factory=dict)
    """The steps that have been read, in ascending order."""

    @property
    def has_ground_truth(self) -> bool:
        return self.tally(Question.ENDS_IN_TRUTH).of > 0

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

    def example(self, question: Question) -> str:
        """Return the latest token or tag that was seen for a question, or "" if there was none."""
        for audit in reversed(list(self.by_step.values())):
            if question in audit.examples:
                return audit.examples[question]
        return ""
