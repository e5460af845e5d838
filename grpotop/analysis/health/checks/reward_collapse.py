"""The check for a reward that falls far below a level that it had held.

`collapse_signs` detects a fall by looking back from each row. Its beginning, its depth and its end are then
fitted to the rows around it, and the search goes on from its end.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from grpotop.analysis.health.check import Advice, Draft, check
from grpotop.analysis.health.collapse_signs import HELD_STEPS, is_too_steady_to_collapse, shows_collapse
from grpotop.analysis.health.evidence import Evidence
from grpotop.analysis.health.track import FEWEST_ROWS, Episode, Track
from grpotop.analysis.health.windows import (
    change_point,
    first_true,
    lowest_so_far,
    trailing_mean,
)
from grpotop.analysis.noise import noise
from grpotop.formatting import number
from grpotop.model.finding import Kind, Severity
from grpotop.model.series import Floats, Mask
from grpotop.model.terms import Role
from grpotop.trainers.record import Knob

# These findings tend to come before a collapse, or at the same time.
INSTABILITY = frozenset({Kind.KL_BLOWUP, Kind.ENTROPY_EXPLOSION, Kind.GRAD_SPIKE, Kind.SAMPLER_MISMATCH})
# These findings tend to follow a collapse.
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

# A fall is over once reward has regained all but this share of what it lost.
_SHARE_LEFT_AT_RECOVERY = 0.25
# Recovery is judged on a window that is wide enough for the fall to be this many standard errors deep. The
# next two constants limit that width.
_RECOVERY_ERRORS = 8
_FEWEST_RECOVERY_STEPS = 20
_MOST_RECOVERY_ROWS = 100
# The noise of a fall is measured on at most this many of its first rows, so that it stops changing.
_ROWS_FOR_RECOVERY_NOISE = 2048

# An active fall of this share of the level is critical.
_CRITICAL_SHARE_OF_LEVEL = 0.4
# A past fall is only a note if it lasted at most this many steps, and its depth was less than `_DIP_NOISES`
# times the noise of one row.
_DIP_STEPS = 15
_DIP_NOISES = 3

# `_first_passing_row` tests this many rows first, and `_SEARCH_GROWTH` times more at each further try. These
# affect only speed.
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

    @property
    def lost_reward(self) -> float:
        return self.depth * len(self.episode)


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
        fall = max(falls, key=lambda past_fall: past_fall.lost_reward)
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
    """Rate a fall as a warning, unless it is deep and still going on, or was only a passing dip."""
    if fall.episode.is_active:
        if fall.depth >= _CRITICAL_SHARE_OF_LEVEL * abs(fall.high):
            return Severity.CRITICAL
        return Severity.WARNING
    is_brief = len(fall.episode) <= reward.window(_DIP_STEPS)
    is_shallow = fall.depth < _DIP_NOISES * reward.noise
    if is_brief and is_shallow:
        return Severity.NOTE
    return Severity.WARNING


def _falls(reward: Track) -> Iterator[_Fall]:
    """Find each fall in turn. Each is measured against the rows since the last one ended."""
    if is_too_steady_to_collapse(reward):
        return
    search_start = 0
    while len(reward) - search_start > FEWEST_ROWS:
        remaining = reward.values[search_start:]
        rows_until_detected = _first_passing_row(remaining, lambda rows: shows_collapse(rows, reward))
        if rows_until_detected is None:
            return
        fall = _measure_fall(reward, search_start, detected_row=search_start + rows_until_detected)
        if fall.depth > 0:
            yield fall
        search_start = fall.episode.last + 1


def _measure_fall(reward: Track, search_start: int, detected_row: int) -> _Fall:
    """Measure the fall that was detected at `detected_row`: its rows, and the mean before and during it.

    Rows before `search_start` belong to an earlier fall, and are ignored.
    """
    held_rows = reward.window(HELD_STEPS)
    first = search_start + _first_row_of_fall(reward.values[search_start : detected_row + 1], held_rows)
    first_high_row = max(search_start, first - 2 * held_rows)
    high = float(reward.values[first_high_row:first].mean())
    episode = Episode(reward, first, _first_row_after_fall(reward, first, detected_row, high) - 1)
    if episode.is_active:
        # An active fall may still be getting deeper, so only its later half gives the low level.
        return _Fall(episode, high, low=float(_later_half(episode.values).mean()))
    return _Fall(episode, high, low=episode.mean)


def _first_row_of_fall(values: Floats, held_rows: int) -> int:
    """Find the row at which a fall began, given the values up to the row at which it was detected.

    That row is the clearest step change since the start of the best stretch of `held_rows` rows.
    """
    levels = trailing_mean(values[:-1], held_rows, min_rows=FEWEST_ROWS)
    best_window_end = int(np.nan_to_num(levels, nan=-np.inf).argmax())
    best_window_start = max(0, best_window_end - held_rows + 1)
    return best_window_start + change_point(values[best_window_start:])


def _first_row_after_fall(reward: Track, first: int, detected_row: int, high: float) -> int:
    """Find the first row after a fall from the level `high`, which began at the row `first`.

    Return the length of the track if the fall has not ended.
    """
    values = reward.values[first:]
    low_rows = detected_row - first + 1
    depth = high - float(values[:low_rows].mean())
    width = _recovery_width(reward, first, depth)
    recovered = _first_passing_row(values, lambda rows: _has_recovered(rows, high, low_rows, width))
    if recovered is None:
        # No full window has recovered yet. The fall still counts as over if the later half of the rows since
        # it began is back at the level `high`.
        if _later_half(values).mean() < high:
            return len(reward)
        recovered = len(values) - 1
    rise = first + change_point(values[: recovered + 1])
    return max(detected_row + 1, rise)


def _recovery_width(reward: Track, first: int, depth: float) -> int:
    """Choose how many rows to average in judging a recovery. A noisy or shallow fall needs more."""
    if depth <= 0:
        return _MOST_RECOVERY_ROWS
    row_noise = noise(reward.values[first : first + _ROWS_FOR_RECOVERY_NOISE])
    rows_to_be_sure = (_RECOVERY_ERRORS * row_noise / depth) ** 2
    return int(np.clip(rows_to_be_sure, reward.window(_FEWEST_RECOVERY_STEPS), _MOST_RECOVERY_ROWS))


def _has_recovered(values: Floats, high: float, low_rows: int, width: int) -> Mask:
    """Tell at each row of a fall whether the mean of `width` rows has made up most of the way back to `high`.

    The first `low_rows` rows are those that showed the fall, so no recovery can lie among them.
    """
    lowest = lowest_so_far(trailing_mean(values, width, min_rows=min(width, low_rows)))
    recovered_level = high - _SHARE_LEFT_AT_RECOVERY * (high - lowest)
    has_recovered: Mask = trailing_mean(values, width) >= recovered_level
    has_recovered[:low_rows] = False
    return has_recovered


def _later_half(values: Floats) -> Floats:
    return values[len(values) // 2 :]


def _first_passing_row(values: Floats, test: Callable[[Floats], Mask]) -> int | None:
    """Return the first row at which `test` is true, or None.

    The test is run on ever longer prefixes of `values`, to save testing a whole long run. So its result at a
    row must not depend on later rows.
    """
    rows = _FIRST_SEARCH_ROWS
    while True:
        passes = test(values[:rows])
        if passes.any():
            return first_true(passes)
        if rows >= len(values):
            return None
        rows *= _SEARCH_GROWTH
