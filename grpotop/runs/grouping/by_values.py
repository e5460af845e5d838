"""Joins logs that have equal values at their shared steps."""

from collections.abc import Iterable, Sequence
from itertools import chain, product
from pathlib import Path
from typing import NamedTuple

from grpotop.collecting import shared_length
from grpotop.interpret.agreement import agree
from grpotop.model.job import Job
from grpotop.runs.group import Group
from grpotop.runs.places import Places

# Both are our own choice.
_NEAREST_TRIED = 32
_MOST_REMEMBERED_VERDICTS = 100_000


class ValueJoiner:
    """Runs of a sweep can have equal values, so only the nearest group that agrees is considered."""

    def __init__(self) -> None:
        self._verdicts: dict[tuple[int, int], bool] = {}
        """Whether two logs agree, by their fingerprints."""

    def join(self, groups: Sequence[Group], jobs: Sequence[Job]) -> None:
        if len(self._verdicts) > _MOST_REMEMBERED_VERDICTS:
            self._verdicts.clear()
        neighbours = _Neighbours(groups, jobs)
        for guest in sorted(groups, key=lambda group: (group.is_console, group.rank)):
            if guest.home.is_output_folder or not guest.has_rows:
                continue
            host = self._nearest_that_agrees(guest, neighbours.of(guest))
            if host is None or _has_own_writer(host, guest):
                continue
            if host.rank >= guest.rank:
                host.absorb(guest)
            else:
                guest.absorb(host)

    def _nearest_that_agrees(self, guest: Group, rings: Iterable[list[Group]]) -> Group | None:
        for ring in rings:
            hosts = [host for host in dict.fromkeys(group.current for group in ring) if host is not guest]
            hosts.sort(key=lambda host: _distance(guest, host))
            for host in hosts[:_NEAREST_TRIED]:
                if self._agree(guest, host):
                    return host
        return None

    def _agree(self, guest: Group, host: Group) -> bool:
        for guests_log, hosts_log in product(guest.logs, host.logs):
            key = (guests_log.fingerprint, hosts_log.fingerprint)
            if key not in self._verdicts:
                self._verdicts[key] = agree(guests_log.log, hosts_log.log)
            if self._verdicts[key]:
                return True
        return False


class _Neighbours:
    """Finds the groups that another may belong with."""

    def __init__(self, groups: Sequence[Group], jobs: Sequence[Job]) -> None:
        with_rows = [group for group in groups if group.formats]
        self._all = Places(with_rows)
        self._not_consoles = Places(group for group in with_rows if not group.is_console)
        self._format_sets = {frozenset(group.formats) for group in with_rows}
        self._working_folders = {console: job.nearby for job in jobs for console in job.consoles}

    def of(self, guest: Group) -> Iterable[list[Group]]:
        """Yield ever wider rings of groups around `guest`."""
        path = guest.home.path
        if guest.is_console and not all(found.is_console_copy for found in guest.logs):
            # A console's run is under the console's own folder, or under that of the job that writes it.
            tops = (path.parent, *self._working_folders.get(path, ()))
            return chain.from_iterable(self._not_consoles.nearest(guest, top, _NEAREST_TRIED) for top in tops)
        if all(formats & guest.formats for formats in self._format_sets):
            return ()  # Every group has a log of this format already.
        return self._all.nearest(guest, Path(path.anchor), _NEAREST_TRIED)


def _has_own_writer(host: Group, guest: Group) -> bool:
    """Tell whether `host` already has a log like the guest's. A resumed job's second console may join."""
    if not guest.is_console or not guest.formats:
        return bool(host.formats & guest.formats)
    consoles = [found for found in host.logs if found.log.format.is_console and not found.is_console_copy]
    return any(found.first_step == guest.logs[0].first_step for found in consoles)


class _Distance(NamedTuple):
    """How far apart two groups are. Distances are compared field by field."""

    minus_shared_folders: int
    has_own_writer: bool
    depth: int
    seconds_apart: float


def _distance(guest: Group, host: Group) -> _Distance:
    return _Distance(
        minus_shared_folders=-shared_length(guest.home.path.parts, host.home.path.parts),
        has_own_writer=_has_own_writer(host, guest),
        depth=len(host.home.path.parts),
        seconds_apart=abs(guest.logs[0].reading.modified_at - host.logs[0].reading.modified_at),
    )
