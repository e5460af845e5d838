"""When everything happens: polls, health checks and snapshots. Only the monitor's thread uses this."""

import heapq
import time
from collections import OrderedDict
from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum, auto
from itertools import islice

from grpotop.follow.source import Source
from grpotop.jobs.slurm import SECONDS_BETWEEN_CALLS


class Timer(Enum):
    POLL = auto()
    PROCESSES = auto()
    SLURM = auto()
    GPUS = auto()
    REQUESTS = auto()
    WATCHED_FOLDERS = auto()
    STATES = auto()
    SWEEP = auto()


_SECONDS = {
    Timer.PROCESSES: 1.5,
    Timer.GPUS: 1.5,
    Timer.SLURM: SECONDS_BETWEEN_CALLS,
    Timer.REQUESTS: 0.9,
    Timer.WATCHED_FOLDERS: 1.5,
    Timer.STATES: 0.9,
    Timer.SWEEP: 0.9,
}
# The sources that changed last are polled on every round. Any other that changed within the hour waits a
# tenth as long as it has been silent, so a run is never late by more than that part of a step. The rest
# take turns.
_POLLED_EVERY_ROUND = 24
ACTIVE_SECONDS = 3600
_WAIT_SHARE_OF_SILENCE = 0.1
_MOST_ACTIVE_A_ROUND = 400
_TURNS_A_ROUND = 12
# A run is checked again only after this many times as long as its last check took. So are runs regrouped.
_CHECK_REST_FACTOR = 150
_REGROUP_REST_FACTOR = 200
_BUSY_WAIT_SECONDS = 0.1
_BUSY_PUBLISH_SECONDS, _SLOWEST_PUBLISH_SECONDS = 0.3, 6.0


@dataclass
class _Activity:
    changed_at: float
    polled_at: float


class Schedule:
    def __init__(self, poll_seconds: float) -> None:
        self._seconds = {**_SECONDS, Timer.POLL: poll_seconds}
        self._due = dict.fromkeys(Timer, 0.0)
        self._roots: list[Source] = []
        self._active: dict[Source, _Activity] = {}
        self._log_turns: OrderedDict[Source, None] = OrderedDict()
        self._other_turns: OrderedDict[Source, None] = OrderedDict()
        self._next_check: dict[str, float] = {}
        self._next_regroup = 0.0
        self._idle_at, self._next_publish = time.monotonic(), 0.0

    @property
    def regulars(self) -> list[Source]:
        """The sources that are polled on every round."""
        latest = heapq.nlargest(_POLLED_EVERY_ROUND, self._active, lambda one: self._active[one].changed_at)
        return [*self._roots[:_POLLED_EVERY_ROUND], *latest]

    def add(self, source: Source) -> None:
        self._other_turns[source] = None

    def add_root(self, source: Source) -> None:
        self._roots.append(source)

    def add_log(self, source: Source) -> None:
        """Known logs have turns of their own, so that a big tree cannot crowd them out."""
        self._log_turns[source] = None

    def remove(self, source: Source) -> None:
        for sources in (self._active, self._log_turns, self._other_turns):
            sources.pop(source, None)

    def mark_active(self, source: Source, seconds_ago: float = 0.0) -> None:
        now = time.monotonic()
        self._active[source] = _Activity(changed_at=now - seconds_ago, polled_at=now)

    def next_round(self, also: Iterable[Source]) -> set[Source]:
        turns = (*_take_turns(self._log_turns), *_take_turns(self._other_turns))
        return {*self._take_due_active(), *self.regulars, *also, *turns}

    def _take_due_active(self) -> list[Source]:
        now = time.monotonic()
        due = []
        for source, activity in list(self._active.items()):
            silence = now - activity.changed_at
            if silence > ACTIVE_SECONDS:
                del self._active[source]
            elif now - activity.polled_at >= _WAIT_SHARE_OF_SILENCE * silence:
                due.append(source)
        due = heapq.nsmallest(_MOST_ACTIVE_A_ROUND, due, lambda source: self._active[source].polled_at)
        for source in due:
            self._active[source].polled_at = now
        return due

    def is_due(self, timer: Timer) -> bool:
        """Says yes once in each of the timer's intervals."""
        now = time.monotonic()
        if now < self._due[timer]:
            return False
        self._due[timer] = now + self._seconds[timer]
        return True

    def seconds_to_wait(self, *, busy: bool) -> float:
        return _BUSY_WAIT_SECONDS if busy else self._due[Timer.POLL] - time.monotonic()

    def may_check(self, run_key: str) -> bool:
        return time.monotonic() >= self._next_check.get(run_key, 0)

    def rest_after_check(self, run_key: str, cpu_seconds: float) -> None:
        self._next_check[run_key] = time.monotonic() + _CHECK_REST_FACTOR * cpu_seconds

    def may_regroup(self) -> bool:
        return time.monotonic() >= self._next_regroup

    def rest_after_regrouping(self, cpu_seconds: float) -> None:
        self._next_regroup = max(self._next_regroup, time.monotonic() + _REGROUP_REST_FACTOR * cpu_seconds)

    def may_publish(self, *, busy: bool) -> bool:
        """During a big load each frame costs more than the last, so frames get rarer."""
        now = time.monotonic()
        if not busy:
            self._idle_at = now
            return True
        if now < self._next_publish:
            return False
        interval = max(_BUSY_PUBLISH_SECONDS, (now - self._idle_at) / 2)
        self._next_publish = now + min(interval, _SLOWEST_PUBLISH_SECONDS)
        return True


def _take_turns(sources: OrderedDict[Source, None]) -> list[Source]:
    taken = list(islice(sources, _TURNS_A_ROUND))
    for source in taken:
        sources.move_to_end(source)
    return taken
