"""Checks that there is something to learn from, and that it reaches the weights."""

from collections.abc import Iterator

import numpy as np

from grpotop.analysis.health.check import Advice, Draft, Witness, check
from grpotop.analysis.health.difficulty import Difficulty, difficulty_of
from grpotop.analysis.health.evidence import Evidence, SkippedError
from grpotop.analysis.health.flat_groups import (
    FlatnessBasis,
    flatness,
    share_of_flat_groups,
    varies_within_groups,
)
from grpotop.analysis.health.track import Episode, Track, episode_to_report, lasting_severity
from grpotop.analysis.windows import trailing_mean
from grpotop.formatting import percent
from grpotop.model.finding import Kind, Severity
from grpotop.model.run import Run
from grpotop.model.series import Ints, Mask, Series
from grpotop.model.terms import Role

_FLAT_FEWEST_STEPS = 9
# The share of flat groups is averaged over this many steps.
_FLAT_WINDOW_STEPS = 39
# The finding starts when this share of the groups are flat.
_FLAT_SHARE_OF_GROUPS = 0.8
# Where only whole steps are known to be flat, this share of steps starts it. The limit is lower because a
# step with only flat groups is stronger evidence than one flat group.
_FLAT_SHARE_OF_STEPS = 0.7
# The finding ends when the share is this far below the limit that started it.
_FLAT_RECOVERY = 0.2
# The finding's start is moved back to where the share rose above this.
_FLAT_ONSET_SHARE = 0.6
# Over this shorter window, only a complete lack of signal counts. That can be critical.
_ALL_FLAT_WINDOW_STEPS = 19
# The lack of signal is complete from this share of flat groups, until it is below `_STILL_ALL_FLAT_SHARE`.
_ALL_FLAT_SHARE = 0.98
_STILL_ALL_FLAT_SHARE = 0.9

_REWARD_LEVEL_WORDS = {
    Difficulty.ALL_RIGHT: ", at about the best reward,",
    Difficulty.ALL_WRONG: ", at a poor reward,",
    Difficulty.UNKNOWN: ",",
}
_READ_SOME_GROUPS = Advice(
    "Read some groups, to see whether their answers are all right, all wrong or all the same text.",
    told_by=(Witness.SAMPLES,),
)


@check(
    Kind.ZERO_ADVANTAGE,
    priority=60,
    companions={
        Kind.SATURATED_COMPONENT,
        Kind.DEAD_COMPONENT,
        Kind.ENTROPY_COLLAPSE,
        Kind.REWARD_NOT_IMPROVING,
    },
)
def zero_advantage(evidence: Evidence) -> Iterator[Draft]:
    """Find that most groups have equal rewards. It is critical if all do, unless the prompts are solved."""
    measured = flatness(evidence.run)
    flat = Track.of(measured.metric, measured.series)
    if len(flat) >= flat.window(_FLAT_FEWEST_STEPS):
        episodes = _mostly_flat_episodes(flat, measured.basis)
    elif evidence.has_held_throughout(flat, flat.values >= _ALL_FLAT_SHARE, steps=_FLAT_FEWEST_STEPS):
        episodes = [flat.all_rows]
    else:
        raise evidence.too_few_rows()
    if not episodes:
        return

    episode = episode_to_report(episodes).backdated_above(_FLAT_ONSET_SHARE, flat.window(_FLAT_WINDOW_STEPS))
    difficulty = difficulty_of(evidence.run, episode.first_step, episode.last_step)
    is_a_guess = measured.basis is FlatnessBasis.GRADIENT
    is_solved = difficulty is Difficulty.ALL_RIGHT
    severity = lasting_severity(episodes)
    if _is_wholly_flat_now(flat) and not is_a_guess and not is_solved:
        severity = Severity.CRITICAL
    message = _flat_message(episode, measured.basis, difficulty)
    yield Draft.of(episode, severity, message, _READ_SOME_GROUPS)


