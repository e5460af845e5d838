"""The threads that do all reading, a short slice at a time.

One worker is enough, and under the GIL it is the fastest. Another starts only when all are stuck in
a call that does not return, as on a hung mount.
"""

import heapq
import itertools
import threading
import time
from collections.abc import Callable
from enum import IntEnum

from grpotop.follow.source import Source
from grpotop.monitor.threads import Supervisor

_SLOW_SECONDS = 0.3
_HUNG_SECONDS = 5.0
_MAX_WORKERS = 256


class Priority(IntEnum):
    ROUTINE = 0
    FOCUSED = 1
    LIKELY_FILE = 2
    PROMISING_FOLDER = 3
    FOLDER = 4
    BULK = 5
    OTHER_FILE = 6


class _Poll:
    """One that is under way. It is stuck for as long as its thread gets no processor time at all."""

    def __init__(self) -> None:
        self.started_at = self._moved_at = time.monotonic()
        self._clock, self._cpu_ns = time.pthread_getcpuclockid(threading.get_ident()), 0

    def seconds_stuck(self) -> float:
        now = time.monotonic()
        if (
            now - self.started_at > _SLOW_SECONDS
            and (cpu_ns := time.clock_gettime_ns(self._clock)) != self._cpu_ns
        ):
            self._cpu_ns, self._moved_at = cpu_ns, now
        return now - self._moved_at


class WorkerPool:
    """Any thread may call this."""

    def __init__(self, threads: Supervisor, wake: Callable[[], None]) -> None:
        self.focused: frozenset[Source] = frozenset()
        """The sources whose long reads go before the others'."""
        self._threads, self._wake = threads, wake
        self._lock = threading.Condition()
        self._queue: list[tuple[Priority, float, int, Source]] = []
        self._order = itertools.count()
        self._queued: set[Source] = set()
        self._running: dict[Source, _Poll] = {}
        self._asked_again: set[Source] = set()
        self._changed: dict[Source, None] = {}
        self._errors: dict[Source, str] = {}
        self._workers = 0
        self._stopped = False
        self._pause_seconds = 0.0
        self._unpaused = threading.Event()
        self._unpaused.set()

    def submit(self, source: Source, priority: Priority = Priority.ROUTINE, written_at: float = 0.0) -> None:
        """Within a priority, what was `written_at` the latest time goes first."""
        with self._lock:
            if source in self._running:
                self._asked_again.add(source)
            elif source not in self._queued:
                self._queued.add(source)
                heapq.heappush(self._queue, (priority, -written_at, next(self._order), source))
                self._lock.notify()

    def collect(self) -> list[Source]:
        """The sources with news since the last call."""
        with self._lock:
            changed, self._changed = list(self._changed), {}
            return changed

    def is_busy(self) -> bool:
        """Whether any work or news is left, besides work that hangs."""
        with self._lock:
            working = len(self._running) - len(self._hung())
            return bool(self._queue or self._changed or working)

    def has_work_before(self, priority: Priority) -> bool:
        """Whether more urgent work is waiting, or the last of it is under way."""
        with self._lock:
            is_queued = bool(self._queue) and self._queue[0][0] < priority
            return is_queued or (not self._queue and len(self._running) > self._slow_polls())

    def hung(self) -> frozenset[Source]:
        with self._lock:
            return frozenset(self._hung())

    def errors(self) -> list[str]:
        """For each source whose last poll raised an exception, what that was."""
        with self._lock:
            return [f"reading {source.path} failed: {error}" for source, error in self._errors.items()]

    def add_worker_if_needed(self) -> None:
        with self._lock:
            if self._queue and self._slow_polls() == self._workers < _MAX_WORKERS:
                self._workers += 1
                self._threads.start("worker", self._work)

    def pause(self, seconds: float) -> None:
        """Stand back after the current slice. Drawing beside a busy thread is fifty times slower."""
        self._pause_seconds = seconds
        self._unpaused.clear()

    def resume(self) -> None:
        self._unpaused.set()

    def wait_while_paused(self) -> None:
        if not self._unpaused.wait(self._pause_seconds):
            self._unpaused.set()

    def stop(self) -> None:
        with self._lock:
            self._stopped = True
            self._lock.notify_all()

    def _slow_polls(self) -> int:
        return sum(time.monotonic() - poll.started_at > _SLOW_SECONDS for poll in self._running.values())

    def _hung(self) -> list[Source]:
        return [source for source, poll in self._running.items() if poll.seconds_stuck() > _HUNG_SECONDS]

    def _work(self) -> None:
        while task := self._next_task():
            priority, source = task
            before, more, failure = source.result, False, None
            try:
                more = source.poll()
            except Exception as error:  # It is reported, and the other sources carry on.
                failure = repr(error)
            with self._lock:
                del self._running[source]
                if source.result is not before or failure != self._errors.get(source):
                    self._changed[source] = None
                self._errors.pop(source, None)
                if failure:
                    self._errors[source] = failure
                if more:
                    self.submit(source, Priority.FOCUSED if source in self.focused else Priority.BULK)
                elif source in self._asked_again:
                    self.submit(source)
                self._asked_again.discard(source)
                # During a search the monitor looks in by itself, as each switch of threads has a cost.
                is_awaited = priority <= Priority.LIKELY_FILE and source in self._changed and not more
                if is_awaited or not self._queue:
                    self._wake()
                if self._workers - self._slow_polls() > 1:
                    self._workers -= 1
                    return

    def _next_task(self) -> tuple[Priority, Source] | None:
        with self._lock:
            self._lock.wait_for(lambda: self._queue or self._stopped)
        self.wait_while_paused()
        with self._lock:
            self._lock.wait_for(lambda: self._queue or self._stopped)
            if self._stopped:
                return None
            priority, *_, source = heapq.heappop(self._queue)
            self._queued.remove(source)
            self._running[source] = _Poll()
            return priority, source
