"""Checks on the total reward. `docs/findings.md` gives every threshold's source."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from grpotop.analysis.health.advice import Advice, Draft
from grpotop.analysis.health.evidence import Evidence, Track
from grpotop.analysis.health.windows import (
    Episode,
    change_point,
    delayed,
    holds_now,
    luck_factor,
    trailing_mean,
    trailing_noise,
    wander,
)
from grpotop.analysis.noise import SIGNIFICANT, noise
from grpotop.formatting import number
from grpotop.model.finding import Kind, Severity
from grpotop.model.series import Floats, Mask
from grpotop.model.terms import Role
from grpotop.trainers.record import Knob

_COLLAPSE_WINDOWS = (3, 5, 10, 20, 40, 80)
_HELD_STEPS = 30
_FIRST_SEARCH_ROWS = 2048


@dataclass(frozen=True)
class _Fall:
    episode: Episode
    high: float
    low: float


def reward_collapse(evidence: Evidence) -> Iterator[Draft]:
    reward = evidence.track(Role.REWARD, 9, "reward")
    if not (falls := list(_falls(reward))):
        return
    is_active = reward.is_current(falls[-1].episode)
    fall = (
        falls[-1]
        if is_active
        else max(falls, key=lambda one: (one.episode.last - one.episode.first + 1) * (one.high - one.low))
    )
    is_deep = fall.high - fall.low >= 0.4 * abs(fall.high)
    is_brief = fall.episode.last - fall.episode.first < reward.rows(15)
    is_dip = not is_active and is_brief and fall.high - fall.low < 3 * noise(reward.values)
    severity = Severity.CRITICAL if is_active and is_deep else Severity.NOTE if is_dip else Severity.WARNING
    outcome = "" if is_active else f", and was back by step {reward.step(fall.episode.last + 1)}"
    yield reward.finding(
        Kind.REWARD_COLLAPSE,
        severity,
        fall.episode,
        f"Reward fell from {number(fall.high, 3)} to {number(fall.low, 3)} around step "
        f"{reward.step(fall.episode.first)}{outcome}",
        Advice(
            "Read the samples around that step.",
            lower=(Knob.LEARNING_RATE,),
            higher=(Knob.KL_WEIGHT,),
            not_higher=(Knob.LENGTH_CAP, Knob.TEMPERATURE),
            goes_back=is_active,
        ),
    )


def _falls(reward: Track) -> Iterator[_Fall]:
    """Each is seen by looking back. Its beginning, its depth and its end are then fitted to the rows."""
    values, since, held = reward.values, 0, reward.rows(_HELD_STEPS)
    if values.min() > 0.75 * values.max() > 0:  # No fall can be deep enough.
        return
    while len(values) - since >= 4:
        rows_until_seen = _first_true(partial(_is_down, reward=reward), values[since:])
        if rows_until_seen is None:
            return
        seen = since + rows_until_seen
        levels = np.nan_to_num(trailing_mean(values[since:seen], held, least=3), nan=-np.inf)
        from_row = since + max(0, int(levels.argmax()) - held + 1)
        first = min(seen, from_row + change_point(values[from_row : seen + 1]))
        high = float(values[max(since, first - 2 * held) : first].mean())
        since = _recovery(reward, first, seen, high)
        settled = values[(first + since) // 2 :] if since == len(values) else values[first:since]
        if (low := float(settled.mean())) < high:
            yield _Fall(Episode(first, since - 1), high, low)


def _first_true(test: Callable[[Floats], Mask], values: Floats) -> int | None:
    """Find the first row that passes a test which looks only backwards, without testing far beyond it."""
    rows = _FIRST_SEARCH_ROWS
    while True:
        passes = test(values[:rows])
        if passes.any():
            return int(passes.argmax())
        if rows >= len(values):
            return None
        rows *= 8


def _recovery(reward: Track, first: int, seen: int, high: float) -> int:
    """The row from which a fall is over, or else the number of rows. Noisier rows need more evidence."""
    values = reward.values[first:]
    drop = max(high - float(values[: seen - first + 1].mean()), 1e-30)
    width = int(np.clip((8 * noise(values[:_FIRST_SEARCH_ROWS]) / drop) ** 2, reward.rows(20), 100))

    def is_back(rows: Floats) -> Mask:
        lowest = np.fmin.accumulate(trailing_mean(rows, width, least=min(width, seen - first + 1)))
        has_recovered: Mask = trailing_mean(rows, width) >= high - 0.25 * (high - lowest)
        has_recovered[: seen - first + 1] = False
        return has_recovered

    back = _first_true(is_back, values)
    if back is None:
        return len(reward)
    return max(seen + 1, first + change_point(values[: back + 1]))


def _is_down(values: Floats, reward: Track) -> Mask:
    held_rows = reward.rows(_HELD_STEPS)
    rows = np.arange(1, len(values) + 1)
    worst, scatter = np.minimum.accumulate(values), wander(values) * luck_factor(len(values))
    # The level to fall from is one that the run held for a while, not a lucky stretch.
    held = np.fmax.accumulate(trailing_mean(values, held_rows, least=reward.rows(5)))
    # Where single rows often hit the bottom, a few in a row are chance.
    bottom_share = (values <= worst + 0.1 * (np.maximum.accumulate(values) - worst)).cumsum() / rows
    is_down = np.zeros(len(values), bool)
    plain_noise = trailing_noise(values)
    for width in (width for width in _COLLAPSE_WINDOWS if width < len(values)):
        best, rows_held = delayed(held, width), np.clip(rows - width, 1, held_rows)
        drop = best - trailing_mean(values, width)
        error = delayed(scatter, width) * np.sqrt(1 / width + 1 / rows_held)
        # Noise that is measured on few rows may be much too small.
        is_beyond_noise = drop > 4.5 * error * (1 + (7 / rows_held) ** 2) * (1.5 if width == 3 else 1)
        if width >= 20:  # A run that lies on the floor has less noise than it had.
            plain_error = delayed(plain_noise, width) / np.sqrt(rows_held)
            is_beyond_noise |= (drop > 0.8 * (best - worst)) & (drop > 4.5 * plain_error) & (rows_held >= 10)
        is_rare = delayed(bottom_share, width) ** (width / 2) * rows < 0.05
        is_rare |= drop > 6 * delayed(scatter, width)
        is_down |= is_beyond_noise & is_rare & (drop > 0.5 * (best - worst)) & (drop > 0.25 * np.abs(best))
    is_down[: 2 * held_rows] |= _is_starkly_down(values[: 2 * held_rows])
    return is_down


def _is_starkly_down(values: Floats) -> Mask:
    """A short run can rise and fall before any level has been held for long, so its best 10 rows serve."""
    held, is_down = np.fmax.accumulate(trailing_mean(values, 10)), np.zeros(len(values), bool)
    for width in (5, 10):
        best = delayed(held, width)
        drop, error = best - trailing_mean(values, width), trailing_noise(values) * np.sqrt(1 / width + 0.1)
        is_down |= (drop > 5.5 * error) & (drop > 0.3 * np.abs(best))
    return is_down


def reward_not_improving(evidence: Evidence) -> Iterator[Draft]:
    reward = evidence.track(Role.REWARD, 40, "reward")
    rows, scores = np.arange(1, len(reward) + 1), _best_scores(reward)
    has_enough = rows >= min(40, reward.rows(40))
    # Where a chart's title shows a rise, this must not deny it.
    scores = np.where((_tenths_scores(reward.values) > SIGNIFICANT) & has_enough, np.inf, scores)
    if not holds_now((scores < 2) & has_enough, scores < 3.5):
        return
    overdue = (rows >= reward.rows(200)) & (reward.steps - reward.steps[0] >= 300)
    yield reward.finding(
        Kind.REWARD_NOT_IMPROVING,
        Severity.WARNING if holds_now((scores < 0.5) & overdue, scores < 3.5) else Severity.NOTE,
        reward.whole,
        f"Reward has not improved beyond its noise: {number(reward.early, 3)} at the start, "
        f"{number(reward.late, 3)} in the last tenth, "
        f"with single rows off by {number(noise(reward.values), 2)}",
        Advice("It is already near 1, so the prompts may be too easy.")
        if reward.late >= 0.9 and reward.values.max() <= 1
        else Advice(
            "Check that the reward tells good samples from bad.",
            higher=(Knob.LEARNING_RATE, Knob.GROUP_SIZE),
            if_alone="" if reward.steps[-1] >= 300 else "Some runs take 300 steps to move.",
        ),
    )


def _best_scores(reward: Track) -> Floats:
    """A quick climb and a long plateau have little slope, so the rest is also held against the start."""
    values, start = reward.values, reward.rows(9)
    later = np.maximum(1, np.arange(1, len(values) + 1) - start)
    gain = (values - values[:start].mean()).cumsum() / later
    error = (trailing_noise(values) + 1e-5 * abs(values[0]) + 1e-30) * np.sqrt(1 / start + 1 / later)
    scores: Floats = np.maximum(reward.scores, gain / error - 1)
    return scores


def _tenths_scores(values: Floats) -> Floats:
    """For each row, the last tenth of the rows so far against the first, in standard errors."""
    sums, rows = np.append(0.0, values.cumsum()), np.arange(1, len(values) + 1)
    tenth = np.maximum(1, rows // 10)
    gain = (sums[rows] - sums[rows - tenth] - sums[tenth]) / tenth
    scores: Floats = gain / (trailing_noise(values) * np.sqrt(2 / tenth) + 1e-6 * abs(values[0]) + 1e-30)
    return scores
