"""Checks that there is something to learn from, and that it reaches the weights."""

from collections.abc import Iterator
from enum import Enum, auto

import numpy as np

from grpotop.analysis.health.check import Advice, Draft, check
from grpotop.analysis.health.evidence import Evidence, SkippedError
from grpotop.analysis.health.flat_groups import (
    FlatnessBasis,
    flatness,
    share_of_flat_groups,
    varies_within_groups,
)
from grpotop.analysis.health.track import Episode, Track, episode_to_report, lasting_severity
from grpotop.analysis.health.windows import mean_between, trailing_mean
from grpotop.analysis.knobs import own_setting
from grpotop.formatting import percent
from grpotop.interpret.vocabulary import names_the_outcome
from grpotop.model.finding import Kind, Severity
from grpotop.model.run import Run
from grpotop.model.series import EMPTY, Ints, Mask, Series
from grpotop.model.terms import Role
from grpotop.trainers.record import Knob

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

# The logged shares of all-wrong and all-right groups are used if their sum is more than this.
_CONCLUSIVE_SHARE = 0.5
# One of those two shares explains the flat groups if it is over this many times the other.
_DOMINANT_FACTOR = 3
# Without those shares, the mean score decides. In this lowest share of its range, it means "all wrong".
_POOR_SHARE_OF_RANGE = 0.25
# From this share of the best score, it means "all right".
_BEST_SHARE = 0.8
# A right answer usually scores 1. A run whose best score is below this may never have had one.
_LEAST_BEST_SCORE = 0.9
# A negative score counts as 0 if it is less than this share of the way from 0 to the worst score.
_NEAR_ZERO_SHARE = 0.1


class _Difficulty(Enum):
    """Why the answers in a group all score alike."""

    ALL_RIGHT = auto()
    ALL_WRONG = auto()
    UNKNOWN = auto()


_REWARD_LEVEL_WORDS = {
    _Difficulty.ALL_RIGHT: ", at about the best reward,",
    _Difficulty.ALL_WRONG: ", at a poor reward,",
    _Difficulty.UNKNOWN: ",",
}
_FLAT_ADVICE = {
    _Difficulty.ALL_RIGHT: Advice(
        "These prompts are solved: add harder ones, or stop.", never_higher=(Knob.LEARNING_RATE,)
    ),
    _Difficulty.ALL_WRONG: Advice(
        "No sample does well: check the scorer on real ones, or add easier prompts.",
        higher=(Knob.GROUP_SIZE, Knob.TEMPERATURE),
        never_higher=(Knob.LEARNING_RATE,),
    ),
    _Difficulty.UNKNOWN: Advice(
        "Read some groups, to see whether they are too easy, too hard, or all the same text. "
        "Drop such prompts.",
        higher=(Knob.GROUP_SIZE, Knob.TEMPERATURE),
        never_higher=(Knob.LEARNING_RATE,),
    ),
}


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
    if len(flat) < flat.window(_FLAT_FEWEST_STEPS):
        raise evidence.too_few_rows()
    episodes = _mostly_flat_episodes(flat, measured.basis)
    if not episodes:
        return

    episode = episode_to_report(episodes).backdated_above(_FLAT_ONSET_SHARE, flat.window(_FLAT_WINDOW_STEPS))
    difficulty = _difficulty(evidence.run, episode)
    is_a_guess = measured.basis is FlatnessBasis.GRADIENT
    is_solved = difficulty is _Difficulty.ALL_RIGHT
    severity = lasting_severity(episodes)
    if _is_wholly_flat_now(flat) and not is_a_guess and not is_solved:
        severity = Severity.CRITICAL
    message = _flat_message(episode, measured.basis, difficulty)
    yield Draft.of(episode, severity, message, _FLAT_ADVICE[difficulty])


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


def _flat_message(episode: Episode, basis: FlatnessBasis, difficulty: _Difficulty) -> str:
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


