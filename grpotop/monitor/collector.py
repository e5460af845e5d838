"""Takes what the workers have read into the runs, and builds snapshots of them."""

import threading
import time
from dataclasses import fields, replace
from pathlib import Path

from grpotop.config import Config
from grpotop.discovery.folder_sweep import FolderSweep
from grpotop.discovery.folders import Folder
from grpotop.discovery.scope import Scope
from grpotop.discovery.search import Search
from grpotop.follow.followers import ReadOptions
from grpotop.follow.log_file import LogFile
from grpotop.follow.on_demand import OnDemand
from grpotop.follow.poll_rounds import ACTIVE_SECONDS, PollRounds
from grpotop.follow.source import JobSource, Priority, Source
from grpotop.formats.console import twin_of
from grpotop.jobs.gpus import Gpus
from grpotop.jobs.processes import Processes
from grpotop.jobs.slurm.squeue import SlurmJobs
from grpotop.model.job import Job
from grpotop.model.reading import Reading
from grpotop.model.snapshot import Snapshot
from grpotop.monitor.demand import Demand, DemandServer
from grpotop.monitor.health_checks import HealthChecks
from grpotop.monitor.threads import Supervisor
from grpotop.monitor.worker_pool import WorkerPool
from grpotop.runs.assembly import UserNames
from grpotop.runs.store import RunStore

# How long squeue may take. Nobody waits for it in the app, but a command's user does. Our own choice.
_LIVE_SQUEUE_SECONDS = 20
_ONE_SHOT_SQUEUE_SECONDS = 4
_HANGS = "a read is not returning"


