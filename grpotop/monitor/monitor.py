"""Turns what the workers read into snapshots. Its own thread does no I/O, so no file can hang it."""

import threading
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import fields, replace
from functools import partial
from pathlib import Path

from grpotop.analysis.summary import most_relevant
from grpotop.config import Config
from grpotop.discovery.folders import Folder
from grpotop.errors import UsageError
from grpotop.follow.console_pager import Console
from grpotop.follow.followers import ReadOptions
from grpotop.follow.log_file import LogFile
from grpotop.follow.source import JobSource, Source
from grpotop.formats.console import twin_of
from grpotop.jobs.gpus import Gpus
from grpotop.jobs.processes import Processes
from grpotop.jobs.slurm import SlurmJobs
from grpotop.model.job import Job
from grpotop.model.run import Run, State
from grpotop.model.sample import SamplePage, SampleRequest, StudyRequest
from grpotop.model.snapshot import ConsoleRequest, Snapshot
from grpotop.monitor.file_events import FileEvents
from grpotop.monitor.health_checks import HealthChecks
from grpotop.monitor.saver import Saver
from grpotop.monitor.schedule import ACTIVE_SECONDS, Schedule, Timer
from grpotop.monitor.scoping import scope_of
from grpotop.monitor.search import Search
from grpotop.monitor.studies import MOST_STUDIES, Studies
from grpotop.monitor.threads import Supervisor
from grpotop.monitor.user_command import run_user_command
from grpotop.monitor.worker_pool import Priority, WorkerPool
from grpotop.runs.assembly import UserNames
from grpotop.runs.store import RunStore
from grpotop.samples.page_loader import Samples, every_page

# Small trees are read whole before the first frame. Larger ones are drawn while they load.
_HEAD_START_SECONDS, _LONGEST_WAIT_SECONDS, _NAMED_FILE_SECONDS = 0.08, 0.3, 3.0
_SQUEUE_SECONDS, _HURRIED_SQUEUE_SECONDS = 20, 4
_HANGS = "a read is not returning"


