"""Audits one step, and picks out the samples that show an answer of the audit."""

from collections.abc import Iterable

import numpy as np

from grpotop.interpret.vocabulary import REWARD
from grpotop.model.audit import (
    ComponentSums,
    PairSums,
    Question,
    ScoreSum,
    Showing,
    Slice,
    SliceScores,
    StepAudit,
    Varying,
)
from grpotop.model.series import Floats, median
from grpotop.samples.audit.endings import EndingCounts
from grpotop.samples.audit.ranking import CASE_FINDERS, rightness, score_gap, varying
from grpotop.samples.groups import Grouping
from grpotop.samples.kept_texts import KeptText
from grpotop.samples.step_table import StepTable


def audit_step(table: StepTable, texts: Iterable[KeptText]) -> StepAudit:
    """Make one step's counts. The questions about how answers end are asked of `texts` only."""
    if not len(table):
        return StepAudit()
    endings = EndingCounts(texts)
    tallies = {question: find(table).tally for question, find in CASE_FINDERS.items()} | endings.tallies
    return StepAudit(
        tallies={question: tally for question, tally in tallies.items() if tally.of},
        examples=endings.examples,
        score_gap=score_gap(table),
        usual_group_size=int(median(table.groups.sizes)),
        length_pay=_pair_sums(table.advantages, table.groups.deviations(table.lengths)),
        length_pay_among_equals=_length_pay_among_equals(table),
        components=_component_sums(table),
        varying={name: varying(table, name).tally for name in table.components},
        slices=_slice_scores(table),
        crowded_columns=table.crowded_columns,
    )


def indices_showing(showing: Showing, table: StepTable) -> list[int]:
    """List those of a step's samples that show an answer. A case in a group is shown by the whole group."""
    match showing:
        case Slice(column, value):
            return table.slice_rows.get(column, {}).get(value, [])
        case Varying(component):
            cases = varying(table, component)
        case Question():
            cases = CASE_FINDERS[showing](table)
    return np.flatnonzero(cases.shown_by).tolist()


def _pair_sums(x: Floats, y: Floats) -> PairSums:
    is_known = ~np.isnan(x) & ~np.isnan(y)
    return PairSums.of(x[is_known], y[is_known])


def _length_pay_among_equals(table: StepTable) -> PairSums:
    """Compare each answer only with those in its group that are right if it is, and wrong if it is."""
    is_right = rightness(table)
    equals = Grouping(2 * table.groups.indices + (is_right == 1))
    advantages = np.where(np.isnan(is_right), np.nan, table.advantages)
    lengths = np.where(np.isnan(advantages), np.nan, table.lengths)
    return _pair_sums(equals.deviations(advantages), equals.deviations(lengths))


def _component_sums(table: StepTable) -> ComponentSums:
    """Sum the products of the components' and the advantages' deviations from their groups' means.

    A trainer may divide each group's rewards by their spread, so the components are scaled in the same way.
    """
    groups = table.groups
    advantages = groups.deviations(table.advantages)
    reward_squares = groups.sums(groups.deviations(table.rewards) ** 2)
    scales = np.sqrt(groups.sums(advantages**2) / np.where(reward_squares > 0, reward_squares, np.nan))
    # A function that skips a sample adds nothing to its reward.
    deviations = [groups.deviations(np.nan_to_num(scores)) for scores in table.components.values()]
    columns = np.array([*(scales[groups.indices] * column for column in deviations), advantages])
    columns = columns[:, ~np.isnan(columns).any(axis=0)]
    return ComponentSums(tuple(table.components), columns @ columns.T)


def _slice_scores(table: StepTable) -> dict[Slice, SliceScores]:
    names = [REWARD, *table.components]
    scores = np.array([table.rewards, *table.components.values()])
    is_known = ~np.isnan(scores)
    scores = np.where(is_known, scores, 0)
    slices = {}
    for column, rows_by_value in table.slice_rows.items():
        for value, rows in rows_by_value.items():
            sums = map(ScoreSum, scores[:, rows].sum(axis=1).tolist(), is_known[:, rows].sum(axis=1).tolist())
            slices[Slice(column, value)] = SliceScores(len(rows), dict(zip(names, sums, strict=True)))
    return slices
