"""Checks on the total reward. `docs/findings.md` gives every threshold's source."""

from collections.abc import Iterator

import numpy as np

from grpotop.analysis.health.evidence import Evidence, Track, most_telling, with_lead
from grpotop.analysis.health.windows import (
    Episode,
    delayed,
    episodes,
    holds_now,
    trailing_mean,
    trailing_noise,
    wander,
)
from grpotop.analysis.trend import SIGNIFICANT
from grpotop.formatting import number, percent
from grpotop.model import Finding, Floats, Kind, Role, Series, Severity

_COLLAPSE_WINDOWS = (5, 10, 20, 40, 80)
_HELD_ROWS = 30


def reward_collapse(evidence: Evidence) -> Iterator[Finding]:
    reward = evidence.track(Role.REWARD, 20, "reward")
    values, scatter = reward.values, wander(reward.values)
    worst = np.minimum.accumulate(values)
    begins, peak = np.zeros(len(values), bool), np.full(len(values), np.nan)
    # The level to fall from is one that the run held for a while, not a lucky stretch.
    held = np.fmax.accumulate(trailing_mean(values, _HELD_ROWS, least=10))
    for width in _COLLAPSE_WINDOWS:
        best = delayed(held, width)
        drop = best - trailing_mean(values, width)
        rows_held = np.clip(np.arange(1, len(values) + 1) - width, 1, _HELD_ROWS)
        beyond_noise = drop > 4.5 * delayed(scatter, width) * np.sqrt(1 / width + 1 / rows_held)
        found = beyond_noise & (drop > 0.5 * (best - worst)) & (drop > 0.25 * np.abs(best))
        begins, peak = begins | found, np.where(found, np.fmax(peak, best), peak)
    peak = np.fmax.accumulate(peak)
    recent = trailing_mean(values, 20, least=5)
    still_down = np.fmin(recent, trailing_mean(values, 5)) < peak - 0.25 * (peak - worst)
    if not (found_episodes := episodes(begins, still_down)):
        return
    episode = most_telling(reward, found_episodes)
    high = peak[episode.first]
    low = np.nanmin(trailing_mean(values, 5)[episode.first : episode.last + 1])
    # It began after the last stretch that was still near the peak.
    near_peak = np.flatnonzero(trailing_mean(values, 5)[: episode.first] >= high - 0.25 * (high - low))
    episode = Episode(int(near_peak[-1]) if len(near_peak) else episode.first, episode.last)
    active = reward.is_current(episode)
    outcome = "" if active else f", and was back by step {reward.step(episode.last)}"
    yield reward.finding(
        Kind.REWARD_COLLAPSE,
        Severity.CRITICAL if active else Severity.WARNING,
        episode,
        f"Reward fell from {number(high, 3)} to {number(low, 3)} after step "
        f"{reward.step(episode.first)}{outcome}",
        "Read the samples around that step. If they degraded, resume from an earlier checkpoint with "
        "$LEARNING_RATE lower or $KL_WEIGHT higher.",
    )


def reward_not_improving(evidence: Evidence) -> Iterator[Finding]:
    reward = evidence.track(Role.REWARD, 40, "reward")
    rows, scores = np.arange(1, len(reward) + 1), _best_scores(reward)
    # Where a chart's title shows a rise, this must not deny it.
    scores = np.where((_tenths_scores(reward.values) > SIGNIFICANT) & (rows >= 40), np.inf, scores)
    if not holds_now((scores < 2) & (rows >= 40), scores < 3.5):
        return
    overdue = (rows >= 200) & (reward.last_steps - reward.first_steps[0] >= 300)
    warn = holds_now((scores < 0.5) & overdue, scores < 3.5)
    yield reward.finding(
        Kind.REWARD_NOT_IMPROVING,
        Severity.WARNING if warn else Severity.NOTE,
        reward.whole,
        f"Reward has not improved beyond its noise: {number(reward.early, 3)} in the first tenth of the run, "
        f"{number(reward.late, 3)} in the last",
        ("" if warn else "Some runs take 300 steps to move. ")
        + "Check that the reward tells good samples from bad, then try $LEARNING_RATE "
        "or $GROUP_SIZE higher.",
    )


def _best_scores(reward: Track) -> Floats:
    """A quick climb and a long plateau have little slope, so the rest is also held against the start."""
    values, start = reward.values, 10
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


def zero_advantage(evidence: Evidence) -> Iterator[Finding]:
    if evidence.has(Role.ZERO_STD) or not evidence.has(Role.REWARD_STD):
        flat, unit, limit = evidence.track(Role.ZERO_STD, 10, "reward spread"), "groups", 0.8
    else:
        # A spread of 0 means that every group of that step was flat, so a lower share is as bad.
        spread = evidence.track(Role.REWARD_STD, 10, "reward spread")
        logged = evidence.run.metrics[spread.metric].finite()
        flat, unit, limit = (
            Track.of(spread.metric, Series(logged.steps, 1.0 * (logged.values == 0))),
            "steps",
            0.7,
        )
    share = trailing_mean(flat.values, 40, least=10)
    needed = np.where(np.arange(len(flat)) < 19, 0.98, limit)  # A few rows prove only a total lack.
    if not (found := episodes(share >= needed, share >= limit - 0.2)):
        return
    episode = most_telling(flat, found)
    episode = with_lead(episode, 39 if episode.first < 40 else 20)
    level = float(flat.values[episode.first : episode.last + 1].mean())
    reward = evidence.maybe(Role.REWARD)
    solved = bool(
        reward and reward.late > 0 and reward.late >= reward.values.min() + 0.7 * np.ptp(reward.values)
    )
    active = flat.is_current(episode)
    hopeless = active and not solved and holds_now(trailing_mean(flat.values, 20) >= 0.98, share >= 0.9)
    yield flat.finding(
        Kind.ZERO_ADVANTAGE,
        Severity.CRITICAL if hopeless else Severity.WARNING if active else Severity.NOTE,
        episode,
        f"From step {flat.step(episode.first)}, {percent(level, 2)} of {unit} had equal rewards throughout, "
        "and so taught nothing",
        "Reward is near its best, so these prompts look solved: add harder ones, or stop."
        if solved
        else "Check the scorer on real samples, add easier prompts, or raise $GROUP_SIZE or $TEMPERATURE.",
    )
