"""Jobs that have written no log yet. Each is listed as a run all the same, so that it is seen to start."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from grpotop.jobs.running import RunJobs, run_jobs
from grpotop.model.job import Job, JobKind


@dataclass(frozen=True)
class RunWithoutLogs:
    key: str
    path: Path
    jobs: RunJobs


def place_of(job: Job) -> Path | None:
    """Say where to list a job that has no run yet. Return None for one that may not be training."""
    if job.kind is JobKind.POSSIBLE_TRAINER:
        return None
    if job.output_folder:
        return job.output_folder
    return job.consoles[0] if job.consoles else None


def runs_without_logs(unmatched: Iterable[Job], matched: Sequence[Job]) -> list[RunWithoutLogs]:
    """Make runs of the jobs that have claimed none. Jobs with one output folder or console are one run."""
    unmatched = list(unmatched)
    taken_places = _places_in_use(matched)
    folder_of_console = _output_folders_by_console([*matched, *unmatched])

    jobs_by_key_and_path: dict[tuple[str, Path], list[Job]] = defaultdict(list)
    for job in unmatched:
        place = place_of(job)
        if job.slurm and not (place and job.started_at):
            # Queued jobs may all name one file, so each goes by its own key.
            jobs_by_key_and_path[job.key, place or job.nearby[0]].append(job)
        elif place and place not in taken_places:
            place = folder_of_console.get(place, place)
            jobs_by_key_and_path[str(place), place].append(job)
    return [RunWithoutLogs(key, path, run_jobs(jobs)) for (key, path), jobs in jobs_by_key_and_path.items()]


def _places_in_use(jobs: Iterable[Job]) -> set[Path | None]:
    """Collect the output folders and the consoles of the jobs that are still running."""
    places: set[Path | None] = set()
    for job in jobs:
        if not job.ended_at:
            places.update([job.output_folder, *job.consoles])
    return places


def _output_folders_by_console(jobs: Iterable[Job]) -> dict[Path, Path]:
    folders: dict[Path, Path] = {}
    for job in jobs:
        if job.output_folder:
            folders.update(dict.fromkeys(job.consoles, job.output_folder))
    return folders
