"""The check for a reward that has gone nowhere."""

from collections.abc import Iterator

import numpy as np

from grpotop.analysis.health.check import Advice, Draft, Witness, check
from grpotop.analysis.health.evidence import Evidence, SkippedError
from grpotop.analysis.health.track import START_STEPS, Track
from grpotop.analysis.noise import noise_so_far, standard_error, z_score
from grpotop.analysis.trend import shows_rise_so_far
from grpotop.formatting import number
from grpotop.model.finding import Kind, Severity
from grpotop.model.series import Floats
from grpotop.model.terms import Role

_FEWEST_STEPS = 40
# Progress is counted in standard errors. The finding starts when progress is below this.
_LITTLE_PROGRESS = 2
# The finding ends when progress reaches this.
_CLEAR_PROGRESS = 3.5
# Unsloth's RL guide advises waiting until this step for reward to move.
_PATIENCE_STEP_COUNT = 300
# After that wait, the note becomes a warning if the run has enough rows for this many steps, and its progress
# is below `_NO_PROGRESS`.
_WARNING_STEPS = 200
_NO_PROGRESS = 0.5
# A few unlucky first rows would make every later row look like progress. So this many standard errors are
# subtracted from the gain over the start.
_LUCK_OF_THE_START = 1
# A reward that never exceeds 1 has little room to improve once it reaches this.
_NEARLY_SOLVED = 0.85


@check(Kind.REWARD_NOT_IMPROVING, priority=20)
def reward_not_improving(evidence: Evidence) -> Iterator[Draft]:
    """Find a reward that has not risen beyond its noise. The finding goes away once it does."""
    reward = evidence.require(Role.REWARD, called="reward", steps=_FEWEST_STEPS)
    if evidence.validation_rose:
        return
    if evidence.is_reward_filtered:
        raise SkippedError("dynamic sampling drops solved groups, which keeps the training reward level")
    counts = np.arange(1, len(reward) + 1)
    progress = _progress_scores(reward)
    is_unclear = progress < _CLEAR_PROGRESS
    has_enough_rows = counts >= reward.rows_needed(_FEWEST_STEPS)
    if not reward.is_sustained_now(
        has_enough_rows & (progress < _LITTLE_PROGRESS), continues_while=is_unclear
    ):
        return

    is_overdue = (counts >= reward.window(_WARNING_STEPS)) & (
        reward.steps - reward.step(0) >= _PATIENCE_STEP_COUNT
    )
    is_stuck = reward.is_sustained_now(is_overdue & (progress < _NO_PROGRESS), continues_while=is_unclear)
    message = (
        f"Reward has not improved beyond its noise: {number(reward.early_mean, 3)} at the start, "
        f"{number(reward.late_mean, 3)} in the last tenth, with single rows off by {number(reward.noise, 2)}"
    )
    severity = Severity.NOTE
    if is_stuck and not _is_nearly_solved(reward):
        severity = Severity.WARNING
    yield Draft.of(reward.all_rows, severity, message, _advice(reward))


def _progress_scores(reward: Track) -> Floats:
    """Return, at each row, how much reward has improved so far, in standard errors.

    That is the larger of two z-scores: the slope's, and that of the mean gain over the first rows. The gain
    is needed because a quick climb and then a long plateau has little slope. The score is infinite wherever a
    chart's title would show a rise, so that this check never contradicts the chart.
    """
    values = reward.values
    start_rows = reward.window(START_STEPS)
    start = float(values[:start_rows].mean())
    later_rows = np.maximum(1, np.arange(1, len(values) + 1) - start_rows)
    gain: Floats = (values - start).cumsum() / later_rows
    error = standard_error(noise_so_far(values), start_rows, later_rows)
    scores: Floats = np.maximum(reward.slope_scores, z_score(gain, error, start) - _LUCK_OF_THE_START)
    scores[shows_rise_so_far(values)] = np.inf
    return scores


def _is_nearly_solved(reward: Track) -> bool:
    return reward.late_mean >= _NEARLY_SOLVED and bool(reward.values.max() <= 1)


def _advice(reward: Track) -> Advice:
    if _is_nearly_solved(reward):
        return Advice("It is already near 1, so it may have little room to rise.")
    return Advice(
        "Check that the reward tells good samples from bad.",
        told_by=(Witness.SAMPLES, Witness.SAMPLER_GAP, Witness.KL),
    )
