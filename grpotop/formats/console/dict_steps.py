"""Finds the step of each dict that Hugging Face's trainer prints, since the dict itself has none.

The dict goes to stdout, which is buffered, and the bar to stderr, which is not. So the nearest bar can be
many steps ahead. There are three methods of finding the step, the most reliable first:

1. Each dict leaves a mark, which is a redraw of the bar (see `progress_bars`). The k-th dict gets the step of
   the k-th mark.
2. Without marks, a dict that is the only one since the bar was last drawn gets the bar's step.
3. Otherwise the rows are counted and spaced evenly up to the bar, and their steps are called inferred.
"""

import math
from bisect import bisect_left
from collections import deque

from grpotop.formats.console.progress_bars import BarPosition, ProgressBar
from grpotop.interpret.pane_steps import EPOCH_ROUNDING, USUAL_INTERVALS
from grpotop.interpret.vocabulary import (
    EPOCH,
    LEARNING_RATE,
    NOISY_METRICS,
    RUNNING_TOTALS,
    UNREPEATED_METRICS,
    is_closing,
)
from grpotop.parsing import Row, as_number

_IDENTIFYING_METRICS = (*NOISY_METRICS, *RUNNING_TOTALS, LEARNING_RATE)

# The thresholds below are our own choice. This many rows are remembered to detect duplicates from other
# nodes, each of whose buffers holds back a dozen rows or so.
_REMEMBERED_ROWS = 64
# After stdout is flushed, only a dict or two are still to come. More unused marks than this must have been
# made by other output.
_MOST_UNUSED_MARKS = 3
# With this many marks, every real dict is expected to have one. Fewer marks could be accidents, caused by
# lines of spaces in a model's output.
_FEWEST_CONVINCING_MARKS = 3
# The first row of a fresh run comes after one logging interval, and that of a resumed run after two or more.
_MOST_INTERVALS_TO_FIRST_ROW = 1.5
# Training may end between two rows, so the steps per row are rounded down, unless they are within this much
# of the next integer.
_LAST_INTERVAL_SLACK = 0.25


