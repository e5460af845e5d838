"""Chooses the limits and the ticks of a chart's axes.

Limits are rounded so that they rarely change, which means that a new step redraws only a few cells. The
constants for spacing and rounding were chosen by eye.
"""

import math
from collections.abc import Iterable
from itertools import product
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from grpotop.formatting import duration, number, percent
from grpotop.model.series import Floats
from grpotop.model.x_unit import XUnit

# Values are clamped to ±LARGEST, and treated as 0 below _SMALLEST, to avoid overflow and underflow.
LARGEST = 1e300
_SMALLEST = 1e-300
# Values that differ by less than this share of their size are drawn as one constant.
FLAT_SHARE = 1e-6
# A value outside the scale is placed this fraction of the scale's height beyond the edge.
OVERSHOOT = 0.01
# Floating point error must not push a value past a round number that it equals.
_ROUNDING_SLACK = 1e-9

_ROUND_FACTORS = (1, 2, 5)
# The y axis needs a finer choice, since its interval must also be a whole number of rows.
_Y_FACTORS = (1, 2, 4, 5)
_ROWS_PER_TICK = 2
_FEWEST_ROWS_TO_SPACE_TICKS = 4
_FEWEST_INTERVALS = 2.5
_MOST_TICKS = 8
# A low plot would waste half of its rows if it had to have that many intervals.
_ALWAYS_ALLOWED_ROWS_PER_TICK = 4
# A plot of one row may need an interval far larger than its values' span, to hold both ends in that row.
_POWERS_ABOVE_SPAN = 3
# A log scale is labelled with powers of ten if it spans this many decades. Otherwise its limits are rounded
# to an eighth of a decade.
_LEAST_DECADES_FOR_POWERS = 1.5
_LIMITS_PER_DECADE = 8
_SHORT_LOG_DIGITS = 3

_LABEL_DIGITS = 4
# A smaller value is labelled with an exponent, such as `5e-7`.
_LEAST_PLAIN_LABEL = 1e-3
# From this size on, a label has a suffix, such as `25k`.
_LEAST_SUFFIXED_LABEL = 1e4
_SUFFIXES = {1e9: "G", 1e6: "M", 1e3: "k"}

_CELLS_PER_X_TICK = 7
_X_LABEL_DIGITS = 6
_LEAST_INTERVAL_IN_THOUSANDS = 5000
_MINUTE = 60
_HOUR = 60 * _MINUTE
_DAY = 24 * _HOUR
_TIME_INTERVALS = (
    *(1, 2, 5, 10, 15, 30),
    *(minutes * _MINUTE for minutes in (1, 2, 5, 10, 15, 30)),
    *(hours * _HOUR for hours in (1, 2, 3, 6, 12, 24)),
)

Ticks = dict[float, str]
"""The label of each tick by its value, in ascending order."""


class Scale(Struct, frozen=True):
    """A vertical axis, which maps values to heights from 0 to 1. On a log scale its limits are exponents."""

    low: float
    high: float
    ticks: Ticks
    log: bool = False

    def heights(self, values: Floats, overshoot: float = OVERSHOOT) -> Floats:
        """Return the height of each value. One that is off the scale lands just beyond its edge."""
        with np.errstate(all="ignore"):
            positions = np.log10(np.maximum(values, 0)) if self.log else values.clip(-LARGEST, LARGEST)
            heights: Floats = (positions - self.low) / (self.high - self.low)
        return heights.clip(-overshoot, 1 + overshoot)

    def height_of(self, value: float) -> float:
        return float(self.heights(np.array([value], float))[0])


def round_step(span: float, parts: float) -> float:
    """Return the smallest round interval (…0.5, 1, 2, 5, 10…) that divides `span` into at most `parts`."""
    exact_step = span / max(1.0, parts)
    power: float = 10.0 ** math.floor(math.log10(exact_step))
    for factor in _ROUND_FACTORS:
        if factor * power >= exact_step * (1 - _ROUNDING_SLACK):
            return factor * power
    return 10 * power


