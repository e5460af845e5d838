"""A growing series."""

import numpy as np

from grpotop.model import EMPTY, Floats, Ints, Series


class Column:
    """Appends in amortised constant time.

    A `Series` that it has handed out never changes: appends land beyond its end, and every
    other edit starts new arrays.
    """

    __slots__ = ("_steps", "_values", "series")

    def __init__(self) -> None:
        self._steps, self._values = EMPTY.steps, EMPTY.values
        self.series = EMPTY

    @property
    def last_step(self) -> int:
        return self.series.last_step if len(self.series) else -1

    def extend(self, steps: Ints, values: Floats) -> None:
        """Add points in any order. Of those that share a step, the later wins."""
        if len(steps) > 1 and not (steps[1:] > steps[:-1]).all():
            steps, values = _latest_by_step(steps, values)
        size = len(self.series)
        if size and steps[0] <= self._steps[size - 1]:
            size = int(self.series.steps.searchsorted(steps[0]))
            overlap = self.series[size:]
            steps, values = _latest_by_step(
                np.concatenate((overlap.steps, steps)), np.concatenate((overlap.values, values))
            )
            # Where steps only repeat their values, as eval rows repeat the epoch, nothing is edited.
            repeated = slice(len(overlap))
            if (steps[repeated] != overlap.steps).any() or (values[repeated] != overlap.values).any():
                self._reallocate(size, size + len(steps))
        end = size + len(steps)
        if end > len(self._steps):
            self._reallocate(size, end)
        self._steps[size:end], self._values[size:end] = steps, values
        self.series = Series(self._steps[:end], self._values[:end])

    def replace(self, series: Series) -> None:
        """Start again from `series`. Its arrays have no spare room, so the next append copies them."""
        self._steps, self._values, self.series = series.steps, series.values, series

    def _reallocate(self, keep: int, needed: int) -> None:
        steps, values = np.empty(needed * 3 // 2, np.int64), np.empty(needed * 3 // 2)
        steps[:keep], values[:keep] = self._steps[:keep], self._values[:keep]
        self._steps, self._values = steps, values


def _latest_by_step(steps: Ints, values: Floats) -> tuple[Ints, Floats]:
    order = steps.argsort(kind="stable")
    steps = steps[order]
    last = np.append(steps[1:] != steps[:-1], True)
    return steps[last], values[order][last]
