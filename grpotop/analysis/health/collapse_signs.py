"""Tests whether a collapse of reward shows at a row. `checks/reward_collapse.py` measures it from there.

The test looks only at that row and those before it, so that later rows do not hide a collapse. The "level" is
the best mean reward before a window, and the "drop" is how far the window's mean lies below that level. Every
threshold in this module is our own choice.
"""

import numpy as np

from grpotop.analysis.health.track import Track
from grpotop.analysis.noise import correlated_noise_so_far, luck_factors, noise_so_far, standard_error
from grpotop.analysis.windows import delayed, highest_so_far, lowest_so_far, trailing_mean
from grpotop.model.series import Floats, Ints, Mask

# The level to fall from is the best mean over this many steps, so that a lucky stretch does not set it.
HELD_STEPS = 30
_FEWEST_HELD_STEPS = 5
# The latest rows are averaged over each of these widths. A sharp fall shows early in a narrow window, and a
# slight one only in a wide window.
_WINDOW_ROWS = (3, 5, 10, 20, 40, 80)

# The drop must be more than this share of the level.
_LEAST_SHARE_OF_LEVEL = 0.25
# The drop must also be more than this share of the distance from the level to the lowest reward so far.
_LEAST_SHARE_OF_RANGE = 0.5
# The drop must be more than this many standard errors. The margin is wide because every row is tested with
# six windows.
_LEAST_ERRORS = 4.5
# Noise is easily underestimated from few rows, so the margin is widened when the level is a mean of few rows.
# At this many rows it is doubled.
_ROWS_THAT_DOUBLE_THE_MARGIN = 7
# Three bad batches in a row are common, so the narrowest window's margin is this much wider.
_NARROWEST_WINDOW_FACTOR = 1.5

# A reward that is stuck at its minimum is less noisy than it was before, so windows of at least this many
# rows get a second test, which counts only the standard error of the level.
_FLOOR_ROWS = 20
# In that test, the drop must cover this share of the distance from the level to the lowest reward.
_FLOOR_SHARE_OF_RANGE = 0.8
# In that test, the level must be a mean of at least this many rows.
_FLOOR_HELD_ROWS = 10

# A row is "at the bottom" if its reward is in this lowest share of the range of rewards so far.
_BOTTOM_SHARE_OF_RANGE = 0.1
# Where rows at the bottom are common, several in succession can be bad luck. A drop counts only if the
# probability of such a streak is below this.
_GREATEST_CHANCE = 0.05
# A drop of more than this many times the noise of one row counts whatever that probability is.
_NOISES_BEYOND_CHANCE = 6

# A short run can rise and fall before `HELD_STEPS` have passed. In the first rows, the best mean of this many
# rows therefore also serves as a level, with the stricter limits below.
_SHORT_RUN_HELD_ROWS = 10
_SHORT_RUN_WINDOW_ROWS = (5, 10)
_SHORT_RUN_ERRORS = 5.5
_SHORT_RUN_SHARE_OF_LEVEL = 0.3


def is_too_steady_to_collapse(reward: Track) -> bool:
    """Tell whether the lowest reward is too near the highest for any collapse. This saves the search."""
    best = float(reward.values.max())
    worst = float(reward.values.min())
    return best > 0 and worst > (1 - _LEAST_SHARE_OF_LEVEL) * best


def shows_collapse(values: Floats, reward: Track) -> Mask:
    """Tell at each row of `values` whether the mean of any trailing window has collapsed.

    `values` is a slice of the track `reward`, which is needed only to convert steps to rows.
    """
    past = _RewardSoFar(values, reward)
    has_collapsed = np.zeros(len(values), bool)
    for width in _WINDOW_ROWS:
        if width < len(values):
            has_collapsed |= past.has_collapsed_over(width)
    short_run = slice(2 * past.held_rows)
    has_collapsed[short_run] |= _has_collapsed_in_short_run(values[short_run])
    return has_collapsed


