"""Lists jobs that have not written a log yet as runs, so that the user can see them start."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct

from grpotop.jobs.running import RunJobs, run_jobs
from grpotop.model.job import Job, JobKind


class RunWithoutLogs(Struct, frozen=True):
    key: str
    path: Path
    jobs: RunJobs
    advice: str | None = None
    """If the job's output cannot be read, what to change."""


class _Listing(NamedTuple):
    """The key and the path of the run under which a job is listed."""

    key: str
    path: Path


def listing_path(job: Job) -> Path | None:
    """Return the path under which to list a job that has no run: its output folder, console or script.

    Return None if it has none of these, or may not be training at all.
    """
    if job.kind is JobKind.POSSIBLE_TRAINER:
        return None
    if job.output_folder:
        return job.output_folder
    if job.consoles:
        return job.consoles[0]
    if job.unseen_output and not job.is_idle:
        return job.unseen_output.path
    return None


def leaves_a_trace(job: Job) -> bool:
    """Tell whether a job with no run is still listed once it has ended.

    Without an output folder or a console file, nothing would show whether it had simply done its work.
    """
    path = listing_path(job)
    only_while_running = [output.path for output in (job.pane, job.unseen_output) if output]
    return path is not None and path not in only_while_running


def runs_without_logs(unmatched: Iterable[Job], matched: Sequence[Job]) -> list[RunWithoutLogs]:
    """Make placeholder runs for the `unmatched` jobs, which have claimed no run.

    Jobs that share an output folder or a console make one run. A job is left out if a running `matched` job
    uses the same path, since it is then part of that job's run.
    """
    unmatched = list(unmatched)
    paths_in_use = _paths_in_use(matched)
    folder_of_console = _output_folders_by_console([*matched, *unmatched])

    jobs_by_listing: dict[_Listing, list[Job]] = defaultdict(list)
    for job in unmatched:
        listing = _listing_of(job, paths_in_use, folder_of_console)
        if listing:
            jobs_by_listing[listing].append(job)
    return [
        RunWithoutLogs(listing.key, listing.path, run_jobs(jobs), _advice_for(jobs))
        for listing, jobs in jobs_by_listing.items()
    ]


def _advice_for(jobs: Sequence[Job]) -> str | None:
    for job in jobs:
        if job.unseen_output and not job.ended_at:
            return job.unseen_output.advice
    return None


def _listing_of(
    job: Job, paths_in_use: set[Path | None], folder_of_console: dict[Path, Path]
) -> _Listing | None:
    """Decide under which key and path a job is listed, or return None if it gets no run of its own."""
    path = listing_path(job)
    if job.slurm and path is None:
        working_folder = job.nearby[0]
        return _Listing(job.key, working_folder)
    if path is None:
        return None
    if job.slurm and job.started_at is None:
        return _Listing(job.key, path)  # Several queued jobs may name the same file, and each is a run.
    if path in paths_in_use:
        return None
    path = folder_of_console.get(path, path)
    return _Listing(str(path), path)


def _paths_in_use(jobs: Iterable[Job]) -> set[Path | None]:
    """Collect the output folders and the consoles of the jobs that are still running."""
    paths: set[Path | None] = set()
    for job in jobs:
        if not job.ended_at:
            paths.update([job.output_folder, *job.consoles])
            if job.unseen_output:
                paths.add(job.unseen_output.path)
    return paths


def _output_folders_by_console(jobs: Iterable[Job]) -> dict[Path, Path]:
    folders: dict[Path, Path] = {}
    for job in jobs:
        if job.output_folder:
            folders.update(dict.fromkeys(job.consoles, job.output_folder))
    return folders
