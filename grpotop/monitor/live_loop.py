"""Follows the runs as they change, for the app and for `watch`."""

import threading
import time
from collections.abc import Callable, Collection, Sequence

from msgspec.structs import replace

from grpotop.discovery.folders import Folder
from grpotop.follow.log_file import LogFile
from grpotop.follow.on_demand import OnDemand
from grpotop.follow.source import Priority, Source
from grpotop.model.run import Run, State
from grpotop.monitor.collector import Collector
from grpotop.monitor.demand import Demand
from grpotop.monitor.file_events import FileEvents
from grpotop.monitor.one_shot import RESULT_POLL_SECONDS
from grpotop.monitor.schedule import Schedule, Timer

# The values of the thresholds below are our own choice.

# How long the first frame waits for reading to finish: when there are runs to show, when there are none yet,
# and when a file that the user named has produced neither a log nor an error. A small tree is read completely
# within the shortest wait, and a larger tree is drawn while it loads.
_WAIT_WITH_RUNS_SECONDS = 0.08
_WAIT_WITHOUT_RUNS_SECONDS = 0.3
_WAIT_FOR_NAMED_FILE_SECONDS = 3.0
# While there is work in progress, the loop checks for results at this interval.
_BUSY_WAIT_SECONDS = 0.1


class LiveLoop:
    """Submits the polls that are due, takes their results, checks the runs and publishes snapshots."""

    def __init__(
        self, collector: Collector, events: FileEvents, poll_seconds: float, is_closed: threading.Event
    ) -> None:
        self._collector = collector
        self._events = events
        self._is_closed = is_closed
        self._schedule = Schedule(poll_seconds)
        self._schedule.restart(Timer.SLURM)  # The collector's constructor has just submitted this poll.
        self._served_demand = Demand()
        self._watched_sources: frozenset[Source] = frozenset()
        self._are_watches_stale = True

    def load_first_frame(self) -> None:
        """Read briefly on the caller's thread. Health checks are left for later, so charts appear sooner."""
        collector = self._collector
        started = time.monotonic()
        while True:
            changed = collector.process_results()
            is_reading = collector.is_reading
            if self._should_take_snapshot(changed, is_busy=is_reading) or collector.state in changed:
                collector.rebuild_runs()
                collector.update_snapshot(is_all_read=False)
            longest_wait = self._longest_wait_for_first_frame(is_reading or collector.is_reading)
            if time.monotonic() - started >= longest_wait or collector.threads.failures:
                return
            collector.wait_for_wake_up(RESULT_POLL_SECONDS)

    def run(self, publish: Callable[[], object]) -> None:
        """Follow the runs until the monitor is closed, and call `publish` after each new snapshot."""
        collector = self._collector
        while not self._is_closed.is_set():
            collector.pool.wait_while_paused()
            old_snapshot = collector.snapshot
            self._submit_due_work()
            with collector.pool.held_back():
                self._process_results()
            collector.demand_server.confirm_diagnoses(collector.demand, collector.snapshot)
            if collector.snapshot is not old_snapshot:
                publish()
            collector.wait_for_wake_up(self._seconds_to_wait())

    def publish_failure(self, publish: Callable[[], object]) -> None:
        """Publish a final snapshot after `run` has raised an exception.

        No update will follow, so active runs are marked as quiet and the GPU readings are cleared.
        """
        collector = self._collector
        runs = tuple(map(_marked_quiet, collector.snapshot.runs))
        errors = tuple(collector.threads.failures)
        collector.snapshot = replace(collector.snapshot, runs=runs, gpus=(), errors=errors)
        publish()

    def _longest_wait_for_first_frame(self, is_reading: bool) -> float:
        """Return how many seconds in all the first frame may wait, given what has been read so far."""
        for file in self._collector.search.named_files.values():
            if not file.result.logs and not file.result.trouble:
                return _WAIT_FOR_NAMED_FILE_SECONDS
        if not is_reading:
            return 0.0
        if self._collector.snapshot.runs:
            return _WAIT_WITH_RUNS_SECONDS
        return _WAIT_WITHOUT_RUNS_SECONDS

    def _submit_due_work(self) -> None:
        """Submit the polls that file events, the timers and the front end's demand call for."""
        collector = self._collector
        for path in self._events.pop_changed_paths():
            for source in collector.search.sources_affected_by(path):
                collector.pool.submit(source)
        is_round_due = self._schedule.fire_if_due(Timer.POLL)
        if is_round_due:
            self._submit_round()
        is_refresh_due = is_round_due and self._schedule.fire_if_due(Timer.DEMAND)
        self._serve_demand(refresh=is_refresh_due)
        self._renew_watches_if_due()

    def _submit_round(self) -> None:
        """Submit one round of polls, and any periodic source whose timer has expired.

        Those timers are checked only here, so that an idle app wakes just once in each round.
        """
        collector = self._collector
        for source in collector.rounds.next_round() | collector.pool.focused:
            collector.pool.submit(source)
        if self._schedule.fire_if_due(Timer.PROCESSES):
            collector.pool.submit(collector.processes)
            collector.pool.submit(collector.state)
        if self._schedule.fire_if_due(Timer.SWEEP) and collector.snapshot.settled:
            collector.pool.submit(collector.search.sweep)
        if self._schedule.fire_if_due(Timer.SLURM):
            collector.submit_slurm_poll()
        if self._schedule.fire_if_due(Timer.GPUS):
            collector.pool.submit(collector.gpus, Priority.FOLDER)

    def _serve_demand(self, *, refresh: bool) -> None:
        """Pass the front end's current demand to the `OnDemand` sources."""
        collector = self._collector
        demand = collector.demand
        # The demand is replaced whenever a run on screen changes. That run may have new samples or console
        # lines, so its pages are refreshed at once.
        is_new = demand is not self._served_demand
        self._served_demand = demand
        collector.demand_server.request_pages(demand, collector.snapshot, refresh=refresh or is_new)
        collector.demand_server.request_studies(demand, collector.snapshot, refresh=refresh)

    def _renew_watches_if_due(self) -> None:
        """Choose again which folders are watched for file events, if the choice may be out of date."""
        collector = self._collector
        if not self._are_watches_stale or not collector.snapshot.settled:
            return
        if self._schedule.fire_if_due(Timer.WATCHES):
            self._are_watches_stale = False
            self._watched_sources = frozenset(collector.rounds.polled_every_round())
            self._events.watch(collector.search.folders_to_watch())

    def _process_results(self) -> None:
        """Process the workers' results, run the health checks that are due, and update the snapshot."""
        collector = self._collector
        changed = collector.process_results()
        if any(map(self._may_need_new_watch, changed)):
            self._are_watches_stale = True
        self._check_health()
        is_busy = collector.is_reading or self._is_check_due()
        if self._should_take_snapshot(changed, is_busy=is_busy):
            self._rebuild_runs()
            self._check_health()
            has_work_left = collector.is_reading or self._is_check_due()
            collector.update_snapshot(is_all_read=not has_work_left)

    def _may_need_new_watch(self, source: Source) -> bool:
        """Tell whether a new result from `source` may change which folders should be watched."""
        # This excludes the subclasses of `LogFile`, which stand for folders and may gain subfolders.
        if type(source) is LogFile:
            return source not in self._watched_sources
        return isinstance(source, Folder | LogFile) or source in self._collector.job_sources

    def _check_health(self) -> None:
        collector = self._collector
        has_checked = collector.checks.run_due(
            first=collector.demand.keys_on_screen,
            among=self._keys_to_check(),
            throttle=collector.snapshot.settled,
        )
        if has_checked:
            collector.has_unpublished_changes = True

    def _is_check_due(self) -> bool:
        return self._collector.checks.any_due(self._keys_to_check())

    def _keys_to_check(self) -> Collection[str] | None:
        """Return the keys of the runs that may be checked now, or None for all runs.

        During the first load only the runs on screen are checked, because the workers cannot read while a
        check is under way.
        """
        collector = self._collector
        if not collector.snapshot.settled and collector.is_reading:
            return collector.demand.keys_on_screen
        return None

    def _should_take_snapshot(self, changed: Sequence[Source], *, is_busy: bool) -> bool:
        """Decide whether to take a snapshot now.

        Under load, snapshots are rate-limited. The limit is ignored when the user is waiting, either for the
        first run to appear or for data that was requested on demand.
        """
        has_requested_data = any(isinstance(source, OnDemand) for source in changed)
        is_awaited = has_requested_data or not self._collector.snapshot.runs
        if self._schedule.claim_publish_slot(is_busy=is_busy) or is_awaited:
            return self._may_have_changed()
        return False

    def _may_have_changed(self) -> bool:
        """Tell whether a new snapshot could differ from the current one."""
        collector = self._collector
        if collector.has_unpublished_changes or not collector.snapshot.settled:
            return True
        if collector.store.has_deferred_regroup and self._schedule.may_regroup():
            return True
        # Time alone can change a run's state: a live run that logs nothing becomes stalled or quiet.
        return self._schedule.fire_if_due(Timer.STATES) and collector.store.has_news_by(time.time())

    def _rebuild_runs(self) -> None:
        """Rebuild the runs. Regrouping a big tree is slow, so after the first load it is rate-limited."""
        collector = self._collector
        started = time.thread_time()
        has_regrouped = collector.rebuild_runs(may_regroup=self._schedule.may_regroup())
        if has_regrouped and collector.snapshot.settled:
            self._schedule.delay_next_regroup(time.thread_time() - started)

    def _seconds_to_wait(self) -> float:
        """Return how long the loop may sleep before it has something to do."""
        collector = self._collector
        if self._is_check_due():
            return 0.0
        if collector.is_reading or collector.has_unpublished_changes or not collector.snapshot.settled:
            return _BUSY_WAIT_SECONDS
        return self._schedule.seconds_until(Timer.POLL)


def _marked_quiet(run: Run) -> Run:
    """Return an active run with its state changed to quiet, and any other run unchanged."""
    if not run.progress.state.is_going:
        return run
    return replace(run, progress=replace(run.progress, state=State.QUIET))
