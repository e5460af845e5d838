"""The check for a reward that falls far below a level that it had held.

`collapse_signs` detects a fall by looking back from each row. Its beginning, its depth and its end are then
fitted to the rows around it, and the search goes on from its end.
"""

from collections.abc import Callable, Iterator

import numpy as np
from msgspec import Struct

from grpotop.analysis.health.check import Advice, Draft, Witness, check
from grpotop.analysis.health.collapse_signs import HELD_STEPS, is_too_steady_to_collapse, shows_collapse
from grpotop.analysis.health.evidence import Evidence
from grpotop.analysis.health.track import FEWEST_ROWS, Episode, Track
from grpotop.analysis.noise import SIGNIFICANT, correlated_noise_so_far, noise, standard_error
from grpotop.analysis.windows import (
    change_point,
    first_true,
    lowest_so_far,
    trailing_mean,
)
from grpotop.formatting import number
from grpotop.model.finding import Kind, Severity
from grpotop.model.series import Floats, Mask
from grpotop.model.terms import Role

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

# The level that a message quotes is the best mean of this many steps, within this many such windows.
_SUMMIT_STEPS = 15
_SUMMIT_WINDOWS = 20
# Reward has left that level once it has lost this share of the whole fall.
_SUMMIT_MARGIN = 0.15

# A fall within this many first rows counts if no more than this share of the reward is left.
_OPENING_ROWS = 5
_OPENING_SHARE_LEFT = 0.35
# The length or the entropy must change by this factor with it.
_LEAP_FACTOR = 1.7

# `_first_passing_row` tests this many rows first, and `_SEARCH_GROWTH` times more at each further try. These
# affect only speed.
_FIRST_SEARCH_ROWS = 2048
_SEARCH_GROWTH = 8


class _Fall(Struct, frozen=True):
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
    fall = _fall_in_first_rows(evidence, reward) or _fall_to_report(falls)
    if fall is None:
        return
    episode = fall.episode

    lowest = _lowest_level(fall)
    message = (
        f"Reward fell from {number(fall.high, 3)} to {number(lowest, 3)} around step {episode.first_step}"
    )
    if episode.is_active and lowest < fall.low:
        latest = episode.values[-reward.window(_SUMMIT_STEPS) :].mean()
        message += f", and is now about {number(latest, 3)}"
    if not episode.is_active:
        message += f", and was back by step {reward.step(episode.last + 1)}"
    advice = Advice(
        "Read the samples around that step.",
        told_by=(Witness.SAMPLES, Witness.SAMPLER_GAP, Witness.KL),
        spoils_checkpoints=episode.is_active,
    )
    yield Draft.of(episode, _severity(fall, reward), message, advice)


def _fall_to_report(falls: list[_Fall]) -> _Fall | None:
    """Choose the fall that is still going on, or else the one that cost most."""
    if not falls:
        return None
    fall = falls[-1]
    if not fall.episode.is_active:
        fall = max(falls, key=lambda past_fall: past_fall.lost_reward)
    return _from_its_summit(fall)


def _from_its_summit(fall: _Fall) -> _Fall:
    """Measure a fall from the best level that reward had held before it, and date it from leaving that level.

    The mean of the rows just before a fall is too low if they include a climb or a slow decline.
    """
    episode = fall.episode
    reward = episode.track
    width = min(reward.window(_SUMMIT_STEPS), episode.first)
    if width < FEWEST_ROWS:
        return fall
    earliest = max(0, episode.first - _SUMMIT_WINDOWS * width)
    values = reward.values[earliest : episode.first]
    levels = trailing_mean(values, width)
    summit = float(np.nanmax(levels))
    # The best of n noisy means is lucky by about this many standard errors.
    lucky_errors = 1 + np.sqrt(2 * np.log(len(levels) / width))
    luck = lucky_errors * standard_error(float(correlated_noise_so_far(values)[-1]), width)
    if summit - fall.high <= luck:
        return fall
    margin = max(luck, _SUMMIT_MARGIN * (summit - fall.low))
    last_high_row = earliest + int(np.flatnonzero(levels >= summit - margin)[-1])
    has_left_the_summit = reward.values < summit - margin
    episode = episode.starting_at(last_high_row - width // 2 + 1).from_first_where(has_left_the_summit)
    return _Fall(episode, summit, fall.low)


def _lowest_level(fall: _Fall) -> float:
    """Return the level at the bottom of a fall, if that is well below its usual level, and otherwise that."""
    values = fall.episode.values
    width = min(len(values), fall.episode.track.window(_SUMMIT_STEPS))
    bottom = float(np.nanmin(trailing_mean(values, width)))
    luck = SIGNIFICANT * standard_error(noise(values), width)
    return bottom if fall.low - bottom > max(luck, fall.depth / 2) else fall.low


def _fall_in_first_rows(evidence: Evidence, reward: Track) -> _Fall | None:
    """Find a lasting fall that came before reward had held a level, as when one update ruins a model.

    A few good first batches could be luck. So the length or the entropy must have leapt at the same row.
    """
    for first_low_row in range(1, min(_OPENING_ROWS, len(reward) - FEWEST_ROWS) + 1):
        high = float(reward.values[:first_low_row].mean())
        later = reward.values[first_low_row:]
        low = float(later.mean())
        is_deep = high > 0 and low <= _OPENING_SHARE_LEFT * high and later[0] <= high / 2
        if (
            is_deep
            and high - low > SIGNIFICANT * noise(later)
            and _text_changed_at(evidence, reward.step(first_low_row))
        ):
            return _Fall(reward.episode_from_row(first_low_row), high, low)
    return None


def _text_changed_at(evidence: Evidence, step: int) -> bool:
    """Tell whether the length or the entropy leapt at a step, and stayed there for a few rows."""
    for role in (Role.LENGTH, Role.ENTROPY):
        track = evidence.optional(role)
        if track is None or not 0 < track.row(step) < len(track):
            continue
        row = track.row(step)
        before = track.values[:row].mean()
        after = track.values[row : row + _OPENING_ROWS]
        if (after > _LEAP_FACTOR * before).all() or (after < before / _LEAP_FACTOR).all():
            return True
    return False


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
