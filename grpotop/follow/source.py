"""What the monitor polls."""

from pathlib import Path
from typing import Protocol

from grpotop.model.job import Job


class Source(Protocol):
    """Something to look at again and again. `poll` runs on one worker thread at a time."""

    @property
    def path(self) -> Path:
        """Names it in messages."""

    @property
    def result(self) -> object:
        """Immutable, and replaced whenever there is news, so any thread may read it."""

    def poll(self) -> bool:
        """Do a little work, and say whether more is waiting."""


class JobSource(Source, Protocol):
    @property
    def result(self) -> tuple[Job, ...]:
        """One that leaves the list has ended."""
