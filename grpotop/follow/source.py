"""What the monitor polls, and the queue in which a source waits for its poll."""

from enum import IntEnum
from pathlib import Path
from typing import Protocol

from grpotop.model.job import Job


class Source(Protocol):
    """Something that the monitor polls, such as a log file. `poll` runs on one worker thread at a time."""

    @property
    def path(self) -> Path:
        """Return the path that names this source in messages."""

    @property
    def result(self) -> object:
        """Return what was last read. A poll replaces it and never mutates it, so any thread may read it."""

    def poll(self) -> bool:
        """Do a little work, and tell whether more is waiting."""


class JobSource(Source, Protocol):
    """A source that lists the user's jobs."""

    @property
    def result(self) -> tuple[Job, ...]:
        """Return the known jobs. A job that disappears from this list has ended."""


class Priority(IntEnum):
    """The order in which waiting sources are polled, the lowest first."""

    ROUTINE = 0
    """A check of a known source, which is quick unless the source has changed."""
    FOCUSED = 1
    """The remainder of a long read, for a run that is on screen or whose job is running."""
    LIKELY_FILE = 2
    PROMISING_FOLDER = 3
    FOLDER = 4
    BULK = 5
    """The remainder of any other long read, and the files that the search has postponed."""
    OTHER_FILE = 6


class PollQueue(Protocol):
    """The sources that are waiting for a worker, as the search sees them. `WorkerPool` implements it."""

    def submit(self, source: Source, priority: Priority = ..., written_at: float = ...) -> None: ...

    def is_busy(self) -> bool: ...

    def has_work_before(self, priority: Priority) -> bool: ...
