"""Finds the weight of each reward component in the total reward.

Logs do not record weights. Settings may list them, but in the order of the reward functions, which logs do
not keep. So each candidate is tried against the logged values. In the arrays here, NaN is an unknown weight.
"""

from enum import Enum
from itertools import permutations

import numpy as np
from msgspec import Struct

from grpotop.analysis.trend import tame
from grpotop.interpret.trainer import run_setting
from grpotop.model.run import Run
from grpotop.model.series import Floats, Ints, Series
from grpotop.model.terms import Role
from grpotop.trainers.record import Knob

# Every threshold in this module is our own choice.

# These keep the search quick enough to run while a page is drawn.
_MOST_ROWS = 1000
_MOST_COMPONENTS = 64
_MOST_PERMUTED_COMPONENTS = 4
# Because of float32 rounding, a total may differ from its weighted components by this share of their size.
_TOLERANCE = 1e-4
# The tolerance is this large where the log keeps only about four digits.
_ROUNDED_TOLERANCE = 2e-3
# With too few rows, least squares can fit any total. It needs this many more rows than components.
_FEWEST_SPARE_ROWS = 3
# A fitted weight is shown only if its error is below this share of it.
_MOST_RELATIVE_ERROR = 0.05
# For that test, a weight nearer to 0 than this counts as this large, so that a weight of 0 can pass.
_SMALLEST_WEIGHT = 1e-4
# A fit's residual is taken to be at least this share of the largest total, even if the fit is exact.
_LEAST_RELATIVE_RESIDUAL = 1e-9
# A component is a linear combination of the others if they explain all but this share of it.
_LEAST_INDEPENDENT_SHARE = 1e-6
# A fitted weight matches one in the settings if they differ by at most this share, plus `_MATCH_DISTANCE`.
_MATCH_SHARE = 0.01
_MATCH_DISTANCE = 1e-6
# A permutation of the weights is ruled out if it reproduces less than this share of the rows that the best
# permutation does, minus `_CHANCE_ROWS`, since a few rows can agree by chance.
_LEAST_SHARE_OF_EXACT_ROWS = 0.5
_CHANCE_ROWS = 5


class WeightSource(Enum):
    """Where weights come from. Each value completes a sentence that begins with "Weights"."""

    PLAIN_SUM = "all 1: a plain sum"
    SETTINGS = "from the settings"
    LEAST_SQUARES = "by least squares"


class Weights(Struct, frozen=True):
    by_name: dict[str, float | None]
    """A weight is None where the data cannot tell it, as for a component that is always 0."""
    source: WeightSource
    sums_to_reward: bool = True
    """Whether the weighted means add up to the total. They do not if a function skips some samples."""


class _RewardTable(Struct, frozen=True):
    """A run's total reward and its components, at the same steps."""

    totals: Floats
    components: Floats
    """It has a row for each total, and a column for each component."""
    tolerance: float

    def is_reproduced_by(self, weights: Floats) -> bool:
        """Tell whether the weighted sum of the components equals the total in every row, within tolerance."""
        errors = np.abs(self.components @ weights - self.totals)
        sizes = np.abs(self.components) @ np.abs(weights)
        return bool((errors <= self.tolerance * (sizes + sizes.mean())).all())


class _Fit(Struct, frozen=True):
    weights: Floats
    source: WeightSource


def reward_weights(run: Run) -> Weights | None:
    """Find the weights of a run's reward components. Return None if no weights explain its total.

    Weights are first fitted to the logged values. If the settings list weights too, those exact numbers are
    preferred, in the order that the fit shows.
    """
    total = run.series(Role.REWARD).finite()
    if not len(total) or not 0 < len(run.roles.components) <= _MOST_COMPONENTS:
        return None
    stride = len(total) // _MOST_ROWS + 1
    total = total[::stride]
    listed = _listed_weights(run)
    fit = _fit(_reward_table(run, total), listed)
    if fit is None:
        return _weights_when_samples_are_skipped(run, total, listed)

    if listed:
        matched = _match_to_listed(fit.weights, listed)
        if matched is not None:
            return Weights(_by_name(run, matched), WeightSource.SETTINGS)
        some_match = np.isclose(fit.weights[:, None], listed, rtol=_MATCH_SHARE).any()
        if some_match:
            # Only some fitted weights match the settings. A function that scores a fixed share of the samples
            # would cause that, because its fitted weight is scaled down by that share.
            return _weights_when_samples_are_skipped(run, total, listed)
    return Weights(_by_name(run, fit.weights), fit.source)


