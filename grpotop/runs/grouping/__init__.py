"""Decides which logs belong to one training job.

Groups are merged only on evidence, and the strongest evidence is tried first. In these modules the group that
absorbs another is called the host, and the group that is absorbed is the guest.
"""

from collections.abc import Iterable, Sequence

from grpotop.model.job import Job
from grpotop.runs.found_log import FoundLog
from grpotop.runs.group import Group
from grpotop.runs.grouping.by_folder import join_by_named_folder, join_resumed_folders
from grpotop.runs.grouping.by_process import join_by_process
from grpotop.runs.grouping.by_values import ValueJoiner
from grpotop.runs.grouping.consoles import join_bars, join_consoles_inside_folders, join_twins
from grpotop.runs.grouping.rotated import join_rotated_logs
from grpotop.runs.grouping.split_logs import join_split_logs


class Grouper:
    """Groups logs into runs. Between calls it caches only the comparisons of the logs' values."""

    def __init__(self) -> None:
        self._value_joiner = ValueJoiner()

    def group(self, logs: Iterable[FoundLog], jobs: Sequence[Job]) -> list[Group]:
        """Group all the logs from scratch. Each `join_` step merges groups in place, emptying the guests."""
        groups = _by_home(logs)
        join_by_named_folder(groups)
        join_by_process(groups, jobs)
        join_rotated_logs(groups)
        join_twins(groups)
        join_bars(groups)
        self._value_joiner.join(groups, jobs)
        join_split_logs(groups)
        join_consoles_inside_folders(groups)
        join_resumed_folders(groups)
        return [group for group in groups if group.logs]


def _by_home(logs: Iterable[FoundLog]) -> list[Group]:
    """Make one group for each home, with the output folders first."""

    def order(found: FoundLog) -> tuple[bool, tuple[str, ...], int]:
        return not found.home.is_output_folder, found.source.parts, found.index

    groups: dict[str, Group] = {}
    for found in sorted(logs, key=order):
        groups.setdefault(found.home.identity, Group(found.home)).logs.append(found)
    return list(groups.values())
