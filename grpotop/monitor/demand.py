"""Lets a front end ask for data that is read only when needed, such as a page of samples.

A front end describes all that it wants in a `Demand`. The monitor's thread turns that into a request for each
`OnDemand` source, the workers read the data, and the results come back in a snapshot.

A *study* reads all of a run's sample dumps and summarises them. See `grpotop.samples.study`.
"""

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from msgspec import Struct, field

from grpotop.follow.on_demand import OnDemand, RunRequest
from grpotop.follow.source import Priority
from grpotop.model.run import Run, State
from grpotop.model.sample import SamplePage, SampleRequest, StudyRequest
from grpotop.model.snapshot import ConsolePage, ConsoleRequest, Snapshot
from grpotop.monitor.confirming import DiagnosisConfirmer
from grpotop.monitor.worker_pool import WorkerPool
from grpotop.runs.store import RunStore

if TYPE_CHECKING:
    from grpotop.discovery.checkpoint_lister import CheckpointLister
    from grpotop.follow.console_pager import ConsolePager
    from grpotop.follow.warning_lister import WarningLister
    from grpotop.monitor.closer_look import RunExtras
    from grpotop.samples.page_loader import PageLoader
    from grpotop.samples.study import Study

_Request = TypeVar("_Request")

# Each study holds some megabytes of text, so only a few are kept. A run keeps its summary when its study is
# dropped.
# The value is our own choice.
_MAX_STUDIES = 6


class Demand(Struct, frozen=True):
    """Everything that a front end wants at one moment, beyond the runs themselves."""

    runs_on_screen: tuple[Run, ...] = ()
    """The visible runs, the selected one first. They are read and checked first, and polled every round."""
    study: StudyRequest = field(default_factory=StudyRequest)
    """What to compute from the dumps of the runs on screen. Their checkpoints and warnings are listed too."""
    studies_live_runs: bool = False
    """Whether to study all live runs instead of those on screen. `grpotop watch` has no screen."""
    samples: SampleRequest | None = None
    """The pages of the selected run that `Snapshot.samples` should hold."""
    console: ConsoleRequest | None = None
    """The lines that `Snapshot.console` should hold."""

    @property
    def keys_on_screen(self) -> list[str]:
        return [run.key for run in self.runs_on_screen]


