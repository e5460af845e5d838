"""The step of a dict printed by Hugging Face's trainer, which prints none.

The dict goes to stdout, which is buffered, and the bar to stderr, which is not: the nearest bar can
be many steps ahead. But to print anything, tqdm blanks its bar and redraws it at once with the true
step. We call that a mark, and the k-th mark belongs to the k-th dict.

Without marks, a dict that comes alone belongs to the bar before it. Otherwise rows are counted at a
steady interval, and the steps are called inferred.
"""

import math
from bisect import bisect_left
from collections import deque
from dataclasses import dataclass, field
from typing import NamedTuple

from grpotop.interpret.vocabulary import (
    LEARNING_RATE,
    NOISY_METRICS,
    RUNNING_TOTALS,
    UNREPEATED_METRICS,
    is_closing,
)
from grpotop.parsing import Row, as_number

_REPEAT_LAG = 64  # Rows. Each node's buffer holds back a dozen or so.
_USUAL_INTERVALS = (1, 2, 3, 4, 5, 8, 10, 15, 16, 20, 25, 30, 32, 40, 50, 64, 100, 200, 250, 500, 1000)
# A flush leaves a dict or two in the buffer. More marks than this were made by something else.
_MAX_LAG = 3
# A few marks could be lines of spaces in a model's output.
_CONVINCING_MARKS = 3
# Bars that are redrawn rarely also start with a jump, so only a long one is taken for a resume.
_RESUME_JUMP = 10


class Moment(NamedTuple):
    step: int
    elapsed_seconds: float = math.nan


@dataclass
class BarLife:
    """The life of one progress bar, or of a run that has none (`total` is then 0)."""

    total: int = 0
    now: Moment = field(default_factory=lambda: Moment(0))
    seconds_per_step: float | None = None
    marks: deque[Moment] = field(default_factory=deque)
    """The marks that no dict has claimed yet."""
    row_steps: list[int] = field(default_factory=list)
    interval: int = 0
    """The steps from row to row, once rows are being counted."""
    closed: bool = False
    _base: int = 0
    _marks_seen: int = 0
    _row_since_bar: bool = False
    doubtful: bool = False
    _epochs: list[float] = field(default_factory=list)
    _recent_rows: deque[tuple[object, ...]] = field(default_factory=lambda: deque(maxlen=_REPEAT_LAG))

    @property
    def marked(self) -> bool:
        return self._marks_seen > 0

    @property
    def inferred(self) -> bool:
        return self.doubtful or self.interval > 0

    @property
    def last_row_step(self) -> int:
        return self.row_steps[-1] if self.row_steps else 0

    def draw(self, now: Moment, seconds_per_step: float | None, *, first: bool) -> None:
        if not first and not self.now.step and now.step > _RESUME_JUMP:
            self._base = now.step - 1
        if self._row_since_bar and len(self.marks) > _MAX_LAG:
            self.doubtful = True
        self.now, self._row_since_bar = now, False
        self.seconds_per_step = seconds_per_step or self.seconds_per_step

    def mark(self, *, around_lone_dict: bool) -> None:
        """Note that the bar as just drawn was a redraw."""
        if around_lone_dict and len(self.marks) >= 2:
            # That dict was not buffered, so the spare marks are from the script's own `tqdm.write`.
            self.marks.clear()
        self._marks_seen += 1
        self.marks.append(self.now)

    def is_repeat(self, row: Row) -> bool:
        """Whether another node, or a logger, has printed this dict already.

        A frozen run's rows can be equal too, so it takes a value that no two steps share.
        """
        values = tuple(str(row.get(name)) for name in (*NOISY_METRICS, *RUNNING_TOTALS, LEARNING_RATE))
        if self.closed and not is_closing(row) and not self.total:
            self._recent_rows.clear()  # A relaunch with the same seed repeats every value.
        is_unique = any(_is_unround(as_number(row.get(name)) or 0) for name in UNREPEATED_METRICS)
        if is_unique and values in self._recent_rows:
            return True
        self._recent_rows.append(values)
        return False

    def place_training_row(self, epoch: float | None) -> Moment | None:
        """Where the next training row belongs. None if the trainer cannot have printed it."""
        while self.marks and self.marks[0].step <= self.last_row_step:
            self.marks.popleft()  # No two training rows share a step.
        if self.marks and not self.interval:
            moment = self.marks.popleft()
        elif self._marks_seen >= _CONVINCING_MARKS and not self.interval:
            return None
        elif self.now.step > self.last_row_step and not self._row_since_bar and not self.interval:
            moment = self.now
        else:
            self._rewind_to(epoch)
            self.interval = self.interval or 1
            moment = Moment((self.last_row_step or self._base) + self.interval)
        self.row_steps.append(moment.step)
        self._epochs.append(epoch or 0.0)
        self._row_since_bar, self.closed = True, False
        return moment

    def place_evaluation(self) -> Moment:
        if self.marks and not self.interval:
            return self.marks.popleft()
        return Moment(self.last_row_step) if self.interval or not self.total else self.now

    def place_extra_row(self) -> Moment | None:
        """Where a script's own `trainer.log` call belongs. It needs a mark that no training row does."""
        return self.marks.popleft() if self.marks and self.marks[0].step <= self.last_row_step else None

    def recount(self, final_step: float | None = None) -> list[int] | None:
        """Space counted rows to fit the bar, or the step that training ended on.

        Returns the rows' former steps if that moves them.
        """
        if not self.interval or not self.row_steps:
            return None
        rows, span = len(self.row_steps), (final_step or self.now.step) - self._base
        if final_step:
            self.interval = max(1, int(span / rows + 0.25))
        elif self.total:
            self.interval = max((usual for usual in _USUAL_INTERVALS if usual * (rows - 1) < span), default=1)
        steady = range(self._base + self.interval, self._base + self.interval * rows + 1, self.interval)
        if (self.row_steps[0], self.row_steps[-1]) == (steady[0], steady[-1]):
            return None
        former, self.row_steps = self.row_steps, list(steady)
        return former

    def _rewind_to(self, epoch: float | None) -> None:
        """With no bar to say so, a relaunch shows as an epoch that goes back, or a row after the end."""
        if self.closed or (epoch is not None and self._epochs and epoch < self._epochs[-1]):
            kept = bisect_left(self._epochs, epoch or 0.0)
            del self.row_steps[kept:], self._epochs[kept:]


def _is_unround(value: float) -> bool:
    """Unlike 0, or a gradient that was clipped to 1."""
    return math.isfinite(value) and value != float(f"{value:.1g}")
