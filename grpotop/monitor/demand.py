"""The one way to ask the monitor for work on demand.

A front end describes all that it wants in a `Demand`. The monitor's thread turns that into a request for each
`OnDemand` source, the workers answer, and the answers come back in a snapshot.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from grpotop.discovery.checkpoint_lister import CheckpointLister
from grpotop.discovery.checkpoints.listing import checkpoints_of
from grpotop.follow.console_pager import ConsolePager
from grpotop.follow.on_demand import OnDemand, RunRequest
from grpotop.follow.source import Priority
from grpotop.model.run import Run, State
from grpotop.model.sample import SampleRequest, StudyRequest
from grpotop.model.snapshot import ConsoleRequest, Snapshot
from grpotop.monitor.worker_pool import WorkerPool
from grpotop.runs.store import RunStore
from grpotop.samples.page_loader import PageLoader

if TYPE_CHECKING:
    from grpotop.samples.study import Study

_Request = TypeVar("_Request")

# Each study holds some megabytes of text. A run whose study is dropped keeps what was found. Our own choice.
_MOST_STUDIES = 6


@dataclass(frozen=True)
class Demand:
    """Everything that a front end wants at one moment, beyond the runs themselves."""

    runs_on_screen: tuple[Run, ...] = ()
    """The selected one first. They are read and checked before the others, and polled on every round."""
    study: StudyRequest = field(default_factory=StudyRequest)
    """What to work out from the dumps of the runs on screen. Their checkpoints are listed too."""
    studies_live_runs: bool = False
    """Whether to study the live runs in place of those on screen, for a front end that has no screen."""
    samples: SampleRequest | None = None
    """The pages of the selected run that `Snapshot.samples` should hold."""
    console: ConsoleRequest | None = None
    """The lines that `Snapshot.console` should hold."""

    @property
    def keys_on_screen(self) -> list[str]:
        return [run.key for run in self.runs_on_screen]


class DemandServer:
    """Owns the sources that work on demand. Only the monitor's thread uses it."""

    def __init__(self, store: RunStore, pool: WorkerPool) -> None:
        self.samples = PageLoader()
        self.console = ConsolePager()
        self._checkpoints = CheckpointLister()
        self._studies: dict[str, Study] = {}
        """By the key of their run. The one that was wanted longest ago comes first."""
        self._store = store
        self._pool = pool

    def ask_for_pages(self, demand: Demand, snapshot: Snapshot, *, look_again: bool) -> None:
        """Ask for the pages of samples and of the console that are wanted."""
        samples_request = None
        if demand.samples and demand.runs_on_screen:
            run = demand.runs_on_screen[0]
            samples_request = RunRequest(run.key, demand.samples, run, snapshot.run_paths)
        self._ask(self.samples, samples_request, Priority.ROUTINE, look_again)
        self._ask(self.console, demand.console, Priority.ROUTINE, look_again)

    def ask_for_studies(self, demand: Demand, snapshot: Snapshot, *, look_again: bool) -> None:
        """Ask for the studies and the lists of checkpoints that are wanted, and stop the other studies."""
        runs = self._runs_to_study(demand, snapshot)
        checkpoint_requests = tuple(RunRequest(run.key, None, run, snapshot.run_paths) for run in runs)
        self._ask(self._checkpoints, checkpoint_requests or None, Priority.FOLDER, look_again)
        for run in runs:
            study = self._studies.pop(run.key, None) or _new_study(run)
            self._studies[run.key] = study
            request = RunRequest(run.key, demand.study, run, snapshot.run_paths)
            self._ask(study, request, Priority.FOLDER, look_again)
        self._stop_studies_except({run.key for run in runs})

    def store_results(self) -> None:
        """Add what the studies and the lists of checkpoints have found to their runs."""
        for key, study in self._studies.items():
            if study.result:
                self._store.take_samples(key, study.result)
        for key, checkpoints in self._checkpoints.result.items():
            self._store.take_checkpoints(key, checkpoints)

    def study_now(self, key: str, wanted: StudyRequest, other_runs: Collection[Path]) -> None:
        """Study one run and list its checkpoints, in full and on the caller's thread."""
        run = self._store.as_logged(key)
        if run is None:
            return
        self._store.take_checkpoints(key, checkpoints_of(run, other_runs))
        summary = _new_study(run).answer_now(RunRequest(key, wanted, run, other_runs))
        if summary:
            self._store.take_samples(key, summary)

    def _ask(
        self, source: OnDemand[_Request, Any], request: _Request | None, priority: Priority, look_again: bool
    ) -> None:
        """Hand a source its request. It is polled if that is new, or if it is time to look at its files."""
        is_new = request != source.request
        source.request = request  # Even an equal request may hold a newer version of its run.
        if is_new or (look_again and request is not None):
            self._pool.submit(source, priority)

    def _runs_to_study(self, demand: Demand, snapshot: Snapshot) -> list[Run]:
        """List the runs whose dumps are wanted. One that is still being read must wait."""
        if demand.studies_live_runs:
            wanted: Sequence[Run] = [run for run in snapshot.runs if run.progress.state is State.LIVE]
        else:
            wanted = demand.runs_on_screen[:_MOST_STUDIES]
        logged_runs = (self._store.as_logged(run.key) for run in wanted)
        return [run for run in logged_runs if run and run.loaded == 1]

    def _stop_studies_except(self, wanted_keys: Collection[str]) -> None:
        """Stop the studies that are not wanted, and drop the oldest of them if there are too many."""
        unwanted_keys = [key for key in self._studies if key not in wanted_keys]
        for key in unwanted_keys:
            self._ask(self._studies[key], None, Priority.FOLDER, look_again=False)
            if len(self._studies) > _MOST_STUDIES:
                del self._studies[key]


def _new_study(run: Run) -> "Study":
    from grpotop.samples.study import Study  # It is slow to import, and the first frame has no need of it.

    return Study(run.path)