def _difficulty(run: Run, episode: Episode) -> _Difficulty:
    """Judge whether the flat groups of an episode were all right or all wrong."""
    wrong = _mean_in_later_half(episode, run.series(Role.ALL_WRONG))
    right = _mean_in_later_half(episode, run.series(Role.ALL_RIGHT))
    are_shares_conclusive = wrong + right > _CONCLUSIVE_SHARE
    if not are_shares_conclusive:
        return _difficulty_by_score(run, episode)
    if wrong > _DOMINANT_FACTOR * right:
        return _Difficulty.ALL_WRONG
    if right > _DOMINANT_FACTOR * wrong:
        return _Difficulty.ALL_RIGHT
    return _Difficulty.UNKNOWN


def _difficulty_by_score(run: Run, episode: Episode) -> _Difficulty:
    """Judge an episode's flat groups by where its score lay between the run's worst and best."""
    # Prefer a component such as accuracy, because a format reward can lift the total of a wrong answer.
    outcomes = [metric for name, metric in run.roles.components.items() if names_the_outcome(name)]
    if outcomes:
        scores = run.metrics[outcomes[0]].finite()
        best_single_scores = EMPTY
    else:
        scores = run.series(Role.REWARD).finite()
        best_single_scores = run.series(Role.REWARD_MAX).finite()
    if not scores:
        return _Difficulty.UNKNOWN
    worst = min(0.0, float(scores.values.min()))
    best = float(np.append(scores.values, best_single_scores.values).max())
    return _difficulty_at(_mean_in_later_half(episode, scores), worst, best)


def _difficulty_at(score: float, worst: float, best: float) -> _Difficulty:
    """Tell whether a mean score is that of right answers or of wrong ones, on a scale from worst to best."""
    if _NEAR_ZERO_SHARE * worst < score <= 0:
        # Where rewards are all penalties, a score near 0 is the best and does not mean "all wrong".
        return _Difficulty.UNKNOWN
    poor_score = max(0, worst + _POOR_SHARE_OF_RANGE * (best - worst))
    if score <= poor_score:
        return _Difficulty.ALL_WRONG
    if best >= _LEAST_BEST_SCORE and score >= _BEST_SHARE * best:
        return _Difficulty.ALL_RIGHT
    return _Difficulty.UNKNOWN


def _mean_in_later_half(episode: Episode, series: Series) -> float:
    """Return a series' mean over the later half of an episode's steps, or NaN if it has no value there."""
    middle_step = (episode.first_step + episode.last_step) // 2
    return mean_between(series, middle_step, episode.last_step)


_FROZEN_FEWEST_STEPS = 5
# The finding starts when the gradient is 0 in all of this many steps.
_FROZEN_WINDOW_STEPS = 9
# It continues while the gradient is 0 in this share of the window.
_STILL_FROZEN_SHARE = 0.7
# Its start is moved back to where more than this share of the rows had no gradient.
_FROZEN_ONSET_SHARE = 0.5
# A row that stands for several steps counts only if less than this share of its groups were flat.
_RARELY_FLAT_SHARE = 0.3
# From this share of cut-off answers, masking them is the likely cause.
_MASKED_SHARE = 0.9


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
    yield Draft.of(episode, severity, message, _frozen_advice(evidence))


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


def _frozen_advice(evidence: Evidence) -> Advice:
    """Advise on a zero gradient. Masking is the likely cause if nearly every answer is cut off."""
    truncation = evidence.optional(Role.TRUNCATION)
    may_be_masked = own_setting(evidence.run, Knob.MASK_TRUNCATED) is not False
    is_nearly_all_cut_off = truncation is not None and truncation.late_mean >= _MASKED_SHARE
    if is_nearly_all_cut_off and may_be_masked:
        return Advice(
            "Nearly every answer is cut off. If those are masked, no loss is left.", higher=(Knob.LENGTH_CAP,)
        )
    return Advice(
        "The weights are not changing. Check that some parameters require a gradient, such as an adapter's, "
        "and that nothing masks the whole loss.",
        never_higher=(Knob.LEARNING_RATE, Knob.GROUP_SIZE),
    )
