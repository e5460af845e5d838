"""The threads that do all reading, a short slice at a time.

One worker is enough, and under the GIL it is the fastest. Another starts only when all are stuck in
a call that does not return, as on a hung mount.
"""

import heapq
import itertools
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from grpotop.follow.source import Priority, Source
from grpotop.monitor.threads import Supervisor

# All are our own choice. A poll takes milliseconds, so one that is slow no longer counts as a free worker.
# One that gets no processor time at all for the second span is reported, and is no longer waited for.
_SLOW_SECONDS = 0.3
_HUNG_SECONDS = 5.0
_MAX_WORKERS = 256


class _Task(NamedTuple):
    """A source that waits for its poll. It is a tuple because a heap compares those fastest."""

    priority: Priority
    minus_written_at: float
    """This is negated so that the newest comes first."""
    number: int
    """This breaks ties in the order of submission."""
    source: Source


@dataclass(frozen=True)
class _Outcome:
    """What came of one poll."""

    has_new_result: bool
    has_more: bool = False
    error: str | None = None


class _RunningPoll:
    """A poll that is under way. It must be made on the thread that does the polling."""

    def __init__(self) -> None:
        self._started_at = time.monotonic()
        self._cpu_clock = time.pthread_getcpuclockid(threading.get_ident())
        self._last_cpu_ns = 0
        self._last_seen_working_at = self._started_at

    def is_slow(self) -> bool:
        return time.monotonic() - self._started_at > _SLOW_SECONDS

    def is_hung(self) -> bool:
        """Tell whether the thread has long had no processor time. On a slow mount it gets some."""
        if not self.is_slow():
            return False
        cpu_ns = time.clock_gettime_ns(self._cpu_clock)
        if cpu_ns != self._last_cpu_ns:
            self._last_cpu_ns = cpu_ns
            self._last_seen_working_at = time.monotonic()
        return time.monotonic() - self._last_seen_working_at > _HUNG_SECONDS


class WorkerPool:
    """Polls the sources that are submitted, never one on two threads at once. Any thread may call it."""

    def __init__(self, threads: Supervisor, wake: Callable[[], None]) -> None:
        self.focused: frozenset[Source] = frozenset()
        """The sources whose long reads go before the others'."""
        self._threads = threads
        self._wake = wake
        self._pause_seconds = 0.0
        self._is_unpaused = threading.Event()
        self._is_unpaused.set()
        # The lock guards everything below it.
        self._lock = threading.Condition()
        self._queue: list[_Task] = []
        self._task_numbers = itertools.count()
        self._queued: set[Source] = set()
        self._running: dict[Source, _RunningPoll] = {}
        self._asked_again: set[Source] = set()
        self._changed: dict[Source, None] = {}
        self._errors: dict[Source, str] = {}
        self._worker_count = 0
        self._is_stopped = False

    def submit(self, source: Source, priority: Priority = Priority.ROUTINE, written_at: float = 0.0) -> None:
        """Have a source polled. Within a priority, the one with the latest `written_at` goes first."""
        with self._lock:
            if source in self._running:
                # That poll may have looked before whatever prompted this call, so another must follow it.
                self._asked_again.add(source)
            elif source not in self._queued:
                self._queued.add(source)
                heapq.heappush(self._queue, _Task(priority, -written_at, next(self._task_numbers), source))
                self._lock.notify()

    def collect(self) -> list[Source]:
        """Return the sources that have had news since the last call."""
        with self._lock:
            changed = list(self._changed)
            self._changed.clear()
            return changed

    def is_busy(self) -> bool:
        """Tell whether any work or news is left, besides work that hangs."""
        with self._lock:
            if self._queue or self._changed:
                return True
            return not all(poll.is_hung() for poll in self._running.values())

    def has_work_before(self, priority: Priority) -> bool:
        """Tell whether work more urgent than `priority` is waiting, or the very last work is under way."""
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
        """Stop polling after the current slice. Drawing beside a busy thread is fifty times slower."""
        self._pause_seconds = seconds
        self._is_unpaused.clear()

    def resume(self) -> None:
        self._is_unpaused.set()

    def wait_while_paused(self) -> None:
        """Wait for `resume`. If the pause runs out first, end it for every thread."""
        if not self._is_unpaused.wait(self._pause_seconds):
            self.resume()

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
        """Poll sources until the pool is stopped, or until this worker is one too many."""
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
        """Record a poll's outcome, and submit its source again if there is more to do. The lock is held."""
        source = task.source
        del self._running[source]
        previous_error = self._errors.pop(source, None)
        if outcome.error:
            self._errors[source] = outcome.error
        if outcome.has_new_result or outcome.error != previous_error:
            self._changed[source] = None

        if outcome.has_more:
            self.submit(source, Priority.FOCUSED if source in self.focused else Priority.BULK)
        elif source in self._asked_again:
            self.submit(source)
        self._asked_again.discard(source)

        # During a search the monitor looks in by itself, as each switch of threads has a cost.
        has_finished_news = source in self._changed and not outcome.has_more
        is_urgent = task.priority <= Priority.LIKELY_FILE
        if (has_finished_news and is_urgent) or not self._queue:
            self._wake()


def _poll(source: Source) -> _Outcome:
    old_result = source.result
    try:
        has_more = source.poll()
    except Exception as error:  # It is reported, and the other sources carry on.
        return _Outcome(source.result is not old_result, error=repr(error))
    return _Outcome(source.result is not old_result, has_more)
