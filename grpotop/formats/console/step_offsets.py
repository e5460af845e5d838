"""Records the byte offset at which a console first shows each step, and that of its latest progress."""

from array import array
from bisect import bisect_left

import numpy as np

from grpotop.model.series import EMPTY, Series


class StepOffsets:
    def __init__(self) -> None:
        self.line_offset = 0
        """The offset of the line being read. The caller sets it before calling any `record_` method."""
        self.progress_offset = 0
        """The offset of the last line that showed progress. An error before it cannot have ended the job."""
        self._unconfirmed_offset: int | None = None
        """The offset of a bar that counts as progress only once the bar moves again."""
        self._bar_step: int | None = None
        self._steps = array("q")
        self._offsets = array("d")
        self._cached_series: Series | None = EMPTY

    @property
    def latest_step(self) -> int | None:
        return self._steps[-1] if self._steps else None

    def record_training_start(self) -> None:
        """Count the start of another training as progress, so that earlier errors are not its ending."""
        self._count_line_as_progress()

    def record_row(self, step: int | None) -> None:
        if step is not None:
            self._count_line_as_progress()
            self._record_step(step)

    def record_bar(self, step: int, *, may_be_closing: bool) -> None:
        """Record a drawing of the training bar.

        When a job crashes, tqdm closes its bar by drawing it once more, after the traceback, possibly with a
        step that it had not shown yet. That drawing must not hide the traceback. So if `may_be_closing` is
        true, the drawing counts as progress only after the bar has moved again.
        """
        previous_step = self._bar_step
        self._bar_step = step
        if step == previous_step:
            return
        is_relaunch = previous_step is not None and step < previous_step
        if is_relaunch:
            self._forget_from(step)
        if may_be_closing and not is_relaunch:
            self.progress_offset = self._unconfirmed_offset or self.progress_offset
            self._unconfirmed_offset = self.line_offset
        else:
            self._count_line_as_progress()
        self._record_step(step)

    def series(self) -> Series:
        """Return the byte offset of each step."""
        if self._cached_series is None:
            self._cached_series = Series(np.array(self._steps, np.int64), np.array(self._offsets))
        return self._cached_series

    def _count_line_as_progress(self) -> None:
        self.progress_offset = self.line_offset
        self._unconfirmed_offset = None

    def _record_step(self, step: int) -> None:
        """Store the current line's offset if `step` is new. A step that goes back means a relaunch."""
        if self._steps and step < self._steps[-1] - 1:  # A row may lag one step behind its bar.
            self._forget_from(step)
        if not self._steps or step > self._steps[-1]:
            self._steps.append(step)
            self._offsets.append(self.line_offset)
            self._cached_series = None

    def _forget_from(self, step: int) -> None:
        """Drop the offsets of `step` and of all later steps."""
        kept = bisect_left(self._steps, step)
        del self._steps[kept:]
        del self._offsets[kept:]
        self._cached_series = None
