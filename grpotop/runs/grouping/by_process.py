"""Joins the logs that one process writes."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from grpotop.model.job import Job, JobKind
from grpotop.runs.group import Group

_SAME_LAUNCH_SECONDS = 600  # The processes of one launch start within this time. Our own choice.


def join_by_process(groups: Sequence[Group], jobs: Sequence[Job]) -> None:
    """Join the groups that each job writes to. A file belongs to the last launch that had it open."""
    if not jobs:
        return
    position = {group: index for index, group in enumerate(groups) if group.logs}
    groups_by_file: dict[Path, list[Group]] = defaultdict(list)
    groups_by_home: dict[Path | None, list[Group]] = defaultdict(list)
    for group in position:
        groups_by_home[group.home.path].append(group)
        for found in group.logs:
            groups_by_file[found.path].append(group)

    for job, files in _jobs_with_own_files(jobs):
        written = [group for path in files for group in groups_by_file[path]]
        if job.kind is JobKind.TRAINER:
            written += groups_by_home[job.output_folder]
        _join_if_one_run(sorted({group.current for group in written}, key=position.__getitem__))


def _jobs_with_own_files(jobs: Sequence[Job]) -> Iterator[tuple[Job, list[Path]]]:
    """Yield each job, the newest first, with those of its files that no later launch has also opened."""
    newest_writer_started_at: dict[Path, float] = {}
    for job in sorted(jobs, key=lambda job: -(job.started_at or 0)):
        started_at = job.started_at or 0
        own_files = []
        for path in job.files:
            newest_writer_started_at.setdefault(path, started_at)
            if newest_writer_started_at[path] - started_at < _SAME_LAUNCH_SECONDS:
                own_files.append(path)
        yield job, own_files


def _join_if_one_run(groups: Sequence[Group]) -> None:
    """Merge groups that one job writes, unless they look like several runs.

    Two output folders, or two logs of one format, mean that the process trains several runs, as a sweep does.
    """
    output_folder_count = sum(group.home.is_output_folder for group in groups)
    format_counts = Counter(format for group in groups for format in group.formats)
    has_repeated_format = any(count > 1 for count in format_counts.values())
    if not groups or output_folder_count > 1 or has_repeated_format:
        return
    host = max(groups, key=lambda group: group.rank)
    for guest in groups:
        host.absorb(guest)
