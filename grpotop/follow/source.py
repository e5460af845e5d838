"""What the monitor polls, and the queue in which a source waits for its poll."""

from enum import IntEnum
from pathlib import Path
from typing import Protocol

from grpotop.model.job import Job


class Source(Protocol):
    """Something to look at again and again. `poll` runs on one worker thread at a time."""

    @property
    def path(self) -> Path:
        """Return the path that names this source in messages."""

    @property
    def result(self) -> object:
        """Return what was last read. It is immutable and replaced on news, so any thread may read it."""

    def poll(self) -> bool:
        """Do a little work, and tell whether more is waiting."""


class JobSource(Source, Protocol):
    """A source that lists the user's jobs."""

    @property
    def result(self) -> tuple[Job, ...]:
        """Return the jobs that are known. One that leaves this list has ended."""


class Priority(IntEnum):
    """The order in which waiting sources are polled, the lowest first."""

    ROUTINE = 0
    """A look at a known source, which is over at once unless there is news."""
    FOCUSED = 1
    """The rest of a long read, for a run that is on screen or whose job is running."""
    LIKELY_FILE = 2
    PROMISING_FOLDER = 3
    FOLDER = 4
    BULK = 5
    """The rest of any other long read, and the files that the search has put off."""
    OTHER_FILE = 6


class PollQueue(Protocol):
    """The sources that are waiting for a worker, as the search sees them. `WorkerPool` implements it."""

    def submit(self, source: Source, priority: Priority = ..., written_at: float = ...) -> None: ...

    def is_busy(self) -> bool: ...

    def has_work_before(self, priority: Priority) -> bool: ...
