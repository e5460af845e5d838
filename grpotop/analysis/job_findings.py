"""Findings about a run's job, such as its death. They come from its state, and need no health check."""

import sys

from msgspec.structs import replace

from grpotop.analysis.checkpoints import last_before, saves_none_before
from grpotop.analysis.knobs import in_own_words, is_on, name_of
from grpotop.analysis.progress import next_checkpoint
from grpotop.analysis.summary import ending_text, step_text, warning_text
from grpotop.interpret.trainer import trainer_of
from grpotop.model.ending import Cause, Ending
from grpotop.model.finding import Finding, Kind, Severity
from grpotop.model.health import MUTED, Health, Muted
from grpotop.model.run import Run, State
from grpotop.model.series import EMPTY
from grpotop.trainers.record import Knob

# A job on a shared cluster can expect to end in these ways, so they are not critical.
_EXPECTED_CAUSES = (Cause.TIME_LIMIT, Cause.PREEMPTED)
# After these endings, the user's first question is how to carry on.
_INTERRUPTIONS = (*_EXPECTED_CAUSES, Cause.NODE_FAILURE, Cause.CANCELLED, Cause.EXCEPTION, Cause.SIGNAL)
# A warning bears on a death if it first came within this many last steps. It is our own choice.
_LAST_STEPS = 2


def with_job_findings(run: Run, health: Health, muted: Muted, now: float) -> Health:
    """Return `health` with the findings about the run's job added.

    If the job's death could not be detected, that is listed among the skipped checks.
    """
    findings = list(health.findings)
    for finding in (_death_finding(run), _stall_finding(run), _time_limit_finding(run, now)):
        if finding and finding.kind not in muted:
            findings.insert(_insertion_index(finding, findings), finding)

    skipped = dict(health.skipped)
    reason = _why_death_would_be_missed(run, muted)
    if reason and health.is_checked:  # An entry in `skipped` would make an unchecked run look checked.
        skipped[Kind.DIED] = reason
    return replace(health, findings=tuple(findings), skipped=skipped)


def _why_death_would_be_missed(run: Run, muted: Muted) -> str | None:
    """Say why the job's death would not be reported, or return None if it would be."""
    if Kind.DIED in muted:
        return MUTED
    job_evidence = (run.ending, run.consoles, run.pids, run.slurm)
    if not any(job_evidence):
        return "no console log or process is known"
    return None


def advice_for_ending(ending: Ending, run: Run, health: Health) -> str:
    """Put an ending's advice in the trainer's own words, and add what this run's settings and files show."""
    advice = ending.advice
    # Only the advice for running out of memory in training names the micro batch. Gradient checkpointing
    # would not help if the sampler ran out.
    is_out_of_training_memory = ending.cause is Cause.GPU_OOM and "$MICRO_BATCH" in advice
    if is_out_of_training_memory and not is_on(run, Knob.GRADIENT_CHECKPOINTING):
        advice += " Or turn on $GRADIENT_CHECKPOINTING."
    sentences = [
        _warning_before(ending, run),
        in_own_words(advice, run),
        _how_to_carry_on(ending, run, health),
    ]
    return " ".join(filter(None, sentences))


def _warning_before(ending: Ending, run: Run) -> str | None:
    """Quote a warning that began to repeat in a job's last steps. It often says more than the error."""
    offsets = next((console.step_offsets for console in run.consoles if console.path == ending.source), EMPTY)
    if ending.offset is None or len(offsets) <= _LAST_STEPS:
        return None
    for warning in run.repeated_warnings:
        is_new = (
            warning.path == ending.source and offsets.values[-_LAST_STEPS] <= warning.offset < ending.offset
        )
        is_the_error_itself = warning.text in ending.evidence or ending.evidence in warning.text
        if is_new and not is_the_error_itself:
            return f"Just before, the console {warning_text(warning)}"
    return None


