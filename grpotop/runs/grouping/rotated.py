"""Joins the parts of a rotated log, such as `train.log.2.gz`, `train.log.1` and `train.log`."""

from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

from grpotop.collecting import grouped_by
from grpotop.formats.file_names import name_before_rotation
from grpotop.interpret.agreement import agree
from grpotop.limits import MAX_STEP
from grpotop.runs.found_log import FoundLog
from grpotop.runs.group import Group


def join_rotated_logs(groups: Sequence[Group]) -> None:
    """Join each part to the one that continues it. Parts that start over are other runs, or other ranks."""
    group_of_log = {found: group for group in groups for found in group.logs if len(found.reading.logs) == 1}
    for parts in grouped_by(_path_before_rotation, group_of_log):
        for older, newer in pairwise(sorted(parts, key=_order)):
            if _is_continued_by(older, newer):
                _join(group_of_log[older].current, group_of_log[newer].current)


def _path_before_rotation(found: FoundLog) -> tuple[Path, str]:
    return found.path.parent, name_before_rotation(found.path.name)


def _order(found: FoundLog) -> tuple[int, bool]:
    """Sort parts by their first step. Among equals, the one that is still being written comes last."""
    first_step = MAX_STEP if found.first_step is None else found.first_step
    return first_step, _is_current_part(found)


def _is_current_part(found: FoundLog) -> bool:
    return name_before_rotation(found.path.name) == found.path.name


def _is_continued_by(older: FoundLog, newer: FoundLog) -> bool:
    if older.first_step is None:
        return False
    if newer.first_step is None:
        return _is_current_part(newer) and newer.log.bar is None  # It may have only the job's last words.
    # Just after a rotation, both names still hold the same rows.
    return newer.first_step > older.first_step or agree(older.log, newer.log)


def _join(older: Group, newer: Group) -> None:
    if older.home.is_output_folder and not newer.home.is_output_folder:
        older.absorb(newer)
    else:
        newer.absorb(older)
