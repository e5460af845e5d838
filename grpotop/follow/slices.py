"""Long work that is done a few milliseconds at a time, so that keys and other sources need not wait."""

import time
from collections.abc import Generator
from typing import TypeVar, cast

_Result = TypeVar("_Result")
Work = Generator[None, None, _Result]
"""Yields wherever it can pause."""

_SLICE_SECONDS = 0.008


def completed(work: Work[_Result]) -> _Result:
    """Does it all at once."""
    while True:
        try:
            next(work)
        except StopIteration as end:
            return cast(_Result, end.value)


class Slices:
    def __init__(self) -> None:
        self._work: Work[None] | None = None

    @property
    def is_busy(self) -> bool:
        return self._work is not None

    def begin(self, work: Work[None]) -> None:
        """Whatever was under way is dropped."""
        self._work = work

    def advance(self) -> bool:
        """Says whether more is waiting."""
        deadline = time.monotonic() + _SLICE_SECONDS
        work, self._work = self._work, None
        for _ in work or ():
            if time.monotonic() > deadline:
                self._work = work
                return True
        return False
