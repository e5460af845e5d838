"""Statistics over a moving window of rows, and two ways to date a change once it has been found.

A trailing statistic at a row uses only that row and those before it. It therefore keeps its value as the run
grows, which stops findings from flickering.
"""

import numpy as np

from grpotop.model.series import Floats, Mask, Series, distinct

# Each window is copied in order to be sorted, so a long run is taken this many rows at a time.
_ROWS_PER_SORT = 4096
# To find a turning point quickly, a long series is averaged down to about this many rows, and only this many
# evenly spaced rows are tried. Both are our own choice.
_ROWS_FOR_A_TURN = 2048
_TURNS_TRIED = 60
# A slope needs this many rows.
_ROWS_OF_A_SLOPE = 3


def trailing_mean(values: Floats | Mask, width: int, min_rows: int | None = None) -> Floats:
    """Return the mean of the `width` rows that end at each row. For a mask, that is the share that is true.

    It is NaN until there are `min_rows` rows, or a whole window if `min_rows` is not given.
    """
    sums = values.cumsum(dtype=np.float64)
    means = np.empty(len(values))
    first_sums = sums[:width]
    means[:width] = first_sums / np.arange(1, len(first_sums) + 1)
    means[width:] = (sums[width:] - sums[:-width]) / width
    means[: (min_rows or width) - 1] = np.nan
    return means


def trailing_median(values: Floats, width: int) -> Floats:
    """Return the median of the `width` rows that end at each row, or NaN until then. `width` must be odd."""
    medians = np.full(len(values), np.nan)
    for first in range(width - 1, len(values), _ROWS_PER_SORT):
        end = first + _ROWS_PER_SORT
        windows = _windows(values[first - width + 1 : end], width)
        medians[first:end] = np.sort(windows)[:, width // 2]
    return medians


def _windows(values: Floats, width: int) -> Floats:
    """View each stretch of `width` values as a row. On a short run, `sliding_window_view` is far slower."""
    values = np.ascontiguousarray(values)
    shape = (len(values) - width + 1, width)
    return np.ndarray(shape, values.dtype, buffer=values, strides=2 * values.strides)


def delayed(values: Floats, rows: int) -> Floats:
    """Return, at each row, the value that stood `rows` earlier, or NaN if there was none."""
    return np.concatenate([np.full(rows, np.nan), values])[: len(values)]


def highest_so_far(values: Floats) -> Floats:
    """Return the largest value up to each row, leaving out NaN."""
    return np.fmax.accumulate(values)


def lowest_so_far(values: Floats) -> Floats:
    """Return the smallest value up to each row, leaving out NaN."""
    return np.fmin.accumulate(values)


def mean_between(series: Series, first_step: int, last_step: int) -> float:
    """Return the mean of a series' finite values from one step to another, or NaN if it has none there."""
    values = series.between(first_step, last_step).finite().values
    if not len(values):
        return np.nan
    return float(values.mean())


def first_true(mask: Mask) -> int:
    """Return the first row at which a mask is true, or 0 if there is none."""
    return int(mask.argmax())


def last_highest(values: Floats) -> int:
    """Return the last row that has the largest value, leaving out NaN."""
    return len(values) - 1 - int(np.nanargmax(values[::-1]))


def turning_point(values: Floats) -> int:
    """Find the row at which flat values begin to rise or fall, by fitting a flat line and then a ramp."""
    stride = len(values) // _ROWS_FOR_A_TURN
    if stride > 1:
        averaged = trailing_mean(values, stride)[stride - 1 :: stride]
        return stride * turning_point(averaged)
    latest_turn = max(0, len(values) - _ROWS_OF_A_SLOPE)
    turns = distinct(np.linspace(0, latest_turn, _TURNS_TRIED).astype(int))
    # Each candidate ramp is 0 up to its turn, and rises from there. The ramp that explains the most variance
    # by least squares is chosen.
    ramps = np.maximum(0.0, np.arange(len(values)) - turns[:, None])
    ramps -= ramps.mean(axis=1, keepdims=True)
    sizes = np.maximum((ramps**2).sum(axis=1), np.finfo(float).tiny)
    explained = (ramps @ values) ** 2 / sizes
    return int(turns[explained.argmax()])


def change_point(values: Floats) -> int:
    """Find the first row after a step change in the values, by fitting one mean to each side."""
    if len(values) < 2:
        return 0
    rows_before = np.arange(1, len(values))
    rows_after = len(values) - rows_before
    # For each split, this is in proportion to the variance that a level on either side would explain.
    excess_before = (values - values.mean()).cumsum()[:-1]
    explained = excess_before**2 / (rows_before * rows_after)
    return int(rows_before[explained.argmax()])