def _mostly_flat_episodes(flat: Track, basis: FlatnessBasis) -> list[Episode]:
    """Find the episodes in which most groups were flat over a long window, or all were over a short one."""
    limit = _FLAT_SHARE_OF_STEPS
    if basis is FlatnessBasis.GROUPS:
        limit = _FLAT_SHARE_OF_GROUPS
    short_width = flat.window(_ALL_FLAT_WINDOW_STEPS)
    needed_share = np.full(len(flat), limit)
    needed_share[:short_width] = _ALL_FLAT_SHARE  # So few rows could be mostly flat by chance.

    share = trailing_mean(
        flat.values, flat.window(_FLAT_WINDOW_STEPS), min_rows=flat.window(_FLAT_FEWEST_STEPS)
    )
    is_wholly_flat = trailing_mean(flat.values, short_width) >= _ALL_FLAT_SHARE
    return flat.sustained(
        (share >= needed_share) | is_wholly_flat, continues_while=share >= limit - _FLAT_RECOVERY
    )


def _is_wholly_flat_now(flat: Track) -> bool:
    """Tell whether practically every group has been flat in the latest steps."""
    share = trailing_mean(flat.values, flat.window(_ALL_FLAT_WINDOW_STEPS))
    return flat.is_sustained_now(share >= _ALL_FLAT_SHARE, continues_while=share >= _STILL_ALL_FLAT_SHARE)


def _flat_message(episode: Episode, basis: FlatnessBasis, difficulty: Difficulty) -> str:
    counted = "steps"
    if basis is FlatnessBasis.GROUPS:
        counted = "groups"
    subject = f"{episode.steps_text}, {percent(episode.mean, 2)} of {counted}"
    if basis is FlatnessBasis.GRADIENT:
        return (
            f"{subject} had about the gradient that the KL penalty alone gives, "
            "so their groups were probably flat"
        )
    return f"{subject} had equal rewards throughout{_REWARD_LEVEL_WORDS[difficulty]} and so taught nothing"


_FROZEN_FEWEST_STEPS = 5
# The finding starts when the gradient is 0 in all of this many steps.
_FROZEN_WINDOW_STEPS = 9
# It continues while the gradient is 0 in this share of the window.
_STILL_FROZEN_SHARE = 0.7
# Its start is moved back to where more than this share of the rows had no gradient.
_FROZEN_ONSET_SHARE = 0.5
# A row that stands for several steps counts only if less than this share of its groups were flat.
_RARELY_FLAT_SHARE = 0.3


@check(Kind.NO_GRADIENT, priority=70, companions={Kind.REWARD_NOT_IMPROVING})
def no_gradient(evidence: Evidence) -> Iterator[Draft]:
    """Find a gradient that is exactly 0 at steps whose rewards vary within groups."""
    frozen = _zero_gradient_track(evidence)
    width = frozen.window(_FROZEN_WINDOW_STEPS)
    share = trailing_mean(frozen.values, width, min_rows=frozen.window(_FROZEN_FEWEST_STEPS))
    episodes = frozen.sustained(share == 1, continues_while=share >= _STILL_FROZEN_SHARE)
    if not episodes:
        return
    episode = episode_to_report(episodes).backdated_above(_FROZEN_ONSET_SHARE, width)
    severity = lasting_severity(episodes)
    if episode.is_active:
        severity = Severity.CRITICAL
    message = f"{episode.steps_text}, the gradient was exactly 0 although rewards varied"
    yield Draft.of(
        episode,
        severity,
        message,
        Advice("Those steps did not change the weights.", told_by=(Witness.SAMPLES, Witness.SAMPLER_GAP)),
    )


def _zero_gradient_track(evidence: Evidence) -> Track:
    """Return a track that is 1 where the gradient norm was 0, and 0 elsewhere.

    It has only the steps whose rewards varied within groups, since only those should have had a gradient.
    """
    run = evidence.run
    track = evidence.require(Role.GRAD_NORM, called="gradient norm", steps=_FROZEN_FEWEST_STEPS)
    norms = run.metrics[track.metric]
    has_signal = varies_within_groups(run, norms.steps)
    if not has_signal.any():
        raise SkippedError("nothing shows that rewards vary within groups")
    if track.logging_interval > 1 and track.values.any():
        # Each row stands for several steps but has the norm of only the last, which may be flat by chance.
        has_signal &= _is_rarely_flat(run, norms.steps)
    norms = norms[has_signal]
    return Track.of(track.metric, Series(norms.steps, (norms.values == 0).astype(float)))


def _is_rarely_flat(run: Run, steps: Ints) -> Mask:
    """Tell at each of `steps` whether the share of flat groups is known, and is small."""
    groups = share_of_flat_groups(run)
    if groups is None:
        return np.zeros(len(steps), bool)
    return groups.series.values_at(steps, np.nan) < _RARELY_FLAT_SHARE
