"""Sources that work only while something is wanted of them: samples, studies, checkpoints and the console."""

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
    """What is wanted of one run.

    Only `run_key` and `wanted` are compared. Otherwise each new step of a live run would restart the work.
    """

    run_key: str
    wanted: _Wanted
    run: Run = field(compare=False)
    other_runs: Collection[Path] = field(compare=False)
    """Where all the runs are, so that a neighbour's files are not taken for this run's."""


class OnDemand(ABC, Generic[_Request, _Result]):
    """A source that keeps `result` at the answer to `request`.

    The monitor's thread sets `request`, and then submits the source. A poll reads that field only once.
    """

    def __init__(self, path: Path, first_result: _Result) -> None:
        self.path = path
        self.request: _Request | None = None
        self.result = first_result
        self._begun_request: _Request | None = None
        self._paused_work: Work[None] | None = None
        self._rest_ends_at = 0.0

    def poll(self) -> bool:
        """Work on the request for a moment, and tell whether more is waiting."""
        work = self._work_for(self.request)
        self._paused_work = None  # It is put back only if it pauses, and not if it ends or raises.
        if work is None or not do_one_slice(work):
            return False
        self._paused_work = work
        return True

    def answer_now(self, request: _Request) -> _Result:
        """Answer a request in full on the caller's thread. No worker may be polling this source."""
        completed(self._answer(request))
        return self.result

    @abstractmethod
    def _answer(self, request: _Request) -> Work[None]:
        """Bring `result` up to date. A new request drops this work at any of its pauses."""

    def _release(self) -> None:
        """Let go of whatever is too large to keep while nothing is wanted. By default that is nothing."""

    def _rest(self, seconds: float) -> None:
        """Do not answer the same request again within `seconds`."""
        self._rest_ends_at = time.monotonic() + seconds

    def _work_for(self, request: _Request | None) -> Work[None] | None:
        """Return the work that a request needs now: a new answer, the rest of a paused one, or none."""
        is_new = request != self._begun_request
        self._begun_request = request
        if request is None:
            self._release()
            return None
        if is_new:
            return self._answer(request)
        if self._paused_work:
            return self._paused_work
        if time.monotonic() < self._rest_ends_at:
            return None
        return self._answer(request)  # Its files may have changed.
