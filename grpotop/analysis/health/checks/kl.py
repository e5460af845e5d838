"""The check on the KL divergence from the reference model.

KL can go wrong in three ways: it is high from the start, its level leaps, or single rows overflow.
"""

from collections.abc import Iterator

import numpy as np

from grpotop.analysis.health.check import Advice, Draft, Harm, Witness, check
from grpotop.analysis.health.evidence import Evidence
from grpotop.analysis.health.track import Episode, Track
from grpotop.analysis.windows import delayed, first_true, trailing_median
from grpotop.formatting import count, number
from grpotop.interpret.trainer import trainer_of
from grpotop.model.finding import Kind, Severity
from grpotop.model.series import Floats, Mask, median
from grpotop.model.terms import Role

# In a run with fewer steps than this, the check is skipped and not passed if it finds nothing.
_STEPS_TO_PASS = 9

# The KL thresholds below are for one token. Where a trainer sums KL over an answer, they are multiplied by
# this. The functions get that multiplier as `scale`.
_TOKENS_PER_ANSWER = 100
# A jump is reported only if it reaches this level.
_NOTABLE_KL = 0.5
# A jump is over when KL falls below this level.
_STILL_NOTABLE_KL = 0.25
# From this level, KL deserves a warning even though reward has not fallen.
_HIGH_KL = 2
# From this level, KL is reported even if it rose slowly, provided that it is `_JUMP_FACTOR` times its start.
_EXTREME_KL = 5
# Single rows are reported if this many reach `_SPIKE_KL`, or if any reaches `_LONE_SPIKE_KL`.
_FEWEST_SPIKES = 3
_SPIKE_KL = 100
_LONE_SPIKE_KL = 10_000
# A finding about spikes is active while a spike is among this many last rows.
_RECENT_ROWS = 10
# The KL that is usual between spikes is measured on about this many rows, for speed.
_ROWS_FOR_USUAL_KL = 2048

# KL is high from the start if this many first rows are all high.
_OPENING_ROWS = 3
# The first row must be within this many logging intervals of step 0, which rules out a resumed run.
_OPENING_INTERVALS = 2

# The current level of KL is the median over this many steps.
_LEVEL_STEPS = 5
# The usual level is the median over this many steps.
_USUAL_STEPS = 21
# The current level is compared with both medians as they were this many steps earlier.
_LAG_STEPS = 9
# In a jump, the current level is this many times the lower of those two earlier medians.
_JUMP_FACTOR = 10
# It must also be over this many times the usual level. Otherwise the end of a brief dip would be a jump.
_LEAST_FACTOR_OVER_USUAL = 5
# A jump continues while either the current level or the median over this many steps is high.
_SLOW_STEPS = 15
# A harmless jump is over once KL is down to this share of its peak.
_SHARE_LEFT_WHEN_OVER = 1 / 4
# In "KL jumped from A to B", A is the median of up to this many rows before the jump.
_ROWS_BEFORE_A_JUMP = 30
# A jump begins at the first row that has gone this share of the way from A to B.
_ONSET_SHARE = 0.1
# B is the median of the jump's levels that reach this share of its peak.
_PLATEAU_SHARE = 1 / 3


@check(Kind.KL_BLOWUP, priority=80, companions={Kind.GRAD_SPIKE, Kind.ENTROPY_EXPLOSION})
def kl_blowup(evidence: Evidence) -> Iterator[Draft]:
    """Find a KL that is high from the start, leaps or overflows, and report the most severe of these."""
    kl = evidence.require(Role.KL, called="KL", steps=1)
    scale = 1  # Every level of KL in this module is multiplied by this.
    if kl.metric == trainer_of(evidence.run).summed_kl:
        scale = _TOKENS_PER_ANSWER
    drafts = [
        *_high_from_the_start(kl, scale),
        *_jump(evidence, kl, scale),
        *_spikes(evidence, kl.metric, scale),
    ]
    if drafts:
        yield max(drafts, key=lambda draft: draft.severity)
    elif len(kl) < kl.window(_STEPS_TO_PASS):
        raise evidence.too_few_rows()


def _high_from_the_start(kl: Track, scale: int) -> Iterator[Draft]:
    """Find a KL that is high before any update could have moved the policy from the reference."""
    opening = kl.values[:_OPENING_ROWS]
    shows_the_start = kl.step(0) <= _OPENING_INTERVALS * kl.logging_interval
    if not shows_the_start or opening.min() < _HIGH_KL * scale:
        return
    has_come_down = trailing_median(kl.values, _OPENING_ROWS) < _NOTABLE_KL * scale
    episode = kl.all_rows
    if has_come_down.any():
        episode = Episode(kl, 0, first_true(has_come_down) - 1)
    level = number(median(opening), 2)
    if kl.step(0) <= 1:
        message = f"KL is {level} from the first step, where it should be about 0"
        advice = Advice(
            "The reference is not the model that training began with. Check its weights, its precision, and "
            "whether an adapter is switched off for it."
        )
    else:
        message = f"KL is already {level} in the first row, at step {kl.step(0)}"
        advice = Advice(
            "Either the first updates moved the policy that far, or the reference is not the model that "
            "training began with. The KL of step 1 would tell which, so log that step."
        )
    yield Draft.of(episode, Severity.WARNING, message, advice)


