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
        """It borrows the steps of `axis` for as long as its own are the same, which halves its size."""
        self._axis = axis
        self._steps, self._values = EMPTY.steps, EMPTY.values
        self.series = EMPTY

    @property
    def last_step(self) -> int:
        return self.series.last_step if len(self.series) else -1

    def extend(self, steps: Ints, values: Floats) -> None:
        """Add points in any order. Of those that share a step, the later wins."""
        if len(steps) > 1 and not (steps[1:] > steps[:-1]).all():
            steps, values = _latest_by_step(steps, values)
        size, edits = len(self.series), False
        if size and steps[0] <= self._steps[size - 1]:
            size = int(self.series.steps.searchsorted(steps[0]))
            old = self.series[size:]
            steps, values = _latest_by_step(np.append(old.steps, steps), np.append(old.values, values))
            # Where points only repeat, as eval rows repeat the epoch, nothing is edited.
            edits = (steps[: len(old)] != old.steps).any() or (values[: len(old)] != old.values).any()
        if self._axis and self._axis._continues(self._steps, size, steps):
            self._steps = self._axis._steps
        else:
            self._steps = _written(self._steps, size, steps, afresh=edits or self._axis is not None)
            self._axis = None
        self._values = _written(self._values, size, values, afresh=edits)
        self.series = Series(self._steps[: size + len(steps)], self._values[: size + len(steps)])

    def replace(self, series: Series) -> None:
        """Start again from `series`. Its arrays have no spare room, so the next append copies them."""
        self._steps, self._values, self.series = series.steps, series.values, series

    def _continues(self, steps: Ints, size: int, more: Ints) -> bool:
        """Whether this column's steps begin with the first `size` of `steps`, and then `more`."""
        own = self.series.steps
        if own[size : size + len(more)].tobytes() != more.tobytes():
            return False
        return steps is self._steps or np.array_equal(own[:size], steps[:size])


def _written(array: NDArray[_Number], start: int, new: NDArray[_Number], *, afresh: bool) -> NDArray[_Number]:
    end = start + len(new)
    if afresh or end > len(array):
        array, kept = np.empty(end * 3 // 2, array.dtype), array[:start]
        array[:start] = kept
    array[start:end] = new
    return array


def _latest_by_step(steps: Ints, values: Floats) -> tuple[Ints, Floats]:
    order = steps.argsort(kind="stable")
    steps = steps[order]
    last = np.append(steps[1:] != steps[:-1], True)
    return steps[last], values[order][last]
