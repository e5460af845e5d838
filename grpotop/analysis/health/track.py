"""A `Track` is one metric as the checks see it. An `Episode` is a stretch of it in which a condition held.

Both count in rows, which are positions in the metric's arrays. A row is a step only in a run that logs every
step.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from grpotop.analysis.health.windows import last_highest, trailing_mean
from grpotop.analysis.noise import SIGNIFICANT, compare, noise, slope_scores
from grpotop.analysis.trend import tame, tenth
from grpotop.model.finding import Severity
from grpotop.model.series import Floats, Ints, Mask, Series

# Every threshold in this module is our own choice.

# No window is narrower than this, unless it is meant to be, however seldom the run logs.
FEWEST_ROWS = 3
# A slope is clear at this many standard errors. It is above `SIGNIFICANT` because it is tested at every row.
CLEAR_SLOPE = 5
# A run's start is this many steps.
START_STEPS = 9

# The logging interval is measured on this many rows, so that it stops changing as the run grows.
_ROWS_FOR_THE_INTERVAL = 200
# The early level is that of at most this many rows, or an early change would fade as the run grows.
_MOST_EARLY_ROWS = 100
# The opening is the mean of this many rows. It is a real level if under this share of the next rows reach it.
_OPENING_ROWS = 2
_OPENING_MATCH_SHARE = 0.08
_ROWS_THAT_MAY_MATCH_THE_OPENING = 1000
# Where a tenth of a track is a single row, a peak is real if this share of it has been gained.
_SHORT_TRACK_GAIN = 0.3
# Trouble that took up this share of a run deserves a warning even when it is over.
_LARGE_SHARE_OF_A_RUN = 0.3


@dataclass(frozen=True, eq=False)
class Track:
    """Every finite value of one metric. None are averaged away, so brief trouble stays in sight."""

    metric: str
    steps: Ints
    values: Floats
    logging_interval: float

    @classmethod
    def of(cls, metric: str, series: Series) -> Track:
        """Make a track of a series' finite values, and measure how many steps lie between its rows."""
        series = series.finite()
        gaps = np.diff(series.steps[:_ROWS_FOR_THE_INTERVAL])
        interval = 1.0
        if len(gaps):
            interval = float(np.median(gaps))
        return cls(metric, series.steps, tame(series.values), interval)

    def __len__(self) -> int:
        return len(self.values)

    def step(self, row: int) -> int:
        return int(self.steps[row])

    def row(self, step: int) -> int:
        """Return the first row at or after a step."""
        return int(self.steps.searchsorted(step))

    def since(self, step: int) -> Track:
        first = self.row(step)
        return Track(self.metric, self.steps[first:], self.values[first:], self.logging_interval)

    def window(self, steps: int) -> int:
        """Return the number of rows that say as much as `steps` rows would if every step were logged.

        Some trainers average the steps between two rows, and others skip them. This takes the middle way: a
        run that logs every nth step needs √n times fewer rows. The number is made odd, so it has a median.
        """
        rows = round(steps / self.logging_interval**0.5)
        rows = min(steps, max(FEWEST_ROWS, rows))
        if rows % 2 == 0:
            rows += 1
        return rows

    def rows_needed(self, steps: int) -> int:
        """Return the fewest rows that can stand for `steps` steps: their `window`, but at most `steps`."""
        return min(steps, self.window(steps))

    def sustained(self, begins: Mask, lasts: Mask) -> list[Episode]:
        """Find the episodes that begin where a strict test holds, and last while a looser test does.

        With one test for both, a value near its threshold would make a finding come and go.
        """
        if not begins.any():
            return []
        # A row is inside an episode if the strict test has held since both tests last failed.
        rows = np.arange(len(self))
        latest_beginning = np.maximum.accumulate(np.where(begins, rows, -1))
        latest_break = np.maximum.accumulate(np.where(begins | lasts, -1, rows))
        is_inside = latest_beginning > latest_break
        # The edges alternate between the first row of an episode and the first row after it.
        edges = np.flatnonzero(np.diff(is_inside, prepend=False, append=False)).tolist()
        return [Episode(self, first, end - 1) for first, end in zip(edges[::2], edges[1::2], strict=True)]

    def holds_now(self, begins: Mask, lasts: Mask) -> bool:
        """Tell whether a `sustained` episode is still going on at the last row."""
        episodes = self.sustained(begins, lasts)
        return bool(episodes) and episodes[-1].is_active

    def from_row(self, first: int) -> Episode:
        """Return the episode that runs from a row up to now."""
        return Episode(self, first, len(self) - 1)

    @property
    def whole(self) -> Episode:
        return self.from_row(0)

    @property
    def start(self) -> float:
        """Return the median of the first few rows."""
        return float(np.median(self.values[: self.window(START_STEPS)]))

    @property
    def high_start(self) -> float:
        """Return the level that a fall is measured from, which is usually `start`.

        A track can collapse within its first few rows, and `start` is then low already. The first two rows
        serve instead if they are higher, and later rows hardly ever reach them.
        """
        opening = float(self.values[:_OPENING_ROWS].mean())
        later = self.values[_OPENING_ROWS:_ROWS_THAT_MAY_MATCH_THE_OPENING]
        if len(later) and np.mean(later >= opening) < _OPENING_MATCH_SHARE:
            return max(self.start, opening)
        return self.start

    @property
    def early(self) -> float:
        """Return the mean of the first tenth, or of less in a long run."""
        return float(self._early_values.mean())

    @property
    def late(self) -> float:
        """Return the mean of the last tenth."""
        return float(self._late_values.mean())

    @cached_property
    def noise(self) -> float:
        return noise(self.values)

    @cached_property
    def slope_scores(self) -> Floats:
        return slope_scores(self.values)

    @cached_property
    def rose(self) -> bool:
        return self._has_moved(direction=1)

    @cached_property
    def fell(self) -> bool:
        return self._has_moved(direction=-1)

    @cached_property
    def peak_row(self) -> int | None:
        """Return the middle row of the track's best tenth, or None if it did not really rise to that."""
        width = tenth(len(self))
        end = last_highest(trailing_mean(self.values, width)) + 1
        best = self.values[end - width : end]
        if width == 1:  # The track is too short for its noise to be known.
            has_risen = best[0] - self.early > _SHORT_TRACK_GAIN * abs(best[0])
        else:
            has_risen = compare(self._early_values, best, self.noise) > SIGNIFICANT
        if not has_risen:
            return None
        return end - 1 - width // 2

    def _has_moved(self, direction: int) -> bool:
        """Tell whether the track has clearly risen, for a `direction` of 1, or clearly fallen, for -1."""
        scores = direction * self.slope_scores
        had_clear_slope = scores > CLEAR_SLOPE
        if self.holds_now(had_clear_slope, lasts=scores > SIGNIFICANT):
            return True
        # A long plateau flattens the slope of a move that was real, so a long run is judged by its levels.
        is_long = tenth(len(self)) >= _MOST_EARLY_ROWS
        if not is_long or not had_clear_slope.any():
            return False
        return direction * compare(self._early_values, self._late_values, self.noise) > SIGNIFICANT

    @property
    def _early_values(self) -> Floats:
        return self.values[: min(tenth(len(self)), _MOST_EARLY_ROWS)]

    @property
    def _late_values(self) -> Floats:
        return self.values[-tenth(len(self)) :]


