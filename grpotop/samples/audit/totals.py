"""Adds up the steps of an audit, for its components and its slices."""

from collections import Counter, defaultdict
from collections.abc import Iterable

import numpy as np

from grpotop.model.audit import Audit, Slice, SliceScores, StepAudit
from grpotop.samples.step_table import MOST_SLICE_VALUES


def advantage_shares(steps: Iterable[StepAudit]) -> dict[str, float | None]:
    """Give the share of the advantages' variance that each component accounts for.

    The weights are fitted, so they need not be known. The shares add up to 1 if the dumps have every
    component, and one is negative if it pulls against the others. All are None if no group's rewards vary.
    """
    all_sums = [step.components for step in steps]
    names = list(dict.fromkeys(name for sums in all_sums for name in sums.names))
    products = np.zeros((len(names) + 1, len(names) + 1))
    for sums in all_sums:
        places = [*map(names.index, sums.names), len(names)]
        products[np.ix_(places, places)] += sums.products

    among_components = products[:-1, :-1]
    with_advantage = products[:-1, -1]
    variance = products[-1, -1]
    if not names or variance <= 0 or not np.isfinite(products).all():
        return dict.fromkeys(names)
    weights = np.linalg.lstsq(among_components, with_advantage, rcond=None)[0]
    return dict(zip(names, (weights * with_advantage / variance).tolist(), strict=True))


def slice_totals(audit: Audit) -> dict[Slice, SliceScores]:
    """Add up each slice over a run, in the order of their names. A column with one value divides nothing."""
    crowded = frozenset[str]().union(*(step.crowded_columns for step in audit.by_step.values()))
    all_slices = {one for step in audit.by_step.values() for one in step.slices if one.column not in crowded}
    value_counts = Counter(one.column for one in all_slices)
    totals: dict[Slice, SliceScores] = defaultdict(SliceScores)
    for step in audit.by_step.values():
        for one, scores in step.slices.items():
            if 1 < value_counts[one.column] <= MOST_SLICE_VALUES:
                totals[one] += scores
    return dict(sorted(totals.items(), key=lambda item: (item[0].column, item[0].value)))
