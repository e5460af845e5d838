"""A growing series."""

from __future__ import annotations

import mmap
from contextlib import suppress
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from grpotop.model.series import EMPTY, Floats, Ints, Series

_Number = TypeVar("_Number", np.int64, np.float64)

# All the columns of a log outgrow their arrays at the same moment, while the screen still holds the old ones.
# A long column therefore reserves plenty of room, in pages that take no memory until they are written. Both
# numbers are our own choice.
_FEWEST_POINTS_TO_RESERVE_PAGES = 16_384
_RESERVE_FACTOR = 8


class Column:
    """A series that can be appended to in amortised constant time.

    A `Series` that was read from `series` never changes afterwards. Appends write past its end in the same
    arrays, and every other edit allocates new arrays.
    """

    __slots__ = ("_step_source", "_steps", "_values", "series")

    def __init__(self, step_source: Column | None = None) -> None:
        """Share the step array of `step_source` while both have the same steps, to halve the memory used."""
        self._step_source = step_source
        self._steps = EMPTY.steps
        self._values = EMPTY.values
        self.series = EMPTY

    @property
    def last_step(self) -> int:
        """The highest step so far, or -1 if the column is empty."""
        return self.series.last_step if len(self.series) else -1

    def extend(self, steps: Ints, values: Floats) -> None:
        """Add points in any order. A point replaces any earlier one at the same step."""
        kept_count = len(self.series)
        if self._share_steps_if_equal(kept_count, steps):
            # This is the usual case. The source has just been given the same steps, so they are in order.
            self._write_values(kept_count, values, needs_copy=False)
            return
        if len(steps) > 1 and not (steps[1:] > steps[:-1]).all():
            steps, values = _latest_by_step(steps, values)

        changes_old_steps = changes_old_values = False
        if kept_count and steps[0] <= self._steps[kept_count - 1]:
            # The new points reach back into the series. Merge them with its tail, and rewrite that tail.
            kept_count = int(self.series.steps.searchsorted(steps[0]))
            overlap = self.series[kept_count:]
            steps, values = _latest_by_step(
                np.append(overlap.steps, steps), np.append(overlap.values, values)
            )
            # Repeating a point with the same value, as an evaluation repeats the epoch, needs no copy.
            changes_old_steps = not _begins_with(steps, overlap.steps)
            changes_old_values = not _begins_with(values, overlap.values)

        if not self._share_steps_if_equal(kept_count, steps):
            # A shared step array belongs to the other column, so it is copied before any write.
            needs_copy = changes_old_steps or self._step_source is not None
            self._steps = _written(self._steps, kept_count, steps, needs_copy=needs_copy)
            self._step_source = None
        self._write_values(kept_count, values, needs_copy=changes_old_values)

    def replace(self, series: Series) -> None:
        """Replace all points with `series`. Its arrays have no spare room, so the next append copies them."""
        self._steps = series.steps
        self._values = series.values
        self.series = series

    def _share_steps_if_equal(self, kept_count: int, new_steps: Ints) -> bool:
        """Use the source's step array if it begins with the kept steps and then the new ones. Tell if so."""
        source = self._step_source
        if source is None or not _begins_with(source.series.steps[kept_count:], new_steps):
            return False
        is_shared = self._steps is source._steps
        if not is_shared and not _begins_with(source.series.steps, self._steps[:kept_count]):
            return False
        self._steps = source._steps
        return True

    def _write_values(self, start: int, values: Floats, *, needs_copy: bool) -> None:
        """Write the last values of the series, whose steps are already in place."""
        self._values = _written(self._values, start, values, needs_copy=needs_copy)
        size = start + len(values)
        self.series = Series(self._steps[:size], self._values[:size])


def _begins_with(array: NDArray[_Number], beginning: NDArray[_Number]) -> bool:
    """Tell whether an array begins with the bytes of another. NaN therefore equals NaN."""
    return array[: len(beginning)].tobytes() == beginning.tobytes()


def _written(
    array: NDArray[_Number], start: int, new: NDArray[_Number], *, needs_copy: bool
) -> NDArray[_Number]:
    """Write `new` into `array` at `start`, and return the array that holds the result.

    If `array` is too short or `needs_copy` is set, the result is a new array with spare room.
    """
    end = start + len(new)
    if needs_copy or end > len(array):
        is_long = end >= _FEWEST_POINTS_TO_RESERVE_PAGES
        if is_long and not needs_copy:
            larger = _in_reserved_pages(_RESERVE_FACTOR * end, array.dtype)
        else:
            larger = np.empty(end * 3 // 2, array.dtype)
        larger[:start] = array[:start]
        array = larger
    array[start:end] = new
    return array


def _in_reserved_pages(length: int, dtype: np.dtype[_Number]) -> NDArray[_Number]:
    """Allocate an array whose pages take memory once they are written, and are returned when it is freed."""
    pages = mmap.mmap(-1, length * dtype.itemsize, mmap.MAP_PRIVATE)
    with suppress(OSError, AttributeError):  # The kernel, or this build of Python, may not know huge pages.
        pages.madvise(mmap.MADV_NOHUGEPAGE)  # Otherwise one write could take 2 MB.
    return np.frombuffer(pages, dtype)


def _latest_by_step(steps: Ints, values: Floats) -> tuple[Ints, Floats]:
    """Sort points by step, and keep the last that was given for each."""
    order = steps.argsort(kind="stable")
    steps = steps[order]
    is_last = np.append(steps[1:] != steps[:-1], True)
    return steps[is_last], values[order][is_last]
