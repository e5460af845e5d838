"""Asks of one step's samples whether the right answers win. `Question` defines each count."""

from collections.abc import Callable

import numpy as np
from msgspec import Struct

from grpotop.interpret.vocabulary import possible_task_scores
from grpotop.model.audit import Question, Tally
from grpotop.model.series import Floats, Mask
from grpotop.samples.groups import Grouping
from grpotop.samples.step_table import StepTable

# The values of the thresholds below are our own choice.

# A right answer usually scores 1. Some scorers give a wrong one a tenth of that for its format.
_PASSING_SCORE = 0.5
_FAILING_SCORE = 0.11
# Scores that differ by less than this are equal but for the rounding of a float32.
_ROUNDING = 1e-6


class Cases(Struct, frozen=True, eq=False):
    """The cases of something in one step."""

    tally: Tally
    shown_by: Mask
    """For each sample, whether it is one of those that show a case."""


def _groups_where(holds: Mask, among: Mask, groups: Grouping) -> Cases:
    found = holds & among
    return Cases(Tally(int(found.sum()), int(among.sum())), found[groups.indices])


def _samples_where(holds: Mask, among: Mask) -> Cases:
    found = holds & among
    return Cases(Tally(int(found.sum()), int(among.sum())), found)


def rightness(table: StepTable) -> Floats:
    """Return 1 for each right answer, 0 for each wrong one, and NaN where that is not known.

    A component such as `accuracy` decides. Where there is none, the ground truth does.
    """
    return np.where(np.isnan(table.outcomes), table.ends_in_truth, table.outcomes >= _PASSING_SCORE)


def _inverted(table: StepTable) -> Cases:
    is_right = rightness(table)
    worst_right = table.groups.lowest(np.where(is_right == 1, table.rewards, np.nan))
    best_wrong = table.groups.highest(np.where(is_right == 0, table.rewards, np.nan))
    lead = best_wrong - worst_right
    return _groups_where(lead > _ROUNDING, ~np.isnan(lead), table.groups)


def _copies(table: StepTable) -> tuple[Grouping, Floats]:
    """Sort the samples into sets of identical answers, and give the range of the rewards in each set.

    The range is NaN for an answer that has no copy. The ground truth must be the same too, since prompts with
    the same text may have different pictures.
    """
    copies = Grouping(table.group_keys ^ table.text_hashes ^ (table.truth_hashes >> 1))
    rewards = np.where(table.lengths > 0, table.rewards, np.nan)
    has_copies = copies.counts(~np.isnan(rewards)) > 1
    return copies, np.where(has_copies, copies.ranges(rewards), np.nan)


def _inconsistent(table: StepTable) -> Cases:
    copies, gaps = _copies(table)
    return _groups_where(gaps > _ROUNDING, ~np.isnan(gaps), copies)


def score_gap(table: StepTable) -> float:
    """Add up, over the sets of identical answers, the highest reward minus the lowest."""
    _, gaps = _copies(table)
    return float(np.nansum(gaps))


def _ends_in_truth(table: StepTable) -> Cases:
    return _samples_where(table.ends_in_truth == 1, ~np.isnan(table.ends_in_truth))


def _task_scores(table: StepTable) -> Floats:
    """Return a row for each component that may score the task. Any one of them can clear the scorer."""
    rows = [table.scores[name] for name in possible_task_scores(tuple(table.scores))]
    return np.array(rows or [np.full(len(table), np.nan)])


def _right_unpaid(table: StepTable) -> Cases:
    best = np.fmax.reduce(_task_scores(table))
    return _samples_where(best <= _FAILING_SCORE, (table.ends_in_truth == 1) & ~np.isnan(best))


def _wrong_paid(table: StepTable) -> Cases:
    worst = np.fmin.reduce(_task_scores(table))
    return _samples_where(worst >= _PASSING_SCORE, (table.ends_in_truth == 0) & ~np.isnan(worst))


def _won_by_the_highest(sizes: Floats, table: StepTable) -> Cases:
    groups = table.groups
    is_highest = sizes == groups.highest(sizes)[groups.indices]
    is_best = table.rewards >= groups.highest(table.rewards)[groups.indices] - _ROUNDING
    both_vary = (groups.ranges(sizes) > 0) & (groups.ranges(table.rewards) > _ROUNDING)
    return _groups_where(groups.counts(is_highest & is_best) > 0, both_vary, groups)


def varying(table: StepTable, component: str) -> Cases:
    """Find the groups in which a component gives different scores."""
    scores = table.scores.get(component, np.full(len(table), np.nan))
    return _groups_where(table.groups.ranges(scores) > _ROUNDING, table.groups.sizes > 1, table.groups)


CASE_FINDERS: dict[Question, Callable[[StepTable], Cases]] = {
    Question.INVERTED: _inverted,
    Question.INCONSISTENT: _inconsistent,
    Question.ENDS_IN_TRUTH: _ends_in_truth,
    Question.RIGHT_UNPAID: _right_unpaid,
    Question.WRONG_PAID: _wrong_paid,
    Question.LONGEST_WINS: lambda table: _won_by_the_highest(table.lengths, table),
    Question.SHORTEST_WINS: lambda table: _won_by_the_highest(-table.lengths, table),
}
