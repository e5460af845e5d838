"""The check for spikes in the gradient norm."""

from collections.abc import Iterator

import numpy as np
from msgspec.structs import replace

from grpotop.analysis.health.check import Advice, Draft, Harm, Witness, check
from grpotop.analysis.health.evidence import Evidence
from grpotop.analysis.health.track import Episode, Track, episode_to_report
from grpotop.analysis.knobs import name_of
from grpotop.analysis.noise import SIGNIFICANT, compare, noise
from grpotop.analysis.windows import last_highest, trailing_mean, trailing_median
from grpotop.formatting import number
from grpotop.model.finding import Kind, Severity
from grpotop.model.series import Floats, Ints
from grpotop.model.terms import Role
from grpotop.trainers.record import Knob

_FEWEST_STEPS = 9
# The finding is active while a spike is among this many last rows.
_RECENT_ROWS = 10

# A row's "size" is its gradient norm divided by the usual norm. A row above this size is a spike.
_SPIKE_SIZE = 10
# The message says "did no harm" only if every spike is below this size.
_HARMLESS_SIZE = 300
# A single spike of this size is a warning.
_EXTREME_SIZE = 10_000
# Spikes of this size are a warning once there are `_FEWEST_HUGE_SPIKES` of them.
_HUGE_SIZE = 1000
_FEWEST_HUGE_SPIKES = 3
# This many spikes of any size in the last `_BURST_ROWS` rows are a warning.
_BURST_SPIKES = 5
_BURST_ROWS = 20
# A spike is a warning if reward then falls by this many standard errors. Spikes are common, so this is
# stricter than `SIGNIFICANT`.
_HARM_ERRORS = 4

# A climb is judged on the median of this many steps. The usual norm is a high quantile, so a tenfold climb
# reaches about the first factor times that. It begins and ends at the second.
_CLIMB_STEPS = 9
_CLIMB_FACTOR = 5
_RAISED_FACTOR = 1.5

# The usual norm is this quantile of the earlier norms. The median would be too low in a run where most steps
# have no learning signal.
_USUAL_QUANTILE = 0.9
# The usual norm needs this many earlier rows, of which `_FEWEST_USUAL_NORMS` must be non-zero.
_FIRST_JUDGED_ROW = 7
_FEWEST_USUAL_NORMS = 5
# Frequent spikes must not raise the usual norm. So a norm is left out of it if it reaches both this value and
# `_HUGE_SIZE` times the median.
_LARGEST_USUAL_NORM = 10_000
# For speed, the usual norm is measured on at most this many evenly spaced rows.
_ROWS_FOR_USUAL_NORM = 512
# Also for speed, it is measured again only when the run has grown by this share.
_GROWTH_BETWEEN_MEASUREMENTS = 0.25


@check(Kind.GRAD_SPIKE, priority=15, needs_rl=False)
def grad_spike(evidence: Evidence) -> Iterator[Draft]:
    """Find gradient norms far above the usual: a level that climbed as reward fell, or else single spikes."""
    track = evidence.require(Role.GRAD_NORM, called="gradient norm", steps=_FEWEST_STEPS)
    climb = _climb_as_reward_falls(evidence, track)
    if climb:
        yield climb
    else:
        yield from _spikes(evidence, track.metric)


