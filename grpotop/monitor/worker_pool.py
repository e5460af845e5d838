"""The threads that do all reading, a short slice at a time.

One worker is enough, and under the GIL it is the fastest. Another starts only when all are stuck in
a call that does not return, as on a hung mount.
"""

import heapq
import itertools
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from msgspec import Struct

from grpotop.follow.source import Priority, Source
from grpotop.monitor.threads import Supervisor

# The values of the thresholds below are our own choice.

# A poll normally takes milliseconds. Once it has taken this long, its worker no longer counts as free.
_SLOW_SECONDS = 0.3
# A poll whose thread gets no CPU time for this long is reported as hung, and is no longer waited for.
_HUNG_SECONDS = 5.0
_MAX_WORKERS = 256


class _Task(NamedTuple):
    """A queued poll of one source. It is a tuple because a heap compares tuples fastest."""

    priority: Priority
    minus_written_at: float
    """This is negated so that the newest comes first."""
    number: int
    """This breaks ties in the order of submission."""
    source: Source


class _Outcome(Struct, frozen=True):
    """What came of one poll."""

    has_new_result: bool
    has_more: bool = False
    error: str | None = None


class _RunningPoll:
    """Times a poll in progress. Create it on the polling thread, whose CPU clock it reads."""

    def __init__(self) -> None:
        self._started_at = time.monotonic()
        self._cpu_clock = time.pthread_getcpuclockid(threading.get_ident())
        self._last_cpu_ns = 0
        self._last_seen_working_at = self._started_at

    def is_slow(self) -> bool:
        return time.monotonic() - self._started_at > _SLOW_SECONDS

    def is_hung(self) -> bool:
        """Sample the thread's CPU clock, and tell whether it has stood still for `_HUNG_SECONDS`.

        On a mount that is only slow, the thread still uses a little CPU time between calls.
        """
        if not self.is_slow():
            return False
        cpu_ns = time.clock_gettime_ns(self._cpu_clock)
        if cpu_ns != self._last_cpu_ns:
            self._last_cpu_ns = cpu_ns
            self._last_seen_working_at = time.monotonic()
        return time.monotonic() - self._last_seen_working_at > _HUNG_SECONDS


