"""Chooses the checkpoint to keep, and explains the choice."""

import math
from collections.abc import Sequence

from msgspec import Struct

from grpotop.analysis.checkpoints import (
    ScoredCheckpoint,
    score_checkpoint,
    smoothed_reward_noise,
    sound_checkpoints,
    usable_checkpoints,
)
from grpotop.analysis.noise import score_noise
from grpotop.analysis.trend import tame
from grpotop.analysis.validation import Score, lead_is_noise, validation_score
from grpotop.formatting import count, number
from grpotop.interpret.trainer import trainer_of
from grpotop.model.finding import Finding, Kind, Severity
from grpotop.model.run import Checkpoint, Run

_LEAD_DIGITS = 2


class Ranking(Struct, frozen=True):
    rows: tuple[ScoredCheckpoint, ...] = ()
    """Every checkpoint on disk, by ascending step."""
    best: Checkpoint | None = None
    last_sound: Checkpoint | None = None
    """The last checkpoint from before lasting trouble. It is None in a run that has had no such trouble."""
    by_validation: bool = False
    is_within_noise: bool | None = None
    """Whether the best checkpoint's lead may be noise. It is None if that cannot be determined."""
    has_warning: bool = False
    """Whether the verdict includes a warning about using the best checkpoint."""
    verdict: str = ""

    def marks(self, checkpoint: Checkpoint) -> list[str]:
        """List a checkpoint's marks, as the JSON output spells them."""
        marks = []
        if checkpoint == self.best:
            marks.append("best")
        if checkpoint == self.last_sound:
            marks.append("last_sound")
        return marks

    def remark(self, checkpoint: Checkpoint) -> str:
        """Give a checkpoint's marks in words, or the reason why it was not considered."""
        if checkpoint.is_stale:
            return "of an earlier launch"
        remarks = [mark.replace("_", " ") for mark in self.marks(checkpoint)]
        if not checkpoint.has_weights and any(row.checkpoint.has_weights for row in self.rows):
            remarks.append("no weights")
        return ", ".join(remarks)


class _Standings(Struct, frozen=True):
    """The scores by which the sound checkpoints are ranked."""

    scores: dict[Checkpoint, float]
    noise: float
    """The standard deviation of one score. It is infinite where there are too few to estimate it."""
    description: str
    by_validation: bool

    @property
    def best_first(self) -> list[Checkpoint]:
        """List the checkpoints by their scores. Of two that tie, the earlier comes first."""
        return sorted(self.scores, key=lambda checkpoint: (-self.scores[checkpoint], checkpoint.step))


class _Lead(Struct, frozen=True):
    """How far the best checkpoint is ahead of the next."""

    amount: float
    runner_up: Checkpoint
    is_within_noise: bool | None

    @property
    def sentence(self) -> str:
        if self.amount == 0:
            return f"It ties with step {self.runner_up.step}."
        if self.is_within_noise is None:
            return "There are too few evaluations to tell its lead from noise."
        verdict = "within" if self.is_within_noise else "beyond"
        amount = number(self.amount, _LEAD_DIGITS)
        return f"Its lead of {amount} over step {self.runner_up.step} is {verdict} noise."


def ranking(run: Run) -> Ranking:
    """Score a run's checkpoints, and choose the best of those that are usable and sound."""
    validation = validation_score(run)
    rows = tuple(score_checkpoint(checkpoint, run, validation) for checkpoint in run.checkpoints or ())
    sound = sound_checkpoints(run)
    last_sound = None
    if sound and run.health.unsound_from is not None:
        last_sound = sound[-1]

    candidates = [row for row in rows if row.checkpoint in sound]
    standings = _by_validation(candidates, validation) or _by_reward(candidates, run)
    if not standings.scores:
        return Ranking(rows, last_sound=last_sound, verdict=_why_none_is_best(run))

    lead = _lead(standings)
    warnings = _warnings(run, standings, last_sound)
    sentences = _explain_choice(run, standings, lead) + warnings
    if run.ending and not last_sound:
        sentences.append(f"To resume, {usable_checkpoints(run)[-1].path.name} is the latest.")
    return Ranking(
        rows=rows,
        best=standings.best_first[0],
        last_sound=last_sound,
        by_validation=standings.by_validation,
        is_within_noise=lead.is_within_noise if lead else None,
        has_warning=bool(warnings),
        verdict=" ".join(sentences),
    )


def _by_validation(candidates: Sequence[ScoredCheckpoint], validation: Score | None) -> _Standings | None:
    """Rank checkpoints by their validation scores, or return None if too few have one.

    Two scores are needed, unless there is only one checkpoint.
    """
    scores = {row.checkpoint: row.validation for row in candidates if row.validation is not None}
    scores_needed = 2 if len(candidates) > 1 else 1
    if validation is None or len(scores) < scores_needed:
        return None
    noise = score_noise(tame(validation.series.finite().values))
    return _Standings(scores, noise, f"validation ({validation.label})", by_validation=True)


def _by_reward(candidates: Sequence[ScoredCheckpoint], run: Run) -> _Standings:
    """Rank checkpoints by the training reward around their steps."""
    candidates = _before_validation_declined(candidates, run) or candidates
    scores = {row.checkpoint: row.reward for row in candidates if row.reward is not None}
    reason = "no validation score was recognised"
    if validation_score(run):
        reason = "too few checkpoints were validated"
    description = f"smoothed training reward, as {reason}"
    return _Standings(scores, smoothed_reward_noise(run), description, by_validation=False)


