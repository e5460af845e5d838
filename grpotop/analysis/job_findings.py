"""Findings about the job, not its numbers. They change with its state, so they never wait for a check."""

import sys
from collections.abc import Collection
from dataclasses import replace

from grpotop.analysis.checkpoints import last_before
from grpotop.analysis.knobs import in_own_words, is_on
from grpotop.analysis.progress import next_checkpoint
from grpotop.analysis.summary import ending_text, step_text
from grpotop.model.ending import Cause, Ending
from grpotop.model.finding import MUTED, Finding, Health, Kind, Severity
from grpotop.model.run import Run, State
from grpotop.trainers.record import Knob

_EXPECTED_CAUSES = (Cause.TIME_LIMIT, Cause.PREEMPTED)


def with_job_findings(run: Run, health: Health, muted: Collection[Kind], now: float) -> Health:
    about_the_job = (_died(run), _stalled(run), _time_limit_near(run, now))
    found = [one for one in about_the_job if one and one.kind not in muted]
    findings = list(health.findings)
    for one in found:
        place = next(
            (
                index
                for index, other in enumerate(findings)
                if not other.part_of and other.severity <= one.severity
            ),
            len(findings),
        )
        findings.insert(place, one)
    skipped = dict(health.skipped)
    if health.is_checked and Kind.DIED in muted:
        skipped[Kind.DIED] = MUTED
    elif health.is_checked and not run.ending and not run.consoles and not run.pids and not run.slurm:
        skipped[Kind.DIED] = "no console log or process is known"
    return replace(health, findings=tuple(findings), skipped=skipped)


def advice_for_ending(ending: Ending, run: Run, health: Health) -> str:
    """Put an ending's advice in the trainer's own words, and add what this run's settings and files show."""
    advice = ending.advice
    is_training_step = ending.cause is Cause.GPU_OOM and "$MICRO_BATCH" in advice  # Not the sampler's memory.
    if is_training_step and not is_on(run, Knob.GRADIENT_CHECKPOINTING):
        advice += " Or turn on $GRADIENT_CHECKPOINTING."
    advice = in_own_words(advice, run)
    checkpoint = last_before(run, sys.maxsize if health.unsound_from is None else health.unsound_from)
    return f"{advice} The checkpoint to resume from is {checkpoint.path.name}." if checkpoint else advice


def _died(run: Run) -> Finding | None:
    ending, step = run.ending, run.progress.step or 0
    if not ending or ending.cause is Cause.CANCELLED:
        return None
    severity = Severity.WARNING if ending.cause in _EXPECTED_CAUSES else Severity.CRITICAL
    return Finding(Kind.DIED, severity, "", step, step, True, ending_text(run), ending.advice)


def _stalled(run: Run) -> Finding | None:
    if run.progress.state is not State.STALLED:
        return None
    step = run.progress.step or 0
    where = "before its first step" if run.is_starting or not step else f"at step {step_text(run)}"
    return Finding(
        Kind.STALLED,
        Severity.WARNING,
        "",
        step,
        step,
        True,
        f"Stalled {where}: the job is still there, and its next step is long overdue",
        "Unless it is in a long evaluation or save, it has hung. Read the end of its console. To see what it "
        "waits for, run py-spy dump on its process.",
    )


def _time_limit_near(run: Run, now: float) -> Finding | None:
    progress, left = run.progress, run.slurm.seconds_left(now) if run.slurm else None
    if (
        left is None
        or not progress.eta_seconds
        or not progress.seconds_per_step
        or left >= progress.eta_seconds
    ):
        return None
    step, checkpoint = progress.step or 0, next_checkpoint(run)
    reached = step + int(left / progress.seconds_per_step)
    is_saved = checkpoint is not None and checkpoint <= reached
    if is_saved:
        about_saving = f"a checkpoint is due at step {checkpoint}"
    else:
        about_saving = (
            "no checkpoint is due before then"
            if checkpoint
            else "no checkpoint is known to be due before then"
        )
    return Finding(
        Kind.TIME_LIMIT_NEAR,
        Severity.NOTE if is_saved else Severity.WARNING,
        "",
        step,
        step,
        True,
        f"The job's time limit falls at about step {reached} of {progress.max_steps}, and {about_saving}",
        "Ask for the limit to be raised, or queue a job that resumes this one. Steps since the last "
        "checkpoint are lost.",
    )
