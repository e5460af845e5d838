"""Sums up the processes and Slurm jobs of one run: when its latest launch began, and whether it is over."""

import math
from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct

from grpotop.model.job import Job, JobKind, SlurmStatus


class RunJobs(Struct, frozen=True):
    """What is known of the latest launch of a run, from its processes and from Slurm."""

    started_at: float | None = None
    ended_at: float | None = None
    pids: frozenset[int] = frozenset()
    is_guess: bool = False
    """Whether only the folder that the jobs work in links them to the run."""
    is_trainer: bool = False
    """Whether the times are those of a process whose command line says that it trains."""
    slurm: SlurmStatus | None = None
    consoles: tuple[Path, ...] = ()
    panes: frozenset[Path] = frozenset()
    """Those of the consoles that are tmux panes."""


NO_JOBS = RunJobs()


def run_jobs(jobs: Sequence[Job], *, is_guess: bool = False) -> RunJobs:
    """Sum up all the jobs that have claimed one run.

    The times come from its trainer processes if it has any, since a server that shares their log may outlive
    them. Otherwise they come from its other processes, and last of all from its Slurm job.
    """
    if not jobs:
        return NO_JOBS
    processes = _of_latest_launch([job for job in jobs if not job.slurm])
    trainers = _of_latest_launch([job for job in processes if job.kind is JobKind.TRAINER])
    timing_jobs = trainers or processes

    slurm_job = _current_slurm_job(jobs, timing_jobs)
    if slurm_job and _overrules_processes(slurm_job, timing_jobs):
        timing_jobs = [slurm_job]
        trainers = []

    return RunJobs(
        started_at=_first_start(timing_jobs),
        ended_at=_last_end(timing_jobs),
        pids=frozenset(job.pid for job in processes if job.pid and not job.ended_at),
        is_guess=is_guess,
        is_trainer=bool(trainers),
        slurm=slurm_job.slurm if slurm_job else None,
        consoles=_consoles(timing_jobs, slurm_job),
        panes=frozenset(job.pane.path for job in processes if job.pane),
    )


def _of_latest_launch(jobs: Sequence[Job]) -> list[Job]:
    """Pick the jobs of the most recent launch: those that overlap in time with the last one to end.

    While that launch is running, an ended job is dropped if a running job of the same kind has replaced it.
    """
    if not jobs:
        return []
    last = max(jobs, key=lambda job: (_end_time(job), -_start_time(job)))
    overlapping = [job for job in jobs if _end_time(job) > _start_time(last)]
    if last.ended_at:
        return overlapping
    running_kinds = {job.kind for job in jobs if not job.ended_at}
    return [job for job in overlapping if not job.ended_at or job.kind not in running_kinds]


def _current_slurm_job(jobs: Sequence[Job], processes: Sequence[Job]) -> Job | None:
    """Find the latest Slurm job. Return None if it ended before any of the `processes` started.

    Such processes were started outside Slurm, and the old job says nothing about them.
    """
    slurm_jobs = [job for job in jobs if job.slurm]
    if not slurm_jobs:
        return None
    latest = max(slurm_jobs, key=lambda job: (_end_time(job), _start_time(job)))
    if processes and _end_time(latest) < min(map(_start_time, processes)):
        return None
    return latest


def _overrules_processes(slurm_job: Job, processes: Sequence[Job]) -> bool:
    """Tell whether the run's times should come from the Slurm job and not from the processes.

    They should if the Slurm job has ended, or if all the processes ended before it started.
    """
    if slurm_job.ended_at:
        return True
    if slurm_job.slurm and slurm_job.slurm.is_unknown:
        return False
    processes_ended_at = max(map(_end_time, processes), default=0)
    slurm_starts_at = slurm_job.started_at or math.inf  # A queued job has yet to start.
    return processes_ended_at < slurm_starts_at


def _first_start(jobs: Sequence[Job]) -> float | None:
    return min((job.started_at for job in jobs if job.started_at), default=None)


def _last_end(jobs: Sequence[Job]) -> float | None:
    """Return when the last of some jobs ended, or None while any of them is still running."""
    if jobs and all(job.ended_at for job in jobs):
        return max(map(_end_time, jobs))
    return None


def _consoles(timing_jobs: Sequence[Job], slurm_job: Job | None) -> tuple[Path, ...]:
    """List the files that get the jobs' output, each of them once."""
    paths = [path for job in timing_jobs for path in job.consoles]
    if slurm_job:
        paths.extend(slurm_job.consoles)
    return tuple(dict.fromkeys(paths))


def _start_time(job: Job) -> float:
    """Return a job's start for sorting. A queued job has none, and counts as the earliest."""
    return job.started_at or 0


def _end_time(job: Job) -> float:
    """Return a job's end for sorting. A job that is still running counts as the latest."""
    return job.ended_at or math.inf
