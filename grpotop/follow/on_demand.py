"""The base class of sources that read only on request: samples, studies, checkpoints and the console."""

import time
from abc import ABC, abstractmethod
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path
from typing import Generic, TypeVar

from grpotop.follow.slices import Work, completed, do_one_slice
from grpotop.model.run import Run

_Request = TypeVar("_Request")
_Result = TypeVar("_Result")
_Wanted = TypeVar("_Wanted")


@dataclass(frozen=True)
class RunRequest(Generic[_Wanted]):
    """A request for something about one run, such as a page of its samples.

    Only `run_key` and `wanted` are compared. Otherwise each new step of a live run would restart the work.
    """

    run_key: str
    wanted: _Wanted
    run: Run = field(compare=False)
    other_runs: Collection[Path] = field(compare=False)
    """The paths of all the runs, so that a neighbouring run's files are not mistaken for this run's."""


class OnDemand(ABC, Generic[_Request, _Result]):
    """A source that keeps `result` up to date with the answer to `request`.

    The monitor's thread sets `request`, and then submits the source. A poll reads that field only once.
    """

    def __init__(self, path: Path, first_result: _Result) -> None:
        self.path = path
        self.request: _Request | None = None
        self.result = first_result
        self._previous_request: _Request | None = None
        self._paused_work: Work[None] | None = None
        self._next_refresh_at = 0.0

    def poll(self) -> bool:
        """Work on the request for a moment, and tell whether more is waiting."""
        work = self._work_for(self.request)
        self._paused_work = None  # Cleared first, so that work that ends or raises is never resumed.
        if work is None or not do_one_slice(work):
            return False
        self._paused_work = work
        return True

    def answer_now(self, request: _Request) -> _Result:
        """Answer a request in full on the caller's thread. No worker may be polling this source."""
        return completed(self.answer(request))

    def answer(self, request: _Request) -> Work[_Result]:
        """Answer a request as part of other work. No worker may be polling this source."""
        yield from self._update_result(request)
        return self.result

    @abstractmethod
    def _update_result(self, request: _Request) -> Work[None]:
        """Bring `result` up to date. This generator is abandoned at any `yield` if the request changes."""

    def _release(self) -> None:
        """Free any large data while there is no request. By default there is none to free."""

    def _start_cooldown(self, seconds: float) -> None:
        """Throttle refreshes: do not answer an unchanged request again within `seconds`."""
        self._next_refresh_at = time.monotonic() + seconds

    def _work_for(self, request: _Request | None) -> Work[None] | None:
        """Record `request` as the latest, and return the work to run for it now, or None if there is none."""
        is_new = request != self._previous_request
        self._previous_request = request
        if request is None:
            self._release()
            return None
        if is_new:
            return self._update_result(request)
        if self._paused_work:
            return self._paused_work
        if time.monotonic() < self._next_refresh_at:
            return None
        return self._update_result(request)  # Refresh the answer, since the files may have changed.