def linear_scale(low: float, high: float, rows: int, *, as_percent: bool = False) -> Scale:
    """Make a linear scale that holds `low` and `high`, for a plot of `rows` rows.

    A label can only stand in the middle of a row, so the scale is chosen to put a round value there.
    """
    low, high = _widened_if_flat(low, high, as_percent=as_percent)
    ruler = _finest_ruler(low, high, rows, _round_intervals_near(high - low))
    # An axis of values that are never negative, or of shares, gets no label that they cannot reach.
    lowest_label = 0 if low >= 0 else -math.inf
    highest_label = 1 + _ROUNDING_SLACK if as_percent and high <= 1 else math.inf
    values = [value for value in ruler.tick_values if lowest_label <= value <= highest_label]
    # Ticks such as 1000.1 and 1000.2 need more than the usual digits to get different labels.
    digits_to_tell_apart = math.ceil(math.log10(max(abs(low), abs(high)) / ruler.interval)) + 2
    ticks = _label_ticks(values, max(_LABEL_DIGITS, digits_to_tell_apart), as_percent)
    return Scale(ruler.low, ruler.high, ticks)


class _Ruler(NamedTuple):
    """Rows of equal height, numbered so that the middle of row 0 is the value 0."""

    interval: float
    """The difference between neighbouring ticks."""
    rows_per_tick: int
    rows: range
    """The rows in view, from the bottom up."""

    @property
    def row_height(self) -> float:
        return self.interval / self.rows_per_tick

    @property
    def low(self) -> float:
        return (self.rows.start - 0.5) * self.row_height

    @property
    def high(self) -> float:
        return (self.rows.stop - 0.5) * self.row_height

    @property
    def tick_values(self) -> list[float]:
        return [
            row // self.rows_per_tick * self.interval for row in self.rows if row % self.rows_per_tick == 0
        ]


def _finest_ruler(low: float, high: float, rows: int, intervals: Iterable[float]) -> _Ruler:
    """Choose the ruler that spreads `low` to `high` over the most rows, among those with enough ticks."""
    fewest_rows_per_tick = math.ceil(rows / _MOST_TICKS)
    if rows >= _FEWEST_ROWS_TO_SPACE_TICKS:
        fewest_rows_per_tick = max(fewest_rows_per_tick, _ROWS_PER_TICK)
    most_rows_per_tick = max(_ALWAYS_ALLOWED_ROWS_PER_TICK, round(rows / _FEWEST_INTERVALS))

    rulers = []
    for interval, rows_per_tick in product(intervals, range(fewest_rows_per_tick, most_rows_per_tick + 1)):
        row_height = interval / rows_per_tick
        first_row = math.floor(low / row_height + 0.5)
        last_row = math.floor(high / row_height + 0.5)
        spare_rows = rows - (last_row - first_row + 1)
        if spare_rows < 0:
            continue
        bottom_row = first_row - spare_rows // 2
        if first_row >= 0:
            bottom_row = max(bottom_row, 0)
        rulers.append(_Ruler(interval, rows_per_tick, range(bottom_row, bottom_row + rows)))
    return min(rulers, key=lambda ruler: (len(ruler.tick_values) < min(2, rows), ruler.row_height))


def _round_intervals_near(span: float) -> list[float]:
    """List the round intervals (…0.5, 1, 2, 4, 5, 10…) from far below `span` to far above it."""
    exponent = math.floor(math.log10(span))
    powers = [10.0**power for power in range(exponent - 1, exponent + _POWERS_ABOVE_SPAN)]
    return [factor * power for power in powers for factor in _Y_FACTORS]


def _widened_if_flat(low: float, high: float, *, as_percent: bool) -> tuple[float, float]:
    """Clamp the limits and, if they are almost equal, move them apart so that the scale has a height."""
    low = min(max(low, -LARGEST), LARGEST)
    high = min(max(high, -LARGEST), LARGEST)
    size = max(abs(low), abs(high))
    if size < _SMALLEST:
        return (0.0, 0.01) if as_percent else (0.0, 1.0)
    if high - low >= FLAT_SHARE * size:
        return low, high
    margin = size / 10
    if as_percent and high == 1:  # Do not extend a percentage axis above 100%.
        return low - margin, high
    return low - margin, high + margin


