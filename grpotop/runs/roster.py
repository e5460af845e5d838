"""The current list of runs. Only those whose sources changed are put together again."""

import re
import time
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

from grpotop.analysis.progress import run_state
from grpotop.analysis.roles import CustomRoles
from grpotop.model import Format, Health, Progress, Run, State
from grpotop.runs.assembly import Assembled, assemble
from grpotop.runs.attendance import Attendance, Presence
from grpotop.runs.grouping import Group, Grouper, outline
from grpotop.runs.jobs import Job
from grpotop.runs.naming import run_names
from grpotop.runs.parts import Part
from grpotop.runs.source import GONE, Reading

_SWAP_SECONDS = 5  # A new file may be noticed this long before the old one is missed.
_CHECKING_SECONDS_A_TURN = 0.03
# A run is checked again only after this many times as long as its last check took.
_CHECKING_REST_FACTOR = 150


@dataclass
class _Entry:
    parts: tuple[Part, ...]
    assembled: Assembled
    run: Run
    health: Health
    checked: bool = False
    check_after: float = 0.0


class Roster:
    """Belongs to the loader's thread, and does no I/O."""

    def __init__(self, custom_roles: CustomRoles, diagnose: Callable[[Run], Health] | None) -> None:
        self.attendance = Attendance()
        self._custom_roles, self._diagnose = custom_roles, diagnose
        self._grouper = Grouper()
        self._parts: dict[Path, tuple[Part, ...]] = {}
        self._outlines: dict[Path, object] = {}
        self._found_at: dict[Path, float] = {}
        self._gone_at: dict[Path, float] = {}
        self._all_groups: list[Group] = []
        self._groups: dict[str, tuple[str, Group]] = {}
        self._entries: dict[str, _Entry] = {}
        self._regroup = self._rematch = False

    @property
    def unchecked(self) -> bool:
        return any(not entry.check_after and self._wants_check(entry) for entry in self._entries.values())

    def take_reading(self, source: Path, reading: Reading, *, at_start: bool = False) -> None:
        self._parts[source] = parts = tuple(
            Part(source, reading, index) for index in range(len(reading.logs))
        )
        self._found_at.setdefault(source, 0.0 if at_start else time.monotonic())
        if reading.trouble == GONE:
            self._gone_at.setdefault(source, time.monotonic())
        else:
            self._gone_at.pop(source, None)
        shape = reading.trouble == GONE, [outline(part) for part in parts]
        self._regroup |= shape != self._outlines.get(source)
        self._outlines[source], self._rematch = shape, True

    def take_jobs(self, jobs: tuple[Job, ...]) -> None:
        self.attendance.take_roll(jobs, time.time())
        self._regroup = True

    def runs(self, wanted: Callable[[Path], bool], focused: Collection[str]) -> tuple[Run, ...]:
        """The runs that have a source at a `wanted` path. The `focused` ones are checked first."""
        if self._regroup:
            self._group(wanted)
        if self._regroup or self._rematch:
            self._refresh_parts()
        self._regroup = self._rematch = False
        self._check(sorted(self._entries.values(), key=lambda entry: entry.run.key not in focused))
        now = time.time()
        runs = [self._dressed(self._entries[key], *self._groups[key], now) for key in self._groups]
        runs += [
            _waiting_run(path, tuple(jobs))
            for path, jobs in self.attendance.waiting_jobs().items()
            if wanted(path)
        ]
        return tuple(runs)

    def sources_of(self, keys: Iterable[str]) -> set[Path]:
        return {part.source for key in keys if key in self._entries for part in self._entries[key].parts}

    def _group(self, wanted: Callable[[Path], bool]) -> None:
        parts = [part for parts in self._parts.values() for part in parts]
        groups = self._grouper.group(parts, self.attendance.known_jobs)
        for group in groups:
            group.parts = self._without_superseded(group)
        groups = [group for group in groups if group.parts]
        self.attendance.match(groups)
        self._all_groups = groups
        shown = [group for group in groups if any(wanted(part.path) for part in group.parts)]
        shown = [group for group in shown if not self._is_stray(group, shown)]
        named = sorted(zip(run_names(shown), shown, strict=True), key=lambda pair: _natural_order(pair[0]))
        self._groups = {group.home.identity: (name, group) for name, group in named}
        self._entries = {key: entry for key, entry in self._entries.items() if key in self._groups}

    def _without_superseded(self, group: Group) -> list[Part]:
        """A file that has gone keeps its data on screen, until a new one takes its place."""

        def is_superseded(source: Path) -> bool:
            related = {part.source for part in group.parts} | {
                path for path in self._parts if path.parent == source.parent
            }
            since = max(self._found_at[source], self._gone_at[source] - _SWAP_SECONDS)
            return any(self._found_at[path] > since for path in related if path not in self._gone_at)

        return [
            part for part in group.parts if part.source not in self._gone_at or not is_superseded(part.source)
        ]

    def _is_stray(self, group: Group, groups: list[Group]) -> bool:
        """Bars or settings with no rows, no process, and a real run beside them."""
        if group.formats or any(
            part.log.metrics or part.log.format is Format.TRAINER_STATE for part in group.parts
        ):
            return False
        folder = group.home.path.parent
        return self.attendance.presence(group).started_at is None and any(
            other.formats and other.home.path.is_relative_to(folder) for other in groups
        )

    def _refresh_parts(self) -> None:
        for key, (_, group) in self._groups.items():
            group.parts = [self._parts[part.source][part.index] for part in group.parts]
            parts, entry = tuple(group.parts), self._entries.get(key)
            if not entry:
                assembled = assemble(group.home, parts, self._custom_roles)
                self._entries[key] = _Entry(parts, assembled, assembled.run, Health())
            elif entry.parts != parts:
                entry.parts, entry.checked = parts, False
                entry.assembled = assemble(group.home, parts, self._custom_roles)
        self.attendance.match(self._all_groups)

    def _wants_check(self, entry: _Entry) -> bool:
        return self._diagnose is not None and not entry.checked and entry.assembled.run.loaded == 1

    def _check(self, entries: Iterable[_Entry]) -> None:
        deadline = time.monotonic() + _CHECKING_SECONDS_A_TURN
        for entry in entries:
            if (
                self._diagnose
                and self._wants_check(entry)
                and entry.check_after < time.monotonic() < deadline
            ):
                started = time.thread_time()
                entry.health, entry.checked = self._diagnose(entry.assembled.run), True
                entry.check_after = time.monotonic() + _CHECKING_REST_FACTOR * (time.thread_time() - started)

    def _dressed(self, entry: _Entry, name: str, group: Group, now: float) -> Run:
        """The run with its name, state and health. It stays the same object for as long as those do."""
        presence, fresh, run = self.attendance.presence(group), entry.assembled.run, entry.run
        signs = entry.assembled.signs
        if presence != Presence():
            signs = replace(signs, process_started_at=presence.started_at, process_ended_at=presence.ended_at)
        state = run_state(signs, now)
        same_data = run.metrics is fresh.metrics and run.health is entry.health
        if not same_data or (run.name, run.progress.state, run.pids) != (name, state, presence.pids):
            progress = replace(fresh.progress, state=state)
            entry.run = replace(fresh, name=name, progress=progress, health=entry.health, pids=presence.pids)
        return entry.run


@lru_cache(maxsize=64)
def _waiting_run(path: Path, jobs: tuple[Job, ...]) -> Run:
    pids = frozenset(job.pid for job in jobs)
    return Run(str(path), path.name, path, progress=Progress(State.LIVE), pids=pids)


def _natural_order(name: str) -> list[tuple[str, int]]:
    return [(text, int(digits or -1)) for text, digits in re.findall(r"(\D*)(\d{0,18})", name.lower())]
