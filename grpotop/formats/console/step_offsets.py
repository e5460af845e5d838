"""Notes where in a console each step is first mentioned, and where training last moved on."""

from array import array
from bisect import bisect_left

import numpy as np

from grpotop.model.series import EMPTY, Series


class StepOffsets:
    def __init__(self) -> None:
        self.line_at = 0
        """The offset of the line that is being read. All that is noted is taken to be on that line."""
        self.progress_at = 0
        """The offset of the last line that showed progress. No error before it ended the job."""
        self._unconfirmed_at: int | None = None
        self._bar_step: int | None = None
        self._steps = array("q")
        self._offsets = array("d")
        self._series: Series | None = EMPTY

    def note_start(self) -> None:
        """Note that another training is starting, so that no earlier error is taken for its ending."""
        self._note_progress()

    def note_row(self, step: int | None) -> None:
        if step is not None:
            self._note_progress()
            self._note_step(step)

    def note_bar(self, step: int, *, may_be_closing: bool) -> None:
        """Note a drawing of the trainer's bar.

        A bar is drawn once more as a crash closes it, and may then show a step that it had skipped. So a
        drawing that may be such a one counts as progress only when the next has come.
        """
        previous_step = self._bar_step
        self._bar_step = step
        if step == previous_step:
            return
        is_relaunch = previous_step is not None and step < previous_step
        if is_relaunch:
            self._forget_from(step)
        if may_be_closing and not is_relaunch:
            self.progress_at = self._unconfirmed_at or self.progress_at
            self._unconfirmed_at = self.line_at
        else:
            self._note_progress()
        self._note_step(step)

    def series(self) -> Series:
        if self._series is None:
            self._series = Series(np.array(self._steps, np.int64), np.array(self._offsets))
        return self._series

    def _note_progress(self) -> None:
        self.progress_at = self.line_at
        self._unconfirmed_at = None

    def _note_step(self, step: int) -> None:
        if self._steps and step < self._steps[-1] - 1:  # A row may lag one step behind its bar.
            self._forget_from(step)
        if not self._steps or step > self._steps[-1]:
            self._steps.append(step)
            self._offsets.append(self.line_at)
            self._series = None

    def _forget_from(self, step: int) -> None:
        kept = bisect_left(self._steps, step)
        del self._steps[kept:]
        del self._offsets[kept:]
        self._series = None