def _climb_as_reward_falls(evidence: Evidence, norms: Track) -> Draft | None:
    """Find a norm that has crept up to many times its level. No single row of such a climb is a spike."""
    reward = evidence.optional(Role.REWARD)
    if reward is None:
        return None
    width = norms.window(_CLIMB_STEPS)
    level = trailing_median(norms.values, width)
    # A slow climb raises the usual norm too. So the level is compared with the usual norm of the first half.
    usual = _usual_norms(norms.values)[np.arange(len(norms)) // 2]
    episodes = norms.sustained(
        level >= _CLIMB_FACTOR * usual, continues_while=level >= _RAISED_FACTOR * usual
    )
    if not episodes:
        return None
    episode = episode_to_report(episodes)
    before = float(usual[episode.first])
    reached = float(np.nanmax(level[episode.rows]))
    episode = episode.backdated_above(_RAISED_FACTOR * before, width)
    if not _turned_down(reward, episode):
        return None
    message = (
        f"The gradient norm climbed from under {number(before, 2)} to {number(reached, 2)} "
        f"after step {episode.first_step}, and reward turned down"
    )
    advice = Advice(
        "A climbing norm often comes before a collapse.", told_by=(Witness.SAMPLER_GAP, Witness.KL)
    )
    return Draft.of(episode, Severity.WARNING, message, advice)


def _turned_down(reward: Track, episode: Episode) -> bool:
    """Tell whether reward ended an episode clearly below its best stretch since just before the episode."""
    width = reward.window(_CLIMB_STEPS)
    first = max(0, reward.row(episode.first_step) - width)
    values = reward.values[first : reward.row(episode.last_step + 1)]
    if len(values) < 2 * width:
        return False
    best_end = last_highest(trailing_mean(values[:-width], width)) + 1
    return compare(values[best_end - width : best_end], values[-width:], noise(values)) <= -SIGNIFICANT


def _spikes(evidence: Evidence, metric: str) -> Iterator[Draft]:
    """Find single rows far above the usual norm. They are a note unless extreme, frequent or harmful."""
    norms = evidence.run.metrics[metric].finite()  # A track would clip the largest values.
    usual = _usual_norms(norms.values)
    spike_rows = np.flatnonzero(norms.values > _SPIKE_SIZE * usual)
    if not len(spike_rows):
        return
    spikes = norms[spike_rows]
    sizes = spikes.values / usual[spike_rows]
    rows_ago = len(norms) - spike_rows
    top_row = spike_rows[spikes.values.argmax()]
    top_step = int(norms.steps[top_row])
    reward_shifts = [evidence.reward_shift(step, step) for step in (spikes.first_step, top_step)]
    harm = _rate_spikes(sizes, rows_ago, reward_shifts)

    subject = "One gradient spike"
    if len(spikes) > 1:
        subject = f"{len(spikes)} gradient spikes, the largest"
    advice = Advice(
        f"The norm is usually under {number(usual[top_row], 2)}, and is logged before "
        f"{name_of(evidence.run, Knob.GRAD_CLIP)} applies."
    )
    if harm.severity > Severity.NOTE:
        advice = replace(advice, told_by=(Witness.SAMPLER_GAP, Witness.KL))
    elif None not in reward_shifts and sizes.max() < _HARMLESS_SIZE:
        advice = replace(advice, reassurance=", which did no harm")
    yield Draft(
        metric=metric,
        start_step=spikes.first_step,
        end_step=spikes.last_step,
        active=bool(rows_ago[-1] <= _RECENT_ROWS),
        severity=harm.severity,
        message=f"{subject} of {number(norms.values[top_row], 3)} at step {top_step}{harm.effect}",
        advice=advice,
    )


def _rate_spikes(sizes: Floats, rows_ago: Ints, reward_shifts: list[float | None]) -> Harm:
    """Rate the spikes by their sizes, their frequency and their effect on reward.

    `reward_shifts` has the z-score of reward's change at the first spike and at the largest. A shift is None
    where there are too few rows to measure it.
    """
    known_shifts = [shift for shift in reward_shifts if shift is not None]
    if any(shift <= -_HARM_ERRORS for shift in known_shifts):
        return Harm(Severity.WARNING, "; reward fell after it")
    if _are_extreme_or_frequent(sizes, rows_ago):
        return Harm(Severity.WARNING)
    return Harm(Severity.NOTE)


def _are_extreme_or_frequent(sizes: Floats, rows_ago: Ints) -> bool:
    """Tell whether some spikes deserve a warning whatever reward did."""
    is_burst = np.count_nonzero(rows_ago <= _BURST_ROWS) >= _BURST_SPIKES
    are_often_huge = np.count_nonzero(sizes >= _HUGE_SIZE) >= _FEWEST_HUGE_SPIKES
    return bool(is_burst or are_often_huge or sizes.max() >= _EXTREME_SIZE)


def _usual_norms(norms: Floats) -> Floats:
    """Return the norm that was usual before each row, or infinity where that is not known."""
    usual = np.full(len(norms), np.inf)
    if len(norms) <= _FIRST_JUDGED_ROW:
        return usual
    row = _FIRST_JUDGED_ROW
    while row < len(norms):
        next_row = row + max(2, int(_GROWTH_BETWEEN_MEASUREMENTS * row))
        stride = row // _ROWS_FOR_USUAL_NORM + 1
        usual[row:next_row] = _usual_norm(norms[:row:stride])
        row = next_row
    # The first rows have too few earlier rows to be compared with. They are compared with the usual norm of
    # those same rows, and only a huge norm counts as a spike.
    first_usual = usual[_FIRST_JUDGED_ROW]
    is_huge = norms[:_FIRST_JUDGED_ROW] > _HUGE_SIZE * max(1, first_usual)
    usual[:_FIRST_JUDGED_ROW] = np.where(is_huge, first_usual, np.inf)
    return usual


def _usual_norm(norms: Floats) -> float:
    """Return a high quantile of the norms that are neither 0 nor huge, or infinity if there are too few."""
    ascending = np.sort(norms[norms > 0])
    if len(ascending) < _FEWEST_USUAL_NORMS:
        return np.inf
    median = ascending[len(ascending) // 2]
    huge_norm = max(_LARGEST_USUAL_NORM, _HUGE_SIZE * median)
    ordinary = ascending[ascending < huge_norm]
    return float(ordinary[int(_USUAL_QUANTILE * len(ordinary))])