@dataclass(frozen=True)
class Episode:
    """The rows of a track from `first` to `last`, both included."""

    track: Track
    first: int
    last: int

    def __len__(self) -> int:
        return self.last - self.first + 1

    @property
    def rows(self) -> slice:
        """Return the slice that picks this episode from any array that is as long as its track."""
        return slice(self.first, self.last + 1)

    @property
    def first_step(self) -> int:
        return self.track.step(self.first)

    @property
    def last_step(self) -> int:
        return self.track.step(self.last)

    @property
    def is_active(self) -> bool:
        return self.last == len(self.track) - 1

    @property
    def values(self) -> Floats:
        return self.track.values[self.rows]

    @property
    def mean(self) -> float:
        return float(self.values.mean())

    @property
    def settled_level(self) -> float:
        """Return the median of the episode's later half, by when the move into it is over."""
        middle = (self.first + self.last) // 2
        return float(np.median(self.track.values[middle : self.last + 1]))

    @property
    def steps_text(self) -> str:
        """Return the opening of a message, such as "From step 7" or, once it is over, "From step 7 to 30"."""
        if self.is_active:
            return f"From step {self.first_step}"
        return f"From step {self.first_step} to {self.last_step}"

    def median_where(self, levels: Floats, holds: Mask) -> float:
        """Return the median of `levels` at those of the episode's rows at which a test holds."""
        return float(np.median(levels[self.rows][holds[self.rows]]))

    def starting_at(self, row: int) -> Episode:
        return Episode(self.track, row, self.last)

    def with_first_window(self, width: int) -> Episode:
        """Move the start back to the first row of the trailing window in which the episode first showed."""
        return self.starting_at(max(0, self.first - width + 1))

    def backdated(self, width: int) -> Episode:
        """Move the start back by the half window that a trailing median takes to show a change.

        What showed in the very first window was so from the first row.
        """
        if self.first < width:
            return self.starting_at(0)
        return self.starting_at(self.first - width // 2)

    def backdated_above(self, level: float, width: int) -> Episode:
        """Move the start back, within one window, to where the values began to lie mostly above `level`."""
        earliest = self.with_first_window(width).first
        # The best start is the row from which the values' total excess over the level is greatest.
        excess = self.track.values[earliest : self.first + 1] - level
        excess_from_each_row = excess[::-1].cumsum()[::-1]
        return self.starting_at(earliest + int(excess_from_each_row.argmax()))


def most_telling(episodes: Sequence[Episode]) -> Episode:
    """Choose the episode to report: the one that is still going on, or else the longest."""
    if episodes[-1].is_active:
        return episodes[-1]
    return max(episodes, key=len)


def lasting_severity(episodes: Sequence[Episode]) -> Severity:
    """Rate trouble as a warning while it lasts or if it took up much of the run, and otherwise as a note."""
    latest = episodes[-1]
    troubled_rows = sum(len(episode) for episode in episodes)
    if latest.is_active or troubled_rows >= _LARGE_SHARE_OF_A_RUN * len(latest.track):
        return Severity.WARNING
    return Severity.NOTE
