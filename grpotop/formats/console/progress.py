"""Where in a console log training moved on."""

from array import array
from bisect import bisect_left

import numpy as np

from grpotop.model.series import EMPTY, Series


class ProgressMarks:
    def __init__(self) -> None:
        self.line_at = 0
        """The offset of the line that is being read."""
        self.latest = 0
        """The offset of the last line that showed progress. No error before it ended the job."""
        self._doubtful: int | None = None
        self._bar_step: int | None = None
        self._steps, self._offsets = array("q"), array("d")
        self._series: Series | None = EMPTY

    def note_row(self, step: int | None) -> None:
        if step is not None:
            self.latest, self._doubtful = self.line_at, None
            self._note_step(step)

    def note_bar(self, step: int, *, may_be_closing: bool) -> None:
        """A bar is drawn once more as a crash closes it, and may then show a step that it had skipped."""
        before, self._bar_step = self._bar_step, step
        if step == before:
            return
        if before is not None and step < before:  # A new launch.
            del self._steps[(kept := bisect_left(self._steps, step)) :], self._offsets[kept:]
            may_be_closing = False
        if may_be_closing:
            self.latest, self._doubtful = self._doubtful or self.latest, self.line_at
        else:
            self.latest, self._doubtful = self.line_at, None
        self._note_step(step)

    def step_offsets(self) -> Series:
        if self._series is None:
            self._series = Series(np.array(self._steps, np.int64), np.array(self._offsets))
        return self._series

    def _note_step(self, step: int) -> None:
        if self._steps and step < self._steps[-1] - 1:  # A row may lag one step behind its bar.
            del self._steps[(kept := bisect_left(self._steps, step)) :], self._offsets[kept:]
        if not self._steps or step > self._steps[-1]:
            self._steps.append(step)
            self._offsets.append(self.line_at)
            self._series = None
