"""The threads that do all reading, a short slice at a time.

One worker is enough, and under the GIL it is the fastest. Another starts only when all are stuck in
a call that does not return, as on a hung mount. They are daemons, so none can hold up quitting.
"""

import heapq
import itertools
import threading
import time
from collections.abc import Callable
from enum import IntEnum
from pathlib import Path
from typing import Protocol

_STUCK_SECONDS = 0.3
_HUNG_SECONDS = 5.0
_MAX_WORKERS = 256


class Task(Protocol):
    @property
    def path(self) -> Path: ...
    @property
    def result(self) -> object:
        """Immutable, and replaced whenever there is news."""

    def poll(self) -> bool:
        """Do a little work, and say whether more is waiting."""

    def report(self, trouble: str) -> None: ...


class Priority(IntEnum):
    ROUTINE = 0
    FOCUSED = 1
    LIKELY_FILE = 2
    PROMISING_FOLDER = 3
    FOLDER = 4
    BULK = 5
    OTHER_FILE = 6


class Crew:
    def __init__(self, wake: Callable[[], None]) -> None:
        self.focused: frozenset[Task] = frozenset()
        self._wake = wake
        self._lock = threading.Condition()
        self._queue: list[tuple[Priority, int, Task]] = []
        self._order = itertools.count()
        self._queued: set[Task] = set()
        self._running: dict[Task, float] = {}
        self._asked_again: set[Task] = set()
        self._changed: dict[Task, None] = {}
        self._workers = 0
        self._stopped = False
        self._pause_seconds = 0.0
        self._unpaused = threading.Event()
        self._unpaused.set()

    def submit(self, task: Task, priority: Priority = Priority.ROUTINE) -> None:
        with self._lock:
            if task in self._running:
                self._asked_again.add(task)
            elif task not in self._queued:
                self._queued.add(task)
                heapq.heappush(self._queue, (priority, next(self._order), task))
                self._lock.notify()

    def collect(self) -> list[Task]:
        """The tasks with news since the last call."""
        with self._lock:
            changed, self._changed = list(self._changed), {}
            return changed

    def is_busy(self) -> bool:
        """Whether any work or news is left, besides work that hangs."""
        with self._lock:
            working = len(self._running) - len(self._slower_than(_HUNG_SECONDS))
            return bool(self._queue or self._changed or working)

    def hung(self) -> frozenset[Task]:
        with self._lock:
            return frozenset(self._slower_than(_HUNG_SECONDS))

    def keep_staffed(self) -> None:
        with self._lock:
            stuck = len(self._slower_than(_STUCK_SECONDS))
            if self._queue and stuck == self._workers < _MAX_WORKERS:
                self._workers += 1
                threading.Thread(target=self._work, name="grpotop-crew", daemon=True).start()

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

    def _slower_than(self, seconds: float) -> list[Task]:
        now = time.monotonic()
        return [task for task, started in self._running.items() if now - started > seconds]

    def _work(self) -> None:
        while task := self._next_task():
            before, more = task.result, False
            try:
                more = task.poll()
            except Exception as error:  # Shown with the run, while the others carry on.
                task.report(f"grpotop failed on it: {error!r}")
            with self._lock:
                del self._running[task]
                if task.result is not before:
                    self._changed[task] = None
                if more:
                    self.submit(task, Priority.FOCUSED if task in self.focused else Priority.BULK)
                elif task in self._asked_again:
                    self.submit(task)
                self._asked_again.discard(task)
                if (self._changed and not more) or not self._queue:
                    self._wake()
                if self._workers - len(self._slower_than(_STUCK_SECONDS)) > 1:
                    self._workers -= 1
                    return

    def _next_task(self) -> Task | None:
        with self._lock:
            self._lock.wait_for(lambda: self._queue or self._stopped)
        self.wait_while_paused()
        with self._lock:
            self._lock.wait_for(lambda: self._queue or self._stopped)
            if self._stopped:
                return None
            _, _, task = heapq.heappop(self._queue)
            self._queued.remove(task)
            self._running[task] = time.monotonic()
            return task