class Monitor:
    """A front end calls the public methods, from one thread, and reads `snapshot`."""

    def __init__(
        self,
        paths: Sequence[str],
        config: Config,
        *,
        live: bool,
        with_health: bool = True,
        repeated: bool = False,
    ) -> None:
        """Unless it is `live`, everything is read once.

        A `repeated` one is for a status bar. It reads only the newest runs, and shares squeue's answers.
        """
        self.threads = Supervisor(self._on_thread_failure)
        self._scope, self._live = scope_of(paths, config.roots, self.threads), live
        self.snapshot = Snapshot(searched=self._scope.folders + self._scope.files)
        self.saver = Saver(self.threads)
        self._publish: Callable[[], object] = lambda: None
        self._wake, self._stop = threading.Event(), threading.Event()
        self._thread: threading.Thread | None = None
        self._schedule, self._pool = Schedule(config.poll_seconds), WorkerPool(self.threads, self._wake.set)
        self._processes, self._gpus, self._samples, self._console = Processes(), Gpus(), Samples(), Console()
        self._slurm = SlurmJobs(_SQUEUE_SECONDS if live else _HURRIED_SQUEUE_SECONDS, shares_answers=repeated)
        self._job_sources: list[JobSource] = (
            [self._processes, self._slurm] if config.slurm else [self._processes]
        )
        self._pool.submit(self._processes)
        options = ReadOptions(live, config.settings)
        self._search = Search(self._scope, self._pool, self._schedule, options, newest_only=repeated)
        self._ask_slurm_if_due()
        self._store = RunStore(
            self._search.is_wanted,
            self.snapshot.searched,
            UserNames(config.roles, config.settings),
            config.mute,
        )
        self._checks = HealthChecks(self._store, self._schedule, config.mute, enabled=with_health)
        self._studies = Studies(self._store, self._pool)
        self._studies_live_runs = False
        self._events = FileEvents(self.threads, self._wake.set)
        self._on_screen: Sequence[str] = ()
        self._hung: frozenset[Source] = frozenset()
        self._regulars: frozenset[Source] = frozenset()
        """Those whose folders were last given a watch."""
        self._has_news = self._busy = self._watches_are_stale = True

    def load(self) -> Snapshot:
        """Work on the caller's thread until everything has been read."""
        self._work_until(lambda: False)
        return self.snapshot

    def load_until_one_is_going(self) -> Snapshot:
        """Go on from `load` in a `repeated` monitor, where newer dead runs may have hidden a live one."""
        going: list[Run] = []
        while not any(run.progress.state.is_going for run in self.snapshot.runs):
            if not self._search.read_more_recent_files():
                break
            self.load()
            going = [run for run in self.snapshot.runs if run.progress.state.is_going]
        if going:  # One of its other files may show that it has ended.
            self._search.read_files_near(self._store.sources_of([most_relevant(going).key]))
            self.load()
        return self.snapshot

    def load_first_frame(self) -> None:
        """Work on the caller's thread for a moment, and then stand back while the front end starts.

        The health checks wait for `start`, so that the charts come first.
        """
        started = time.monotonic()

        def enough() -> bool:
            waited = time.monotonic() - started
            twins = filter(None, map(twin_of, self._scope.files))
            named = (self._search.files[path].result for path in (*self._scope.files, *twins))
            if any(not reading.logs and not reading.trouble for reading in named):
                return waited > _NAMED_FILE_SECONDS
            return not self._busy or waited > (
                _HEAD_START_SECONDS if self.snapshot.runs else _LONGEST_WAIT_SECONDS
            )

        self._checks.on_hold = True
        self._work_until(enough)
        self._checks.on_hold = False
        self.pause(_NAMED_FILE_SECONDS)

    def start(self, publish: Callable[[], object]) -> None:
        """Carry on in the background. `publish` is called, on another thread, for each new snapshot."""
        self._publish = publish
        self._thread = self.threads.start("monitor", self._follow)

    def repeat(self, name: str, seconds: float, work: Callable[[], object]) -> None:
        """Call `work` at intervals, on a thread of its own, until the monitor is closed."""

        def loop() -> None:
            while not self._stop.wait(seconds):
                work()

        self.threads.start(name, loop)

    def run_command(
        self, command: str, variables: Mapping[str, str], stdin: bytes, report: Callable[[str], object]
    ) -> None:
        """Start the user's shell command. `report` is told, on another thread, if it fails or hangs."""
        self.threads.start("command", partial(run_user_command, command, variables, stdin, report))

    def close(self) -> None:
        self._stop.set()
        self._wake.set()
        self._pool.stop()
        self._events.stop()
        self.saver.stop()

    def close_and_wait(self) -> None:
        self.close()
        self.threads.join_all(5)

    def require_runs(self) -> None:
        snapshot = self.snapshot
        if snapshot.runs:
            return
        if snapshot.errors:
            raise UsageError(f"internal error: {'; '.join(snapshot.errors[:5])}")
        self.require_logs()
        causes = "".join(f"; {notice}" for notice in snapshot.notices[:3])
        raise UsageError(f"no runs found in {', '.join(map(str, snapshot.searched))}{causes}")

    def pause(self, seconds: float = 0.5) -> None:
        """Leave the processor to the front end until `resume`, or for `seconds` at most."""
        self._pool.pause(seconds)

    def resume(self) -> None:
        self._pool.resume()

    def show_runs(self, keys: Collection[str]) -> None:
        """Name the runs on screen. They are read and checked first, and polled on every round."""
        if tuple(keys) != self._on_screen:
            self._on_screen = tuple(keys)
            self._wake.set()

    def request_study(self, request: StudyRequest) -> None:
        """Say what is wanted from the dumps of the runs on screen."""
        if request != self._studies.request:
            self._studies.request = request
            self._wake.set()

    def study_live_runs(self) -> None:
        """With no screen, keep a bounded study of the runs that are going."""
        self._studies_live_runs = True
        self.request_study(StudyRequest(is_bounded=True))

    def load_samples(self, keys: Iterable[str], request: StudyRequest) -> Snapshot:
        """Study those runs' dumps and list their checkpoints, on the caller's thread.

        It comes after `load`, and not after `start`.
        """
        for key in keys:
            self._studies.complete(key, request)
        self._has_news = True
        return self.load()

    def request_samples(self, run: Run, wanted: SampleRequest | None) -> None:
        """Keep `Snapshot.samples` at the pages wanted of `run`. With None, stop."""
        request = (run, wanted) if wanted else None
        if request != self._samples.request:
            self._samples.request = request
            self._pool.submit(self._samples)
            self._wake.set()

    def sample_pages(self, run: Run, first: int | None, last: int | None) -> Iterator[SamplePage]:
        """Each step's samples in turn, read on the caller's thread."""
        return every_page(run, self._studies.other_runs, first, last)

    def request_console(self, request: ConsoleRequest | None) -> None:
        """Keep `Snapshot.console` at the lines asked for. With None, stop."""
        if request != self._console.request:
            self._console.request = request
            self._pool.submit(self._console)
            self._wake.set()

    def require_logs(self) -> None:
        """Stop at a file that was named and is no log, unless other paths may give runs."""
        refusals = self._refusals()
        if len(refusals) == len(self.snapshot.searched) and not self.snapshot.runs:
            raise UsageError("; ".join(refusals))

    def runs_at(self, path: Path) -> list[Run]:
        """Return the runs that one of the searched paths gave. It gives none if it could not be read."""
        if path in self._scope.files and self._trouble_with(path):
            return []
        twin = twin_of(path)
        found = []
        for run in self.snapshot.runs:
            files = [run.path, *(one.path for one in run.sources), *(one.path for one in run.consoles)]
            if any(file.is_relative_to(path) or file == twin for file in files):
                found.append(run)
        # It may be a part of a run that is no source of its own, such as its samples or an older checkpoint.
        return found or [run for run in self.snapshot.runs if path.is_relative_to(run.path)]

    def _work_until(self, enough: Callable[[], bool]) -> None:
        self._turn()
        while (self._busy or not self.snapshot.settled) and not self.threads.failures and not enough():
            self._wake.wait(0.02)
            self._turn()

    def _follow(self) -> None:
        while not self._stop.is_set():
            self._pool.wait_while_paused()
            before = self.snapshot
            self._submit_due_polls()
            self._turn()
            if self.snapshot is not before:
                self._publish()
            self._wake.wait(self._schedule.seconds_to_wait(busy=self._busy or self._has_news))

    def _submit_due_polls(self) -> None:
        schedule, is_time_to_look = self._schedule, False
        due = [source for path in self._events.take() for source in self._search.concerned_by(path)]
        if schedule.is_due(Timer.POLL):
            due += schedule.next_round(also=self._pool.focused)
            if schedule.is_due(Timer.PROCESSES):
                due.append(self._processes)
            if is_time_to_look := schedule.is_due(Timer.REQUESTS):
                due += [source for source in (self._samples, self._console) if source.request]
            if schedule.is_due(Timer.SWEEP) and self.snapshot.settled:
                due.append(self._search.sweep)
            self._ask_slurm_if_due()
            if schedule.is_due(Timer.GPUS):
                self._pool.submit(self._gpus, Priority.FOLDER)
        going = (run.key for run in self.snapshot.runs if run.progress.state is State.LIVE)
        self._studies.follow(
            list(going) if self._studies_live_runs else self._on_screen[:MOST_STUDIES],
            is_due=is_time_to_look,
        )
        for source in due:
            self._pool.submit(source)
        if self.snapshot.settled and self._watches_are_stale and schedule.is_due(Timer.WATCHED_FOLDERS):
            self._watches_are_stale = False
            self._regulars = frozenset(self._schedule.regulars)
            self._events.watch(self._search.folders_to_watch())

    def _ask_slurm_if_due(self) -> None:
        if self._slurm in self._job_sources and self._schedule.is_due(Timer.SLURM):
            self._pool.submit(self._slurm, Priority.BULK)

    def _turn(self) -> None:
        self._wake.clear()
        changed = self._pool.collect()
        for source in changed:
            self._take(source)
        self._note_hangs()
        self._search.go_on()
        self._pool.add_worker_if_needed()
        self._busy = self._pool.is_busy() or self._search.has_backlog
        self._has_news |= any(source is not self._search.sweep for source in changed)
        self._has_news |= len(self.threads.failures) > len(self.snapshot.errors)
        if self._busy and not self._live and not self.threads.failures:
            return  # One answer is wanted, and it must not depend on which file was read first.
        self._checks.only = self._on_screen if self._busy and not self.snapshot.settled else None
        if self._checks.run_due(self._on_screen, may_rest=self.snapshot.settled):
            self._has_news = True
        self._busy |= self._checks.any_due()
        is_awaited = not self.snapshot.runs or any(
            source in (self._samples, self._console) or source in self._studies for source in changed
        )
        if (self._schedule.may_publish(busy=self._busy) or is_awaited) and self._may_have_changed():
            self._update_snapshot()
        if self._checks.any_due():
            self._busy = True
            self._wake.set()

    def _may_have_changed(self) -> bool:
        is_regroup_due = self._store.may_regroup and self._schedule.may_regroup()
        if self._has_news or is_regroup_due or not self.snapshot.settled:
            return True
        return self._schedule.is_due(Timer.STATES) and self._store.has_news_by(time.time())

    def _take(self, source: Source) -> None:
        if self._search.has_forgotten(source):
            return
        was_regular = source in self._regulars
        if source in self._job_sources:
            jobs = self._jobs()
            self._store.take_jobs(jobs, time.time())
            for job in jobs:
                self._search.take_job(job)
        elif isinstance(source, Folder):
            self._search.take_folder(source)
        elif source is self._search.sweep:
            for folder in self._search.sweep.result:
                self._pool.submit(folder)
            return
        elif isinstance(source, LogFile):
            self._search.take_file(source)
            self._take_reading(source)
        else:
            self._studies.take_results()
            return
        # A log that is being followed has its watch already.
        self._watches_are_stale |= type(source) is not LogFile or not was_regular
        if self.snapshot.settled and source not in self._job_sources:
            self._schedule.mark_active(source)

    def _jobs(self) -> list[Job]:
        return [job for source in self._job_sources for job in source.result]

    def _take_reading(self, file: LogFile, *, hangs: bool = False) -> None:
        reading = replace(file.result, trouble=_HANGS, loaded=1.0) if hangs else file.result
        # What the first search finds has all been there equally long.
        self._store.take_reading(file.path, reading, time.monotonic() if self.snapshot.settled else 0.0)
        age_seconds = time.time() - reading.modified_at
        if reading.logs and age_seconds < ACTIVE_SECONDS:
            self._schedule.mark_active(file, seconds_ago=max(0.0, age_seconds))

    def _note_hangs(self) -> None:
        hung = self._pool.hung()
        for source in hung ^ self._hung:
            self._has_news = True
            if isinstance(source, LogFile) and not self._search.has_forgotten(source):
                self._take_reading(source, hangs=source in hung)
        self._hung = hung

    def _update_snapshot(self) -> None:
        old = self.snapshot
        started = time.thread_time()
        has_regrouped = self._store.rebuild(
            regroups=not old.settled or not self._live or self._schedule.may_regroup()
        )
        if old.settled and has_regrouped:
            self._schedule.rest_after_regrouping(time.thread_time() - started)
        for job in self._store.jobs_with_runs():
            self._search.take_job(job, has_run=True)
        self._busy |= self._pool.is_busy()
        self._checks.run_due(self._on_screen, may_rest=old.settled)
        runs, self._has_news = self._store.runs(time.time()), self._checks.any_due()
        if has_regrouped:
            self._samples.other_runs = self._studies.other_runs = frozenset(run.path for run in runs)
        followed = self._store.sources_of({*self._on_screen, *self._store.keys_with_jobs_going()})
        self._pool.focused = frozenset(self._search.files[path] for path in followed)
        notices = [*self._search.notices, *self._refusals()]
        notices += [f"{one.path}: {_HANGS}" for one in self._hung if self._search.is_wanted(one.path)]
        if self._slurm.trouble:
            notices.append(f"squeue: {self._slurm.trouble}")
        new = Snapshot(
            runs=runs,
            searched=old.searched,
            settled=old.settled or not (self._busy or self._has_news or self._checks.on_hold),
            notices=tuple(dict.fromkeys(notices)),
            gpus=self._gpus.result,
            samples=self._samples.result,
            console=self._console.result,
            errors=(*self.threads.failures, *self._pool.errors(), *self._checks.errors),
        )
        if any(getattr(new, one.name) != getattr(old, one.name) for one in fields(Snapshot)):
            self.snapshot = new

    def _refusals(self) -> list[str]:
        return [f"{path}: {found}" for path in self._scope.files if (found := self._trouble_with(path))]

    def _trouble_with(self, path: Path) -> str | None:
        """Say why a named file gave no run, unless it may yet, or a trainer is writing it."""
        file = self._search.files[path]
        twin = self._search.files.get(twin_of(path) or path, file)
        is_written = any(path in job.files and job.nearby and not job.ended_at for job in self._jobs())
        if file.result.logs or twin.result.logs or is_written:
            return None
        return _HANGS if file in self._hung else file.result.trouble

    def _on_thread_failure(self) -> None:
        if threading.current_thread() is not self._thread:
            self._wake.set()
            return
        # No snapshot will follow this one, so it must not say that anything is going on.
        runs = tuple(
            replace(run, progress=replace(run.progress, state=State.QUIET))
            if run.progress.state.is_going
            else run
            for run in self.snapshot.runs
        )
        self.snapshot = replace(self.snapshot, runs=runs, gpus=(), errors=tuple(self.threads.failures))
        self._publish()