def _before_validation_declined(
    candidates: Sequence[ScoredCheckpoint], run: Run
) -> Sequence[ScoredCheckpoint]:
    """Drop the checkpoints that were saved after validation began to decline.

    From then on, a higher training reward does not mean a better model.
    """
    declines = [finding.start_step for finding in run.health.findings if finding.kind is Kind.EVAL_DECLINE]
    if not declines:
        return candidates
    return [row for row in candidates if row.checkpoint.step <= min(declines)]


def _lead(standings: _Standings) -> _Lead | None:
    """Measure the best checkpoint's lead. Return None if it is the only one with a score."""
    if len(standings.scores) < 2:
        return None
    best, runner_up = standings.best_first[:2]
    amount = standings.scores[best] - standings.scores[runner_up]
    if not math.isfinite(standings.noise):
        return _Lead(amount, runner_up, is_within_noise=None)
    return _Lead(amount, runner_up, lead_is_noise(amount, standings.noise))


def _explain_choice(run: Run, standings: _Standings, lead: _Lead | None) -> list[str]:
    """Write the sentences that say which checkpoint is the best, by what measure, and by how much."""
    best = standings.best_first[0]
    sound_count = len(sound_checkpoints(run))
    qualifier = " of the sound ones" if sound_count < len(usable_checkpoints(run)) else ""
    sentences = [f"{best.path.name} is the best{qualifier} on disk, by {standings.description}."]
    if lead:
        sentences.append(lead.sentence)
    unscored_count = sound_count - len(standings.scores)
    if unscored_count:
        sentences.append(
            f"It was not compared with {count(unscored_count, 'checkpoint')} with no usable score."
        )
    better_step = _better_step_sentence(run, best)
    if better_step:
        sentences.append(better_step)
    return sentences


def _better_step_sentence(run: Run, best: Checkpoint) -> str | None:
    """Write a sentence about a step that scored higher in validation than the best checkpoint did.

    Steps from the start of lasting trouble are ignored. Return None if there is no such step.
    """
    validation = validation_score(run)
    if validation is None:
        return None
    scores = validation.series.finite()
    if run.health.unsound_from is not None:
        scores = scores.before(run.health.unsound_from)
    own_score = scores.at(best.step)
    if own_score is None or own_score >= scores.values.max():
        return None
    top_step = scores.steps[scores.values.argmax()]
    sentence = f"Step {top_step} scored {number(scores.values.max())} in validation"
    if any(checkpoint.step == top_step for checkpoint in usable_checkpoints(run)):
        return f"{sentence}."
    return f"{sentence}, but is not on disk."


def _warnings(run: Run, standings: _Standings, last_sound: Checkpoint | None) -> list[str]:
    """Write the warnings that the user should read before using the best checkpoint."""
    best = standings.best_first[0]
    warnings = []
    if standings.by_validation and not _was_evaluated(run, best.step):
        warnings.append(
            "It was not validated itself, so its score is estimated from the nearest evaluations."
        )
    if last_sound:
        warnings.append(f"{last_sound.path.name} is the last sound one, as {_trouble_text(run)}.")
    critical = _critical_finding_up_to(run, best.step)
    if critical:
        warnings.append(f"It was saved after a critical finding: {critical.message}.")
    stale_count = sum(checkpoint.is_stale for checkpoint in run.checkpoints or ())
    if stale_count:
        warnings.append(f"It was not compared with {count(stale_count, 'checkpoint')} of an earlier launch.")
    if not best.has_weights:
        warnings.append("No checkpoint has weights on disk, so they are ranked though none can be loaded.")
    return warnings


def _was_evaluated(run: Run, step: int) -> bool:
    validation = validation_score(run)
    return validation is not None and validation.series.at(step) is not None


def _critical_finding_up_to(run: Run, step: int) -> Finding | None:
    """Find a critical finding about a metric that began at or before `step`.

    Findings about the job, such as its death, have no metric. They are ignored because they harm no weights.
    """
    for finding in run.health.findings:
        if finding.severity is Severity.CRITICAL and finding.metric and finding.start_step <= step:
            return finding
    return None


def _why_none_is_best(run: Run) -> str:
    """Write the verdict for a run in which no checkpoint could be ranked."""
    if not run.checkpoints:
        return _why_none_is_on_disk(run)
    if all(checkpoint.is_stale for checkpoint in run.checkpoints):
        return "Every checkpoint on disk is of an earlier launch."
    if not usable_checkpoints(run):
        return "No checkpoint of this launch has its weights on disk."
    if sound_checkpoints(run):
        return "No checkpoint has a score at its step."
    if run.health.unsound_from is None:
        return "No checkpoint is sound: each was saved while the reward had collapsed."
    return f"No checkpoint is sound: {_trouble_text(run)}, and none from before that can be loaded."


def _why_none_is_on_disk(run: Run) -> str:
    trainer = trainer_of(run)
    listing = trainer.checkpoints.remote_list
    if listing:
        return f"{trainer.name} keeps checkpoints on its server, and lists them in {listing}."
    return "No checkpoint was found on disk."


def _trouble_text(run: Run) -> str:
    """Name the cause or the finding that spoilt a run's later checkpoints, and the step at which it began."""
    step = run.health.unsound_from
    for diagnosis in run.health.diagnoses:
        if step in (diagnosis.step, *(finding.start_step for finding in diagnosis.findings)):
            return f"the trouble ({diagnosis.title}) had spoilt the policy by step {step}"
    for finding in run.health.findings:
        if finding.start_step == step:
            return f"{finding.kind.value} began at step {step}"
    return f"trouble began at step {step}"
