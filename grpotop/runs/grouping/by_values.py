"""Joins logs that have equal values at their shared steps."""

from collections.abc import Iterable, Sequence
from itertools import chain, product
from pathlib import Path
from typing import NamedTuple

from grpotop.collecting import shared_length
from grpotop.interpret.agreement import agree
from grpotop.model.job import Job
from grpotop.runs.folder_index import FolderIndex
from grpotop.runs.group import Group

# These limits bound the time and the memory that a big tree takes. Both are our own choice.
_MAX_CANDIDATES = 32
_MAX_CACHED_COMPARISONS = 100_000


class ValueJoiner:
    """Joins groups whose logs hold the same values, such as a console and a TensorBoard file.

    Different runs of a sweep can have equal values too, so only the nearest group that agrees is considered.
    """

    def __init__(self) -> None:
        self._agreement_cache: dict[tuple[int, int], bool] = {}
        """Whether two logs agree, by their fingerprints."""

    def join(self, groups: Sequence[Group], jobs: Sequence[Job]) -> None:
        """Merge each group that has rows, and is not an output folder, with the nearest group that agrees."""
        if len(self._agreement_cache) > _MAX_CACHED_COMPARISONS:
            self._agreement_cache.clear()
        neighbours = _Neighbours(groups, jobs)
        consoles_last = sorted(groups, key=lambda group: (group.is_console, group.rank))
        for group in consoles_last:
            if group.home.is_output_folder or not group.has_rows:
                continue
            other = self._nearest_that_agrees(group, neighbours.of(group))
            if other is None or _already_has_such_log(other, group):
                continue
            # The group with the higher rank stays, and gives the run its path and its name.
            if other.rank >= group.rank:
                other.absorb(group)
            else:
                group.absorb(other)

    def _nearest_that_agrees(self, group: Group, candidate_lists: Iterable[list[Group]]) -> Group | None:
        """Return the first group that agrees with `group`, trying the nearest of each list first."""
        for candidates in candidate_lists:
            distinct_groups = dict.fromkeys(candidate.current for candidate in candidates)
            others = [other for other in distinct_groups if other is not group]
            others.sort(key=lambda other: _distance(group, other))
            for other in others[:_MAX_CANDIDATES]:
                if self._agree(group, other):
                    return other
        return None

    def _agree(self, group: Group, other: Group) -> bool:
        """Tell whether any log of one group has the same values as any log of the other."""
        for group_log, other_log in product(group.logs, other.logs):
            key = (group_log.fingerprint, other_log.fingerprint)
            if key not in self._agreement_cache:
                self._agreement_cache[key] = agree(group_log.log, other_log.log)
            if self._agreement_cache[key]:
                return True
        return False


class _Neighbours:
    """Finds the groups that are worth comparing with a given group."""

    def __init__(self, groups: Sequence[Group], jobs: Sequence[Job]) -> None:
        with_rows = [group for group in groups if group.formats]
        self._all = FolderIndex(with_rows)
        self._not_consoles = FolderIndex(group for group in with_rows if not group.is_console)
        self._format_sets = {frozenset(group.formats) for group in with_rows}
        self._working_folders = {console: job.nearby for job in jobs for console in job.consoles}

    def of(self, group: Group) -> Iterable[list[Group]]:
        """Yield lists of candidates for `group`, each from a folder further up than the one before."""
        path = group.home.path
        if group.is_console and not all(found.is_console_copy for found in group.logs):
            # A console's run must be under the console's own folder, or under a working folder of its job.
            tops = (path.parent, *self._working_folders.get(path, ()))
            return chain.from_iterable(
                self._not_consoles.nearest(group, top, _MAX_CANDIDATES) for top in tops
            )
        if all(formats & group.formats for formats in self._format_sets):
            return ()  # Every group already has a log in one of the group's formats, so none could take it.
        return self._all.nearest(group, Path(path.anchor), _MAX_CANDIDATES)


def _already_has_such_log(other: Group, group: Group) -> bool:
    """Tell whether `other` already has a log of the group's kind, which makes the group a different run.

    A second console counts only if it starts at the same step, since a resumed job has one for each launch.
    """
    if not group.is_console or not group.formats:
        return bool(other.formats & group.formats)
    consoles = [found for found in other.logs if found.log.format.is_console and not found.is_console_copy]
    return any(found.first_step == group.logs[0].first_step for found in consoles)


class _Distance(NamedTuple):
    """How far apart two groups are. Distances are compared field by field."""

    minus_shared_folders: int
    """The number of leading path parts in common, negated so that more in common is nearer."""
    already_has_such_log: bool
    depth: int
    seconds_apart: float


def _distance(group: Group, other: Group) -> _Distance:
    return _Distance(
        minus_shared_folders=-shared_length(group.home.path.parts, other.home.path.parts),
        already_has_such_log=_already_has_such_log(other, group),
        depth=len(other.home.path.parts),
        seconds_apart=abs(group.logs[0].reading.modified_at - other.logs[0].reading.modified_at),
    )
