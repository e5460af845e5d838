"""Turns what the crew reads into snapshots. Its own thread does no I/O, so nothing can hang it."""

import threading
import time
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path

from grpotop.analysis.roles import CustomRoles
from grpotop.model import Health, Run, Snapshot
from grpotop.runs.catalog import Catalog
from grpotop.runs.crew import Crew, Priority, Task
from grpotop.runs.events import Events
from grpotop.runs.gpus import Gpus
from grpotop.runs.jobs import Job, Jobs
from grpotop.runs.roster import Roster
from grpotop.runs.scope import Scope
from grpotop.runs.source import Source

_BUSY_PUBLISH_SECONDS = 0.4
_JOBS_SECONDS, _GPUS_SECONDS = 1.5, 2.0
_NEARBY_DEPTH = 4
_HANGS = "a read is not returning"


class Loader:
    def __init__(
        self,
        scope: Scope,
        *,
        poll_seconds: float | None = None,
        custom_roles: CustomRoles = (),
        diagnose: Callable[[Run], Health] | None = None,
    ) -> None:
        """Without `poll_seconds`, everything is read once."""
        self.scope = scope
        self.snapshot = Snapshot(searched=scope.folders + scope.files)
        self.focused: frozenset[str] = frozenset()
        """The keys of the runs on screen, which are read first and polled on every round."""
        self._poll_seconds = poll_seconds
        self._wake, self._stop = threading.Event(), threading.Event()
        self._crew = Crew(self._wake.set)
        self._catalog = Catalog(self._crew, patient=poll_seconds is not None)
        self._roster = Roster(custom_roles, diagnose)
        self._events = Events(self._on_events)
        self._jobs, self._gpus = Jobs(), Gpus()
        self._hung: frozenset[Task] = frozenset()
        self._foreign: set[Path] = set()  # Found through a job, and outside the scope.
        self._due: dict[str, float] = {}
        self._news = self._busy = True
        self._crew.submit(self._jobs)
        for path in scope.folders + scope.files:
            self._catalog.add_root(path, is_folder=path in scope.folders)

    def load(self, until: Callable[[Snapshot], bool] = lambda snapshot: False) -> Snapshot:
        """Work on the caller's thread until everything has been read, or `until` is content."""
        while True:
            self._turn()
            if self.snapshot.settled or until(self.snapshot):
                return self.snapshot
            self._wake.wait(0.02)

    def start(self, publish: Callable[[Snapshot], object]) -> None:
        """Carry on in the background. `publish` is called on the loader's thread."""

        def follow() -> None:
            while not self._stop.is_set():
                self._crew.wait_while_paused()
                before = self.snapshot
                self._schedule()
                self._turn()
                if self.snapshot is not before:
                    publish(self.snapshot)
                self._wake.wait(0.1 if self._busy or self._news else self._due["poll"] - time.monotonic())

        threading.Thread(target=follow, name="grpotop-loader", daemon=True).start()

    def stop(self) -> None:
        self._stop.set()
        self._wake.set()
        self._crew.stop()
        self._events.stop()

    def pause(self, seconds: float = 0.5) -> None:
        """Leave the processor to the UI until `resume`, or for `seconds` at most."""
        self._crew.pause(seconds)

    def resume(self) -> None:
        self._crew.resume()

    def verdict(self, file: Path) -> str | None:
        """Why a file gave no run. None if it gave one, may yet, or has a trainer writing to it."""
        reading = self._catalog.sources[file].result
        in_use = any(file in job.files and job.nearby for job in self._jobs.result)
        if reading.logs or in_use:
            return None
        return _HANGS if self._catalog.sources[file] in self._hung else reading.trouble

    def is_undecided(self, file: Path) -> bool:
        reading = self._catalog.sources[file].result
        return not reading.logs and not reading.trouble

    def _turn(self) -> None:
        self._wake.clear()
        changed = self._crew.collect()
        for task in changed:
            self._absorb(task)
        self._note_hangs()
        self._crew.keep_staffed()
        self._busy = self._crew.is_busy()
        self._news |= bool(changed)
        # While a big load goes on, the screen is given a little at a time.
        hurried = not self._busy or not self.snapshot.runs or self._is_due("publish", _BUSY_PUBLISH_SECONDS)
        if hurried and (self._news or not self.snapshot.settled or self._is_due("states", 1.0)):
            self._update_snapshot()

    def _absorb(self, task: Task) -> None:
        self._catalog.absorb(task)
        if self.snapshot.settled and task not in (self._jobs, self._gpus):
            self._catalog.heat(task)
        if isinstance(task, Source) and task.result.logs:
            self._roster.take_reading(task.path, task.result, at_start=not self.snapshot.settled)
            if time.time() - task.result.modified_at < 900:
                self._catalog.heat(task)
        elif task is self._jobs:
            self._roster.take_jobs(self._jobs.result)
            for job in filter(self._concerns_us, self._jobs.result):
                self._follow(job)

    def _concerns_us(self, job: Job) -> bool:
        if self.scope.includes_jobs:
            return True
        places = (*job.files, *filter(None, [job.output_folder]))
        inside = any(path.is_relative_to(folder) for path in places for folder in self.scope.folders)
        return inside or any(
            folder.is_relative_to(near) for near in job.nearby for folder in self.scope.folders
        )

    def _follow(self, job: Job) -> None:
        """Read what the job writes. With a PATH, that shows only as part of a run under the PATH."""
        folders = [job.output_folder] if job.output_folder else []
        for path in job.files:
            self._catalog.heat(self._catalog.add_file(path, search_bytes=None if job.nearby else 64 << 20))
            if "tfevents" in path.name and path.parent.parent.name == "runs":
                folders.append(path.parents[2])
            elif path.suffix == ".wandb" or path.name == "grpotop.jsonl":
                folders.append(path.parent)
        self._foreign.update(job.files, folders)
        for folder in folders if self.scope.includes_jobs else ():
            self._catalog.heat(self._catalog.add_folder(folder, depth_left=3))
        for folder in job.nearby if self.scope.includes_jobs else ():
            self._catalog.heat(self._catalog.add_folder(folder, _NEARBY_DEPTH, not_before=job.started_at))

    def _note_hangs(self) -> None:
        hung = self._crew.hung()
        for task in hung ^ self._hung:
            self._news = True
            if isinstance(task, Source) and task.result.logs:
                reading = replace(task.result, trouble=_HANGS, loaded=1.0) if task in hung else task.result
                self._roster.take_reading(task.path, reading)
        self._hung = hung

    def _update_snapshot(self) -> None:
        runs = self._roster.runs(self._is_wanted, self.focused)
        self._news = self._roster.unchecked
        self._jobs.watched = frozenset().union(*(run.pids for run in runs))
        self._crew.focused = frozenset(
            self._catalog.sources[path] for path in self._roster.sources_of(self.focused)
        )
        old = self.snapshot
        new = Snapshot(
            runs,
            old.searched,
            old.settled or not (self._busy or self._news),
            self._notices(),
            self._gpus.result,
        )
        if vars(new) != vars(old):
            self.snapshot = new
        if self._news:
            self._wake.set()

    def _is_wanted(self, path: Path) -> bool:
        return self.scope.includes_jobs or path not in self._foreign or self.scope.has(path)

    def _notices(self) -> tuple[str, ...]:
        notices = [f"{path}: {trouble}" for path, trouble in self._catalog.troubled.items()]
        notices += [f"{path}: {verdict}" for path in self.scope.files if (verdict := self.verdict(path))]
        notices += [f"{task.path}: {_HANGS}" for task in self._hung]
        if self._catalog.overflowed:
            notices.append("the search stopped at its limit; give a PATH to look in a smaller tree")
        return tuple(dict.fromkeys(notices))

    def _schedule(self) -> None:
        if self._is_due("poll", self._poll_seconds or 1.0):
            self._catalog.poll_round(always=self._crew.focused)
            if self._is_due("jobs", _JOBS_SECONDS):
                self._crew.submit(self._jobs)
            if self._is_due("gpus", _GPUS_SECONDS):
                self._crew.submit(self._gpus, Priority.FOLDER)
        if self.snapshot.settled and self._is_due("watch", 2.0):
            self._events.watch(self._catalog.folders_to_watch())

    def _is_due(self, chore: str, every_seconds: float) -> bool:
        now = time.monotonic()
        if due := now >= self._due.get(chore, 0):
            self._due[chore] = now + every_seconds
        return due

    def _on_events(self, paths: Iterable[Path]) -> None:
        """Called on the watcher's thread."""
        for path in paths:
            for task in self._catalog.concerned_by(path):
                self._crew.submit(task)
