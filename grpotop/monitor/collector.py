"""Passes the workers' results to the run store, and builds snapshots of the runs."""

import threading
import time
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import fields, replace

from grpotop.config import Config
from grpotop.discovery.folder_sweep import FolderSweep
from grpotop.discovery.folders import Folder
from grpotop.discovery.scope import Scope
from grpotop.discovery.search import Search
from grpotop.follow.followers import ReadOptions
from grpotop.follow.log_file import LogFile
from grpotop.follow.on_demand import OnDemand
from grpotop.follow.pipe import PipeCopier
from grpotop.follow.poll_rounds import ACTIVE_SECONDS, PollRounds
from grpotop.follow.source import JobSource, Priority, Source
from grpotop.follow.state_source import StateSource
from grpotop.formats.console import twin_of
from grpotop.jobs.gpus import Gpus
from grpotop.jobs.processes import Processes
from grpotop.jobs.slurm.squeue import SlurmJobs
from grpotop.model.job import Job
from grpotop.model.reading import Reading
from grpotop.model.run import Run
from grpotop.model.snapshot import Snapshot
from grpotop.monitor.demand import Demand, DemandServer
from grpotop.monitor.health_checks import HealthChecks
from grpotop.monitor.threads import Supervisor
from grpotop.monitor.worker_pool import WorkerPool
from grpotop.runs.assembly import UserNames
from grpotop.runs.store import RunStore
from grpotop.runs.unread import unread_files

# The values of the thresholds below are our own choice.

# The timeouts for squeue. The app calls it in the background, so it can wait longer than a command can.
_LIVE_SQUEUE_SECONDS = 20
_ONE_SHOT_SQUEUE_SECONDS = 4
_HUNG_READ_MESSAGE = "a read is not returning"


