"""Checks on the policy's entropy, which is in nats for each token."""

from collections.abc import Iterator

import numpy as np

from grpotop.analysis.health.check import Advice, Draft, Witness, check
from grpotop.analysis.health.evidence import Evidence
from grpotop.analysis.health.track import Episode, Track, episode_to_report, lasting_severity
from grpotop.analysis.trend import change
from grpotop.analysis.windows import (
    change_point,
    delayed,
    first_true,
    lowest_so_far,
    trailing_mean,
    trailing_median,
)
from grpotop.formatting import number
from grpotop.model.finding import Kind, Severity
from grpotop.model.series import Floats, Mask, median
from grpotop.model.terms import Role

_COLLAPSE_STEPS = 15
# TRL's documentation calls an entropy of 0.2 nearly complete collapse.
_COLLAPSED_ENTROPY = 0.2
# To count as collapsed, entropy must also be down to this share of its starting level.
_COLLAPSED_SHARE = 0.15
# Entropy has recovered when it is above this share of its starting level.
_RECOVERED_SHARE = 0.3
# A model whose entropy starts below this is not checked, because it has too little to lose.
_LEAST_START = 0.1
# A mix of very high and very low rows has a low median, but is not a collapse. So the window's mean is tested
# too, against limits that are this many times higher.
_MEAN_ALLOWANCE = 1.5
# A task has been learnt once reward has settled at this share of its best row, or of 1 if that is larger.
_LEARNT_SHARE = 0.7


@check(Kind.ENTROPY_COLLAPSE, priority=25)
def entropy_collapse(evidence: Evidence) -> Iterator[Draft]:
    """Find an entropy that has fallen to almost 0. It is only a note if reward is rising or is high."""
    entropy = evidence.require(Role.ENTROPY, called="entropy", steps=_COLLAPSE_STEPS)
    start = entropy.peak_start_level
    if start < _LEAST_START:
        return
    episodes = _collapse_episodes(entropy, start)
    if not episodes:
        return

    episode = episode_to_report(episodes)
    severity = lasting_severity(episodes)
    if _is_still_learning(evidence, episode) or _has_learnt_the_task(evidence):
        severity = Severity.NOTE
    recovered_level = _RECOVERED_SHARE * start
    episode = _backdated_to_first_low_row(episode, recovered_level)
    reached = _settled_entropy(episode, recovered_level)
    message = (
        f"Entropy fell from {number(start, 2)} at the start, "
        f"and from step {episode.first_step} was about {number(reached, 2)}"
    )
    advice = Advice("With little left to explore, reward tends to level off.")
    yield Draft.of(episode, severity, message, advice)


def _collapse_episodes(entropy: Track, start: float) -> list[Episode]:
    """Find the episodes in which entropy fell far below `start`, and settled at almost nothing."""
    width = entropy.window(_COLLAPSE_STEPS)
    typical = trailing_median(entropy.values, width)
    level = np.fmax(typical, trailing_mean(entropy.values, width) / _MEAN_ALLOWANCE)
    is_collapsed = (level <= _COLLAPSED_SHARE * start) & (level < _COLLAPSED_ENTROPY)
    recovered_level = _RECOVERED_SHARE * start
    collapses = []
    for episode in entropy.sustained(is_collapsed, continues_while=level <= recovered_level):
        if _settled_entropy(episode, recovered_level) < _COLLAPSED_ENTROPY:
            collapses.append(episode)
    return collapses


def _backdated_to_first_low_row(episode: Episode, recovered_level: float) -> Episode:
    """Move a collapse's start back by as many rows as were already low in the window that first showed it."""
    entropy = episode.track
    window_start = episode.with_first_window(entropy.window(_COLLAPSE_STEPS)).first
    first_window = entropy.values[window_start : episode.first + 1]
    low_rows = int(np.count_nonzero(first_window <= recovered_level))
    return episode.starting_at(episode.first - low_rows + 1)


def _settled_entropy(episode: Episode, recovered_level: float) -> float:
    """Return the typical entropy of a collapse, ignoring any recovered rows at the episode's end.

    A trailing window lags, so an episode lasts a few rows longer than the low values themselves.
    """
    low_rows = np.flatnonzero(episode.values <= recovered_level)
    last_low = episode.first + int(low_rows.max(initial=0))
    return Episode(episode.track, episode.first, last_low).settled_level


def _is_still_learning(evidence: Evidence, episode: Episode) -> bool:
    """Tell whether reward went on rising during an episode."""
    reward = evidence.run.series(Role.REWARD)
    trend = change(reward.between(episode.first_step, episode.last_step))
    return trend is not None and trend.is_rise


