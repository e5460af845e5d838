"""Widens the search to where the user's jobs write."""

from pathlib import Path

from grpotop.callback import LOG_NAME
from grpotop.runs.catalog import LIKELY_SEARCH_BYTES, Catalog
from grpotop.runs.jobs import Job
from grpotop.runs.scope import Scope

_OUTPUT_DEPTH, _NEARBY_DEPTH = 3, 4


class Leads:
    """With a PATH, a job's files are read only if the job is near it, and add no run of their own."""

    def __init__(self, scope: Scope, catalog: Catalog) -> None:
        self._scope, self._catalog = scope, catalog
        self._followed: set[Path] = set()

    def is_wanted(self, path: Path) -> bool:
        return self._scope.includes_jobs or path not in self._followed or self._scope.has(path)

    def follow(self, job: Job) -> None:
        catalog = self._catalog
        self._followed.update(job.files, filter(None, [job.output_folder]))
        for path in job.files if self._scope.includes_jobs or self._is_near_scope(job) else ():
            catalog.heat(catalog.add_file(path, None if job.nearby else LIKELY_SEARCH_BYTES))
        if self._scope.includes_jobs:
            for folder in filter(None, (job.output_folder, *map(_run_folder, job.files))):
                catalog.heat(catalog.add_folder(folder, _OUTPUT_DEPTH))
            for folder in job.nearby:
                catalog.heat(catalog.add_folder(folder, _NEARBY_DEPTH, not_before=job.started_at))

    def _is_near_scope(self, job: Job) -> bool:
        written = (*job.files, *filter(None, [job.output_folder]))
        return any(
            any(path.is_relative_to(folder) for path in written)
            or any(map(folder.is_relative_to, job.nearby))
            for folder in self._scope.folders
        )


def _run_folder(file: Path) -> Path | None:
    """The folder that holds the rest of a run, where a file's place shows it."""
    if "tfevents" in file.name and file.parent.parent.name == "runs":
        return file.parents[2]
    return file.parent if file.suffix == ".wandb" or file.name == LOG_NAME else None
