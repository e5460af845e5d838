"""A growing series."""

from __future__ import annotations

from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from grpotop.model.series import EMPTY, Floats, Ints, Series

_Number = TypeVar("_Number", np.int64, np.float64)


class Column:
    """Appends in amortised constant time.

    A `Series` that it has handed out never changes: appends land beyond its end, and every
    other edit starts new arrays.
    """

    __slots__ = ("_axis", "_steps", "_values", "series")

    def __init__(self, axis: Column | None = None) -> None:
        """Borrow the steps of `axis` for as long as this column's are the same, which halves its size."""
        self._axis = axis
        self._steps = EMPTY.steps
        self._values = EMPTY.values
        self.series = EMPTY

    @property
    def last_step(self) -> int:
        return self.series.last_step if len(self.series) else -1

    def extend(self, steps: Ints, values: Floats) -> None:
        """Add points in any order. Of those that share a step, the later wins."""
        if len(steps) > 1 and not (steps[1:] > steps[:-1]).all():
            steps, values = _latest_by_step(steps, values)

        kept = len(self.series)
        is_edit = False
        if kept and steps[0] <= self._steps[kept - 1]:
            kept = int(self.series.steps.searchsorted(steps[0]))
            overlap = self.series[kept:]
            steps, values = _latest_by_step(
                np.append(overlap.steps, steps), np.append(overlap.values, values)
            )
            # Where points only repeat, as evaluations repeat the epoch, nothing is edited.
            is_edit = not _begins_with(Series(steps, values), overlap)

        if self._axis and self._axis._has_steps(self._steps, kept, steps):
            self._steps = self._axis._steps
        else:
            self._steps = _written(self._steps, kept, steps, needs_copy=is_edit or self._axis is not None)
            self._axis = None
        self._values = _written(self._values, kept, values, needs_copy=is_edit)
        size = kept + len(steps)
        self.series = Series(self._steps[:size], self._values[:size])

    def replace(self, series: Series) -> None:
        """Start again from `series`. Its arrays have no spare room, so the next append copies them."""
        self._steps = series.steps
        self._values = series.values
        self.series = series

    def _has_steps(self, steps: Ints, kept: int, new_steps: Ints) -> bool:
        """Tell whether this column's steps begin with the first `kept` of `steps`, and then `new_steps`."""
        own_steps = self.series.steps
        if own_steps[kept : kept + len(new_steps)].tobytes() != new_steps.tobytes():
            return False
        return steps is self._steps or np.array_equal(own_steps[:kept], steps[:kept])


def _begins_with(series: Series, beginning: Series) -> bool:
    start = series[: len(beginning)]
    return np.array_equal(start.steps, beginning.steps) and np.array_equal(start.values, beginning.values)


def _written(
    array: NDArray[_Number], start: int, new: NDArray[_Number], *, needs_copy: bool
) -> NDArray[_Number]:
    """Write `new` into `array` from `start` on, or into a copy that has room for half as much again."""
    end = start + len(new)
    if needs_copy or end > len(array):
        larger = np.empty(end * 3 // 2, array.dtype)
        larger[:start] = array[:start]
        array = larger
    array[start:end] = new
    return array


def _latest_by_step(steps: Ints, values: Floats) -> tuple[Ints, Floats]:
    """Sort points by step, and keep the last that was given for each."""
    order = steps.argsort(kind="stable")
    steps = steps[order]
    is_last = np.append(steps[1:] != steps[:-1], True)
    return steps[is_last], values[order][is_last]
