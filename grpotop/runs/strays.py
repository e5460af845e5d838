"""Groups with no rows that are no runs: another program's crash, or what lies beside a real run."""

from collections.abc import Collection, Sequence
from functools import cached_property
from pathlib import Path

from grpotop.formats.formats import SAMPLES
from grpotop.formats.homes import WORKING_FOLDER_DEPTH, LastWrite
from grpotop.runs.group import Group
from grpotop.runs.job_matching import JobMatcher
from grpotop.runs.places import Places
from grpotop.trainers.record import Knob
from grpotop.trainers.settings import setting


class Strays:
    def __init__(self, groups: Sequence[Group], jobs: JobMatcher, named: Collection[Path]) -> None:
        """A file or an output folder that the user has `named` is listed on less evidence."""
        self._groups, self._jobs, self._named = groups, jobs, named

    def __contains__(self, group: Group) -> bool:
        if any(found.log.metrics or found.log.format.is_checkpoint for found in group.logs):
            return False
        is_named = any(found.path in self._named for found in group.logs)
        if _has_dumps(group):
            return not is_named and self._belong_elsewhere(group)
        jobs = self._jobs.jobs_of(group)
        endings = [found.log.ending for found in group.logs if found.log.ending]
        if (jobs.started_at and not jobs.is_guess) or any(ending.of_training for ending in endings):
            return False
        if not any(found.log.bar or found.log.settings for found in group.logs):
            return not is_named
        if is_named or (group.home.is_output_folder and group.home.path in self._named):
            return False
        return not endings and bool(self._with_rows.under(group.home.path.parent))

    @cached_property
    def _with_rows(self) -> Places:
        return Places(group for group in self._groups if group.formats)

    @cached_property
    def _owners(self) -> dict[Path, list[Group]]:
        """The groups that may own the samples under each folder."""
        owners: dict[Path, list[Group]] = {}
        for group in self._groups:
            path = group.home.path
            if not (_is_file(group) and _has_dumps(group)):
                owners.setdefault(
                    path.parent if _is_file(group) or path.name == "tensorboard" else path, []
                ).append(group)
        return owners

    def _belong_elsewhere(self, dumps: Group) -> bool:
        """Samples are a run of their own only where no other run lies in or beside a folder above them.

        Nor are they where they lie in the folder that another run's job was started in.
        """
        if _is_file(dumps) and not all(map(_has_dumps, self._groups)):
            return True
        above = (dumps.home.path, *dumps.home.path.parents)
        if any(other is not dumps for folder in above for other in self._owners.get(folder, ())):
            return True
        top = dumps.home.path
        below = [
            one for one in self._with_rows.under(top) if top in one.home.path.parents[:WORKING_FOLDER_DEPTH]
        ]
        if any(_names_the_folder_of(dumps, other) for other in below):
            return True
        return len(below) == 1 and _last_write(below[0]).keeps_pace_with(_last_write(dumps))


def _names_the_folder_of(dumps: Group, group: Group) -> bool:
    """Say whether a group's settings give these dumps' folder for its samples."""
    for found in group.logs:
        named = setting(found.log.settings, Knob.SAMPLE_FOLDER)
        if isinstance(named, str) and any(one.source.name == Path(named).name for one in dumps.logs):
            return True
    return False


def _last_write(group: Group) -> LastWrite:
    return LastWrite(
        step=max(found.step or 0 for found in group.logs),
        modified_at=max(found.reading.modified_at for found in group.logs),
    )


def _has_dumps(group: Group) -> bool:
    return any(found.log.format is SAMPLES for found in group.logs)


def _is_file(group: Group) -> bool:
    return any(found.path == group.home.path for found in group.logs)