class Collector:
    """Joins the sources to the runs. It does no I/O, so no file can hang it.

    It decides nothing about timing: `one_shot.py` and `LiveLoop` do, and only one thread drives it at a time.
    Any thread may read `snapshot` and set `demand`, which are both immutable.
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
        self.has_news = True
        """Whether anything has been taken that `snapshot` does not show yet."""
        self.threads = threads
        self.pool = WorkerPool(threads, wake.set)
        self.rounds = PollRounds()
        self.gpus = Gpus()
        self.processes = Processes()
        squeue_seconds = _LIVE_SQUEUE_SECONDS if live else _ONE_SHOT_SQUEUE_SECONDS
        self.slurm = SlurmJobs(squeue_seconds, shares_answers=for_status_bar) if config.slurm else None
        self.job_sources: list[JobSource] = [self.processes, self.slurm] if self.slurm else [self.processes]
        self._scope = scope
        self._wake = wake
        self._hung: frozenset[Source] = frozenset()

        self.pool.submit(self.processes)
        options = ReadOptions(live, config.settings)
        self.search = Search(scope, self.pool, self.rounds, options, newest_only=for_status_bar)
        self.ask_slurm()

        user_names = UserNames(config.roles, config.settings)
        self.store = RunStore(self.search.is_wanted, self.snapshot.searched, user_names, config.mute)
        self.checks = HealthChecks(self.store, config.mute, enabled=with_health)
        self.demand_server = DemandServer(self.store, self.pool)

    @property
    def is_reading(self) -> bool:
        """Tell whether any work or result is left to wait for. A read that hangs is not waited for."""
        return self.pool.is_busy() or self.search.files.has_backlog

    def ask_slurm(self) -> None:
        if self.slurm:
            self.pool.submit(self.slurm, Priority.BULK)

    def wait_for_news(self, most_seconds: float) -> None:
        """Sleep until another thread has something to say, or for `most_seconds`."""
        self._wake.wait(most_seconds)
        # The caller looks at everything only after this, so whatever set the event cannot be missed.
        self._wake.clear()

    def take_results(self) -> list[Source]:
        """Take in what the workers have found, and keep them supplied. Return the sources that had news."""
        changed = self.pool.collect()
        for source in changed:
            if not self.search.has_forgotten(source):
                self._take(source)
        self._note_hangs()
        self.search.files.read_backlog_if_due()
        self.pool.add_worker_if_needed()
        if any(source is not self.search.sweep for source in changed):
            self.has_news = True
        if len(self.threads.failures) > len(self.snapshot.errors):
            self.has_news = True
        return changed

    def rebuild_runs(self, *, may_regroup: bool = True) -> bool:
        """Bring the runs up to date, and tell whether that took grouping all the logs again.

        A job that turns out to write one of the runs widens the search, so there may then be more to read.
        """
        self._note_hangs()
        has_regrouped = self.store.rebuild(regroups=may_regroup)
        for job in self.store.jobs_with_runs():
            self.search.take_job(job, has_run=True)
        return has_regrouped

    def update_snapshot(self, *, is_all_read: bool) -> None:
        """Replace `snapshot`, unless the new one would be the same."""
        old = self.snapshot
        new = Snapshot(
            runs=self.store.runs(time.time()),
            searched=old.searched,
            settled=old.settled or is_all_read,
            notices=self._notices(),
            gpus=self.gpus.result,
            samples=self.demand_server.samples.result,
            console=self.demand_server.console.result,
            errors=(*self.threads.failures, *self.pool.errors(), *self.checks.errors()),
        )
        if any(getattr(new, field.name) != getattr(old, field.name) for field in fields(Snapshot)):
            self.snapshot = new
        self.has_news = False
        self._focus_on_watched_runs()

    def refusals(self) -> list[str]:
        """Name each file that the user gave and that holds no run, with the reason."""
        reasons = {path: self.why_no_run(path) for path in self._scope.files}
        return [f"{path}: {reason}" for path, reason in reasons.items() if reason]

    def why_no_run(self, path: Path) -> str | None:
        """Say why a named file gave no run. Return None if it did or yet may, and for any other path."""
        file = self.search.named_files.get(path)
        if file is None or file.result.logs:
            return None
        twin_path = twin_of(path)
        if twin_path in self.search.named_files and self.search.named_files[twin_path].result.logs:
            return None
        for job in self._jobs():
            is_running_trainer = job.nearby and not job.ended_at
            if is_running_trainer and path in job.files:
                return None
        return _HANGS if file in self._hung else file.result.trouble

    def _take(self, source: Source) -> None:
        if isinstance(source, Folder):
            self.search.take_folder(source)
            self._note_activity(source)
        elif isinstance(source, LogFile):
            self.search.take_file(source)
            self._take_reading(source, source.result)
            self._note_activity(source)
        elif isinstance(source, FolderSweep):
            for folder in source.result:
                self.pool.submit(folder)
        elif isinstance(source, OnDemand):
            self.demand_server.store_results()
        elif source in self.job_sources:
            self._take_jobs()

    def _note_activity(self, source: Source) -> None:
        """Poll a source often from now on, since it has changed. In the first search, all news is old."""
        if self.snapshot.settled:
            self.rounds.mark_active(source)

    def _take_reading(self, file: LogFile, reading: Reading) -> None:
        # What the first search finds has all been there equally long.
        found_at = time.monotonic() if self.snapshot.settled else 0.0
        self.store.take_reading(file.path, reading, found_at)
        age_seconds = time.time() - reading.modified_at
        if reading.logs and age_seconds < ACTIVE_SECONDS:
            self.rounds.mark_active(file, seconds_ago=max(0.0, age_seconds))

    def _take_jobs(self) -> None:
        jobs = self._jobs()
        self.store.take_jobs(jobs, time.time())
        for job in jobs:
            self.search.take_job(job)

    def _jobs(self) -> list[Job]:
        jobs: list[Job] = []
        for source in self.job_sources:
            jobs += source.result
        return jobs

    def _note_hangs(self) -> None:
        """Mark the reading of each file that has begun to hang, and unmark it when the read returns."""
        hung = self.pool.hung()
        for source in hung.symmetric_difference(self._hung):
            self.has_news = True
            if isinstance(source, LogFile) and not self.search.has_forgotten(source):
                reading = source.result
                if source in hung:
                    reading = replace(reading, trouble=_HANGS, loaded=1.0)
                self._take_reading(source, reading)
        self._hung = hung

    def _focus_on_watched_runs(self) -> None:
        """Have the workers favour the files of the runs on screen, and of those whose jobs are running."""
        keys = {*self.demand.keys_on_screen, *self.store.keys_with_jobs_going()}
        self.pool.focused = frozenset(self.search.files.by_path[path] for path in self.store.sources_of(keys))

    def _notices(self) -> tuple[str, ...]:
        notices = list(self.search.notices)
        notices += self.refusals()
        notices += [f"{source.path}: {_HANGS}" for source in self._hung if self.search.is_wanted(source.path)]
        if self.slurm and self.slurm.trouble:
            notices.append(f"squeue: {self.slurm.trouble}")
        return tuple(dict.fromkeys(notices))
