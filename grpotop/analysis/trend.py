"""Where a series has gone: the verdicts behind a chart's arrow and a table's trend."""

from typing import Literal

import numpy as np
from msgspec import Struct

from grpotop.analysis.noise import SIGNIFICANT, compare, noise, noise_so_far, standard_error, z_score
from grpotop.memo import remembered
from grpotop.model.series import Floats, Mask, Series

# Every threshold in this module is our own choice.

# With fewer rows than this, noise cannot be measured, and no trend is claimed.
_FEWEST_ROWS = 5
# Noise is measured on about this many rows at most, because every chart asks for it at every draw.
_MOST_ROWS_FOR_NOISE = 4096
# A series is flat if the means of its ten parts differ by at most this share of the largest mean.
_FLAT_SHARE = 0.15
# A recent mean is taken over at least this many rows, as long as they lie in the later half of the series.
_FEWEST_RECENT_ROWS = 3
# Sums and squares of values up to this size cannot overflow.
_LARGEST_VALUE = 1e100


class Change(Struct, frozen=True):
    """The move from the mean of a series' first tenth to the mean of its last tenth."""

    before: float
    after: float
    significant: bool
    """Whether the move is beyond the series' noise."""

    @property
    def amount(self) -> float:
        return self.after - self.before

    @property
    def is_rise(self) -> bool:
        return self.significant and self.amount > 0

    @property
    def arrow(self) -> str:
        if not self.significant:
            return ""
        if self.is_rise:
            return "↑"
        return "↓"


def tame(values: Floats) -> Floats:
    """Clip enormous values, so that arithmetic on them does not overflow.

    If there are none, the array itself is returned, and so the result must not be changed.
    """
    if np.abs(values).max(initial=0) <= _LARGEST_VALUE:
        return values
    return np.clip(values, -_LARGEST_VALUE, _LARGEST_VALUE)


def tenth(rows: int) -> int:
    """Return a tenth of a number of rows, and at least one."""
    return max(1, rows // 10)


def change(series: Series) -> Change | None:
    """Compare the last tenth of a series' finite values with the first. Return None if it has none."""
    values = series.finite().values
    if not len(values):
        return None
    first = tame(values[: tenth(len(values))])
    last = tame(values[-tenth(len(values)) :])
    stride = len(values) // _MOST_ROWS_FOR_NOISE + 1
    score = compare(first, last, noise(tame(values[::stride])))
    is_significant = len(values) >= _FEWEST_ROWS and abs(score) > SIGNIFICANT
    return Change(float(first.mean()), float(last.mean()), is_significant)


def shows_rise_so_far(values: Floats) -> Mask:
    """Tell at each row whether `change` would have found a rise, had the values ended there."""
    counts = np.arange(1, len(values) + 1)
    tenths = np.maximum(1, counts // 10)
    # `sums[n]` is the sum of the first n values, so any stretch's sum is the difference of two.
    sums = np.append(0.0, values.cumsum())
    first_means = sums[tenths] / tenths
    last_means = (sums[counts] - sums[counts - tenths]) / tenths
    error = standard_error(noise_so_far(values), tenths, tenths)
    scores = z_score(last_means - first_means, error, float(values[0]))
    return (counts >= _FEWEST_ROWS) & (scores > SIGNIFICANT)


def is_flat(series: Series) -> bool:
    """Tell whether a series is known to have stayed level. This is stricter than finding no change.

    The means of its ten equal parts must all be close, and its noise must be too small to hide a larger move.
    """
    values = tame(series.finite().values)
    if len(values) < _FEWEST_ROWS:
        return False
    tenths = np.array_split(values, min(10, len(values)))
    levels = np.array([part.mean() for part in tenths])
    rows = len(tenths[-1])
    largest_hidden_move = SIGNIFICANT * standard_error(noise(values), rows, rows)
    largest_move = max(np.ptp(levels), largest_hidden_move)
    return bool(largest_move <= _FLAT_SHARE * np.abs(levels).max())


class SeriesSummary(Struct, frozen=True):
    first: float | None
    """The mean of its first tenth."""
    recent: float | None
    trend: Literal["rising", "falling", "flat"] | None
    """None if its noise hides whether it has moved."""


def summarise(series: Series, *, is_evaluation: bool) -> SeriesSummary:
    """Say where a series began and where it is. Evaluations are few, so the latest stands by itself."""
    moved = change(series)
    recent = series.latest if is_evaluation else recent_mean(series)
    if moved is None:
        return SeriesSummary(None, recent, trend=None)
    if recent is None or not np.isfinite(recent):
        return SeriesSummary(moved.before, recent, trend=None)
    if moved.significant:
        return SeriesSummary(moved.before, recent, "rising" if moved.is_rise else "falling")
    return SeriesSummary(moved.before, recent, "flat" if is_flat(series) else None)


def recent_mean(series: Series) -> float | None:
    """Return the mean of a series' last tenth, or its last value if that is NaN or infinite."""
    latest = series.latest
    if latest is None or not np.isfinite(latest):
        return latest
    later_half = (len(series) + 1) // 2
    rows = min(later_half, max(_FEWEST_RECENT_ROWS, tenth(len(series))))
    return float(tame(series[-rows:].finite().values).mean())


@remembered
def constant_value(series: Series) -> float | None:
    """Return the value of a constant series, or None if it changes or is too short to tell."""
    values = series.values
    if len(values) < _FEWEST_ROWS or values[-1] != values[0] or (values != values[0]).any():
        return None
    return float(values[0])
