"""Which logs belong to one training job. They are joined only on evidence, the strongest first."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from grpotop.collecting import shared_length
from grpotop.formats.base import Format
from grpotop.formats.homes import twin_of
from grpotop.model.job import Job, JobKind
from grpotop.runs.agreement import agree
from grpotop.runs.found_log import FoundLog
from grpotop.runs.group import Group
from grpotop.runs.places import Places
from grpotop.runs.split_logs import split_logs

_NEAREST_TRIED = 32


class Grouper:
    def __init__(self) -> None:
        self._groups: list[Group] = []
        self._verdicts: dict[tuple[int, int], bool] = {}

    def group(self, logs: Iterable[FoundLog], jobs: Sequence[Job]) -> list[Group]:
        by_home: dict[str, Group] = {}
        for found in sorted(
            logs, key=lambda found: (not found.home.is_output_folder, found.source.parts, found.index)
        ):
            by_home.setdefault(found.home.identity, Group(found.home)).logs.append(found)
        self._groups = list(by_home.values())
        if len(self._verdicts) > 100_000:
            self._verdicts.clear()
        self._join_by_named_folder()
        self._join_by_process(jobs)
        self._join_twins()
        self._join_bars()
        self._join_by_values({path: job.nearby for job in jobs for path in job.consoles})
        self._join_split_logs()
        self._join_by_lying_inside()
        return [group for group in self._groups if group.logs]

    def _join_by_named_folder(self) -> None:
        """A sweep may reuse one output folder. Its last tracker run joins, with those that it resumed."""
        guests: dict[Path, list[Group]] = defaultdict(list)
        for group in self._groups:
            named = next(filter(None, (found.named_folder for found in group.logs)), None)
            if named and not group.home.is_output_folder:
                guests[named].append(group)
        for host in self._groups:
            first_steps: dict[Format, int] = {}
            launches = guests.get(host.home.path, []) if host.home.is_output_folder else []
            for guest in sorted(launches, key=lambda group: -max(found.started_at for found in group.logs)):
                lead = min(guest.logs, key=lambda found: found.is_console_copy)
                kind, first_step = lead.log.format, lead.log.first_step
                if first_step is None or first_step < first_steps.get(kind, first_step + 1):
                    first_steps.update({} if first_step is None else {kind: first_step})
                    _join(host, guest)

    def _join_by_process(self, jobs: Sequence[Job]) -> None:
        """A file belongs to the last job that wrote it. A process that writes several runs joins none."""
        last_written: dict[Path, float] = {}
        holders: dict[Path, list[Group]] = defaultdict(list)
        homes: dict[Path | None, list[Group]] = defaultdict(list)
        order = {group: index for index, group in enumerate(self._groups) if group.logs and jobs}
        for group in order:
            homes[group.home.path].append(group)
            for found in group.logs:
                holders[found.path].append(group)
        for job in sorted(jobs, key=lambda job: -(job.started_at or 0)):
            started_at = job.started_at or 0
            own = {path for path in job.files if last_written.setdefault(path, started_at) < started_at + 600}
            written = {group for path in own for group in holders.get(path, ())}
            named = homes.get(job.output_folder, ()) if job.kind is JobKind.TRAINER else ()
            touched = sorted({group.current for group in (*written, *named)}, key=order.__getitem__)
            writers = Counter(kind for group in touched for kind in group.formats)
            if (
                sum(group.home.is_output_folder for group in touched) <= 1
                and max(writers.values(), default=0) <= 1
            ):
                for guest in touched:
                    _join(max(touched, key=lambda group: group.rank), guest)

    def _join_twins(self) -> None:
        """A job's `.out` and `.err`, of which one has the rows and the other may have the ending."""
        by_path = {
            found.path: group for group in self._groups for found in group.logs if found.log.format.is_console
        }
        for path, guest in by_path.items():
            if guest.logs and guest.is_console and not guest.formats:
                host = by_path.get(twin_of(path) or path)
                if host and host.logs:
                    _join(host, guest)

    def _join_bars(self) -> None:
        """Where stdout and stderr went to two files, the bars join the rows that lack them."""
        lacking: dict[Path, list[tuple[Group, FoundLog]]] = defaultdict(list)
        for group in self._groups:
            for found in group.logs:
                if found.log.format.is_console and found.log.steps_inferred and not found.log.bar:
                    lacking[found.path.parent].append((group, found))
        if not lacking:
            return
        for guest in self._groups:
            if guest.is_console and not guest.formats and any(found.log.bar for found in guest.logs):
                path = guest.home.path
                siblings = lacking[path.parent]
                matching = [pair for pair in siblings if pair[1].path.stem == path.stem]
                job_numbered = any(character.isdigit() for character in path.name)
                if len(candidates := matching or ([] if job_numbered else siblings)) == 1:
                    _join(candidates[0][0].current, guest)

    def _join_by_values(self, working_folders: Mapping[Path, Sequence[Path]]) -> None:
        """Runs of a sweep can have equal values, so only the nearest that agrees is considered.

        A console log's run is under the log's own folder, or under that of the job that writes it.
        """
        with_rows = [group for group in self._groups if group.formats]
        kinds = {frozenset(group.formats) for group in with_rows}
        everywhere, others = Places(with_rows), Places(group for group in with_rows if not group.is_console)
        for guest in sorted(self._groups, key=lambda group: (group.is_console, group.rank)):
            if guest.home.is_output_folder or not any(found.log.metrics for found in guest.logs):
                continue
            path, searches = guest.home.path, []
            if guest.is_console and not all(found.is_console_copy for found in guest.logs):
                tops = (path.parent, *working_folders.get(path, ()))
                searches = [others.nearest(guest, top, _NEAREST_TRIED) for top in tops]
            elif not all(kind & guest.formats for kind in kinds):
                searches = [everywhere.nearest(guest, Path(path.anchor), _NEAREST_TRIED)]
            host = next(filter(None, (self._agreeing(guest, near) for near in chain(*searches))), None)
            if host and not _has_own_writer(host, guest):
                winner, loser = (host, guest) if host.rank >= guest.rank else (guest, host)
                _join(winner, loser)

    def _join_split_logs(self) -> None:
        holders = {found: group for group in self._groups for found in group.logs}
        for parts in split_logs(holders):
            for found in parts[1:]:
                host, guest = holders[parts[0]].current, holders[found].current
                if not guest.home.is_output_folder:
                    _join(host, guest)

    def _join_by_lying_inside(self) -> None:
        """The only console log in an output folder, with that job's metrics, is its relaunch."""
        consoles: dict[Path, list[Group]] = defaultdict(list)
        for group in self._groups:
            if group.logs and group.is_console:
                consoles[group.home.path.parent].append(group)
        for host in self._groups:
            inside = consoles.get(host.home.path, [])
            if (
                len(inside) == 1
                and host.home.is_output_folder
                and not any(one.is_console for one in host.formats)
            ):
                log = inside[0].logs[0].log
                if not log.metrics or any(log.shares_most_metrics(found.log) for found in host.logs):
                    _join(host, inside[0])

    def _agreeing(self, guest: Group, near: list[Group]) -> Group | None:
        hosts = [host for host in dict.fromkeys(group.current for group in near) if host is not guest]
        hosts.sort(key=lambda host: _distance(guest, host))
        return next((host for host in hosts[:_NEAREST_TRIED] if self._agree(guest, host)), None)

    def _agree(self, guest: Group, host: Group) -> bool:
        for mine in guest.logs:
            for theirs in host.logs:
                key = mine.fingerprint, theirs.fingerprint
                if key not in self._verdicts:
                    self._verdicts[key] = agree(mine.log, theirs.log)
                if self._verdicts[key]:
                    return True
        return False


def _join(host: Group, guest: Group) -> None:
    if host is not guest:
        host.logs += guest.logs
        guest.logs, guest.joined = [], host


def _has_own_writer(host: Group, guest: Group) -> bool:
    """Whether `host` already has a log like the guest's. A resumed job's second console log may join."""
    if not guest.is_console or not guest.formats:
        return bool(host.formats & guest.formats)
    first_step = guest.logs[0].log.first_step
    consoles = [found for found in host.logs if found.log.format.is_console and not found.is_console_copy]
    return any(found.log.first_step == first_step for found in consoles)


class _Distance(NamedTuple):
    """Compared field by field."""

    minus_shared_folders: int
    has_own_writer: bool
    depth: int
    apart_seconds: float


def _distance(guest: Group, host: Group) -> _Distance:
    mine, theirs = guest.home.path.parts, host.home.path.parts
    shared = shared_length(mine, theirs)
    apart_seconds = abs(guest.logs[0].reading.modified_at - host.logs[0].reading.modified_at)
    return _Distance(-shared, _has_own_writer(host, guest), len(theirs), apart_seconds)
