"""A `Track` is one metric as the checks see it. An `Episode` is a stretch of it in which a condition held.

Both count in rows, which are positions in the metric's arrays. A row is a step only in a run that logs every
step.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from msgspec import Struct

from grpotop.analysis.noise import POINTS_FOR_NOISE, SIGNIFICANT, compare, curve_noise, noise, slope_scores
from grpotop.analysis.trend import tame, tenth
from grpotop.analysis.windows import first_true, last_highest, trailing_mean
from grpotop.model.finding import Severity
from grpotop.model.series import Floats, Ints, Mask, Series, median

# Every threshold in this module is our own choice.

# However seldom a run logs, `Track.window` does not shrink a window below this many rows.
FEWEST_ROWS = 3
# A slope is clear at this many standard errors. It is above `SIGNIFICANT` because it is tested at every row.
CLEAR_SLOPE = 5
# `Track.start_level` is the median over this many first steps.
START_STEPS = 9

# The logging interval is measured on this many rows, so that it stops changing as the run grows.
_ROWS_FOR_THE_INTERVAL = 200
# `Track.early_mean` uses at most this many rows. Otherwise an early change would be averaged away as the run
# grows.
_MOST_EARLY_ROWS = 100
# The "opening" is the mean of this many first rows.
_OPENING_ROWS = 2
# The opening is a level of its own, and not noise, if less than this share of the later rows reach it.
_OPENING_MATCH_SHARE = 0.08
# Later rows are compared with the opening only up to this row.
_ROWS_THAT_MAY_MATCH_THE_OPENING = 1000
# In a track of under 20 rows, a peak counts if it exceeds the early mean by this share of the peak.
_SHORT_TRACK_GAIN = 0.3
_FEWEST_ROWS_TO_CORRELATE = 6
# A stretch is clearly below a level if it falls short of it by this share.
_SOUND_SHARE_OF_LEVEL = 0.25
# Trouble that took up this share of a run deserves a warning even when it is over.
_LARGE_SHARE_OF_A_RUN = 0.3


class Track(Struct, frozen=True, eq=False, dict=True):
    """Every finite value of one metric. Nothing is downsampled, so a brief problem is not lost."""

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
            interval = median(gaps)
        return cls(metric, series.steps, tame(series.values), interval)

    def __len__(self) -> int:
        return len(self.values)

    def step(self, row: int) -> int:
        return int(self.steps[row])

    def row(self, step: int) -> int:
        """Return the first row at or after a step."""
        return int(self.steps.searchsorted(step))

    def since(self, step: int) -> Track:
        """Return the part of this track from a step on."""
        first = self.row(step)
        return Track(self.metric, self.steps[first:], self.values[first:], self.logging_interval)

    def window(self, steps: int) -> int:
        """Convert a window of `steps` steps to a number of rows, allowing for how seldom the run logs.

        A run that logs every nth step gets √n times fewer rows. That is a compromise: a trainer that averages
        the steps between two rows would need n times fewer, and one that skips them would need just as many.
        The result is made odd, so that the window has a middle row for a median.
        """
        rows = round(steps / self.logging_interval**0.5)
        rows = min(steps, max(FEWEST_ROWS, rows))
        if rows % 2 == 0:
            rows += 1
        return rows

    def rows_needed(self, steps: int) -> int:
        """Return how many rows a check needs to judge `steps` steps. It is never more than `steps`."""
        return min(steps, self.window(steps))

    def sustained(self, starts_when: Mask, continues_while: Mask) -> list[Episode]:
        """Find the episodes that start where a strict test holds, and continue while a looser test does.

        Each mask has one entry for each row. Two thresholds (hysteresis) keep a finding from flickering when
        a value hovers near one of them.
        """
        if not starts_when.any():
            return []
        # A row is inside an episode if the strict test has held since both tests last failed.
        rows = np.arange(len(self))
        latest_start = np.maximum.accumulate(np.where(starts_when, rows, -1))
        latest_break = np.maximum.accumulate(np.where(starts_when | continues_while, -1, rows))
        is_inside = latest_start > latest_break
        # The edges alternate between the first row of an episode and the first row after it.
        edges = np.flatnonzero(np.diff(is_inside, prepend=False, append=False)).tolist()
        return [Episode(self, first, end - 1) for first, end in zip(edges[::2], edges[1::2], strict=True)]

    def is_sustained_now(self, starts_when: Mask, continues_while: Mask) -> bool:
        """Tell whether the last row is inside an episode, as `sustained` finds them."""
        episodes = self.sustained(starts_when, continues_while)
        return bool(episodes) and episodes[-1].is_active

    def episode_from_row(self, first: int) -> Episode:
        """Return the episode from the row `first` to the last row."""
        return Episode(self, first, len(self) - 1)

    @property
    def all_rows(self) -> Episode:
        """Return the episode that covers every row."""
        return self.episode_from_row(0)

    @property
    def start_level(self) -> float:
        """Return the median of the first few rows."""
        return median(self.values[: self.window(START_STEPS)])

    @property
    def peak_start_level(self) -> float:
        """Return the starting level to measure a fall from, which is usually `start_level`.

        A metric can collapse within its first rows, as in 200, 190, 12, 9, 10, and `start_level` is then
        already low. The mean of the first two rows is used instead if it is higher and later rows hardly ever
        reach it.
        """
        opening = float(self.values[:_OPENING_ROWS].mean())
        later = self.values[_OPENING_ROWS:_ROWS_THAT_MAY_MATCH_THE_OPENING]
        if len(later) and np.mean(later >= opening) < _OPENING_MATCH_SHARE:
            return max(self.start_level, opening)
        return self.start_level

    @property
    def early_mean(self) -> float:
        """Return the mean of the first tenth of the rows, or of the first `_MOST_EARLY_ROWS` if fewer."""
        return float(self._early_values.mean())

    @property
    def late_mean(self) -> float:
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

    @property
    def has_gained(self) -> bool:
        """Tell whether the track has probably risen. This asks for less proof than `rose` does."""
        return self.rose or self._last_third_over_first > SIGNIFICANT

    @property
    def has_lost(self) -> bool:
        return self.fell or self._last_third_over_first < -SIGNIFICANT

    @cached_property
    def _last_third_over_first(self) -> float:
        """The z-score of the rise from the first third of the rows to the last."""
        if len(self) < FEWEST_ROWS:
            return 0.0
        third = len(self) // 3
        row_noise = self.noise
        if len(self) >= POINTS_FOR_NOISE:  # In a sparse log, a trend alone makes neighbours differ.
            row_noise = min(row_noise, curve_noise(self.values))
        return compare(self.values[:third], self.values[-third:], row_noise)

    @cached_property
    def fell(self) -> bool:
        return self._has_moved(direction=-1)

    @cached_property
    def peak_row(self) -> int | None:
        """Return the middle row of the highest tenth, or None unless that is clearly above the early mean."""
        width = tenth(len(self))
        end = last_highest(trailing_mean(self.values, width)) + 1
        best = self.values[end - width : end]
        if width == 1:  # The track is too short for its noise to be known.
            has_risen = best[0] - self.early_mean > _SHORT_TRACK_GAIN * abs(best[0])
        else:
            has_risen = compare(self._early_values, best, self.noise) > SIGNIFICANT
        if not has_risen:
            return None
        return end - 1 - width // 2

    def moves_with(self, other: Track) -> float:
        """Correlate two tracks' changes from row to row, or return 0 if they share too few steps.

        The changes are compared, and not the levels, because any two trends correlate.
        """
        _, rows, other_rows = np.intersect1d(self.steps, other.steps, assume_unique=True, return_indices=True)
        if len(rows) < _FEWEST_ROWS_TO_CORRELATE:
            return 0.0
        correlation = np.corrcoef(np.diff(self.values[rows]), np.diff(other.values[other_rows]))[0, 1]
        return float(np.nan_to_num(correlation))

    def _has_moved(self, direction: int) -> bool:
        """Tell whether the track has clearly risen, for a `direction` of 1, or clearly fallen, for -1."""
        scores = direction * self.slope_scores
        had_clear_slope = scores > CLEAR_SLOPE
        if self.is_sustained_now(had_clear_slope, continues_while=scores > SIGNIFICANT):
            return True
        # A long plateau after a real move flattens the fitted slope. So a long track that once had a clear
        # slope is judged by comparing its early and late means.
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


class Episode(Struct, frozen=True):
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
        return median(self.track.values[middle : self.last + 1])

    @property
    def steps_text(self) -> str:
        """Return the opening of a message, such as "From step 7" or, once it is over, "From step 7 to 30"."""
        if self.first == 0 and self.first_step > 1:  # It was probably so before the first row too.
            return "From the first row" if self.is_active else f"From the first row to step {self.last_step}"
        if self.is_active:
            return f"From step {self.first_step}"
        return f"From step {self.first_step} to {self.last_step}"

    def median_where(self, levels: Floats, holds: Mask) -> float:
        """Return the median of `levels` over the episode's rows where `holds` is true.

        Both arrays are as long as the whole track.
        """
        return median(levels[self.rows][holds[self.rows]])

    def starting_at(self, row: int) -> Episode:
        return Episode(self.track, row, self.last)

    def with_first_window(self, width: int) -> Episode:
        """Move the start back to the first row of the trailing window in which the episode first showed."""
        return self.starting_at(max(0, self.first - width + 1))

    def backdated(self, width: int) -> Episode:
        """Move the start back by half a window, which is how long a trailing median lags behind a change.

        An episode that showed in the very first window is taken to have started at row 0.
        """
        if self.first < width:
            return self.starting_at(0)
        return self.starting_at(self.first - width // 2)

    def backdated_above(self, level: float, width: int) -> Episode:
        """Move the start back to where the values began to lie mostly above `level`.

        A test fires late if the values hover about its limit, so the start may move back a long way. It does
        not cross a stretch of about `width` rows that is clearly below the level.
        """
        # The best start is the row from which the values' total excess over the level is greatest.
        excess_going_back = (self.track.values[: self.first + 1] - level)[::-1].cumsum()
        shortfall = np.maximum.accumulate(excess_going_back) - excess_going_back
        is_past_a_sound_stretch = shortfall > _SOUND_SHARE_OF_LEVEL * level * width
        is_past_a_sound_stretch[:width] = False
        if is_past_a_sound_stretch.any():
            excess_going_back = excess_going_back[: first_true(is_past_a_sound_stretch)]
        return self.starting_at(self.first - last_highest(excess_going_back))

    def from_first_where(self, holds: Mask) -> Episode:
        """Move the start forward past any rows that were still sound. `holds` is as long as the track."""
        return self.starting_at(self.first + first_true(holds[self.rows]))


def episode_to_report(episodes: Sequence[Episode]) -> Episode:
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
