"""Decides whose dumps are studied, and whose checkpoints are listed.

Only the monitor's thread uses this, or a command's if there is none. A front end sets `request`.
"""

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from grpotop.discovery.checkpoints.listing import CheckpointLister
from grpotop.follow.source import Source
from grpotop.model.run import Run
from grpotop.model.sample import StudyRequest
from grpotop.monitor.worker_pool import Priority, WorkerPool
from grpotop.runs.store import RunStore

if TYPE_CHECKING:
    from grpotop.samples.study import Study

MOST_STUDIES = 6  # Each holds some text. A run that is dropped keeps what was found.


class Studies:
    def __init__(self, store: RunStore, pool: WorkerPool) -> None:
        self.request = StudyRequest()
        self.other_runs: Collection[Path] = frozenset()
        self._store, self._pool = store, pool
        self._studies: dict[str, Study] = {}
        self._lister = CheckpointLister()

    def __contains__(self, source: Source) -> bool:
        return source is self._lister or source in self._studies.values()

    def follow(self, keys: Sequence[str], *, is_due: bool) -> None:
        """One that is new, or has a new request, starts at once. The others look again when it `is_due`."""
        runs = [run for key in keys if (run := self._store.as_logged(key)) and run.loaded == 1]
        has_new_run = not {run.key for run in runs} <= {run.key for run in self._lister.runs}
        self._lister.runs, self._lister.other_runs = runs, self.other_runs
        if runs and (has_new_run or is_due):
            self._pool.submit(self._lister, Priority.FOLDER)
        for run in runs:
            study = self._studies.pop(run.key, None)
            has_news = not study or study.request != self.request
            study = self._studies[run.key] = study or self._new(run, self.request)
            study.run, study.request = run, self.request
            study.other_runs, study.is_wanted = self.other_runs, True
            if has_news or is_due:
                self._pool.submit(study, Priority.FOLDER)
        idle = [key for key in self._studies if key not in keys]
        for key in idle:
            self._studies[key].is_wanted = False
        for key in idle[: max(0, len(self._studies) - MOST_STUDIES)]:
            del self._studies[key]

    def take_results(self) -> None:
        for key, study in self._studies.items():
            if study.result:
                self._store.take_samples(key, study.result)
        for key, checkpoints in self._lister.result.items():
            self._store.take_checkpoints(key, checkpoints)

    def complete(self, key: str, request: StudyRequest) -> None:
        """On the caller's thread."""
        if run := self._store.as_logged(key):
            self._lister.other_runs = self.other_runs
            self._store.take_checkpoints(key, self._lister.checkpoints_of(run))
            study = self._new(run, request)
            while study.poll():
                pass
            if study.result:
                self._store.take_samples(key, study.result)

    def _new(self, run: Run, request: StudyRequest) -> "Study":
        from grpotop.samples.study import Study  # The first frame has no need of it.

        return Study(run, request, self.other_runs)
