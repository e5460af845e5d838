"""Whether a run is alive, and if not, how it ended."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from grpotop.model.ending import Cause, Ending
from grpotop.model.job import Job, JobKind, SlurmStatus
from grpotop.model.run import State

# All of these are our own choice. Evaluation and saving make some steps many times the usual length.
_STALL_FACTOR = 10
_STALL_FLOOR_SECONDS = 60
_START_UP_SECONDS = 1800
_QUIET_FACTOR = 3
_CHECKPOINT_QUIET_FACTOR = 1.25
_QUIET_FLOOR_SECONDS = 15
_LONGEST_GRACE_SECONDS = 900  # How long a run with no known job stays live without the data that is due.
_LAST_WORDS_SECONDS = 0.9
# Data that comes this long after a job's end is another job's. Slurm lets one write on while it is killed.
_LATE_DATA_SECONDS, _LATE_SLURM_DATA_SECONDS = 10, 90
_SLURM_CAUSES = {
    "TIMEOUT": Cause.TIME_LIMIT,
    "DEADLINE": Cause.TIME_LIMIT,
    "OUT_OF_MEMORY": Cause.HOST_OOM,
    "PREEMPTED": Cause.PREEMPTED,
    "NODE_FAIL": Cause.NODE_FAILURE,
    "BOOT_FAIL": Cause.NODE_FAILURE,
    "CANCELLED": Cause.CANCELLED,
    "FAILED": Cause.UNKNOWN,
}
_VAGUE_CAUSES = (Cause.UNKNOWN, Cause.SIGNAL, Cause.CANCELLED, Cause.NCCL)


@dataclass(frozen=True)
class Signs:
    """What a run's files say of its state. Times are by this machine's clock."""

    finished: bool = False
    last_step_known: bool = False
    updated_at: float | None = None
    usual_gap_seconds: float | None = None
    """From one arrival of data to the next."""
    longest_gap_seconds: float = 0.0
    least_launch_seconds: float = 0.0
    """How long its last launch must have trained, where `updated_at` is only the latest possible time."""
    checkpoints_only: bool = False
    bar_moved_at: float | None = None
    ending: Ending | None = None
    ending_at: float | None = None
    has_files: bool = True


@dataclass(frozen=True)
class RunJobs:
    """What is known of the latest launch of a run, from its processes and from Slurm."""

    started_at: float | None = None
    ended_at: float | None = None
    pids: frozenset[int] = frozenset()
    is_guess: bool = False
    """Whether only their place links them to the run."""
    is_trainer: bool = False
    """Whether the times are those of a process that says it trains."""
    slurm: SlurmStatus | None = None
    consoles: tuple[Path, ...] = ()


NO_JOBS = RunJobs()


@dataclass(frozen=True)
class Verdict:
    state: State
    ending: Ending | None = None
    is_starting: bool = False


def run_jobs(jobs: Sequence[Job], *, is_guess: bool = False) -> RunJobs:
    """Processes outrank their Slurm job, and a trainer the servers that share its log and outlive it."""
    if not jobs:
        return NO_JOBS
    processes = _last_launch([job for job in jobs if not job.slurm])
    trainers = _last_launch([job for job in processes if job.kind is JobKind.TRAINER])
    deciding = trainers or processes
    batch = max(
        (job for job in jobs if job.slurm), key=lambda job: (_end(job), job.started_at or 0), default=None
    )
    if batch and deciding and _end(batch) < min(job.started_at or 0 for job in deciding):
        batch = None
    is_known = batch and batch.slurm and (batch.ended_at or not batch.slurm.is_unknown)
    if (
        batch
        and is_known
        and (batch.ended_at or max(map(_end, deciding), default=0) < (batch.started_at or math.inf))
    ):
        deciding, trainers = [batch], []
    ended_at = max(map(_end, deciding), default=math.inf)
    return RunJobs(
        started_at=min((job.started_at for job in deciding if job.started_at), default=None),
        ended_at=None if ended_at == math.inf else ended_at,
        pids=frozenset(job.pid for job in processes if job.pid and not job.ended_at),
        is_guess=is_guess,
        is_trainer=bool(trainers),
        slurm=batch.slurm if batch else None,
        consoles=tuple(
            dict.fromkeys(path for job in (*deciding, *filter(None, [batch])) for path in job.consoles)
        ),
    )


def judge(signs: Signs, jobs: RunJobs, now: float) -> Verdict:
    if jobs.slurm and (jobs.slurm.is_queued or jobs.slurm.is_suspended):
        return Verdict(State.QUEUED)
    started_at = jobs.started_at if _has_a_say(signs, jobs, now) else None
    last_written = max(signs.updated_at or math.inf, signs.ending_at or 0) if signs.has_files else 0
    is_starting = started_at is not None and started_at > last_written
    if signs.finished and not is_starting:
        return Verdict(State.FINISHED)
    ending = None if is_starting else signs.ending
    # A process that has just ended may have written its last step, which we have yet to read.
    is_over = jobs.slurm is not None and jobs.slurm.is_over
    if started_at is not None and not is_over and now - (jobs.ended_at or now) < _LAST_WORDS_SECONDS:
        resumed_at = jobs.slurm.resumed_at if jobs.slurm else None
        overdue = signs.has_files and _overdue(signs, started_at, now, resumed_at)
        if not ending or (jobs.is_trainer and not ending.is_certain and not overdue):
            return Verdict(
                State.STALLED if overdue else State.LIVE, is_starting=is_starting and signs.has_files
            )
    elif started_at is not None:
        ending = _after_the_job(
            ending, jobs, should_have_gone_on=signs.last_step_known or not signs.has_files
        )
        if not ending:
            return Verdict(State.ENDED)
    if ending:
        state = State.ENDED if ending.cause is Cause.CANCELLED else State.DIED
        return Verdict(state, ending, is_starting and signs.has_files)
    return Verdict(State.LIVE if _is_fresh(signs, now) else State.QUIET)


def _end(job: Job) -> float:
    return job.ended_at or math.inf


def _last_launch(jobs: Sequence[Job]) -> list[Job]:
    """The job that ends last, and those that were still there when it began."""
    last = max(jobs, key=lambda job: (_end(job), -(job.started_at or 0)), default=None)
    return [
        job
        for job in jobs
        if last
        and _end(job) > (last.started_at or 0)
        and (job is last or last.ended_at or _outlives(job, jobs))
    ]


def _outlives(job: Job, jobs: Sequence[Job]) -> bool:
    """False for a dead job that another of its kind has replaced."""
    return not job.ended_at or not any(other.kind is job.kind and not other.ended_at for other in jobs)


def _has_a_say(signs: Signs, jobs: RunJobs, now: float) -> bool:
    """A guess may keep a run live between its rows, but cannot overrule its files or call it stalled."""
    late = _LATE_SLURM_DATA_SECONDS if jobs.slurm else _LATE_DATA_SECONDS
    if jobs.started_at is None or (jobs.ended_at and (signs.updated_at or 0) > jobs.ended_at + late):
        return False
    if not jobs.is_guess:
        return True
    if signs.ending or signs.finished or (jobs.ended_at and not jobs.is_trainer):
        return False
    moment = jobs.ended_at or now
    if signs.usual_gap_seconds is None:
        return moment - (signs.updated_at or 0) < _START_UP_SECONDS
    return not _overdue(signs, jobs.started_at, moment)


def _after_the_job(from_log: Ending | None, jobs: RunJobs, *, should_have_gone_on: bool) -> Ending | None:
    from grpotop.jobs.endings import plain_ending  # Its patterns are slow to compile.

    slurm = jobs.slurm
    if slurm and (cause := _SLURM_CAUSES.get(slurm.state)):
        log_knows_more = from_log and (
            from_log.cause not in _VAGUE_CAUSES or cause in (from_log.cause, Cause.UNKNOWN)
        )
        return (
            from_log
            if log_knows_more
            else plain_ending(cause, f"squeue gives job {slurm.id} as {slurm.state}")
        )
    if from_log or not should_have_gone_on or (slurm and slurm.state == "COMPLETED"):
        return from_log
    return plain_ending(Cause.UNKNOWN, "Its job has gone, and no log says why")


def _is_fresh(signs: Signs, now: float) -> bool:
    """Say whether a run with no known job has had data lately enough to be called live."""
    if signs.updated_at is None or signs.usual_gap_seconds is None:
        return False
    usual = signs.usual_gap_seconds
    if signs.checkpoints_only:
        # Saves can be hours apart, and the last one does not show that its job is still there.
        patience = min(_CHECKPOINT_QUIET_FACTOR * usual, _LONGEST_GRACE_SECONDS)
    else:
        patience = min(_QUIET_FACTOR * usual, usual + _LONGEST_GRACE_SECONDS)
    patience = max(_QUIET_FLOOR_SECONDS, patience)
    return now - max(signs.updated_at, signs.bar_moved_at or 0) < patience


def _overdue(signs: Signs, started_at: float, now: float, resumed_at: float | None = None) -> bool:
    usual, updated_at = signs.usual_gap_seconds, signs.updated_at or started_at
    silence = now - max(updated_at, started_at, signs.bar_moved_at or 0, resumed_at or 0)
    if usual is None:
        return not signs.checkpoints_only and silence > _START_UP_SECONDS
    factor = 2 if signs.checkpoints_only else _STALL_FACTOR
    patience = max(_STALL_FLOOR_SECONDS, factor * usual, 2 * signs.longest_gap_seconds)
    # A relaunch's first lines can make the last launch's final step look recent. It had no time for it.
    has_logged = updated_at - signs.least_launch_seconds > started_at
    return silence > (patience if has_logged else patience + _START_UP_SECONDS)