def _jump(evidence: Evidence, kl: Track, scale: int) -> Iterator[Draft]:
    """Find a sudden rise in KL. Report the highest during which reward fell, or else the highest of all."""
    width = kl.window(_LEVEL_STEPS)
    level = trailing_median(kl.values, width)
    slow_level = trailing_median(kl.values, kl.window(_SLOW_STEPS))
    is_raised = np.fmax(level, slow_level) >= _STILL_NOTABLE_KL * scale
    episodes = kl.sustained(_has_jumped(kl, level, scale), continues_while=is_raised)
    if not episodes:
        return

    harmful = [episode for episode in episodes if evidence.reward_fell_with(episode.with_first_window(width))]
    episode = max(harmful or episodes, key=lambda episode: level[episode.rows].max())
    levels = level[episode.rows]
    peak = float(levels.max())
    reached = median(levels[levels >= _PLATEAU_SHARE * peak])
    harm = _rate_jump(evidence, episode.with_first_window(width), peak / scale, level[-1] / scale)
    if harm.severity is Severity.NOTE:  # A harmless jump is over once most of it has passed.
        high_rows = np.flatnonzero(slow_level[: episode.last + 1] >= _SHARE_LEFT_WHEN_OVER * peak)
        episode = Episode(kl, episode.first, int(high_rows.max(initial=episode.first)))
    yield _jump_draft(episode, width, reached, harm)


def _rate_jump(evidence: Evidence, episode: Episode, peak_kl: float, latest_kl: float) -> Harm:
    """Rate a jump by how reward moved during it, and by its peak and latest KL for one token."""
    if evidence.reward_fell_with(episode):
        if episode.is_active:
            return Harm(Severity.CRITICAL, ", and reward fell")
        return Harm(Severity.WARNING, ", and reward fell")
    if evidence.reward_rose_with(episode):
        if peak_kl >= _HIGH_KL and latest_kl >= _HIGH_KL:
            return Harm(Severity.WARNING, ", and reward went on rising")
        return Harm(Severity.NOTE, ", and reward went on rising")
    if peak_kl >= _HIGH_KL:
        return Harm(Severity.WARNING)
    return Harm(Severity.NOTE)


def _has_jumped(kl: Track, level: Floats, scale: int) -> Mask:
    """Tell at each row whether KL's `level` is many times what it was just before, or is extreme."""
    lag = kl.window(_LAG_STEPS)
    usual = delayed(trailing_median(kl.values, kl.window(_USUAL_STEPS)), lag)
    earlier = np.fmin(usual, delayed(level, lag))
    is_sudden = (level >= _NOTABLE_KL * scale) & (level >= _JUMP_FACTOR * earlier)
    # In a run's first rows there is no usual level yet, and a comparison with NaN is false.
    is_back_to_usual = level <= _LEAST_FACTOR_OVER_USUAL * usual
    start = min(kl.start_level, float(kl.values[0]))
    is_extreme = level >= max(_EXTREME_KL * scale, _JUMP_FACTOR * start)
    has_jumped: Mask = (is_sudden & ~is_back_to_usual) | is_extreme
    return has_jumped


def _jump_draft(episode: Episode, width: int, reached: float, harm: Harm) -> Draft:
    """Date the start of a jump to the level `reached`, and write its message and advice.

    `width` is the number of rows in the trailing median that detected the jump.
    """
    kl = episode.track
    earliest = max(0, episode.first - _ROWS_BEFORE_A_JUMP)
    end = max(1, episode.with_first_window(width).first)
    before = median(kl.values[earliest:end])
    if reached < 2 * before:
        # KL crept up and did not jump, so the finding starts where KL first reached half of this level.
        episode = episode.starting_at(first_true(kl.values >= reached / 2))
        message = f"KL has been about {number(reached, 2)} since step {episode.first_step}"
    else:
        episode = episode.backdated(width).from_first_where(
            kl.values >= before + _ONSET_SHARE * (reached - before)
        )
        message = (
            f"KL jumped from {number(before, 2)} to {number(reached, 2)} around step {episode.first_step}"
        )

    if harm.severity is Severity.NOTE:
        advice = Advice("The policy has moved away from the reference. That matters only if reward suffers.")
    else:
        advice = Advice(
            "The policy has moved far from the reference. Read some recent samples.",
            told_by=(Witness.SAMPLES, Witness.SAMPLER_GAP),
        )
    return Draft.of(episode, harm.severity, message + harm.effect, advice)


def _spikes(evidence: Evidence, metric: str, scale: int) -> Iterator[Draft]:
    """Find single rows of enormous KL."""
    kl = evidence.run.metrics[metric].finite()  # A track would clip the largest values.
    spike_rows = np.flatnonzero(kl.values >= _SPIKE_KL * scale)
    top = int(kl.values.argmax())
    if len(spike_rows) < _FEWEST_SPIKES and kl.values[top] < _LONE_SPIKE_KL * scale:
        return
    stride = len(kl) // _ROWS_FOR_USUAL_KL + 1
    usual = median(kl.values[::stride])
    message = (
        f"KL reached {number(kl.values[top], 2)} at step {kl.steps[top]}, where {number(usual, 2)} is usual"
    )
    if len(spike_rows) > 1:
        message += f", and passed {number(_SPIKE_KL * scale)} in {count(len(spike_rows), 'row')}"
    yield Draft(
        metric=metric,
        start_step=int(kl.steps[spike_rows[0]]),
        end_step=int(kl.steps[spike_rows[-1]]),
        active=bool(spike_rows[-1] >= len(kl) - _RECENT_ROWS),
        severity=Severity.WARNING,
        message=message,
        advice=Advice(
            "A few tokens overflow the KL estimator, and such a step follows the penalty and not the reward. "
            "Clamp the log-ratio, or drop the penalty.",
        ),
    )
