"""Finds the step of each dict that Hugging Face's trainer prints, since the dict itself has none.

The dict goes to stdout, which is buffered, and the bar to stderr, which is not. So the nearest bar can be
many steps ahead. There are three ways to the step, the surest first:

1. The k-th mark of the bar belongs to the k-th dict.
2. Without marks, a dict that comes alone belongs to the bar before it.
3. Otherwise the rows are counted and spaced evenly up to the bar, and their steps are called inferred.
"""

import math
from bisect import bisect_left
from collections import deque

from grpotop.formats.console.progress_bars import Moment, ProgressBar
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
_USUAL_INTERVALS = (1, 2, 3, 4, 5, 8, 10, 15, 16, 20, 25, 30, 32, 40, 50, 64, 100, 200, 250, 500, 1000)
_EPOCH_ROUNDING = 0.005  # The trainer prints two decimals.

# All of these are our own choice.
_REMEMBERED_ROWS = 64  # Each node's buffer holds back a dozen rows or so.
_MOST_SPARE_MARKS = 3  # A flush leaves a dict or two in the buffer. More marks were made by something else.
_FEWEST_CONVINCING_MARKS = 3  # Fewer could be lines of spaces in a model's output.
_MOST_INTERVALS_TO_FIRST_ROW = 1.5  # A fresh run has one before its first row, and a resume at least two.
_LAST_INTERVAL_SLACK = 0.25  # Training may end between two rows.