def log_scale(low: float, high: float, rows: int, *, as_percent: bool = False) -> Scale:
    """Make a log scale that holds `low` and `high`, which are above 0, for a plot of `rows` rows."""
    low = min(max(low, 1 / LARGEST), LARGEST)
    high = min(max(high, 1 / LARGEST), LARGEST)
    bottom = math.log10(low)
    top = math.log10(high)
    if top - bottom >= _LEAST_DECADES_FOR_POWERS:
        whole_decades = [interval for interval in _round_intervals_near(top - bottom) if interval >= 1]
        ruler = _finest_ruler(bottom, top, rows, whole_decades)
        values = [10.0**exponent for exponent in ruler.tick_values if abs(exponent) <= math.log10(LARGEST)]
        return Scale(ruler.low, ruler.high, _label_ticks(values, _LABEL_DIGITS, as_percent), log=True)

    # Round values are not evenly spaced on a short log scale, so each label gives its row's own value.
    bottom = math.floor(bottom * _LIMITS_PER_DECADE) / _LIMITS_PER_DECADE
    top = math.floor(top * _LIMITS_PER_DECADE + 1) / _LIMITS_PER_DECADE
    labelled_rows = range(0, rows, max(_ROWS_PER_TICK, math.ceil(rows / _MOST_TICKS)))
    values = [10 ** (bottom + (top - bottom) * (row + 0.5) / rows) for row in labelled_rows]
    return Scale(bottom, top, _label_ticks(values, _SHORT_LOG_DIGITS, as_percent), log=True)


def _label_ticks(values: Iterable[float], digits: int, as_percent: bool) -> Ticks:
    format_label = percent if as_percent else _short_number
    return {value: format_label(value, digits) for value in values}


def _short_number(value: float, digits: int) -> str:
    """Write a value in few cells, as in `25k` or `5e-7`."""
    if 0 < abs(value) < _LEAST_PLAIN_LABEL:
        mantissa, exponent = f"{value:.{digits - 1}e}".split("e")
        return f"{mantissa.rstrip('0').rstrip('.')}e{int(exponent)}"
    if abs(value) >= _LEAST_SUFFIXED_LABEL:
        for size, suffix in _SUFFIXES.items():
            if size <= abs(value) < 1000 * size:
                return number(value / size, digits) + suffix
    return number(value, digits)


def x_ticks(first: float, last: float, width: int, unit: XUnit) -> Ticks:
    """Choose the ticks of a horizontal axis of `width` cells. Time is given in seconds."""
    span = max(1.0, last - first)
    parts = max(2, width / _CELLS_PER_X_TICK)
    if unit is XUnit.TIME:
        interval = _time_interval(span, parts)
        format_label = _time_label
    else:
        interval = whole_round_step(span, parts)
        format_label = _step_label
    values = range(math.ceil(first / interval) * interval, math.floor(last) + 1, interval)
    return {value: format_label(value, interval) for value in values}


def whole_round_step(span: float, parts: float) -> int:
    """Return `round_step(span, parts)` as an integer of at least 1."""
    return max(1, round(round_step(span, parts)))


def _time_interval(span: float, parts: float) -> int:
    """Return the shortest round number of seconds that cuts `span` into at most `parts`."""
    for seconds in _TIME_INTERVALS:
        if seconds * parts >= span:
            return seconds
    return _DAY * whole_round_step(span / _DAY, parts)


def _step_label(value: int, interval: int) -> str:
    if value and interval >= _LEAST_INTERVAL_IN_THOUSANDS:
        return (
            _short_number(value, _X_LABEL_DIGITS) if value >= _LEAST_SUFFIXED_LABEL else f"{value // 1000}k"
        )
    return str(value)


def _time_label(value: int, interval: int) -> str:
    if interval < _MINUTE <= value:  # Without their seconds, neighbouring ticks would read the same.
        return f"{duration(value)}{value % _MINUTE:02}s"
    return duration(value)
