"""Tests whether a collapse of reward shows at a row. `checks/reward_collapse.py` measures it from there.

The test looks only at that row and those before it, so that later rows do not hide a collapse. Every
threshold in this module is our own choice.
"""

import numpy as np

from grpotop.analysis.health.track import Track
from grpotop.analysis.health.windows import delayed, highest_so_far, lowest_so_far, trailing_mean
from grpotop.analysis.noise import correlated_noise_so_far, luck_factors, noise_so_far, standard_error
from grpotop.model.series import Floats, Ints, Mask

# The level to fall from is the best mean over this many steps, so that a lucky stretch does not set it.
HELD_STEPS = 30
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


def is_too_steady_to_collapse(reward: Track) -> bool:
    """Tell whether even the worst row is too near the best for a collapse, which saves searching for one."""
    best = float(reward.values.max())
    worst = float(reward.values.min())
    return best > 0 and worst > (1 - _LEAST_SHARE_OF_LEVEL) * best


def shows_collapse(values: Floats, reward: Track) -> Mask:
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
        self.held_rows = reward.window(HELD_STEPS)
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
        least_drop = np.maximum(_LEAST_SHARE_OF_LEVEL * np.abs(level), _LEAST_SHARE_OF_RANGE * full_range)
        is_large: Mask = drop > least_drop
        if not is_large.any():  # The other tests are slow.
            return is_large
        is_real = self._is_beyond_noise(drop, width)
        if width >= _FLOOR_ROWS:
            is_real |= self._is_on_the_floor(drop, full_range, width)
        return is_large & is_real & self._is_beyond_chance(drop, width)

    def _rows_held(self, width: int) -> Ints:
        """Count the rows that the level before each window is a mean of."""
        return np.clip(self.counts - width, 1, self.held_rows)

    def _is_beyond_noise(self, drop: Floats, width: int) -> Mask:
        """Tell at each row whether the drop over the last `width` rows is too large to be noise."""
        rows_held = self._rows_held(width)
        error = standard_error(delayed(self.cautious_noise, width), width, rows_held)
        few_rows_factor = 1 + (_ROWS_THAT_DOUBLE_THE_MARGIN / rows_held) ** 2
        margin = _LEAST_ERRORS * error * few_rows_factor
        if width == min(_WINDOW_ROWS):
            margin *= _NARROWEST_WINDOW_FACTOR
        return drop > margin

    def _is_on_the_floor(self, drop: Floats, full_range: Floats, width: int) -> Mask:
        """Tell at each row whether the last `width` rows lie near the worst row and below the level."""
        rows_held = self._rows_held(width)
        level_error = standard_error(delayed(self.noise, width), rows_held)
        is_near_worst = drop > _FLOOR_SHARE_OF_RANGE * full_range
        return is_near_worst & (drop > _LEAST_ERRORS * level_error) & (rows_held >= _FLOOR_HELD_ROWS)

    def _is_beyond_chance(self, drop: Floats, width: int) -> Mask:
        """Tell at each row whether the drop is more than bad luck, in a run whose rows are often very low."""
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
