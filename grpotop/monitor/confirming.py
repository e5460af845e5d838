"""Has each diagnosis of a run that is off screen checked against the run's samples and console.

They can show that the metrics' likeliest cause is only the result of another.
"""

from collections.abc import Collection
from typing import TYPE_CHECKING

from msgspec import Struct

from grpotop.follow.on_demand import RunRequest
from grpotop.follow.source import PollQueue, Priority
from grpotop.model.diagnosis import RootCause
from grpotop.model.run import Run
from grpotop.model.sample import StudyRequest
from grpotop.model.snapshot import Snapshot
from grpotop.runs.store import RunStore

if TYPE_CHECKING:
    from grpotop.monitor.closer_look import CloserLook, RunExtras

BOUNDED_STUDY = StudyRequest(is_bounded=True)


class _Confirmed(Struct, frozen=True):
    """The step at which a run's samples were last read, and every cause that they were read for."""

    step: int | None
    causes: frozenset[RootCause]


class DiagnosisConfirmer:
    """Takes a closer look at one run at a time, in the background. Only the monitor's thread uses it."""

    def __init__(self, store: RunStore, queue: PollQueue) -> None:
        self._store = store
        self._queue = queue
        self._look: CloserLook | None = None
        self._confirmed: dict[str, _Confirmed] = {}

    def pop_result(self) -> "RunExtras | None":
        """Return the result of the current look, once it has ended."""
        if self._look is None or self._look.result is None:
            return None
        extras = self._look.result
        self._look = None
        return extras

    def look_at_next_run(self, snapshot: Snapshot, keys_on_screen: Collection[str]) -> None:
        """Start a look at the first run with a new diagnosis, unless a look is under way."""
        if self._look:
            return
        for run in snapshot.runs:
            if not run.health.diagnoses:
                continue
            if run.key in keys_on_screen:
                if run.samples and run.samples.done == 1:
                    self._record_as_confirmed(run)
            elif self._needs_a_look(run):
                self._record_as_confirmed(run)
                self._start_look(run, snapshot)
                return

    def _needs_a_look(self, run: Run) -> bool:
        """Tell whether a run has advanced, and has gained a cause, since its samples were last read."""
        last = self._confirmed.get(run.key)
        if last is None:
            return True
        return run.progress.step != last.step and not _causes_of(run) <= last.causes

    def _record_as_confirmed(self, run: Run) -> None:
        last = self._confirmed.get(run.key)
        earlier_causes = last.causes if last else frozenset()
        self._confirmed[run.key] = _Confirmed(run.progress.step, earlier_causes | _causes_of(run))

    def _start_look(self, run: Run, snapshot: Snapshot) -> None:
        from grpotop.monitor.closer_look import CloserLook  # It is slow to import.

        as_logged = self._store.as_logged(run.key)
        if as_logged is None:
            return
        self._look = CloserLook(run.path)
        self._look.request = RunRequest(run.key, BOUNDED_STUDY, as_logged, snapshot.run_paths)
        self._queue.submit(self._look, Priority.BULK)


def _causes_of(run: Run) -> frozenset[RootCause]:
    return frozenset(diagnosis.cause for diagnosis in run.health.diagnoses)
