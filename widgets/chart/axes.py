"""Round limits and ticks. Limits move rarely, so that a new step redraws little."""

import math
from dataclasses import dataclass

import numpy as np

from grpotop.formatting import duration, number, percent
from grpotop.model.series import Floats

LARGEST = 1e300  # Values are drawn as if within this, so that no difference overflows.
_TIME_STEPS = (1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200, 86400)

Ticks = tuple[tuple[float, str], ...]


@dataclass(frozen=True)
class Scale:
    """Maps values to heights from 0 to 1. On a log scale, `low` and `high` are exponents."""

    low: float
    high: float
    log: bool = False
    ticks: Ticks = ()

    def heights(self, values: Floats, overshoot: float = 0.01) -> Floats:
        """A value that is off the scale lands just beyond its edge."""
        with np.errstate(all="ignore"):
            placed = np.log10(np.maximum(values, 0)) if self.log else values.clip(-LARGEST, LARGEST)
            heights: Floats = ((placed - self.low) / (self.high - self.low)).clip(-overshoot, 1 + overshoot)
        return heights


def round_step(span: float, parts: float) -> float:
    """The smallest of 1, 2, 5, 10… that cuts `span` into at most `parts`."""
    rough = span / max(1.0, parts)
    power: float = 10.0 ** math.floor(math.log10(rough))
    return next(factor * power for factor in (1, 2, 5, 10) if factor * power >= rough * (1 - 1e-9))


def linear_scale(low: float, high: float, rows: int, *, as_percent: bool = False) -> Scale:
    low, high = (min(max(limit, -LARGEST), LARGEST) for limit in (low, high))
    size = max(abs(low), abs(high))
    if size < 1e-300:
        low, high = 0.0, 0.01 if as_percent else 1.0
    elif high - low < 1e-6 * size:
        low, high = low - size / 10, (high if as_percent and high == 1 else high + size / 10)
    step = round_step(high - low, max(2.5, min(8, rows / 2)))
    unit = step / 4
    low, high = math.floor(low / unit + 1e-9) * unit, math.ceil(high / unit - 1e-9) * unit
    values = [
        index * step for index in range(math.ceil(low / step - 1e-9), math.floor(high / step + 1e-9) + 1)
    ]
    values = values if len(values) > 1 else [low, high]
    digits = max(4, math.ceil(math.log10(max(abs(low), abs(high)) / step)) + 1)
    return Scale(low, high, False, tuple((value, _label(value, digits, as_percent)) for value in values))


def log_scale(low: float, high: float, rows: int, *, as_percent: bool = False) -> Scale:
    """`low` is above 0."""
    low, high = (min(max(limit, 1 / LARGEST), LARGEST) for limit in (low, high))
    bottom, top = math.floor(math.log10(low) * 8) / 8, math.floor(math.log10(high) * 8 + 1) / 8
    decades = range(math.ceil(bottom), math.floor(top) + 1)
    if len(decades) > 1:
        values = [10.0**power for power in decades[:: math.ceil(len(decades) / max(2, rows // 2))]]
    elif top - bottom > 0.8:
        values = [
            factor * 10.0**power
            for power in range(math.floor(bottom), math.ceil(top))
            for factor in (1, 2, 5)
        ]
    else:
        values = [value for value, _ in linear_scale(10**bottom, 10**top, rows).ticks]
    inside = (value for value in values if 10**bottom <= value <= 10**top)
    return Scale(bottom, top, True, tuple((value, _label(value, 4, as_percent)) for value in inside))


def x_ticks(first: float, last: float, width: int, *, as_time: bool) -> Ticks:
    span, parts = max(1.0, last - first), max(2, width / 7)
    step = max(1, round(round_step(span, parts)))
    if as_time:
        days = 86400 * max(1, round(round_step(span / 86400, parts)))
        step = next((seconds for seconds in _TIME_STEPS if seconds * parts >= span), days)
    values = range(math.ceil(first / step) * step, math.floor(last) + 1, step)
    return tuple(
        (value, _time_label(value, step) if as_time else _step_label(value, step)) for value in values
    )


def _label(value: float, digits: int, as_percent: bool) -> str:
    if as_percent:
        return percent(value, digits)
    for size, suffix in ((1e9, "G"), (1e6, "M"), (1e3, "k")):
        if max(size, 1e4) <= abs(value) < 1000 * size:
            return number(value / size, digits) + suffix
    if 0 < abs(value) < 1e-3:
        mantissa, exponent = f"{value:.{digits - 1}e}".split("e")
        return f"{mantissa.rstrip('0').rstrip('.')}e{int(exponent)}"
    return number(value, digits)


def _step_label(value: int, step: int) -> str:
    return f"{value // 1000}k" if value and step >= 5000 else str(value)


def _time_label(seconds: int, step: int) -> str:
    return duration(seconds) + (f"{seconds % 60:02}s" if step < 60 <= seconds else "")