class DictSteps:
    """Assigns steps to the dicts of one launch. The `place_` methods use up the marks of its bar."""

    def __init__(self, bar: ProgressBar) -> None:
        self.bar = bar
        self.row_steps: list[int] = []
        """The step of each training row."""
        self.is_closed = False
        """Whether the closing summary has been printed."""
        self.has_mismatched_marks = False
        """Whether marks and dicts failed to pair up, so that the steps may be wrong."""
        self._interval = 0
        """The number of steps between rows, once they are being counted (method 3). Until then it is 0."""
        self._resumed_from_step = bar.skipped_steps
        self._has_row_since_bar = False
        self._epochs: list[float] = []
        self._first_totals: dict[str, float] = {}
        self._last_totals: dict[str, float] = {}
        self._recent_rows: deque[str] = deque(maxlen=_REMEMBERED_ROWS)

    @property
    def are_inferred(self) -> bool:
        return self.has_mismatched_marks or self._is_counting_rows

    @property
    def _is_counting_rows(self) -> bool:
        return self._interval > 0

    @property
    def _last_row_step(self) -> int:
        return self.row_steps[-1] if self.row_steps else 0

    def handle_redraw(self, unused_mark_count: int) -> None:
        """Handle a redraw of the bar, and flag the steps as unreliable if too many marks were left unused."""
        if self._has_row_since_bar and unused_mark_count > _MOST_UNUSED_MARKS:
            self.has_mismatched_marks = True
        self._has_row_since_bar = False

    def is_restart(self, row: Row, other_bar: ProgressBar) -> bool:
        """Tell whether a training row that follows a different bar is the first row of a new launch.

        A different bar is not enough evidence: it may be an evaluation's, and a copy of a console may lack
        most redraws. So this launch must have closed, or the row's running totals must have gone back.
        """
        totals = _running_totals(row)
        has_total_fallen = any(total < self._last_totals.get(name, 0) for name, total in totals.items())
        if self.is_closed or has_total_fallen:
            return True
        is_back_at_first_totals = all(
            total <= self._first_totals.get(name, 0) for name, total in totals.items()
        )
        return is_back_at_first_totals and other_bar.total == self.bar.total

    def switch_bar_if_ahead(self, other_bar: ProgressBar) -> None:
        """Use `other_bar` for this launch if it is at least as long, and is past the last row's step."""
        if other_bar.total >= self.bar.total and other_bar.position.step > self._last_row_step:
            self.bar = other_bar
            self._has_row_since_bar = False

    def check_for_duplicate(self, row: Row) -> bool:
        """Tell whether another node or a logger has already printed this dict. If not, remember the dict.

        A run that has stopped learning can print equal rows at different steps. So a row is a duplicate only
        if it also has a distinctive value, such as a gradient norm of 0.3172.
        """
        if self.is_closed and not is_closing(row) and not self.bar.total:
            self._recent_rows.clear()  # A relaunch with the same seed repeats every value.
        values = repr(list(map(row.get, _IDENTIFYING_METRICS)))
        if values in self._recent_rows and _has_distinctive_value(row):
            return True
        self._recent_rows.append(values)
        return False

    def place_training_row(self, row: Row) -> BarPosition | None:
        """Assign a position to the next training row. Return None if it should have a mark but has none."""
        totals = _running_totals(row)
        position = self._next_position(totals.get(EPOCH))
        if position is None:
            return None
        self.row_steps.append(position.step)
        self._epochs.append(totals.get(EPOCH, 0.0))
        self._first_totals = self._first_totals or totals
        self._last_totals = totals
        self._has_row_since_bar = True
        self.is_closed = False
        return position

    def likely_next_position(self) -> BarPosition:
        """Return the position of a training row whose mark has not been drawn yet.

        That is the bar's position, unless tqdm has skipped its redraws since the last row.
        """
        if self.bar.position.step > self._last_row_step:
            return self.bar.position
        step_before_last = self.row_steps[-2] if len(self.row_steps) > 1 else self._resumed_from_step
        interval = max(1, self._last_row_step - step_before_last)
        return BarPosition(self._last_row_step + interval)

    def place_evaluation(self) -> BarPosition:
        """Return the position of an evaluation or of the closing summary, using up its mark if it has one."""
        if self._is_counting_rows or not self.bar.total:
            return BarPosition(self._last_row_step)
        if self.bar.unused_marks:
            return self.bar.unused_marks.popleft()
        return self.bar.position

    def place_extra_row(self) -> BarPosition | None:
        """Return the position of a dict from a script's own `trainer.log` call, or None to ignore the dict.

        The dict may only use a mark at a step that already has its training row.
        """
        if self._oldest_mark_is_at_used_step():
            return self.bar.unused_marks.popleft()
        return None

    def skip_damaged_row(self) -> None:
        """Discard the mark of a dict that could not be parsed, so that later dicts get the right marks."""
        if self.bar.unused_marks:
            self.bar.unused_marks.popleft()

    def respace_rows(self, final_step: float | None) -> list[int] | None:
        """Space counted rows evenly up to the bar, or up to `final_step` if training has ended.

        Return the previous `row_steps` if they changed, and otherwise None.
        """
        if not self._is_counting_rows or not self.row_steps:
            return None
        if self._disproves_resume():
            self._resumed_from_step = 0
        self._interval = self._fitting_interval(final_step)
        first_step = self._resumed_from_step + self._interval
        even_steps = range(first_step, first_step + self._interval * len(self.row_steps), self._interval)
        if self.row_steps[0] == even_steps[0] and self.row_steps[-1] == even_steps[-1]:
            return None
        former_steps = self.row_steps
        self.row_steps = list(even_steps)
        return former_steps

    def _next_position(self, epoch: float | None) -> BarPosition | None:
        """Choose the next training row's position, by the first of the three methods that applies."""
        while self._oldest_mark_is_at_used_step():
            self.bar.unused_marks.popleft()  # No two training rows share a step.
        if not self._is_counting_rows:
            if self.bar.unused_marks:
                return self.bar.unused_marks.popleft()
            # The trainer's own dicts all leave marks in this console, and this dict has none.
            if self.bar.times_marked >= _FEWEST_CONVINCING_MARKS:
                return None
            if self.bar.position.step > self._last_row_step and not self._has_row_since_bar:
                return self.bar.position
            self._interval = 1  # Count rows from here on. The real interval is fitted later.
        self._drop_rows_redone_by_relaunch(epoch)
        return BarPosition((self._last_row_step or self._resumed_from_step) + self._interval)

    def _oldest_mark_is_at_used_step(self) -> bool:
        return bool(self.bar.unused_marks) and self.bar.unused_marks[0].step <= self._last_row_step

    def _drop_rows_redone_by_relaunch(self, epoch: float | None) -> None:
        """Drop the rows from `epoch` on, if the job was relaunched.

        A relaunch shows as an epoch lower than the last one, or as a row after the closing summary.
        """
        goes_back = epoch is not None and bool(self._epochs) and epoch < self._epochs[-1]
        if goes_back or self.is_closed:
            kept = bisect_left(self._epochs, epoch or 0.0)
            del self.row_steps[kept:]
            del self._epochs[kept:]

    def _disproves_resume(self) -> bool:
        """Tell whether the bar's first jump was only a gap in its redraws, and not a resume.

        That is so if there are more rows than steps between the jump and the bar's position, and the first
        row's epoch is that of a fresh run.
        """
        row_count = len(self.row_steps)
        if row_count < 2 or self._resumed_from_step + row_count <= self.bar.position.step:
            return False
        epochs_per_row = (self._epochs[-1] - self._epochs[0]) / (row_count - 1)
        return self._epochs[0] <= _MOST_INTERVALS_TO_FIRST_ROW * epochs_per_row + EPOCH_ROUNDING

    def _fitting_interval(self, final_step: float | None) -> int:
        """Estimate the trainer's `logging_steps` from the number of rows and the steps that they cover.

        While training is running, choose the largest usual interval at which the rows fit up to the bar.
        """
        row_count = len(self.row_steps)
        if final_step:
            return max(1, int((final_step - self._resumed_from_step) / row_count + _LAST_INTERVAL_SLACK))
        if not self.bar.total:
            return self._interval
        span = self.bar.position.step - self._resumed_from_step
        return max((usual for usual in USUAL_INTERVALS if usual * (row_count - 1) < span), default=1)


def _running_totals(row: Row) -> dict[str, float]:
    """Return the values of a row that never fall within a launch, such as the epoch."""
    totals = {}
    for name in RUNNING_TOTALS:
        total = as_number(row.get(name))
        if total is not None:
            totals[name] = total
    return totals


def _has_distinctive_value(row: Row) -> bool:
    """Tell whether a row has a value that another step is unlikely to repeat.

    The value needs more than one significant digit, unlike 0 or a gradient norm that was clipped to 1.
    """
    for name in UNREPEATED_METRICS:
        value = as_number(row.get(name)) or 0.0
        if math.isfinite(value) and value != float(f"{value:.1g}"):
            return True
    return False