class DictSteps:
    """The steps of the dicts of one launch."""

    def __init__(self, bar: ProgressBar) -> None:
        self.bar = bar
        self.row_steps: list[int] = []
        """The step of each training row."""
        self.is_closed = False
        """Whether the closing summary has been printed."""
        self.is_doubtful = False
        """Whether marks and dicts have been seen not to pair up."""
        self._interval = 0
        """The steps from row to row, or 0 until rows have to be counted."""
        self._steps_before = bar.skipped_steps
        self._has_row_since_bar = False
        self._epochs: list[float] = []
        self._first_totals: dict[str, float] = {}
        self._last_totals: dict[str, float] = {}
        self._recent_rows: deque[str] = deque(maxlen=_REMEMBERED_ROWS)

    @property
    def are_inferred(self) -> bool:
        return self.is_doubtful or self._is_counting

    @property
    def _is_counting(self) -> bool:
        return self._interval > 0

    @property
    def _last_row_step(self) -> int:
        return self.row_steps[-1] if self.row_steps else 0

    def note_redraw(self, spare_marks: int) -> None:
        """Note that the bar has been drawn again, when it had `spare_marks` that no dict had claimed."""
        if self._has_row_since_bar and spare_marks > _MOST_SPARE_MARKS:
            self.is_doubtful = True
        self._has_row_since_bar = False

    def is_restart(self, row: Row, other_bar: ProgressBar) -> bool:
        """Tell whether a training row, which came after another bar, itself shows that training began again.

        A bar alone shows nothing. It may be an evaluation's, and a copy of a console may lack most redraws.
        """
        totals = _running_totals(row)
        if self.is_closed or any(total < self._last_totals.get(name, 0) for name, total in totals.items()):
            return True
        is_where_it_began = all(total <= self._first_totals.get(name, 0) for name, total in totals.items())
        return is_where_it_began and other_bar.total == self.bar.total

    def follow_if_ahead(self, other_bar: ProgressBar) -> None:
        """Go on with another bar, if it carries on from the rows so far."""
        if other_bar.total >= self.bar.total and other_bar.now.step > self._last_row_step:
            self.bar = other_bar
            self._has_row_since_bar = False

    def is_repeat(self, row: Row) -> bool:
        """Tell whether another node, or a logger, has printed this dict already. If not, remember it.

        A frozen run's rows can be equal too, so a repeat needs a value that no two steps share.
        """
        if self.is_closed and not is_closing(row) and not self.bar.total:
            self._recent_rows.clear()  # A relaunch with the same seed repeats every value.
        values = repr(list(map(row.get, _IDENTIFYING_METRICS)))
        if values in self._recent_rows and _has_unrepeatable_value(row):
            return True
        self._recent_rows.append(values)
        return False

    def place_training_row(self, row: Row) -> Moment | None:
        """Find where the next training row belongs. Return None if the trainer cannot have printed it."""
        totals = _running_totals(row)
        moment = self._next_moment(totals.get(EPOCH))
        if moment is None:
            return None
        self.row_steps.append(moment.step)
        self._epochs.append(totals.get(EPOCH, 0.0))
        self._first_totals = self._first_totals or totals
        self._last_totals = totals
        self._has_row_since_bar = True
        self.is_closed = False
        return moment

    def place_evaluation(self) -> Moment:
        """Find where an evaluation, or the closing summary, belongs."""
        if self._is_counting or not self.bar.total:
            return Moment(self._last_row_step)
        if self.bar.marks:
            return self.bar.marks.popleft()
        return self.bar.now

    def place_extra_row(self) -> Moment | None:
        """Find where a script's own `trainer.log` call belongs. It needs a mark that no training row does."""
        if self._has_mark_of_a_past_step():
            return self.bar.marks.popleft()
        return None

    def skip_damaged_row(self) -> None:
        if self.bar.marks:
            self.bar.marks.popleft()

    def respace(self, final_step: float | None) -> list[int] | None:
        """Space counted rows evenly up to the bar, or up to the step that training ended on.

        Return the rows' former steps if that moves them.
        """
        if not self._is_counting or not self.row_steps:
            return None
        if self._disproves_resume():
            self._steps_before = 0
        self._interval = self._fitting_interval(final_step)
        first_step = self._steps_before + self._interval
        even_steps = range(first_step, first_step + self._interval * len(self.row_steps), self._interval)
        if self.row_steps[0] == even_steps[0] and self.row_steps[-1] == even_steps[-1]:
            return None
        former_steps = self.row_steps
        self.row_steps = list(even_steps)
        return former_steps

    def _next_moment(self, epoch: float | None) -> Moment | None:
        while self._has_mark_of_a_past_step():
            self.bar.marks.popleft()  # No two training rows share a step.
        if not self._is_counting:
            if self.bar.marks:
                return self.bar.marks.popleft()
            if self.bar.times_marked >= _FEWEST_CONVINCING_MARKS:
                return None
            if self.bar.now.step > self._last_row_step and not self._has_row_since_bar:
                return self.bar.now
            self._interval = 1
        self._forget_repeated_rows(epoch)
        return Moment((self._last_row_step or self._steps_before) + self._interval)

    def _has_mark_of_a_past_step(self) -> bool:
        return bool(self.bar.marks) and self.bar.marks[0].step <= self._last_row_step

    def _forget_repeated_rows(self, epoch: float | None) -> None:
        """Go back to `epoch` after a relaunch, which shows as an earlier epoch or as a row after the end."""
        goes_back = epoch is not None and bool(self._epochs) and epoch < self._epochs[-1]
        if goes_back or self.is_closed:
            kept = bisect_left(self._epochs, epoch or 0.0)
            del self.row_steps[kept:]
            del self._epochs[kept:]

    def _disproves_resume(self) -> bool:
        """Tell whether the bar's first jump was only a gap in its redraws.

        It was if the rows do not fit between the jump and the bar, and their epochs begin at the beginning.
        """
        row_count = len(self.row_steps)
        if row_count < 2 or self._steps_before + row_count <= self.bar.now.step:
            return False
        epochs_per_row = (self._epochs[-1] - self._epochs[0]) / (row_count - 1)
        return self._epochs[0] <= _MOST_INTERVALS_TO_FIRST_ROW * epochs_per_row + _EPOCH_ROUNDING

    def _fitting_interval(self, final_step: float | None) -> int:
        row_count = len(self.row_steps)
        if final_step:
            return max(1, int((final_step - self._steps_before) / row_count + _LAST_INTERVAL_SLACK))
        if not self.bar.total:
            return self._interval
        span = self.bar.now.step - self._steps_before
        return max((usual for usual in _USUAL_INTERVALS if usual * (row_count - 1) < span), default=1)


def _running_totals(row: Row) -> dict[str, float]:
    """Return the values of a row that only ever rise within a launch."""
    totals = {}
    for name in RUNNING_TOTALS:
        total = as_number(row.get(name))
        if total is not None:
            totals[name] = total
    return totals


def _has_unrepeatable_value(row: Row) -> bool:
    """Look for a value with several digits, unlike 0 or a gradient that was clipped to 1."""
    for name in UNREPEATED_METRICS:
        value = as_number(row.get(name)) or 0.0
        if math.isfinite(value) and value != float(f"{value:.1g}"):
            return True
    return False
