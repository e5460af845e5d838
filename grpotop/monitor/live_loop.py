"""Follows the runs as they change, for the app and for `watch`."""

import threading
import time
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace

from grpotop.discovery.folders import Folder
from grpotop.follow.log_file import LogFile
from grpotop.follow.on_demand import OnDemand
from grpotop.follow.source import Priority, Source
from grpotop.model.run import Run, State
from grpotop.monitor.collector import Collector
from grpotop.monitor.demand import Demand
from grpotop.monitor.file_events import FileEvents
from grpotop.monitor.one_shot import LOOK_IN_SECONDS
from grpotop.monitor.schedule import Schedule, Timer

# How long the first frame waits for the reading: once there are runs to show, while there are none, and
# while a file that the user named has given nothing. All are our own choice. A small tree is read whole in
# the first of them, and a larger one is drawn while it loads.
_WAIT_WITH_RUNS_SECONDS = 0.08
_WAIT_WITHOUT_RUNS_SECONDS = 0.3
_WAIT_FOR_NAMED_FILE_SECONDS = 3.0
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
        self._schedule.restart(Timer.SLURM)  # The collector has just asked.
        self._served_demand = Demand()
        self._watched_sources: frozenset[Source] = frozenset()
        self._are_watches_stale = True

    def load_first_frame(self) -> None:
        """Read for a moment on the caller's thread. No run is checked yet, so that the charts come first."""
        collector = self._collector
        started = time.monotonic()
        while True:
            changed = collector.take_results()
            is_reading = collector.is_reading
            if self._is_snapshot_due(changed, is_busy=is_reading):
                collector.rebuild_runs()
                collector.update_snapshot(is_all_read=False)
            longest_wait = self._longest_wait_for_first_frame(is_reading or collector.is_reading)
            if time.monotonic() - started >= longest_wait or collector.threads.failures:
                return
            collector.wait_for_news(LOOK_IN_SECONDS)

    def run(self, publish: Callable[[], object]) -> None:
        """Follow the runs until the monitor is closed, and call `publish` after each new snapshot."""
        collector = self._collector
        while not self._is_closed.is_set():
            collector.pool.wait_while_paused()
            old_snapshot = collector.snapshot
            self._submit_due_work()
            self._take_news()
            if collector.snapshot is not old_snapshot:
                publish()
            collector.wait_for_news(self._seconds_to_wait())

    def publish_failure(self, publish: Callable[[], object]) -> None:
        """Publish a last snapshot after `run` has failed. None will follow, so it shows nothing as live."""
        collector = self._collector
        runs = tuple(map(_no_longer_going, collector.snapshot.runs))
        errors = tuple(collector.threads.failures)
        collector.snapshot = replace(collector.snapshot, runs=runs, gpus=(), errors=errors)
        publish()

    def _longest_wait_for_first_frame(self, is_reading: bool) -> float:
        for file in self._collector.search.named_files.values():
            if not file.result.logs and not file.result.trouble:
                return _WAIT_FOR_NAMED_FILE_SECONDS
        if not is_reading:
            return 0.0
        if self._collector.snapshot.runs:
            return _WAIT_WITH_RUNS_SECONDS
        return _WAIT_WITHOUT_RUNS_SECONDS

    def _submit_due_work(self) -> None:
        collector = self._collector
        for path in self._events.take_changed_paths():
            for source in collector.search.sources_affected_by(path):
                collector.pool.submit(source)
        is_round_due = self._schedule.is_due(Timer.POLL)
        if is_round_due:
            self._submit_round()
        self._serve_demand(look_again=is_round_due and self._schedule.is_due(Timer.DEMAND))
        self._renew_watches_if_due()

    def _submit_round(self) -> None:
        """Submit one round of polls. The other timers fire only in a round, so an idle app wakes once."""
        collector = self._collector
        for source in collector.rounds.next_round() | collector.pool.focused:
            collector.pool.submit(source)
        if self._schedule.is_due(Timer.PROCESSES):
            collector.pool.submit(collector.processes)
        if self._schedule.is_due(Timer.SWEEP) and collector.snapshot.settled:
            collector.pool.submit(collector.search.sweep)
        if self._schedule.is_due(Timer.SLURM):
            collector.ask_slurm()
        if self._schedule.is_due(Timer.GPUS):
            collector.pool.submit(collector.gpus, Priority.FOLDER)

    def _serve_demand(self, *, look_again: bool) -> None:
        collector = self._collector
        demand = collector.demand
        # A run on screen that has logged a step makes a new demand, and it may have new pages too.
        is_new = demand is not self._served_demand
        self._served_demand = demand
        collector.demand_server.ask_for_pages(demand, collector.snapshot, look_again=look_again or is_new)
        collector.demand_server.ask_for_studies(demand, collector.snapshot, look_again=look_again)

    def _renew_watches_if_due(self) -> None:
        collector = self._collector
        if not (self._are_watches_stale and collector.snapshot.settled):
            return
        if self._schedule.is_due(Timer.WATCHES):
            self._are_watches_stale = False
            self._watched_sources = frozenset(collector.rounds.polled_every_round())
            self._events.watch(collector.search.folders_to_watch())

    def _take_news(self) -> None:
        collector = self._collector
        changed = collector.take_results()
        if any(map(self._may_need_new_watch, changed)):
            self._are_watches_stale = True
        self._check_health()
        is_busy = collector.is_reading or self._is_check_due()
        if self._is_snapshot_due(changed, is_busy=is_busy):
            self._rebuild_runs()
            self._check_health()
            collector.update_snapshot(is_all_read=not collector.is_reading and not self._is_check_due())

    def _may_need_new_watch(self, source: Source) -> bool:
        """Tell whether news from a source may change which folders should be watched."""
        if type(source) is LogFile:  # Its subclasses stand for folders, which may gain subfolders.
            return source not in self._watched_sources
        return isinstance(source, Folder | LogFile) or source in self._collector.job_sources

    def _check_health(self) -> None:
        collector = self._collector
        has_checked = collector.checks.run_due(
            first=collector.demand.keys_on_screen,
            among=self._keys_to_check(),
            may_rest=collector.snapshot.settled,
        )
        if has_checked:
            collector.has_news = True

    def _is_check_due(self) -> bool:
        return self._collector.checks.any_due(self._keys_to_check())

    def _keys_to_check(self) -> Collection[str] | None:
        """Name the runs that may be checked now, or return None for all.

        During the first read they are those on screen, since checking beside a busy worker slows both.
        """
        collector = self._collector
        if not collector.snapshot.settled and collector.is_reading:
            return collector.demand.keys_on_screen
        return None

    def _is_snapshot_due(self, changed: Sequence[Source], *, is_busy: bool) -> bool:
        """Tell whether to take a snapshot. Under load they are spaced out, unless the user waits for one."""
        is_awaited = not self._collector.snapshot.runs or any(isinstance(one, OnDemand) for one in changed)
        if self._schedule.may_publish(is_busy=is_busy) or is_awaited:
            return self._may_have_changed()
        return False

    def _may_have_changed(self) -> bool:
        collector = self._collector
        if collector.has_news or not collector.snapshot.settled:
            return True
        if collector.store.may_regroup and self._schedule.may_regroup():
            return True
        # With no news at all, a live run becomes a stalled or a quiet one.
        return self._schedule.is_due(Timer.STATES) and collector.store.has_news_by(time.time())

    def _rebuild_runs(self) -> None:
        """Rebuild the runs. Grouping a big tree is costly, so once all is read a rest follows it."""
        collector = self._collector
        started = time.thread_time()
        has_regrouped = collector.rebuild_runs(may_regroup=self._schedule.may_regroup())
        if has_regrouped and collector.snapshot.settled:
            self._schedule.rest_after_regrouping(time.thread_time() - started)

    def _seconds_to_wait(self) -> float:
        collector = self._collector
        if self._is_check_due():
            return 0.0
        if collector.is_reading or collector.has_news or not collector.snapshot.settled:
            return _BUSY_WAIT_SECONDS
        return self._schedule.seconds_until(Timer.POLL)


def _no_longer_going(run: Run) -> Run:
    if not run.progress.state.is_going:
        return run
    return replace(run, progress=replace(run.progress, state=State.QUIET))
