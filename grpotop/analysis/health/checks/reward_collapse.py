"""The check for a reward that falls far below a level that it had held.

A fall is first noticed by looking back from each row. Its beginning, its depth and its end are then fitted to
the rows around it, and the search goes on from its end.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from grpotop.analysis.health.check import Advice, Draft, check
from grpotop.analysis.health.evidence import Evidence
from grpotop.analysis.health.track import FEWEST_ROWS, Episode, Track
from grpotop.analysis.health.windows import (
    change_point,
    delayed,
    first_true,
    highest_so_far,
    lowest_so_far,
    trailing_mean,
)
from grpotop.analysis.noise import correlated_noise_so_far, luck_factors, noise, noise_so_far, standard_error
from grpotop.formatting import number
from grpotop.model.finding import Kind, Severity
from grpotop.model.series import Floats, Ints, Mask
from grpotop.model.terms import Role
from grpotop.trainers.record import Knob

# These tend to come before a model falls apart, or with it.
INSTABILITY = frozenset({Kind.KL_BLOWUP, Kind.ENTROPY_EXPLOSION, Kind.GRAD_SPIKE, Kind.SAMPLER_MISMATCH})
# These tend to follow.
AFTERMATH = frozenset(
    {
        Kind.LENGTH_RUNAWAY,
        Kind.LENGTH_COLLAPSE,
        Kind.TRUNCATION_HIGH,
        Kind.TRUNCATION_RISING,
        Kind.ZERO_ADVANTAGE,
        Kind.DEAD_COMPONENT,
        Kind.EVAL_DECLINE,
        Kind.DEGENERATE_TEXT,
    }
)

_FEWEST_STEPS = 9
# The level to fall from is the best mean over this many steps, so that a lucky stretch does not set it.
_HELD_STEPS = 30
_FEWEST_HELD_STEPS = 5
# The latest rows are averaged over each of these widths. A sharp fall shows early in a narrow window, and a
# slight one only in a wide window.
_WINDOW_ROWS = (3, 5, 10, 20, 40, 80)

# A fall takes this share of the level, and goes this share of the way to the worst row so far.
_LEAST_SHARE_OF_LEVEL = 0.25
_LEAST_SHARE_OF_RANGE = 0.5
# It is this many standard errors. That is a lot, because every row is tested with six windows.
_LEAST_ERRORS = 4.5
# Noise that is measured on few rows may be much too small, so the margin is doubled at this many.
_ROWS_THAT_DOUBLE_THE_MARGIN = 7
# Three bad batches in a row are common, so the narrowest window's margin is this much wider.
_NARROWEST_WINDOW_FACTOR = 1.5

# A run that lies on its floor has less noise than it had. So a window of this many rows, which has gone this
# share of the way to the worst row, needs only to clear the error of a level that was held for this many.
_FLOOR_ROWS = 20
_FLOOR_SHARE_OF_RANGE = 0.8
_FLOOR_HELD_ROWS = 10

# A row is at the bottom if it lies within this share of the range from the worst row.
_BOTTOM_SHARE_OF_RANGE = 0.1
# Where such rows are common, a few in a row are luck. The run must have had less than this chance of them,
# unless the fall is this many times the noise of one row.
_GREATEST_CHANCE = 0.05
_NOISES_BEYOND_CHANCE = 6

# A short run can rise and fall before it has held any level. There, the best mean of this many rows serves as
# the level, and the fall must be starker.
_SHORT_RUN_HELD_ROWS = 10
_SHORT_RUN_WINDOW_ROWS = (5, 10)
_SHORT_RUN_ERRORS = 5.5
_SHORT_RUN_SHARE_OF_LEVEL = 0.3

# A fall is over once all but this share of it is made up. That is judged on a window in which the fall would
# be this many standard errors, within these bounds.
_SHARE_LEFT_AT_RECOVERY = 0.25
_RECOVERY_ERRORS = 8
_FEWEST_RECOVERY_STEPS = 20
_MOST_RECOVERY_ROWS = 100

# An active fall of this share of the level is critical.
_CRITICAL_SHARE_OF_LEVEL = 0.4
# A past fall is only a note if it was as brief as this, and within this many times the noise of one row.
_DIP_STEPS = 15
_DIP_NOISES = 3

# A search tests this many rows first, and this many times more at each further try. This affects only speed.
_FIRST_SEARCH_ROWS = 2048
_SEARCH_GROWTH = 8


@dataclass(frozen=True)
class _Fall:
    """An episode of low reward, with the mean before it and the mean in it."""

    episode: Episode
    high: float
    low: float

    @property
    def depth(self) -> float:
        return self.high - self.low


@check(
    Kind.REWARD_COLLAPSE,
    priority=95,
    companions=INSTABILITY,
    consequences=AFTERMATH,
    overrules={Kind.REWARD_NOT_IMPROVING: "reward has collapsed"},
)
def reward_collapse(evidence: Evidence) -> Iterator[Draft]:
    """Find a large fall in reward. Report the one that is still going on, or else the one that cost most."""
    reward = evidence.require(Role.REWARD, called="reward", steps=_FEWEST_STEPS)
    falls = list(_falls(reward))
    if not falls:
        return
    fall = falls[-1]
    if not fall.episode.is_active:
        fall = max(falls, key=lambda fall: len(fall.episode) * fall.depth)
    episode = fall.episode

    message = (
        f"Reward fell from {number(fall.high, 3)} to {number(fall.low, 3)} around step {episode.first_step}"
    )
    if not episode.is_active:
        message += f", and was back by step {reward.step(episode.last + 1)}"
    advice = Advice(
        "Read the samples around that step.",
        lower=(Knob.LEARNING_RATE,),
        higher=(Knob.KL_WEIGHT,),
        never_higher=(Knob.LENGTH_CAP, Knob.TEMPERATURE),
        spoils_checkpoints=episode.is_active,
    )
    yield Draft.of(episode, _severity(fall, reward), message, advice)


def _severity(fall: _Fall, reward: Track) -> Severity:
    if fall.episode.is_active:
        is_deep = fall.depth >= _CRITICAL_SHARE_OF_LEVEL * abs(fall.high)
        return Severity.CRITICAL if is_deep else Severity.WARNING
    is_brief = len(fall.episode) <= reward.window(_DIP_STEPS)
    is_shallow = fall.depth < _DIP_NOISES * reward.noise
    return Severity.NOTE if is_brief and is_shallow else Severity.WARNING


def _falls(reward: Track) -> Iterator[_Fall]:
    """Find each fall in turn. Each is measured against the rows since the last one ended."""
    values = reward.values
    if values.min() > (1 - _LEAST_SHARE_OF_LEVEL) * values.max() > 0:  # No fall can be deep enough.
        return
    held_rows = reward.window(_HELD_STEPS)
    since = 0
    while len(values) - since > FEWEST_ROWS:
        rows_until_noticed = _first_passing_row(values[since:], lambda rows: _is_down(rows, reward))
        if rows_until_noticed is None:
            return
        noticed = since + rows_until_noticed
        first = since + _beginning(values[since : noticed + 1], held_rows)
        high = float(values[max(since, first - 2 * held_rows) : first].mean())
        end = _end(reward, first, noticed, high)
        episode = Episode(reward, first, end - 1)
        # A fall that is still going on may be getting deeper, so its later half counts.
        low = float(_later_half(episode.values).mean()) if episode.is_active else episode.mean
        if low < high:
            yield _Fall(episode, high, low)
        since = end


def _beginning(values: Floats, held_rows: int) -> int:
    """Find the row at which a fall began, given the values up to the row at which it was noticed."""
    levels = trailing_mean(values[:-1], held_rows, least=FEWEST_ROWS)
    best_window_end = int(np.nan_to_num(levels, nan=-np.inf).argmax())
    best_window_start = max(0, best_window_end - held_rows + 1)
    return best_window_start + change_point(values[best_window_start:])


def _end(reward: Track, first: int, noticed: int, high: float) -> int:
    """Find the first row after a fall. For one that is still going on, that is the number of rows."""
    values = reward.values[first:]
    known_rows = noticed - first + 1
    depth = high - float(values[:known_rows].mean())
    width = _MOST_RECOVERY_ROWS
    if depth > 0:
        rows_to_be_sure = (_RECOVERY_ERRORS * noise(values[:_FIRST_SEARCH_ROWS]) / depth) ** 2
        width = int(np.clip(rows_to_be_sure, reward.window(_FEWEST_RECOVERY_STEPS), _MOST_RECOVERY_ROWS))

    def is_back(rows: Floats) -> Mask:
        lowest = lowest_so_far(trailing_mean(rows, width, least=min(width, known_rows)))
        has_recovered: Mask = trailing_mean(rows, width) >= high - _SHARE_LEFT_AT_RECOVERY * (high - lowest)
        has_recovered[:known_rows] = False
        return has_recovered

    back = _first_passing_row(values, is_back)
    if back is None:
        # No whole window is back yet. The fall is over all the same if its later half is as high as before.
        if _later_half(values).mean() < high:
            return len(reward)
        back = len(values) - 1
    return max(noticed + 1, first + change_point(values[: back + 1]))


def _later_half(values: Floats) -> Floats:
    return values[len(values) // 2 :]


def _first_passing_row(values: Floats, test: Callable[[Floats], Mask]) -> int | None:
    """Find the first row that passes a test which looks only backwards, without testing far beyond it."""
    rows = _FIRST_SEARCH_ROWS
    while True:
        passes = test(values[:rows])
        if passes.any():
            return first_true(passes)
        if rows >= len(values):
            return None
        rows *= _SEARCH_GROWTH


def _is_down(values: Floats, reward: Track) -> Mask:
    """Tell at each row of `values`, which are a stretch of `reward`, whether a fall shows in any window."""
    past = _RewardSoFar(values, reward)
    is_down = np.zeros(len(values), bool)
    for width in _WINDOW_ROWS:
        if width < len(values):
            is_down |= past.is_down_over(width)
    short_run = slice(2 * past.held_rows)
    is_down[short_run] |= _is_starkly_down(values[short_run])
    return is_down


class _RewardSoFar:
    """What was known of the reward at each row, from that row and those before it."""

    def __init__(self, values: Floats, reward: Track) -> None:
        self.values = values
        self.counts = np.arange(1, len(values) + 1)
        self.held_rows = reward.window(_HELD_STEPS)
        levels = trailing_mean(values, self.held_rows, least=reward.window(_FEWEST_HELD_STEPS))
        self.best_level = highest_so_far(levels)
        self.worst_row = lowest_so_far(values)
        self.noise = noise_so_far(values)
        self.cautious_noise = correlated_noise_so_far(values) * luck_factors(len(values))
        bottom = self.worst_row + _BOTTOM_SHARE_OF_RANGE * (highest_so_far(values) - self.worst_row)
        self.share_at_bottom = (values <= bottom).cumsum() / self.counts

    def is_down_over(self, width: int) -> Mask:
        """Tell at each row whether the mean of the last `width` rows has collapsed from the level before."""
        level = delayed(self.best_level, width)
        drop = level - trailing_mean(self.values, width)
        full_range = level - self.worst_row
        is_large = (drop > _LEAST_SHARE_OF_LEVEL * np.abs(level)) & (
            drop > _LEAST_SHARE_OF_RANGE * full_range
        )
        if not is_large.any():
            return is_large
        is_real = self._is_beyond_noise(drop, width)
        if width >= _FLOOR_ROWS:
            is_real |= self._is_on_the_floor(drop, full_range, width)
        return is_large & is_real & self._is_beyond_chance(drop, width)

    def _rows_held(self, width: int) -> Ints:
        """Count the rows that the level before each window is a mean of."""
        return np.clip(self.counts - width, 1, self.held_rows)

    def _is_beyond_noise(self, drop: Floats, width: int) -> Mask:
        rows_held = self._rows_held(width)
        error = standard_error(delayed(self.cautious_noise, width), width, rows_held)
        few_rows_factor = 1 + (_ROWS_THAT_DOUBLE_THE_MARGIN / rows_held) ** 2
        margin = _LEAST_ERRORS * error * few_rows_factor
        if width == min(_WINDOW_ROWS):
            margin *= _NARROWEST_WINDOW_FACTOR
        return drop > margin

    def _is_on_the_floor(self, drop: Floats, full_range: Floats, width: int) -> Mask:
        rows_held = self._rows_held(width)
        level_error = standard_error(delayed(self.noise, width), rows_held)
        is_near_worst = drop > _FLOOR_SHARE_OF_RANGE * full_range
        return is_near_worst & (drop > _LEAST_ERRORS * level_error) & (rows_held >= _FLOOR_HELD_ROWS)

    def _is_beyond_chance(self, drop: Floats, width: int) -> Mask:
        # Half of a window at the bottom is enough to drag its mean down, and each row was a chance of that.
        chance = delayed(self.share_at_bottom, width) ** (width / 2) * self.counts
        is_vast = drop > _NOISES_BEYOND_CHANCE * delayed(self.cautious_noise, width)
        return (chance < _GREATEST_CHANCE) | is_vast


def _is_starkly_down(values: Floats) -> Mask:
    """Tell at each of a run's first rows whether reward is far below its best few rows."""
    best_level = highest_so_far(trailing_mean(values, _SHORT_RUN_HELD_ROWS))
    row_noise = noise_so_far(values)
    is_down = np.zeros(len(values), bool)
    for width in _SHORT_RUN_WINDOW_ROWS:
        level = delayed(best_level, width)
        drop = level - trailing_mean(values, width)
        error = standard_error(row_noise, width, _SHORT_RUN_HELD_ROWS)
        is_down |= (drop > _SHORT_RUN_ERRORS * error) & (drop > _SHORT_RUN_SHARE_OF_LEVEL * np.abs(level))
    return is_down
