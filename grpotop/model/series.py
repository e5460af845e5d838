"""One metric's values by step."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from functools import cached_property

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

Ints = NDArray[np.int64]
Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]


class Series(Struct, frozen=True, eq=False, dict=True, weakref=True):
    """One metric. Steps strictly ascend; values are as logged, and may be NaN or infinite."""

    steps: Ints
    values: Floats

    @classmethod
    def of(cls, by_step: Mapping[int, float]) -> Series:
        """Build a series from a mapping, whose steps must already be in ascending order."""
        return cls(np.array(list(by_step), np.int64), np.array(list(by_step.values()), np.float64))

    @classmethod
    def of_known(cls, by_step: Mapping[int, float | None]) -> Series:
        """Make a series of the values that are neither None nor NaN."""
        known = {
            step: value for step, value in by_step.items() if value is not None and not math.isnan(value)
        }
        return cls.of(known)

    def __len__(self) -> int:
        return len(self.steps)

    def __getitem__(self, where: slice | Mask | Ints) -> Series:
        return Series(self.steps[where], self.values[where])

    @property
    def first_step(self) -> int:
        return int(self.steps[0])

    @property
    def last_step(self) -> int:
        return int(self.steps[-1])

    @property
    def latest(self) -> float | None:
        """The last value, or None if there is none."""
        return float(self.values[-1]) if len(self) else None

    def at(self, step: int | None) -> float | None:
        """Return the value logged at `step`, or the latest one when no step is given."""
        if step is None:
            return self.latest
        index = self.steps.searchsorted(step)
        if index < len(self) and self.steps[index] == step:
            return float(self.values[index])
        return None

    def values_at(self, steps: Ints, missing: float) -> Floats:
        """Return the value at each of `steps`, with `missing` where none was logged."""
        if not len(self):
            return np.full(len(steps), missing)
        if np.array_equal(steps, self.steps):
            return self.values.copy()
        nearest = np.minimum(self.steps.searchsorted(steps), len(self) - 1)
        return np.where(self.steps[nearest] == steps, self.values[nearest], missing)

    def between(self, first: int, last: int) -> Series:
        """Return the points from step `first` to step `last`, both included."""
        start, stop = self.steps.searchsorted((first, last + 1))
        return self[start:stop]

    def before(self, step: int) -> Series:
        return self[: self.steps.searchsorted(step)]

    def finite(self) -> Series:
        """Return the points whose values are neither NaN nor infinite."""
        if self._is_finite:
            return self
        return self[np.isfinite(self.values)]

    @cached_property
    def _is_finite(self) -> bool:
        return bool(np.isfinite(self.values).all())


EMPTY = Series(np.empty(0, np.int64), np.empty(0))


def nearest(steps: Ints, step: int) -> int:
    """Return the value in the sorted `steps` that is closest to `step`, or `step` if `steps` is empty."""
    index = int(steps.searchsorted(step))
    neighbours: list[int] = steps[max(0, index - 1) : index + 1].tolist()
    return min(neighbours, key=lambda neighbour: abs(neighbour - step), default=step)


def median(values: Floats | Ints) -> float:
    """Return the median, or NaN if there are no values or any is NaN.

    On the few values that a check usually has, this is ten times as fast as numpy's own.
    """
    ordered = np.sort(values)  # This puts NaN last.
    if not len(ordered) or math.isnan(ordered[-1]):
        return math.nan
    lower, upper = ordered[(len(ordered) - 1) // 2], ordered[len(ordered) // 2]
    return float(lower) / 2 + float(upper) / 2


def distinct(values: Ints) -> Ints:
    """Return the different values in ascending order.

    numpy's own `unique` uses a hash table, which is several times slower than this for steps and hashes.
    """
    ordered = np.sort(values)
    is_first = np.ones(len(ordered), bool)
    is_first[1:] = ordered[1:] != ordered[:-1]
    return ordered[is_first]


def steps_of_any(all_series: Iterable[Series]) -> Ints:
    """Return the steps at which any of some series has a value, in ascending order."""
    return distinct(np.concatenate([EMPTY.steps, *(series.steps for series in all_series)]))
