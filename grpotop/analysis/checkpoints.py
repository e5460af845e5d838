"""Which of a run's checkpoints to keep, and which to resume from."""

import math
import sys
from dataclasses import dataclass

import numpy as np

from grpotop.analysis.noise import noise, score_noise
from grpotop.analysis.trend import tame
from grpotop.analysis.validation import Score, lead_is_noise, validation_score
from grpotop.formatting import count, number
from grpotop.interpret.trainer import trainer_of
from grpotop.model.finding import Health, Kind, Severity
from grpotop.model.run import Checkpoint, Run
from grpotop.model.series import Series
from grpotop.model.terms import Role

_NO_WEIGHTS = "No checkpoint has weights on disk, so they are ranked though none can be loaded."


@dataclass(frozen=True)
class Scored:
    checkpoint: Checkpoint
    evaluation: float | None = None
    """The validation score at its own step."""
    estimate: float | None = None
    """Where it has none, the score that the evaluations beside it suggest."""
    reward: float | None = None
    """The mean of the rows round its step."""

    @property
    def validation(self) -> float | None:
        return self.estimate if self.evaluation is None else self.evaluation

    @property
    def validation_text(self) -> str:
        if self.validation is None:
            return ""
        return f"~{number(self.validation, 3)}" if self.evaluation is None else number(self.validation)


@dataclass(frozen=True)
class Ranking:
    rows: tuple[Scored, ...] = ()
    best: Checkpoint | None = None
    last_sound: Checkpoint | None = None
    by_validation: bool = False
    is_within_noise: bool | None = None
    """Of the best one's lead. None where that cannot be told."""
    has_warning: bool = False
    """Whether the verdict says something that whoever uses the best one should know."""
    verdict: str = ""

    def remark(self, checkpoint: Checkpoint) -> str:
        if checkpoint.is_stale:
            return "of an earlier launch"
        remarks = [mark.replace("_", " ") for mark in self.marks(checkpoint)]
        if not checkpoint.has_weights and any(row.checkpoint.has_weights for row in self.rows):
            remarks.append("no weights")
        return ", ".join(remarks)

    def marks(self, checkpoint: Checkpoint) -> list[str]:
        return [
            name for name, one in (("best", self.best), ("last_sound", self.last_sound)) if one == checkpoint
        ]


@dataclass(frozen=True)
class _Measure:
    """What the checkpoints are ranked by."""

    scores: dict[Checkpoint, float]
    description: str
    deviation: float
    by_validation: bool


def usable_checkpoints(run: Run) -> list[Checkpoint]:
    """List those of this launch that can be loaded. Where none on disk has weights, that rules out none."""
    checkpoints = run.checkpoints or ()
    any_has_weights = any(one.has_weights for one in checkpoints)
    return [one for one in checkpoints if not one.is_stale and (one.has_weights or not any_has_weights)]


def last_before(run: Run, step: int) -> Checkpoint | None:
    earlier = [one for one in usable_checkpoints(run) if one.step < step]
    return earlier[-1] if earlier else None


def ranking(run: Run) -> Ranking:
    """Score a run's checkpoints, and choose the best of those that are usable and sound."""
    score = validation_score(run)
    rows = tuple(_scored(checkpoint, run, score) for checkpoint in run.checkpoints or ())
    # A hack raises the validation reward too, so no score can speak for what came after the trouble began.
    unsound_from = run.health.unsound_from
    sound = [one for one in usable_checkpoints(run) if _is_sound(one, run.health)]
    last_sound = sound[-1] if sound and unsound_from is not None else None
    measure = _measure_for([row for row in rows if row.checkpoint in sound], run, score)
    if not measure.scores:
        return Ranking(rows, last_sound=last_sound, verdict=_why_none_is_best(run, sound))

    scores = measure.scores
    best, *others = sorted(scores, key=lambda one: (-scores[one], one.step))
    among = " of the sound ones" if len(sound) < len(usable_checkpoints(run)) else ""
    sentences = [f"{best.path.name} is the best{among} on disk, by {measure.description}."]
    is_within_noise = None
    if others:
        lead = scores[best] - scores[others[0]]
        if math.isfinite(measure.deviation):
            is_within_noise = lead_is_noise(lead, measure.deviation)
        sentences.append(_lead_text(lead, others[0].step, is_within_noise=is_within_noise))
    if len(scores) < len(sound):
        sentences.append(
            f"It was not compared with {count(len(sound) - len(scores), 'checkpoint')} with no usable score."
        )
    if score:
        sentences.append(_better_step_text(score.series.finite(), best, run))
    warnings = _warnings(run, best, last_sound)
    if measure.by_validation and score and score.series.at(best.step) is None:
        warnings.insert(
            0, "It was not validated itself, so its score is estimated from the nearest evaluations."
        )
    sentences += warnings
    if run.ending and not last_sound and (latest := last_before(run, sys.maxsize)):
        sentences.append(f"To resume, {latest.path.name} is the latest.")
    verdict = " ".join(filter(None, sentences))
    return Ranking(rows, best, last_sound, measure.by_validation, is_within_noise, bool(warnings), verdict)


def _is_sound(checkpoint: Checkpoint, health: Health) -> bool:
    """Say whether a checkpoint is from before any lasting trouble, and outside any past collapse."""
    if health.unsound_from is not None and checkpoint.step >= health.unsound_from:
        return False
    collapses = (one for one in health.alarms if one.kind is Kind.REWARD_COLLAPSE)
    return not any(one.start_step <= checkpoint.step <= one.end_step for one in collapses)