class Collector:
    """Connects the sources to the run store. It does no I/O, so no file can hang it.

    `one_shot.py` or `LiveLoop` decides when its methods are called, from one thread at a time. Any thread may
    read `snapshot` and set `demand`, which are both immutable.
    """

    def __init__(
        self,
        scope: Scope,
        config: Config,
        threads: Supervisor,
        wake: threading.Event,
        *,
        live: bool,
        with_health: bool,
        for_status_bar: bool,
    ) -> None:
        self.snapshot = Snapshot(searched=scope.folders + scope.files)
        self.demand = Demand()
        self.has_unpublished_changes = True
        """Whether any result has been processed since `snapshot` was last updated."""
        self.threads = threads
        self.pool = WorkerPool(threads, wake.set)
        self.rounds = PollRounds()
        self.gpus = Gpus()
        self.state = StateSource()
        self.outside_baseline: Run | None = None
        """The baseline as it was read from outside the scope. Any thread may set this."""
        self.processes = Processes(reads_panes=config.tmux)
        squeue_seconds = _LIVE_SQUEUE_SECONDS if live else _ONE_SHOT_SQUEUE_SECONDS
        self.slurm = SlurmJobs(squeue_seconds, shares_answers=for_status_bar) if config.slurm else None
        self.job_sources: list[JobSource] = [self.processes, self.slurm] if self.slurm else [self.processes]
        self._scope = scope
        self._wake = wake
        self._hung: frozenset[Source] = frozenset()

        self._pipes = {path: PipeCopier(path, descriptor) for path, descriptor in scope.pipes}
        for pipe in self._pipes.values():
            if live:
                threads.start("pipe", pipe.copy_to_the_end)
            else:
                pipe.copy_to_the_end()

        self.pool.submit(self.state)
        self.pool.submit(self.processes)
        options = ReadOptions(live, config.settings, config.patterns)
        self.search = Search(scope, self.pool, self.rounds, options, newest_only=for_status_bar)
        self.submit_slurm_poll()

        user_names = UserNames(config.roles, config.settings)
        self.store = RunStore(self.search.may_add_run, self.snapshot.searched, user_names, config.mute)
        self.checks = HealthChecks(self.store, config.mute, enabled=with_health)
        self.demand_server = DemandServer(self.store, self.pool)

    @property
    def is_reading(self) -> bool:
        """Tell whether any work or result is left to wait for. A read that hangs is not waited for."""
        return self.pool.is_busy() or self.search.files.has_backlog

    def submit_slurm_poll(self) -> None:
        if self.slurm:
            self.pool.submit(self.slurm, Priority.BULK)

    def wait_for_wake_up(self, most_seconds: float) -> None:
        """Sleep until another thread sets the wake event, or for `most_seconds`."""
        self._wake.wait(most_seconds)
        # The caller checks for results after this returns, so clearing the event here cannot lose one.
        self._wake.clear()

    def process_results(self) -> list[Source]:
        """Process the workers' new results, submit more work, and return the sources that changed."""
        changed = self.pool.pop_changed_sources()
        for source in changed:
            if not self.search.is_dropped(source):
                self._process_result(source)
        if self.state.result is not self.store.saved_state:
            self.store.take_saved_state(self.state.result)
            self.has_unpublished_changes = True
        self._update_hung_sources()
        self.search.files.submit_backlog_if_due()
        self.pool.add_worker_if_needed()
        if any(source is not self.search.sweep for source in changed):
            self.has_unpublished_changes = True
        if len(self.threads.failures) > len(self.snapshot.errors):
            self.has_unpublished_changes = True
        return changed

    def rebuild_runs(self, *, may_regroup: bool = True) -> bool:
        """Bring the runs up to date, and return whether all the logs were regrouped to do so.

        When a job turns out to write one of the runs, its other files join the search. There may therefore be
        more to read after this call.
        """
        self._update_hung_sources()
        has_regrouped = self.store.rebuild(may_regroup=may_regroup)
        for job in self.store.jobs_with_runs():
            self.search.follow_job(job, has_run=True)
        return has_regrouped

    def update_snapshot(self, *, is_all_read: bool) -> None:
        """Replace `snapshot` if its contents have changed, and give priority to the watched runs' files."""
        old = self.snapshot
        runs = self.store.runs(time.time())
        new = Snapshot(
            runs=runs,
            searched=old.searched,
            settled=old.settled or is_all_read,
            notices=self._notices(),
            unread=unread_files(self.search.unread, runs),
            saved_state=self.store.saved_state,
            baseline=self._baseline_among(runs),
            gpus=self.gpus.result,
            samples=self.demand_server.sample_pages,
            console=self.demand_server.console_page,
            errors=(*self.threads.failures, *self.pool.errors(), *self.checks.errors()),
        )
        if any(getattr(new, field.name) != getattr(old, field.name) for field in fields(Snapshot)):
            self.snapshot = new
        self.has_unpublished_changes = False
        self._focus_on_watched_runs()

    def rejected_file_messages(self) -> list[str]:
        """Name each file that the user gave and that holds no run, with the reason."""
        reasons = {path: self.why_no_run(path) for path in self._scope.files}
        return [f"{path}: {reason}" for path, reason in reasons.items() if reason]

    def why_no_run(self, path: Path) -> str | None:
        """Explain why a file that the user named produced no run.

        Return None if the file or its stdout/stderr twin holds a log, if a running trainer or a pipe may
        still write one to it, or if the user did not name `path`.
        """
        file = self.search.named_files.get(path)
        if file is None or file.result.logs:
            return None
        if path in self._pipes and self._pipes[path].is_open:
            return None
        twin_path = twin_of(path)
        if twin_path in self.search.named_files and self.search.named_files[twin_path].result.logs:
            return None
        for job in self._jobs():
            is_running_trainer = job.nearby and not job.ended_at
            if is_running_trainer and path in job.files:
                return None
        if file in self._hung:
            return _HUNG_READ_MESSAGE
        return file.result.why_unread or file.result.trouble

    def _baseline_among(self, runs: Sequence[Run]) -> Run | None:
        choice = self.store.saved_state.baseline
        if choice is None:
            return None
        candidates = [*runs, self.outside_baseline]
        return next((run for run in candidates if run and choice.is_run(run)), None)

    def _process_result(self, source: Source) -> None:
        """Handle a source's new result, according to the type of the source."""
        if isinstance(source, Folder):
            self.search.apply_listing(source)
            self._mark_active(source)
        elif isinstance(source, LogFile):
            self.search.record_file_result(source)
            self._store_reading(source, source.result)
            self._mark_active(source)
        elif isinstance(source, FolderSweep):
            for folder in source.result:
                self.pool.submit(folder)
        elif isinstance(source, OnDemand):
            self.demand_server.store_results()
        elif source in self.job_sources:
            self._update_jobs()

    def _mark_active(self, source: Source) -> None:
        """Poll a changed source more often. In the first search a result is no sign of recent activity."""
        if self.snapshot.settled:
            self.rounds.mark_active(source)

    def _store_reading(self, file: LogFile, reading: Reading) -> None:
        """Give a file's reading to the run store, and poll the file often if it was written recently."""
        # All the files of the first search get the same time, since the order of finding them means nothing.
        found_at = time.monotonic() if self.snapshot.settled else 0.0
        self.store.take_reading(file.path, reading, found_at)
        age_seconds = time.time() - reading.modified_at
        if reading.logs and age_seconds < ACTIVE_SECONDS:
            self.rounds.mark_active(file, seconds_ago=max(0.0, age_seconds))

    def _update_jobs(self) -> None:
        """Give the current jobs to the run store, and extend the search to the files that they write."""
        jobs = self._jobs()
        self.store.take_jobs(jobs, time.time())
        for job in jobs:
            self.search.follow_job(job)

    def _jobs(self) -> list[Job]:
        jobs: list[Job] = []
        for source in self.job_sources:
            jobs += source.result
        return jobs

    def _update_hung_sources(self) -> None:
        """Report a problem for each file whose read has hung, and clear the problem once the read returns."""
        hung = self.pool.hung()
        for source in hung.symmetric_difference(self._hung):
            self.has_unpublished_changes = True
            if isinstance(source, LogFile) and not self.search.is_dropped(source):
                reading = source.result
                if source in hung:
                    reading = replace(reading, trouble=_HUNG_READ_MESSAGE, loaded=1.0)
                self._store_reading(source, reading)
        self._hung = hung

    def _focus_on_watched_runs(self) -> None:
        """Have the workers favour the files of the runs on screen, and of those whose jobs are running."""
        keys = {*self.demand.keys_on_screen, *self.store.keys_with_active_jobs()}
        self.pool.focused = frozenset(self.search.files.by_path[path] for path in self.store.sources_of(keys))

    def _notices(self) -> tuple[str, ...]:
        """List the problems to show to the user, such as unreadable paths or a failing squeue."""
        notices = list(self.search.notices)
        notices += self.rejected_file_messages()
        notices += [
            f"{source.path}: {_HUNG_READ_MESSAGE}"
            for source in self._hung
            if self.search.may_add_run(source.path)
        ]
        if self.state.trouble:
            notices.append(self.state.trouble)
        if self.slurm and self.slurm.trouble:
            notices.append(f"squeue: {self.slurm.trouble}")
        return tuple(dict.fromkeys(notices))