class _RewardSoFar:
    """Running statistics of the reward. Each array's entry uses only that row and those before it."""

    def __init__(self, values: Floats, reward: Track) -> None:
        self.values = values
        self.counts = np.arange(1, len(values) + 1)
        self.held_rows = reward.window(HELD_STEPS)
        levels = trailing_mean(values, self.held_rows, min_rows=reward.window(_FEWEST_HELD_STEPS))
        self.best_level = highest_so_far(levels)
        self.lowest_reward = lowest_so_far(values)
        self.noise = noise_so_far(values)
        self.cautious_noise = correlated_noise_so_far(values) * luck_factors(len(values))
        bottom = self.lowest_reward + _BOTTOM_SHARE_OF_RANGE * (highest_so_far(values) - self.lowest_reward)
        self.share_at_bottom = (values <= bottom).cumsum() / self.counts

    def has_collapsed_over(self, width: int) -> Mask:
        """Tell at each row whether the mean of the last `width` rows has collapsed from the level before."""
        level = delayed(self.best_level, width)
        drop = level - trailing_mean(self.values, width)
        full_range = level - self.lowest_reward
        least_drop = np.maximum(_LEAST_SHARE_OF_LEVEL * np.abs(level), _LEAST_SHARE_OF_RANGE * full_range)
        is_large: Mask = drop > least_drop
        if not is_large.any():  # The other tests are slow.
            return is_large
        is_significant = self._is_beyond_noise(drop, width)
        if width >= _FLOOR_ROWS:
            is_significant |= self._stays_near_lowest(drop, full_range, width)
        return is_large & is_significant & self._is_beyond_chance(drop, width)

    def _rows_in_level(self, width: int) -> Ints:
        """Count, at each row, the rows that were averaged into the level before its window."""
        return np.clip(self.counts - width, 1, self.held_rows)

    def _is_beyond_noise(self, drop: Floats, width: int) -> Mask:
        """Tell at each row whether the drop over the last `width` rows is too large to be noise."""
        rows_in_level = self._rows_in_level(width)
        error = standard_error(delayed(self.cautious_noise, width), width, rows_in_level)
        few_rows_factor = 1 + (_ROWS_THAT_DOUBLE_THE_MARGIN / rows_in_level) ** 2
        margin = _LEAST_ERRORS * error * few_rows_factor
        if width == min(_WINDOW_ROWS):
            margin *= _NARROWEST_WINDOW_FACTOR
        return drop > margin

    def _stays_near_lowest(self, drop: Floats, full_range: Floats, width: int) -> Mask:
        """Tell at each row whether the last `width` rows are near the lowest reward and below the level."""
        rows_in_level = self._rows_in_level(width)
        level_error = standard_error(delayed(self.noise, width), rows_in_level)
        is_near_worst = drop > _FLOOR_SHARE_OF_RANGE * full_range
        return is_near_worst & (drop > _LEAST_ERRORS * level_error) & (rows_in_level >= _FLOOR_HELD_ROWS)

    def _is_beyond_chance(self, drop: Floats, width: int) -> Mask:
        """Tell at each row whether the drop is more than a streak of unlucky batches.

        This matters for a reward such as 1, 0, 1, 0, 0, 1, in which very low rows are common.
        """
        # The mean drops once half of a window's rows are at the bottom. Every row so far was one opportunity
        # for such a streak.
        chance = delayed(self.share_at_bottom, width) ** (width / 2) * self.counts
        is_far_beyond_noise = drop > _NOISES_BEYOND_CHANCE * delayed(self.cautious_noise, width)
        return (chance < _GREATEST_CHANCE) | is_far_beyond_noise


def _has_collapsed_in_short_run(values: Floats) -> Mask:
    """Tell at each of a run's first rows whether reward is far below its best short stretch so far."""
    best_level = highest_so_far(trailing_mean(values, _SHORT_RUN_HELD_ROWS))
    row_noise = noise_so_far(values)
    has_collapsed = np.zeros(len(values), bool)
    for width in _SHORT_RUN_WINDOW_ROWS:
        level = delayed(best_level, width)
        drop = level - trailing_mean(values, width)
        error = standard_error(row_noise, width, _SHORT_RUN_HELD_ROWS)
        has_collapsed |= (drop > _SHORT_RUN_ERRORS * error) & (
            drop > _SHORT_RUN_SHARE_OF_LEVEL * np.abs(level)
        )
    return has_collapsed
