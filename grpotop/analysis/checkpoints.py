"""Which of a run's checkpoints can be used, which are sound, and how each one scores."""

import math

import numpy as np
from msgspec import Struct

from grpotop.analysis.noise import noise, standard_error
from grpotop.analysis.trend import tame
from grpotop.analysis.validation import Score
from grpotop.formatting import number
from grpotop.interpret.trainer import positive_run_setting
from grpotop.model.finding import Kind, Severity
from grpotop.model.health import Health
from grpotop.model.run import Checkpoint, Run
from grpotop.model.series import Series, median
from grpotop.model.terms import Role
from grpotop.trainers.hugging_face import saves_by_steps
from grpotop.trainers.record import Knob

# A checkpoint's training reward is the mean of a window of rows around its step. The window is a twentieth of
# the run, widened to five rows if that is no more than a quarter of the run. This is our own choice.
_WINDOWS_IN_A_RUN = 20
_FEWEST_ROWS_IN_A_WINDOW = 5
_FEWEST_WINDOWS_IN_A_RUN = 4
# An estimate is shown with a digit fewer than a measured score.
_ESTIMATE_DIGITS = 3


class ScoredCheckpoint(Struct, frozen=True):
    checkpoint: Checkpoint
    evaluation: float | None = None
    """The validation score that was logged at the checkpoint's step."""
    estimate: float | None = None
    """The score interpolated from nearby evaluations, if the checkpoint's step was not evaluated."""
    reward: float | None = None
    """The mean training reward of the rows around its step."""

    @property
    def validation(self) -> float | None:
        """Return the validation score, whether it is measured or estimated."""
        return self.estimate if self.evaluation is None else self.evaluation

    @property
    def validation_text(self) -> str:
        """Write the validation score, with `~` before an estimate."""
        if self.evaluation is not None:
            return number(self.evaluation)
        if self.estimate is not None:
            return f"~{number(self.estimate, _ESTIMATE_DIGITS)}"
        return ""


def usable_checkpoints(run: Run) -> list[Checkpoint]:
    """List the checkpoints of the current launch that have their weights.

    If no checkpoint on disk has weights, the folder is probably a copy made without them. All the checkpoints
    of the current launch are then listed.
    """
    on_disk = run.checkpoints or ()
    of_this_launch = own_checkpoints(run)
    if not any(checkpoint.has_weights for checkpoint in on_disk):
        return of_this_launch
    return [checkpoint for checkpoint in of_this_launch if checkpoint.has_weights]


def own_checkpoints(run: Run) -> list[Checkpoint]:
    """List the checkpoints that the run's rows describe, which leaves out those of an abandoned launch."""
    return [checkpoint for checkpoint in run.checkpoints or () if not checkpoint.is_stale]


def last_before(run: Run, step: int) -> Checkpoint | None:
    """Find the last usable checkpoint from before a step."""
    earlier = [checkpoint for checkpoint in usable_checkpoints(run) if checkpoint.step < step]
    return earlier[-1] if earlier else None


def saves_none_before(run: Run, step: int) -> bool:
    """Tell whether the run's settings show that it saved no checkpoint before a step."""
    if run.checkpoints and run.checkpoints[0].step < step:
        return False
    interval = positive_run_setting(run, Knob.SAVE_INTERVAL)
    if interval is None or not saves_by_steps(run.settings) or run.restarts:
        return False
    return step <= interval


def sound_checkpoints(run: Run) -> list[Checkpoint]:
    """List the usable checkpoints, except those saved after lasting trouble began or in a collapse."""
    return [checkpoint for checkpoint in usable_checkpoints(run) if _is_sound(checkpoint.step, run.health)]


def _is_sound(step: int, health: Health) -> bool:
    # Every checkpoint from `unsound_from` on is ruled out whatever its score, because reward hacking can
    # raise the validation reward too.
    if health.unsound_from is not None and step >= health.unsound_from:
        return False
    for finding in health.findings:
        is_collapse = finding.kind is Kind.REWARD_COLLAPSE and finding.severity > Severity.NOTE
        if is_collapse and finding.start_step <= step <= finding.end_step:
            return False
    return True


def score_checkpoint(checkpoint: Checkpoint, run: Run, validation: Score | None) -> ScoredCheckpoint:
    """Look up a checkpoint's training reward and its validation score."""
    if checkpoint.is_stale:
        return ScoredCheckpoint(checkpoint)  # The metrics at its step are about another launch.
    reward = _mean_around(run.series(Role.REWARD), checkpoint.step)
    if validation is None:
        return ScoredCheckpoint(checkpoint, reward=reward)
    evaluation = validation.series.at(checkpoint.step)
    if evaluation is None:
        estimate = _estimated_score(validation.series.finite(), checkpoint.step)
        return ScoredCheckpoint(checkpoint, estimate=estimate, reward=reward)
    if not math.isfinite(evaluation):
        return ScoredCheckpoint(checkpoint, reward=reward)
    return ScoredCheckpoint(checkpoint, evaluation=evaluation, reward=reward)


def _estimated_score(scores: Series, step: int) -> float | None:
    """Estimate the score at `step` by interpolating between the evaluations, or return None.

    A step up to one evaluation interval before the first evaluation or after the last gets that one's score.
    """
    if len(scores) < 2:
        return None
    interval = median(np.diff(scores.steps))
    if not scores.first_step - interval <= step <= scores.last_step + interval:
        return None
    return float(np.interp(step, scores.steps, tame(scores.values)))


def _mean_around(reward: Series, step: int) -> float | None:
    """Average the window of rows around a step. Return None if the log ends more than a row before it."""
    if not len(reward) or step > _next_row_step(reward):
        return None
    window_rows = _window_rows(reward)
    centred_start = int(reward.steps.searchsorted(step)) - window_rows // 2
    last_start = len(reward) - window_rows
    start = max(0, min(centred_start, last_start))
    window = reward[start : start + window_rows].finite()
    if not len(window):
        return None
    return float(tame(window.values).mean())


def _next_row_step(series: Series) -> int:
    """Predict the step of a series' next row from the gap between its last two."""
    if len(series) < 2:
        return series.last_step
    last_gap = series.last_step - int(series.steps[-2])
    return series.last_step + last_gap


def _window_rows(reward: Series) -> int:
    wanted_rows = max(_FEWEST_ROWS_IN_A_WINDOW, len(reward) // _WINDOWS_IN_A_RUN)
    most_rows = max(1, len(reward) // _FEWEST_WINDOWS_IN_A_RUN)
    return min(wanted_rows, most_rows)


def smoothed_reward_noise(run: Run) -> float:
    """Estimate the standard deviation of the training reward that a checkpoint is given."""
    reward = run.series(Role.REWARD)
    row_noise = noise(tame(reward.finite().values))
    return float(standard_error(row_noise, _window_rows(reward)))