def component_values(series: Series, steps: Ints) -> Floats:
    """Return a component's values at some steps. A gap counts as 0, since it adds nothing to the total."""
    values = series.values_at(steps, 0.0)
    return tame(np.where(np.isfinite(values), values, 0.0))


def _listed_weights(run: Run) -> tuple[float, ...]:
    """Return the weights in a run's settings, or an empty tuple unless there is one for each component."""
    listed = run_setting(run, Knob.REWARD_WEIGHTS)
    if isinstance(listed, tuple) and len(listed) == len(run.roles.components):
        return listed
    return ()


def _reward_table(run: Run, total: Series) -> _RewardTable:
    columns = [component_values(run.metrics[metric], total.steps) for metric in run.roles.components.values()]
    tolerance = _ROUNDED_TOLERANCE if run.rounded else _TOLERANCE
    return _RewardTable(tame(total.values), np.column_stack(columns), tolerance)


def _by_name(run: Run, weights: Floats) -> dict[str, float | None]:
    by_name = {}
    for name, weight in zip(run.roles.components, weights, strict=True):
        by_name[name] = None if np.isnan(weight) else float(weight)
    return by_name


def _fit(table: _RewardTable, listed: tuple[float, ...]) -> _Fit | None:
    """Find weights that reproduce every total: all 1, the listed ones in some order, or by least squares."""
    row_count, component_count = table.components.shape
    ones = np.ones(component_count)
    if table.is_reproduced_by(ones):
        is_ever_non_zero = table.components.any(axis=0)
        return _Fit(np.where(is_ever_non_zero, ones, np.nan), WeightSource.PLAIN_SUM)

    for order in _permutations_to_try(listed):
        if table.is_reproduced_by(order):
            varies = table.components.std(axis=0) > 0
            return _Fit(np.where(varies, order, np.nan), WeightSource.SETTINGS)

    if row_count < component_count + _FEWEST_SPARE_ROWS:
        return None
    fitted = _least_squares(table.components, table.totals)
    if not table.is_reproduced_by(fitted):
        return None
    return _Fit(_without_imprecise(fitted, table), WeightSource.LEAST_SQUARES)


def _permutations_to_try(listed: tuple[float, ...]) -> list[Floats]:
    """List every permutation of the listed weights, or only the given order if there are too many."""
    if not listed:
        return []
    if len(listed) > _MOST_PERMUTED_COMPONENTS:
        return [np.array(listed, np.float64)]
    return [np.array(order, np.float64) for order in permutations(listed)]


def _least_squares(columns: Floats, target: Floats) -> Floats:
    solution, *_ = np.linalg.lstsq(columns, target, rcond=None)
    return np.asarray(solution, np.float64)


def _without_imprecise(weights: Floats, table: _RewardTable) -> Floats:
    """Replace with NaN each fitted weight that the data does not determine precisely.

    Only the part of a component that is independent of the other components reveals its weight. The weight's
    standard error is the fit's residual divided by the size of that part.
    """
    residual = float(np.std(table.components @ weights - table.totals))
    residual = max(residual, _LEAST_RELATIVE_RESIDUAL * float(np.abs(table.totals).max()))
    precise_weights = np.full(len(weights), np.nan)
    for index, weight in enumerate(weights):
        column = table.components[:, index]
        other_columns = np.delete(table.components, index, axis=1)
        explained_by_others = other_columns @ _least_squares(other_columns, column)
        independent_size = np.linalg.norm(column - explained_by_others)
        if independent_size <= _LEAST_INDEPENDENT_SHARE * np.linalg.norm(column):
            continue
        error = residual / independent_size
        if error < _MOST_RELATIVE_ERROR * max(abs(weight), _SMALLEST_WEIGHT):
            precise_weights[index] = weight
    return precise_weights