def _how_to_carry_on(ending: Ending, run: Run, health: Health) -> str | None:
    """Name the checkpoint to resume from, or say that there is none. Return None if that would not help."""
    option_text = f", with {name_of(run, Knob.RESUME)}" if Knob.RESUME in trainer_of(run).knobs else ""
    first_spoilt_step = health.unsound_from
    checkpoint = last_before(run, sys.maxsize if first_spoilt_step is None else first_spoilt_step)
    if checkpoint:
        return f"The checkpoint to resume from is {checkpoint.path.name}{option_text}."
    step = run.progress.step
    if not step or first_spoilt_step is not None or ending.cause not in _INTERRUPTIONS:
        return None
    if saves_none_before(run, step + 1):
        return "No checkpoint was due yet, so it must begin again."
    return f"If it saved a checkpoint, you can carry on from there{option_text}."


def _insertion_index(new: Finding, findings: list[Finding]) -> int:
    """Return where to insert the finding `new`: before the first finding that is no more severe.

    It is never inserted between a finding and those that are listed as part of it.
    """
    for index, finding in enumerate(findings):
        if finding.part_of is None and finding.severity <= new.severity:
            return index
    return len(findings)


def _finding_at_last_step(run: Run, kind: Kind, severity: Severity, message: str, advice: str) -> Finding:
    step = run.progress.step or 0
    return Finding(
        kind, severity, metric="", start_step=step, end_step=step, active=True, message=message, advice=advice
    )


def _death_finding(run: Run) -> Finding | None:
    """Report a job that stopped before its last step, unless somebody cancelled it."""
    ending = run.ending
    if ending is None or ending.cause is Cause.CANCELLED:
        return None
    severity = Severity.CRITICAL
    if ending.cause in _EXPECTED_CAUSES:
        severity = Severity.WARNING
    return _finding_at_last_step(run, Kind.DIED, severity, ending_text(run), ending.advice)


def _stall_finding(run: Run) -> Finding | None:
    """Report a job that is still there, but has stopped taking steps."""
    if run.progress.state is not State.STALLED:
        return None
    where = "before its first step"
    if run.progress.step and not run.is_starting:
        where = f"at step {step_text(run)}"
    message = f"Stalled {where}: the job is still there, and its next step is long overdue"
    advice = (
        "Unless it is in a long evaluation or save, it has hung. Read the end of its console. To see what it "
        "waits for, run py-spy dump on its process."
    )
    return _finding_at_last_step(run, Kind.STALLED, Severity.WARNING, message, advice)


def _time_limit_finding(run: Run, now: float) -> Finding | None:
    """Report a job that will reach its time limit before it finishes.

    The finding is a warning, or only a note if a checkpoint is due before the limit.
    """
    last_step = _step_at_time_limit(run, now)
    if last_step is None:
        return None
    checkpoint_step = next_checkpoint(run)
    severity = Severity.WARNING
    if checkpoint_step is None:
        saving = "no checkpoint is known to be due before then"
    elif checkpoint_step > last_step:
        saving = "no checkpoint is due before then"
    else:
        severity = Severity.NOTE
        saving = f"a checkpoint is due at step {checkpoint_step}"
    message = (
        f"The job's time limit falls at about step {last_step} of {run.progress.max_steps}, and {saving}"
    )
    advice = (
        "Ask for the limit to be raised, or queue a job that resumes this one. Steps since the last "
        "checkpoint are lost."
    )
    return _finding_at_last_step(run, Kind.TIME_LIMIT_NEAR, severity, message, advice)


def _step_at_time_limit(run: Run, now: float) -> int | None:
    """Estimate the step at which Slurm will stop a run. Return None if unknown, or if it finishes first."""
    progress = run.progress
    if run.slurm is None or not progress.eta_seconds or not progress.seconds_per_step:
        return None
    seconds_left = run.slurm.seconds_left(now)
    if seconds_left is None or seconds_left >= progress.eta_seconds:
        return None
    steps_left = int(seconds_left / progress.seconds_per_step)
    return (progress.step or 0) + steps_left