def _has_learnt_the_task(evidence: Evidence) -> bool:
    """Tell whether reward has risen to near its best. Low entropy is expected once a task is learnt."""
    reward = evidence.optional(Role.REWARD)
    if reward is None or not reward.rose:
        return False
    best = max(1.0, float(reward.values.max()))
    return reward.all_rows.settled_level >= _LEARNT_SHARE * best


_EXPLOSION_FEWEST_STEPS = 11
_EXPLOSION_STEPS = 9
# Entropy has exploded when it is this many times its baseline, and also `_EXPLOSION_RISE` nats above it.
_EXPLOSION_FACTOR = 2.5
_EXPLOSION_RISE = 0.6
# The explosion continues while entropy is this many nats above the baseline, either in the latest window or
# on average over the last `_LASTING_WINDOWS` windows.
_LASTING_RISE = 0.3
_LASTING_WINDOWS = 3
# At this entropy sampling is nearly random, which is reported whatever the baseline is.
_RANDOM_ENTROPY = 6
# Sampling counts as nearly random until entropy falls below this.
_STILL_RANDOM_ENTROPY = 5
# The baseline uses the lowest median over this many steps.
_BASELINE_STEPS = 15
# Until the run is long enough for that, the median of this many first steps is used.
_OPENING_STEPS = 5


@check(Kind.ENTROPY_EXPLOSION, priority=75)
def entropy_explosion(evidence: Evidence) -> Iterator[Draft]:
    """Find an entropy that has jumped or is near random. It is critical while reward is down too."""
    entropy = evidence.require(Role.ENTROPY, called="entropy", steps=_EXPLOSION_FEWEST_STEPS)
    width = entropy.window(_EXPLOSION_STEPS)
    level = trailing_median(entropy.values, width)
    baseline = _baseline_levels(entropy, width)
    has_jumped = (level >= _EXPLOSION_FACTOR * baseline) & (level >= baseline + _EXPLOSION_RISE)
    has_exploded = has_jumped | (level >= _RANDOM_ENTROPY)
    slow_level = np.fmax(level, trailing_mean(entropy.values, _LASTING_WINDOWS * width))
    is_raised = slow_level >= np.minimum(baseline + _LASTING_RISE, _STILL_RANDOM_ENTROPY)
    episodes = entropy.sustained(has_exploded, continues_while=is_raised)
    if not episodes:
        return

    episode = episodes[-1]
    if not episode.is_active:
        # Among past episodes, report the one with the largest sum of entropy over its rows.
        episode = max(episodes, key=lambda past: level[past.rows].sum())
    before = float(baseline[episode.first])
    episode = episode.backdated(width)
    reached = episode.median_where(level, has_exploded)
    if before >= _STILL_RANDOM_ENTROPY:
        message = f"Entropy is {number(reached, 2)} from the first step, which is close to sampling at random"
    else:
        episode = _backdated_to_jump(episode, level >= reached, width)
        message = (
            f"Entropy rose from {number(before, 2)} to {number(reached, 2)} around step {episode.first_step}"
        )

    severity = Severity.WARNING
    if evidence.reward_fell_with(episode):
        message += ", and reward fell"
        if episode.is_active:
            severity = Severity.CRITICAL
    advice = Advice(
        "Check the samples for gibberish, and see whether an entropy bonus is set.",
        told_by=(Witness.SAMPLES, Witness.SAMPLER_GAP, Witness.KL),
    )
    yield Draft.of(episode, severity, message, advice)


def _baseline_levels(entropy: Track, width: int) -> Floats:
    """Return, at each row, the baseline entropy that the last `width` rows are compared with.

    Entropy often dips early and then creeps back, which is no explosion. So the baseline is halfway between
    the starting level and the lowest earlier level.
    """
    medians = trailing_median(entropy.values, entropy.window(_BASELINE_STEPS))
    lowest = lowest_so_far(delayed(medians, width))
    lowest[np.isnan(lowest)] = median(entropy.values[: entropy.window(_OPENING_STEPS)])
    return (lowest + entropy.start_level) / 2


def _backdated_to_jump(episode: Episode, is_at_full_height: Mask, width: int) -> Episode:
    """Move an episode's start to the step change in the rows before entropy reached its full height."""
    earliest = max(0, episode.first - _LASTING_WINDOWS * width)
    top = episode.first + first_true(is_at_full_height[episode.first :])
    return episode.starting_at(earliest + change_point(episode.track.values[earliest : top + 1]))