def _scored(checkpoint: Checkpoint, run: Run, score: Score | None) -> Scored:
    if checkpoint.is_stale:
        return Scored(checkpoint)
    reward = _mean_around(run.series(Role.REWARD), checkpoint.step)
    if not score:
        return Scored(checkpoint, reward=reward)
    evaluation = score.series.at(checkpoint.step)
    if evaluation is not None:
        return Scored(checkpoint, evaluation=_finite(evaluation), reward=reward)
    return Scored(
        checkpoint, estimate=_estimated_score(score.series.finite(), checkpoint.step), reward=reward
    )


def _estimated_score(scores: Series, step: int) -> float | None:
    """Interpolate between evaluations. The first and the last also stand for steps within one interval."""
    if len(scores) < 2:
        return None
    interval = float(np.median(np.diff(scores.steps)))
    if not scores.first_step - interval <= step <= scores.last_step + interval:
        return None
    return float(np.interp(step, scores.steps, tame(scores.values)))


def _measure_for(rows: list[Scored], run: Run, score: Score | None) -> _Measure:
    """Rank by validation where two checkpoints, or the only one, have a score. Else by training reward."""
    validated = {row.checkpoint: row.validation for row in rows if row.validation is not None}
    if score and validated and len(validated) >= min(2, len(rows)):
        deviation = score_noise(tame(score.series.finite().values))
        return _Measure(validated, f"validation ({score.label})", deviation, by_validation=True)
    reward = run.series(Role.REWARD)
    lack = "too few checkpoints were validated" if score else "no validation score is logged"
    # Once validation declines, a higher training reward is no recommendation.
    declines = (one.start_step for one in run.health.findings if one.kind is Kind.EVAL_DECLINE)
    declined_after = min(declines, default=sys.maxsize)
    rows = [row for row in rows if row.checkpoint.step <= declined_after] or rows
    return _Measure(
        scores={row.checkpoint: row.reward for row in rows if row.reward is not None},
        description=f"smoothed training reward, as {lack}",
        deviation=noise(tame(reward.finite().values)) / math.sqrt(_width(reward)),
        by_validation=False,
    )


def _why_none_is_best(run: Run, sound: list[Checkpoint]) -> str:
    if not run.checkpoints:
        trainer = trainer_of(run)
        if trainer.checkpoints.remote_list:
            listing = trainer.checkpoints.remote_list
            return f"{trainer.name} keeps checkpoints on its server, and lists them in {listing}."
        return "No checkpoint was found on disk."
    if all(one.is_stale for one in run.checkpoints):
        return "Every checkpoint on disk is of an earlier launch."
    if not usable_checkpoints(run):
        return "No checkpoint of this launch has its weights on disk."
    if not sound and run.health.unsound_from is None:
        return "No checkpoint is sound: each was saved while the reward had collapsed."
    if not sound:
        return f"No checkpoint is sound: {_trouble_text(run)}, and none from before that can be loaded."
    return "No checkpoint has a score at its step."


def _trouble_text(run: Run) -> str:
    step = run.health.unsound_from
    kinds = (finding.kind.value for finding in run.health.findings if finding.start_step == step)
    return f"{next(kinds, 'trouble')} began at step {step}"


def _lead_text(lead: float, runner_up: int, *, is_within_noise: bool | None) -> str:
    if not lead:
        return f"It ties with step {runner_up}."
    if is_within_noise is None:
        return "There are too few evaluations to tell its lead from noise."
    return (
        f"Its lead of {number(lead, 2)} over step {runner_up} is "
        f"{'within' if is_within_noise else 'beyond'} noise."
    )


def _better_step_text(scores: Series, best: Checkpoint, run: Run) -> str:
    """Name the sound step with the highest validation score, if that is not the best checkpoint's."""
    if run.health.unsound_from is not None:
        scores = scores.before(run.health.unsound_from)
    own = scores.at(best.step)
    if own is None or own >= scores.values.max():
        return ""
    top = int(scores.values.argmax())
    on_disk = {one.step for one in usable_checkpoints(run)}
    where = "" if scores.steps[top] in on_disk else ", but is not on disk"
    return f"Step {scores.steps[top]} scored {number(scores.values[top])} in validation{where}."


def _warnings(run: Run, best: Checkpoint, last_sound: Checkpoint | None) -> list[str]:
    warnings = []
    if last_sound:
        warnings.append(f"{last_sound.path.name} is the last sound one, as {_trouble_text(run)}.")
    for finding in run.health.findings:
        if finding.severity is Severity.CRITICAL and finding.metric and finding.start_step <= best.step:
            warnings.append(f"It was saved after a critical finding: {finding.message}.")
            break
    if stale := sum(one.is_stale for one in run.checkpoints or ()):
        warnings.append(f"It was not compared with {count(stale, 'checkpoint')} of an earlier launch.")
    if not best.has_weights:
        warnings.append(_NO_WEIGHTS)
    return warnings


def _finite(value: float | None) -> float | None:
    return value if value is not None and math.isfinite(value) else None


def _width(reward: Series) -> int:
    """A twentieth of the rows, and at least five. Our own choice."""
    return max(1, min(len(reward) // 4, max(5, len(reward) // 20)))


def _mean_around(reward: Series, step: int) -> float | None:
    width, row = _width(reward), int(reward.steps.searchsorted(step))
    if not len(reward) or step > reward.last_step + np.diff(reward.steps[-2:]).sum():
        return None
    start = max(0, min(row - width // 2, len(reward) - width))
    nearby = reward[start : start + width].finite()
    return float(tame(nearby.values).mean()) if len(nearby) else None
