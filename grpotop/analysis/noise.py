"""How noisy a series is, and whether a difference within it is more than that noise.

Every verdict of "beyond noise", in a check, a trend or a chart's title, is reached in the same three steps:
estimate the noise of one row, turn that into the `standard_error` of a difference between two means, and
count how many such errors the difference is. That count is called a z-score.

All values must be finite, and small enough to be squared.
"""

import math
from typing import Any, TypeVar

import numpy as np

from grpotop.model.series import Floats, Ints

# Every threshold in this module is our own choice.

# A difference of this many standard errors is taken to be real.
SIGNIFICANT = 3.0
# A difference of this share of a value may be nothing but the rounding of a float32.
_ROUNDING = 1e-6
# This keeps a division finite where a series has no noise at all.
_TINY = 1e-30

# Rows this far apart are taken to be independent, even where neighbours move together.
_INDEPENDENT_LAG = 4
# A higher correlation between neighbours is more likely to come from a trend than from noise.
_MOST_CORRELATION = 0.6

# With fewer evaluations than this, one real jump cannot be told from noise.
POINTS_FOR_NOISE = 7
# One real jump makes two second differences large, so this many of the largest are ignored.
_POINTS_OF_A_JUMP = 2
# An estimate from few points is unreliable, so it is inflated. From this many second differences it is
# doubled, and from more it is raised by less.
_POINTS_THAT_DOUBLE_THE_ESTIMATE = 4
# Scores are discrete, such as 17 right out of 30. So this share of the largest is always added as noise.
_SCORE_RESOLUTION = 0.005

# The checks' margins were chosen on runs of up to about this many rows. Longer runs get wider margins.
_ROWS_THAT_MARGINS_SUIT = 1024

_Amount = TypeVar("_Amount", float, Floats)


def noise(values: Floats) -> float:
    """Estimate the standard deviation of one row from the differences between neighbours.

    A trend hardly affects those differences, so it is not mistaken for noise.
    """
    if len(values) < 2:
        return 0.0
    return float(np.sqrt(np.mean(np.diff(values) ** 2) / 2))


def noise_so_far(values: Floats, lag: int = 1) -> Floats:
    """Estimate `noise` at each row from the rows up to it, comparing rows that are `lag` apart."""
    squared_differences = (values[lag:] - values[:-lag]) ** 2
    counts = np.arange(1, len(squared_differences) + 1)
    estimates = np.zeros(len(values))
    estimates[lag:] = np.sqrt(squared_differences.cumsum() / counts / 2)
    return estimates


def correlated_noise_so_far(values: Floats) -> Floats:
    """Estimate the noise at each row like `noise_so_far`, but allow for correlated neighbours.

    Averaging correlated rows cancels less noise than averaging independent ones, so the estimate is raised.
    The correlation is inferred from how much less adjacent rows differ than rows further apart.
    """
    near = noise_so_far(values)
    far = noise_so_far(values, lag=_INDEPENDENT_LAG)
    with np.errstate(divide="ignore", invalid="ignore"):  # The first rows have no noise yet.
        correlation = np.clip(np.nan_to_num(1 - (near / far) ** 2), 0, _MOST_CORRELATION)
    widened: Floats = np.maximum(near, far) * np.sqrt((1 + correlation) / (1 - correlation))
    return widened


def curve_noise(values: Floats) -> float:
    """Estimate the standard deviation of one point from second differences. It needs three points.

    Use this in place of `noise` when the points are many steps apart, so that the trend alone makes
    neighbours differ. A straight line has second differences of 0, whatever its slope.
    """
    return _root_mean_square(_scaled_second_differences(values))


def score_noise(values: Floats) -> float:
    """Estimate the standard deviation of one validation score. Return infinity for under three scores.

    This uses second differences like `curve_noise`. It also ignores one real jump if there are enough scores,
    and inflates an estimate that rests on only a few.
    """
    distances = np.sort(_scaled_second_differences(values))
    if not len(distances):
        return math.inf
    small_sample_factor = 1 + _POINTS_THAT_DOUBLE_THE_ESTIMATE / len(distances)
    if len(values) >= POINTS_FOR_NOISE:
        distances = distances[:-_POINTS_OF_A_JUMP]
    resolution = _SCORE_RESOLUTION * float(np.abs(values).max())
    return _root_mean_square(distances) * small_sample_factor + resolution


def _scaled_second_differences(values: Floats) -> Floats:
    """Measure how far each point lies off the line through its neighbours, scaled to one point's noise."""
    # A second difference weighs three points by 1, -2 and 1, so it has six times the variance of one.
    distances: Floats = np.abs(np.diff(values, 2)) / np.sqrt(6)
    return distances


def _root_mean_square(values: Floats) -> float:
    return float(np.sqrt(np.mean(values**2)))


def standard_error(row_noise: _Amount, rows: float | Ints, other_rows: float | Ints = math.inf) -> _Amount:
    """Return the standard error of the difference between a mean of `rows` and a mean of `other_rows`.

    Without `other_rows`, it is the standard error of the first mean alone.
    """
    scale: Any = np.sqrt(1 / rows + 1 / other_rows)  # It is an array only where the noise is one too.
    error: _Amount = row_noise * scale
    return error


def z_score(difference: _Amount, error: _Amount, level: float) -> _Amount:
    """Count the standard errors in a difference, allowing for the rounding of values as large as `level`."""
    return difference / (error + (_ROUNDING * abs(level) + _TINY))


def compare(before: Floats, after: Floats, row_noise: float) -> float:
    """Return the z-score of the rise from the mean of one stretch of a series to the mean of another."""
    level = float(before.mean())
    error = standard_error(row_noise, len(before), len(after))
    return float(z_score(float(after.mean()) - level, error, level))


def slope_scores(values: Floats) -> Floats:
    """Return, at each row, the z-score of the rise of a straight line through all the rows up to it."""
    counts = np.arange(1.0, len(values) + 1)
    centred = values - values[0]
    # These are the usual least-squares sums, which have closed forms because rows are evenly spaced.
    sum_of_products = (counts * centred).cumsum() - (counts + 1) / 2 * centred.cumsum()
    sum_of_squares = np.maximum(counts * (counts**2 - 1) / 12, _TINY)
    rise: Floats = counts * sum_of_products / sum_of_squares
    error: Floats = counts * noise_so_far(values) / np.sqrt(sum_of_squares)
    return z_score(rise, error, float(values[0]))


def luck_factors(rows: int) -> Floats:
    """Return, for each row, the factor by which to widen a margin, since a long run has more flukes.

    The largest of n normal values grows as the square root of log n. The factor is 1 up to
    `_ROWS_THAT_MARGINS_SUIT` rows, and about 1.3 at 100,000.
    """
    counts = np.maximum(np.arange(1, rows + 1), _ROWS_THAT_MARGINS_SUIT)
    factors: Floats = np.sqrt(np.log(counts) / np.log(_ROWS_THAT_MARGINS_SUIT))
    return factors
