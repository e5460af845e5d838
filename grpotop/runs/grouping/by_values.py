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
        for guest in sorted(groups, key=lambda group: (group.is_console, group.rank)):
            if guest.home.is_output_folder or not guest.has_rows:
                continue
            host = self._nearest_that_agrees(guest, neighbours.of(guest))
            if host is None or _already_has_such_log(host, guest):
                continue
            if host.rank >= guest.rank:
                host.absorb(guest)
            else:
                guest.absorb(host)

    def _nearest_that_agrees(self, guest: Group, candidate_lists: Iterable[list[Group]]) -> Group | None:
        """Return the first group that agrees with `guest`, trying the nearest of each list first."""
        for candidates in candidate_lists:
            distinct_groups = dict.fromkeys(group.current for group in candidates)
            hosts = [host for host in distinct_groups if host is not guest]
            hosts.sort(key=lambda host: _distance(guest, host))
            for host in hosts[:_MAX_CANDIDATES]:
                if self._agree(guest, host):
                    return host
        return None

    def _agree(self, guest: Group, host: Group) -> bool:
        """Tell whether any log of one group has the same values as any log of the other."""
        for guest_log, host_log in product(guest.logs, host.logs):
            key = (guest_log.fingerprint, host_log.fingerprint)
            if key not in self._agreement_cache:
                self._agreement_cache[key] = agree(guest_log.log, host_log.log)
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

    def of(self, guest: Group) -> Iterable[list[Group]]:
        """Yield lists of candidates for `guest`, each from a folder further up than the one before."""
        path = guest.home.path
        if guest.is_console and not all(found.is_console_copy for found in guest.logs):
            # A console's run must be under the console's own folder, or under a working folder of its job.
            tops = (path.parent, *self._working_folders.get(path, ()))
            return chain.from_iterable(
                self._not_consoles.nearest(guest, top, _MAX_CANDIDATES) for top in tops
            )
        if all(formats & guest.formats for formats in self._format_sets):
            return ()  # Every group already has a log in one of the guest's formats, so none could take it.
        return self._all.nearest(guest, Path(path.anchor), _MAX_CANDIDATES)


def _already_has_such_log(host: Group, guest: Group) -> bool:
    """Tell whether `host` already has a log of the guest's kind, which makes the guest a different run.

    A second console counts only if it starts at the same step, since a resumed job has one for each launch.
    """
    if not guest.is_console or not guest.formats:
        return bool(host.formats & guest.formats)
    consoles = [found for found in host.logs if found.log.format.is_console and not found.is_console_copy]
    return any(found.first_step == guest.logs[0].first_step for found in consoles)


class _Distance(NamedTuple):
    """How far apart two groups are. Distances are compared field by field."""

    minus_shared_folders: int
    """The number of leading path parts in common, negated so that more in common is nearer."""
    already_has_such_log: bool
    depth: int
    seconds_apart: float


def _distance(guest: Group, host: Group) -> _Distance:
    return _Distance(
        minus_shared_folders=-shared_length(guest.home.path.parts, host.home.path.parts),
        already_has_such_log=_already_has_such_log(host, guest),
        depth=len(host.home.path.parts),
        seconds_apart=abs(guest.logs[0].reading.modified_at - host.logs[0].reading.modified_at),
    )
