"""Recognises groups that should not be listed as runs, such as the log of another program's crash."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from functools import cached_property
from pathlib import Path

from grpotop.interpret.launches import Write
from grpotop.limits import WORKING_FOLDER_DEPTH
from grpotop.runs.folder_index import FolderIndex
from grpotop.runs.group import Group
from grpotop.runs.job_matching import JobMatcher
from grpotop.trainers.record import Knob
from grpotop.trainers.settings import setting


class StrayDetector:
    """Finds strays: groups with no rows that are not training jobs, or are only another run's samples."""

    def __init__(self, groups: Sequence[Group], jobs: JobMatcher, named: Collection[Path]) -> None:
        """`named` holds the paths that the user gave. Those are listed on less evidence."""
        self._groups = groups
        self._jobs = jobs
        self._named = named

    def is_stray(self, group: Group) -> bool:
        """Tell whether a group should be left out of the list of runs."""
        if group.has_rows or any(found.log.format.is_checkpoint for found in group.logs):
            return False
        if any(found.path in self._named for found in group.logs):
            return False
        if group.has_dumps:
            return self._dumps_belong_to_another_run(group)
        return not self._is_job_without_rows(group)

    @cached_property
    def _groups_with_rows(self) -> FolderIndex:
        return FolderIndex(group for group in self._groups if group.formats)

    def _is_job_without_rows(self, group: Group) -> bool:
        """Tell whether a group is a training job that has logged nothing yet, or died before it could."""
        jobs = self._jobs.jobs_of(group)
        if jobs.started_at and not jobs.is_guess:
            return True
        endings = [found.log.ending for found in group.logs if found.log.ending]
        if any(ending.of_training for ending in endings):
            return True
        if not any(found.log.bar or found.log.settings for found in group.logs):
            return False
        if endings or (group.home.is_output_folder and group.home.path in self._named):
            return True
        # Next to a real run, a log with only a progress bar or settings is taken for a download or an
        # evaluation.
        return not self._groups_with_rows.under(group.home.path.parent)

    @cached_property
    def _owners_by_folder(self) -> dict[Path, list[Group]]:
        """For each folder, the groups that would own any sample dumps found in or below it."""
        owners: dict[Path, list[Group]] = defaultdict(list)
        for group in self._groups:
            if group.home_is_a_file and group.has_dumps:
                continue
            folder = group.home.path
            if group.home_is_a_file or folder.name == "tensorboard":
                folder = folder.parent
            owners[folder].append(group)
        return dict(owners)

    def _dumps_belong_to_another_run(self, dumps: Group) -> bool:
        """Tell whether a group of sample dumps belongs to some other run, and so is not a run itself."""
        # A single file of samples is listed only if nothing but samples was found.
        if dumps.home_is_a_file and not all(group.has_dumps for group in self._groups):
            return True

        # The dumps may lie inside another run's folder.
        top = dumps.home.path
        for folder in (top, *top.parents):
            if any(owner is not dumps for owner in self._owners_by_folder.get(folder, ())):
                return True

        # Or they may lie in the working folder of a job whose logs are further down.
        runs_below = self._groups_with_rows.under(top)
        started_here = [run for run in runs_below if top in run.home.path.parents[:WORKING_FOLDER_DEPTH]]
        if any(_names_the_folder_of(dumps, run) for run in started_here):
            return True
        return len(started_here) == 1 and _last_write(started_here[0]).keeps_pace_with(_last_write(dumps))


def _names_the_folder_of(dumps: Group, group: Group) -> bool:
    """Tell whether a group's settings name the folder of these dumps as its sample folder."""
    folder_names = {found.source.name for found in dumps.logs}
    for found in group.logs:
        named = setting(found.log.settings, Knob.SAMPLE_FOLDER)
        if isinstance(named, str) and Path(named).name in folder_names:
            return True
    return False


def _last_write(group: Group) -> Write:
    return Write(
        step=max(found.step or 0 for found in group.logs),
        written_at=max(found.reading.modified_at for found in group.logs),
    )