def _match_to_listed(fitted: Floats, listed: tuple[float, ...]) -> Floats | None:
    """Replace each fitted weight with the listed weight that matches it. Return None if one has none."""
    unmatched = list(listed)
    matched = fitted.copy()
    is_unknown = np.isnan(fitted)
    for index in np.flatnonzero(~is_unknown):
        nearest = min(unmatched, key=lambda weight: abs(weight - fitted[index]))
        if not np.isclose(nearest, fitted[index], rtol=_MATCH_SHARE, atol=_MATCH_DISTANCE):
            return None
        matched[index] = nearest
        unmatched.remove(nearest)
    if len(set(unmatched)) == 1:  # Only one number is left for all the unknown weights.
        matched[is_unknown] = unmatched[0]
    return matched


def _weights_when_samples_are_skipped(run: Run, total: Series, listed: tuple[float, ...]) -> Weights | None:
    """Match the listed weights to the components when no weighted sum reproduces the total.

    That happens when a reward function skips some samples, since its logged mean covers only the others.
    Return None if the settings list no weights, or if no order of them is plausible.
    """
    if not listed:
        return None
    for metric in run.roles.components.values():
        series = run.metrics[metric]
        non_finite_steps = series.steps[~np.isfinite(series.values)]
        total = total[~np.isin(total.steps, non_finite_steps)]
    if not len(total):
        return None
    weights = _agreed_weights(_plausible_orders(listed, _reward_table(run, total)))
    if weights is None:
        return None
    return Weights(_by_name(run, weights), WeightSource.SETTINGS, sums_to_reward=False)


def _plausible_orders(listed: tuple[float, ...], table: _RewardTable) -> list[Floats]:
    """List the orders of the listed weights that could have given the totals, if functions skip samples.

    Such a function adds between none and all of its weighted mean to the total, which rules out most orders.
    The right order also gives the exact total at each row where no function skipped a sample.
    """
    if len(listed) > _MOST_PERMUTED_COMPONENTS:
        order_is_irrelevant = len(set(listed)) == 1
        return _permutations_to_try(listed) if order_is_irrelevant else []
    slack = _ROUNDED_TOLERANCE * float(np.abs(table.totals).max())
    possible = [order for order in _permutations_to_try(listed) if _can_reach_totals(order, table, slack)]
    exact_rows = [_count_exact_rows(order, table, slack) for order in possible]
    fewest_rows = _LEAST_SHARE_OF_EXACT_ROWS * max(exact_rows, default=0) - _CHANCE_ROWS
    return [order for order, rows in zip(possible, exact_rows, strict=True) if rows >= fewest_rows]


def _can_reach_totals(weights: Floats, table: _RewardTable, slack: float) -> bool:
    """Tell whether each total lies between the sums of its negative and of its positive weighted parts."""
    weighted = weights * table.components
    lowest = np.minimum(weighted, 0).sum(axis=1) - slack
    highest = np.maximum(weighted, 0).sum(axis=1) + slack
    return bool(((lowest <= table.totals) & (table.totals <= highest)).all())


def _count_exact_rows(weights: Floats, table: _RewardTable, slack: float) -> int:
    """Count the totals that some weights reproduce. A total of 0 does not count, as any weights give it."""
    is_exact = np.abs(table.components @ weights - table.totals) <= slack
    return int(np.count_nonzero(is_exact & (table.totals != 0)))


def _agreed_weights(orders: list[Floats]) -> Floats | None:
    """Return the weight of each component on which all the `orders` agree, and NaN for the others."""
    if not orders:
        return None
    all_agree = (np.array(orders) == orders[0]).all(axis=0)
    return np.where(all_agree, orders[0], np.nan)