class WorkerPool:
    """Polls the submitted sources, each on one thread at a time. Any thread may call it."""

    def __init__(self, threads: Supervisor, wake: Callable[[], None]) -> None:
        self.focused: frozenset[Source] = frozenset()
        """The sources of the runs on screen or with running jobs. Their long reads get priority."""
        self._threads = threads
        self._wake = wake
        self._pause_seconds = 0.0
        self._is_unpaused = threading.Event()
        self._is_unpaused.set()
        self._is_workers_turn = threading.Event()
        self._is_workers_turn.set()
        # The lock guards everything below it.
        self._lock = threading.Condition()
        self._queue: list[_Task] = []
        self._task_numbers = itertools.count()
        self._queued: set[Source] = set()
        self._running: dict[Source, _RunningPoll] = {}
        self._needs_repoll: set[Source] = set()
        self._changed_sources: dict[Source, None] = {}
        self._errors: dict[Source, str] = {}
        self._worker_count = 0
        self._is_stopped = False

    def submit(self, source: Source, priority: Priority = Priority.ROUTINE, written_at: float = 0.0) -> None:
        """Have a source polled. Within a priority, the one with the latest `written_at` goes first."""
        with self._lock:
            if source in self._running:
                # The running poll may have missed the change that prompted this call, so poll again
                # afterwards.
                self._needs_repoll.add(source)
            elif source not in self._queued:
                self._queued.add(source)
                heapq.heappush(self._queue, _Task(priority, -written_at, next(self._task_numbers), source))
                self._lock.notify()

    def pop_changed_sources(self) -> list[Source]:
        """Return the sources whose result or error has changed since the last call."""
        with self._lock:
            changed = list(self._changed_sources)
            self._changed_sources.clear()
            return changed

    def is_busy(self) -> bool:
        """Tell whether any poll is queued or running, or any result is uncollected.

        Hung polls do not count.
        """
        with self._lock:
            if self._queue or self._changed_sources:
                return True
            return not all(poll.is_hung() for poll in self._running.values())

    def has_work_before(self, priority: Priority) -> bool:
        """Tell whether a queued task is more urgent than `priority`.

        With an empty queue, tell whether a poll that is not slow is running, since it may find more work.
        """
        with self._lock:
            if self._queue:
                return self._queue[0].priority < priority
            return len(self._running) > self._count_slow_polls()

    def hung(self) -> frozenset[Source]:
        with self._lock:
            return frozenset(source for source, poll in self._running.items() if poll.is_hung())

    def errors(self) -> list[str]:
        """Describe the exception of each source whose last poll raised one."""
        with self._lock:
            return [f"reading {source.path} failed: {error}" for source, error in self._errors.items()]

    def add_worker_if_needed(self) -> None:
        """Start a worker if work is waiting and no worker is free to do it."""
        with self._lock:
            if self._queue and self._count_free_workers() == 0 and self._worker_count < _MAX_WORKERS:
                self._worker_count += 1
                self._threads.start("worker", self._work)

    def pause(self, seconds: float) -> None:
        """Stop polling after the current slice, until `resume` or for `seconds` at most.

        The app pauses the pool while it draws, because drawing beside a busy thread is fifty times slower.
        """
        self._pause_seconds = seconds
        self._is_unpaused.clear()

    def resume(self) -> None:
        self._is_unpaused.set()

    def wait_while_paused(self) -> None:
        """Wait for `resume`. If the pause times out first, resume every thread."""
        if not self._is_unpaused.wait(self._pause_seconds):
            self.resume()

    @contextmanager
    def held_back(self) -> Iterator[None]:
        """Start no poll while the monitor's thread computes, since two busy threads waste CPU on the GIL."""
        self._is_workers_turn.clear()
        try:
            yield
        finally:
            self._is_workers_turn.set()

    def stop(self) -> None:
        with self._lock:
            self._is_stopped = True
            self._lock.notify_all()

    def _count_slow_polls(self) -> int:
        return sum(poll.is_slow() for poll in self._running.values())

    def _count_free_workers(self) -> int:
        """Count the workers that are idle, or in a poll that should soon be over."""
        return self._worker_count - self._count_slow_polls()

    def _work(self) -> None:
        """Poll sources until the pool is stopped, or until another worker is free as well."""
        while task := self._next_task():
            outcome = _poll(task.source)
            with self._lock:
                self._finish(task, outcome)
                if self._count_free_workers() > 1:
                    self._worker_count -= 1
                    return

    def _next_task(self) -> _Task | None:
        """Wait for a task, and mark it as running. Return None once the pool is stopped."""
        with self._lock:
            self._wait_for_task_or_stop()
        self._is_workers_turn.wait()
        self.wait_while_paused()
        with self._lock:
            self._wait_for_task_or_stop()  # Another worker may have taken it during the pause.
            if self._is_stopped:
                return None
            task = heapq.heappop(self._queue)
            self._queued.remove(task.source)
            self._running[task.source] = _RunningPoll()
            return task

    def _wait_for_task_or_stop(self) -> None:
        while not self._queue and not self._is_stopped:
            self._lock.wait()

    def _finish(self, task: _Task, outcome: _Outcome) -> None:
        """Record a poll's outcome, resubmit the source if needed, and wake the monitor. The lock is held."""
        source = task.source
        del self._running[source]
        previous_error = self._errors.pop(source, None)
        if outcome.error:
            self._errors[source] = outcome.error
        if outcome.has_new_result or outcome.error != previous_error:
            self._changed_sources[source] = None

        if outcome.has_more:
            self.submit(source, Priority.FOCUSED if source in self.focused else Priority.BULK)
        elif source in self._needs_repoll:
            self.submit(source)
        self._needs_repoll.discard(source)

        # Switching threads is costly, so wake the monitor only for an urgent result or an empty queue. During
        # a search the monitor checks for the other results at intervals.
        has_final_result = source in self._changed_sources and not outcome.has_more
        is_urgent = task.priority <= Priority.LIKELY_FILE
        if (has_final_result and is_urgent) or not self._queue:
            self._wake()


def _poll(source: Source) -> _Outcome:
    """Poll a source once. An exception is returned in the outcome, so that other sources carry on."""
    old_result = source.result
    try:
        has_more = source.poll()
    except Exception as error:
        return _Outcome(source.result is not old_result, error=repr(error))
    return _Outcome(source.result is not old_result, has_more)
