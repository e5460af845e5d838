"""Finds the series whose weighted sum is a run's reward. They are its components, whatever their names."""

from collections.abc import Iterable, Mapping

import numpy as np

from grpotop.interpret.vocabulary import words
from grpotop.model.series import Floats, Series

# A reward is also the sum of an advantage and a baseline, and lies between its own extremes.
_NOT_PARTS = frozenset(
    {"adv", "advantage", "advantages", "baseline", "value", "return", "returns", "min", "max", "std", "loss"}
)

# All of these are our own choice.
_FIRST_ROWS = 200
_MOST_CANDIDATES = 24
# With fewer rows than this beyond the number of series, a sum could fit by chance.
_SPARE_ROWS = 10
# The sum must be this close to the reward, as a share of the reward's standard deviation. That allows for
# values that were printed with three or four digits.
_MOST_ERROR = 0.01
# A series counts as a part if it moves the reward by more than that error.
_LEAST_CONTRIBUTION = 2 * _MOST_ERROR
_FEWEST_PARTS = 2


def parts_of_reward(reward: Series, metrics: Mapping[str, Series], candidates: Iterable[str]) -> list[str]:
    """Pick the candidates whose weighted sum reproduces the reward. Return none if no such sum does."""
    reward = reward[:_FIRST_ROWS].finite()
    with np.errstate(all="ignore"):
        if len(reward) < _FEWEST_PARTS + _SPARE_ROWS or not _varies(reward.values):
            return []
        columns = _usable_columns(reward, metrics, candidates)
        if not _FEWEST_PARTS <= len(columns) <= len(reward) - _SPARE_ROWS:
            return []
        contributions, _ = _fit(reward.values, list(columns.values()))
        parts = [
            name for name, size in zip(columns, contributions, strict=True) if size > _LEAST_CONTRIBUTION
        ]
        if len(parts) < _FEWEST_PARTS:
            return []
        _, error = _fit(reward.values, [columns[name] for name in parts])
    return parts if error < _MOST_ERROR else []


def _usable_columns(
    reward: Series, metrics: Mapping[str, Series], candidates: Iterable[str]
) -> dict[str, Floats]:
    """Return the candidates' values at the reward's steps, without those that cannot be a part of it."""
    columns = {}
    for name in candidates:
        if not _NOT_PARTS.isdisjoint(words(name)):
            continue
        values = metrics[name].values_at(reward.steps, np.nan)
        if _varies(values) and not _is_multiple_of(values, reward.values):
            columns[name] = values
        if len(columns) == _MOST_CANDIDATES:
            break
    return columns


def _varies(values: Floats) -> bool:
    """Tell whether some values are all finite, and not all equal."""
    return bool(0 < values.std() < np.inf)


def _is_multiple_of(values: Floats, reward: Floats) -> bool:
    """Tell whether a series is only the reward again, perhaps as a percentage."""
    _, error = _fit(reward, [values])
    return error < _MOST_ERROR


def _fit(reward: Floats, columns: list[Floats]) -> tuple[Floats, float]:
    """Fit the reward as a weighted sum plus a constant, which stands for any part that never changes.

    Return how much each column moves the reward, and the error that is left. Both are shares of the reward's
    standard deviation.
    """
    table = np.column_stack([_standardised(column) for column in columns])
    target = _standardised(reward)
    weights, *_ = np.linalg.lstsq(table, target, rcond=None)
    return np.abs(weights), float(np.std(table @ weights - target))


def _standardised(values: Floats) -> Floats:
    return (values - float(values.mean())) / float(values.std())
