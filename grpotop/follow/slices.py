"""Long work that is done a few milliseconds at a time, so that keys and other sources need not wait."""

import time
from collections.abc import Generator
from typing import TypeVar, cast

_Result = TypeVar("_Result")
Work = Generator[None, None, _Result]
"""Long work that yields wherever it can pause, and returns its result."""

# This is half a frame at 60 frames a second, so that a key is never held up noticeably. It is our own choice.
_SLICE_SECONDS = 0.008


def completed(work: Work[_Result]) -> _Result:
    """Do all of `work` without a pause, and return its result."""
    while True:
        try:
            next(work)
        except StopIteration as end:
            return cast(_Result, end.value)


def do_one_slice(work: Work[None]) -> bool:
    """Advance `work` for a few milliseconds, and tell whether more is waiting."""
    deadline = time.monotonic() + _SLICE_SECONDS
    for _ in work:  # noqa: SIM110  (`any` would hide that the loop itself does the work.)
        if time.monotonic() > deadline:
            return True
    return False