class DemandServer:
    """Turns a `Demand` into requests for the `OnDemand` sources. Only the monitor's thread uses it."""

    def __init__(self, store: RunStore, pool: WorkerPool) -> None:
        # These four are made when they are first needed.
        self._page_loader: PageLoader | None = None
        self._console_pager: ConsolePager | None = None
        self._warning_lister: WarningLister | None = None
        self._checkpoint_lister: CheckpointLister | None = None
        self._studies: dict[str, Study] = {}
        """The study of each run, by the run's key. The least recently requested comes first."""
        self._confirmer = DiagnosisConfirmer(store, pool)
        self._store = store
        self._pool = pool

    @property
    def sample_pages(self) -> tuple[SamplePage, ...]:
        return self._page_loader.result if self._page_loader else ()

    @property
    def console_page(self) -> ConsolePage | None:
        return self._console_pager.result if self._console_pager else None

    def request_pages(self, demand: Demand, snapshot: Snapshot, *, refresh: bool) -> None:
        """Request the wanted pages of samples and console lines. `refresh` checks for changes on disk."""
        samples_request = None
        if demand.samples and demand.runs_on_screen:
            run = demand.runs_on_screen[0]
            samples_request = RunRequest(run.key, demand.samples, run, snapshot.run_paths)
            self._page_loader = self._page_loader or _new_page_loader()
        if demand.console:
            self._console_pager = self._console_pager or _new_console_pager()

        # A source whose page is no longer wanted gets the request None, which stops its work.
        if self._page_loader:
            self._set_request(self._page_loader, samples_request, Priority.ROUTINE, refresh)
        if self._console_pager:
            self._set_request(self._console_pager, demand.console, Priority.ROUTINE, refresh)

    def request_studies(self, demand: Demand, snapshot: Snapshot, *, refresh: bool) -> None:
        """Request the study, the checkpoints and the warnings of each wanted run, and stop other studies."""
        runs = self._runs_to_study(demand, snapshot)
        requests = tuple(RunRequest(run.key, None, run, snapshot.run_paths) for run in runs)
        self._checkpoint_lister = self._checkpoint_lister or _new_checkpoint_lister()
        self._set_request(self._checkpoint_lister, requests or None, Priority.FOLDER, refresh)
        with_consoles = tuple(request for request in requests if request.run.consoles)
        if with_consoles:
            self._warning_lister = self._warning_lister or _new_warning_lister()
        if self._warning_lister:
            self._set_request(self._warning_lister, with_consoles or None, Priority.BULK, refresh)
        for run in runs:
            # Removing and reinserting the study moves it to the end, as the most recently requested.
            study = self._studies.pop(run.key, None) or _new_study(run)
            self._studies[run.key] = study
            request = RunRequest(run.key, demand.study, run, snapshot.run_paths)
            self._set_request(study, request, Priority.FOLDER, refresh)
        self._stop_studies_except({run.key for run in runs})

    def confirm_diagnoses(self, demand: Demand, snapshot: Snapshot) -> None:
        """Read the samples of the diagnosed runs that a screen lists but does not show, one at a time."""
        if demand.runs_on_screen and snapshot.settled:
            self._confirmer.look_at_next_run(snapshot, demand.keys_on_screen[:_MAX_STUDIES])

    def store_results(self) -> None:
        """Give the latest sample summaries, checkpoints and warnings to the run store."""
        if extras := self._confirmer.pop_result():
            study = self._studies.get(extras.run_key)
            has_come_on_screen = study is not None and study.request is not None
            if not has_come_on_screen:
                self._studies.pop(extras.run_key, None)  # Its summary is older.
                self._store_extras(extras)
        for key, study in self._studies.items():
            if study.result:
                self._store.take_samples(key, study.result)
        if self._checkpoint_lister:
            for key, checkpoints in self._checkpoint_lister.result.items():
                self._store.take_checkpoints(key, checkpoints)
        if self._warning_lister:
            for key, warnings in self._warning_lister.result.items():
                self._store.take_warnings(key, warnings)

    def study_now(self, key: str, wanted: StudyRequest, other_runs: Collection[Path]) -> None:
        """Study one run and list its checkpoints and warnings, in full and on the caller's thread."""
        from grpotop.monitor.closer_look import CloserLook  # It is slow to import.

        run = self._store.as_logged(key)
        if run and (extras := CloserLook(run.path).answer_now(RunRequest(key, wanted, run, other_runs))):
            self._store_extras(extras)

    def _store_extras(self, extras: "RunExtras") -> None:
        self._store.take_checkpoints(extras.run_key, extras.checkpoints)
        self._store.take_warnings(extras.run_key, extras.warnings)
        if extras.samples:
            self._store.take_samples(extras.run_key, extras.samples)

    def _set_request(
        self, source: OnDemand[_Request, Any], request: _Request | None, priority: Priority, refresh: bool
    ) -> None:
        """Set a source's request, and submit the source if the request changed or `refresh` is set."""
        is_new = request != source.request
        source.request = request  # Even an equal request may hold a newer version of its run.
        if is_new or (refresh and request is not None):
            self._pool.submit(source, priority)

    def _runs_to_study(self, demand: Demand, snapshot: Snapshot) -> list[Run]:
        """List the runs whose samples should be studied now, leaving out those whose logs are still loading.

        Each run is fetched from the store again, because a snapshot's run includes the curves that were
        derived from its samples. A study needs the run as its logs alone describe it.
        """
        if demand.studies_live_runs:
            wanted: Sequence[Run] = [run for run in snapshot.runs if run.progress.state is State.LIVE]
        else:
            wanted = demand.runs_on_screen[:_MAX_STUDIES]
        runs = []
        for shown in wanted:
            run = self._store.as_logged(shown.key)
            if run and run.is_loaded:
                runs.append(run)
        return runs

    def _stop_studies_except(self, wanted_keys: Collection[str]) -> None:
        """Stop the studies that are not wanted, and drop the oldest of them if there are too many."""
        unwanted_keys = [key for key in self._studies if key not in wanted_keys]
        for key in unwanted_keys:
            self._set_request(self._studies[key], None, Priority.FOLDER, refresh=False)
            if len(self._studies) > _MAX_STUDIES:
                del self._studies[key]


# The modules of these sources are slow to import, and the first frame needs none of them.


def _new_page_loader() -> "PageLoader":
    from grpotop.samples.page_loader import PageLoader

    return PageLoader()


def _new_console_pager() -> "ConsolePager":
    from grpotop.follow.console_pager import ConsolePager

    return ConsolePager()


def _new_checkpoint_lister() -> "CheckpointLister":
    from grpotop.discovery.checkpoint_lister import CheckpointLister

    return CheckpointLister()


def _new_warning_lister() -> "WarningLister":
    from grpotop.follow.warning_lister import WarningLister

    return WarningLister()


def _new_study(run: Run) -> "Study":
    from grpotop.samples.study import Study

    return Study(run.path)
