"""Chooses the limits and the ticks of a chart's axes.

Limits are rounded so that they rarely change, which means that a new step redraws only a few cells. The
constants for spacing and rounding were chosen by eye.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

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
_ROWS_PER_TICK = 2
_FEWEST_INTERVALS = 2.5
_MOST_INTERVALS = 8
# A linear scale's limits are rounded to a quarter of a tick, and a log scale's to an eighth of a decade.
_LIMITS_PER_TICK = 4
_LIMITS_PER_DECADE = 8
# A log scale that spans fewer decades has too few ticks at 1, 2 and 5, so it uses linear ticks instead.
_LEAST_DECADES_FOR_ROUND_FACTORS = 0.8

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


@dataclass(frozen=True)
class Scale:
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
    """Make a linear scale with round limits that holds `low` and `high`, for a plot of `rows` rows."""
    low, high = _widened_if_flat(low, high, as_percent=as_percent)
    intervals = max(_FEWEST_INTERVALS, min(_MOST_INTERVALS, rows / _ROWS_PER_TICK))
    interval = round_step(high - low, intervals)

    unit = interval / _LIMITS_PER_TICK
    low = _round_down(low / unit) * unit
    high = _round_up(high / unit) * unit

    tick_indices = range(_round_up(low / interval), _round_down(high / interval) + 1)
    values = [index * interval for index in tick_indices]
    if len(values) < 2:
        values = [low, high]
    # Ticks such as 1000.1 and 1000.2 need more than the usual digits to get different labels.
    digits_to_tell_apart = math.ceil(math.log10(max(abs(low), abs(high)) / interval)) + 1
    return Scale(low, high, _label_ticks(values, max(_LABEL_DIGITS, digits_to_tell_apart), as_percent))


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


def _round_down(value: float) -> int:
    return math.floor(value + _ROUNDING_SLACK)


def _round_up(value: float) -> int:
    return math.ceil(value - _ROUNDING_SLACK)


def log_scale(low: float, high: float, rows: int, *, as_percent: bool = False) -> Scale:
    """Make a log scale that holds `low` and `high`, which are above 0, for a plot of `rows` rows."""
    low = min(max(low, 1 / LARGEST), LARGEST)
    high = min(max(high, 1 / LARGEST), LARGEST)
    bottom = math.floor(math.log10(low) * _LIMITS_PER_DECADE) / _LIMITS_PER_DECADE
    top = math.floor(math.log10(high) * _LIMITS_PER_DECADE + 1) / _LIMITS_PER_DECADE
    values = [value for value in _log_tick_values(bottom, top, rows) if 10**bottom <= value <= 10**top]
    return Scale(bottom, top, _label_ticks(values, _LABEL_DIGITS, as_percent), log=True)


def _log_tick_values(bottom: float, top: float, rows: int) -> list[float]:
    """Return tick values for a log scale from `10**bottom` to `10**top`. A few may lie outside it.

    They are powers of ten if the scale has at least two of those. Otherwise they are 1, 2 and 5 times a power
    of ten or, on a very narrow scale, evenly spaced.
    """
    decades = range(math.ceil(bottom), math.floor(top) + 1)
    if len(decades) > 1:
        most_ticks = max(2, rows // _ROWS_PER_TICK)
        stride = math.ceil(len(decades) / most_ticks)
        return [10.0**exponent for exponent in decades[::stride]]
    if top - bottom <= _LEAST_DECADES_FOR_ROUND_FACTORS:
        return list(linear_scale(10**bottom, 10**top, rows).ticks)
    values = []
    for exponent in range(math.floor(bottom), math.ceil(top)):
        values += [factor * 10.0**exponent for factor in _ROUND_FACTORS]
    return values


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
