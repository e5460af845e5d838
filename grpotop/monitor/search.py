"""Decides which folders and files are read. Only the monitor's thread uses this, and it does no I/O."""

import heapq
import math
from collections.abc import Iterable
from pathlib import Path

from grpotop.discovery.folder_sweep import FolderSweep
from grpotop.discovery.folders import Folder, FolderContents, is_promising
from grpotop.discovery.scope import Scope
from grpotop.follow.followers import ReadOptions
from grpotop.follow.log_file import DumpFolder, LogFile, LogFolder
from grpotop.follow.source import Source
from grpotop.follow.trainer_states import TrainerStates
from grpotop.formats.console import twin_of
from grpotop.formats.registry import run_folder
from grpotop.model.job import Job, JobKind
from grpotop.model.reading import GONE
from grpotop.monitor.backlog import Backlog, StatusBacklog
from grpotop.monitor.schedule import Schedule
from grpotop.monitor.worker_pool import Priority, WorkerPool

_MAX_DEPTH, _OUTPUT_DEPTH, _NEARBY_DEPTH = 8, 3, 4
_MAX_FOLDERS = 10_000
_MAX_FILES = 10_000
_MAX_OTHER_FILES = 2_000
_LIKELY_SEARCH_BYTES, _OTHER_SEARCH_BYTES = 64 << 20, 1 << 20
_MAX_WATCHED = 64
_FEWEST_FILES_A_BATCH = 32
_NOTHING = FolderContents()


class Search:
    def __init__(
        self, scope: Scope, pool: WorkerPool, schedule: Schedule, options: ReadOptions, *, newest_only: bool
    ) -> None:
        self.sweep = FolderSweep()
        self._backlog = StatusBacklog() if newest_only else Backlog()
        self._newest_only = newest_only
        self.files: dict[Path, LogFile] = {}
        self._scope, self._pool, self._schedule, self._options = scope, pool, schedule, options
        self._folders: dict[Path, Folder] = {}
        self._listings: dict[Path, FolderContents] = {}
        self._logs: set[LogFile] = set()
        self._gone_logs: set[LogFile] = set()
        self._named = {*scope.files, *filter(None, map(twin_of, scope.files))}
        self._other_files: set[str] = set()
        self._written_by_jobs: set[Path] = set()
        self._unreadable: dict[Path, str] = {}
        self._overflowed = False
        for path in scope.folders:
            schedule.add_root(self._add_folder(path, _MAX_DEPTH))
        for path in scope.files:
            schedule.add_root(self._add_file(path))
            if twin := twin_of(path):
                schedule.add_root(self._add_file(twin, _LIKELY_SEARCH_BYTES))

    @property
    def notices(self) -> list[str]:
        notices = [f"{path}: {trouble}" for path, trouble in self._unreadable.items() if self.is_wanted(path)]
        if self._overflowed:
            notices.append("the search stopped at its limit; give a PATH to look in a smaller tree")
        return notices

    @property
    def has_backlog(self) -> bool:
        return self._backlog.has_more

    def is_wanted(self, path: Path) -> bool:
        """With a PATH, a job's files add no run of their own."""
        return self._scope.includes_jobs or path not in self._written_by_jobs or self._scope.has(path)

    def go_on(self) -> None:
        """Once the folders have been searched, hand out the files that were put off."""
        is_searching = (
            self._pool.is_busy() if self._newest_only else self._pool.has_work_before(Priority.BULK)
        )
        if self.has_backlog and not is_searching:
            for file in self._backlog.take_next(self._logs):
                self._pool.submit(file, Priority.BULK)

    def read_more_recent_files(self) -> bool:
        """For a status bar, double the number of logs read. Say whether any recent file was left to read."""
        files = self._backlog.take_recent(max(_FEWEST_FILES_A_BATCH, len(self._logs)))
        for file in files:
            self._pool.submit(file, Priority.BULK)
        return bool(files)

    def read_files_near(self, sources: Iterable[Path]) -> None:
        for file in self._backlog.take_near(self.files[path] for path in sources):
            self._pool.submit(file, Priority.BULK)

    def has_forgotten(self, source: Source) -> bool:
        """Say whether a folder or file has been dropped, as it may be while its last poll is under way."""
        if isinstance(source, Folder):
            return self._folders.get(source.path) is not source
        return isinstance(source, LogFile) and self.files.get(source.path) is not source

    def take_folder(self, folder: Folder) -> None:
        contents = folder.result
        self._forget_what_went(folder.path, contents)
        self._unreadable.pop(folder.path, None)
        if contents.trouble:
            self._unreadable[folder.path] = contents.trouble
        if contents.states:
            self._add_trainer_states(folder)
        elif contents.dumps:
            file = self._add_file(folder.path, None, folder.not_before, DumpFolder)
            if isinstance(file, DumpFolder):
                file.dumps = contents.dumps
                self._pool.submit(file)
        if contents.is_one_log:
            self._pool.submit(self._add_file(folder.path, None, folder.not_before, LogFolder))
        for path in map(Path, contents.likely_files):
            if path in self.files or len(self.files) - len(self._gone_logs) < _MAX_FILES:
                self._add_file(
                    path,
                    _LIKELY_SEARCH_BYTES,
                    folder.not_before,
                    written_at=contents.written_at.get(str(path)),
                )
            else:
                self._overflowed = True
        for name in contents.other_files:
            if name in self._other_files or len(self._other_files) < _MAX_OTHER_FILES:
                self._other_files.add(name)
                self._add_file(
                    Path(name),
                    _OTHER_SEARCH_BYTES,
                    folder.not_before,
                    written_at=contents.written_at.get(name),
                )
        if not folder.depth_left:
            return
        for path in reversed(contents.folders):  # Later names tend to be newer.
            has_room = len(self._folders) < _MAX_FOLDERS or (
                is_promising(path) and len(self._folders) < 2 * _MAX_FOLDERS
            )
            if has_room or path in self._folders:
                self._add_folder(path, folder.depth_left - 1, folder.not_before, contents.changed_at)
            else:
                self._overflowed = True

    def take_file(self, file: LogFile) -> None:
        reading = file.result
        self._unreadable.pop(file.path, None)
        if reading.trouble != GONE:
            self._gone_logs.discard(file)
        if reading.logs and file not in self._logs:
            self._logs.add(file)
            self._schedule.add_log(file)
        elif not reading.logs and reading.trouble and not reading.irrelevant:
            self._unreadable[file.path] = reading.trouble

    def take_job(self, job: Job, *, has_run: bool = False) -> None:
        """Widen the search to where the job writes. With a PATH, only for a job that writes there too."""
        written = {*job.files, *job.consoles, *filter(None, [job.output_folder])}
        self._written_by_jobs |= written or set(job.nearby if job.slurm else ())
        if job.started_at is None and not job.files:
            return
        added: list[Source] = []
        if self._scope.includes_jobs or has_run or any(map(self._scope.has, written)):
            search_bytes = None if job.kind is JobKind.TRAINER else _LIKELY_SEARCH_BYTES
            added += [self._add_file(path, search_bytes) for path in job.files]
        if self._scope.includes_jobs:
            outputs = filter(None, (job.output_folder, *map(run_folder, job.files)))
            added += [self._add_folder(folder, _OUTPUT_DEPTH) for folder in outputs]
            if job.started_at and not job.ended_at:
                added += [self._add_folder(folder, _NEARBY_DEPTH, job.started_at) for folder in job.nearby]
        if not job.ended_at and not has_run:
            for source in added:
                self._schedule.mark_active(source)

    def concerned_by(self, path: Path) -> list[Source]:
        """The sources that a change at `path` may matter to."""
        if path in self.files and not isinstance(self.files[path], TrainerStates):
            return [self.files[path]]
        above = (
            self._folders.get(path.parent),
            self.files.get(path.parent),
            self.files.get(path.parent.parent),
        )
        return [source for source in above if source]

    def folders_to_watch(self) -> frozenset[Path]:
        recent = heapq.nlargest(_MAX_WATCHED, self._logs, lambda file: file.result.modified_at)
        regulars = self._schedule.regulars
        folders = {
            source.path
            if isinstance(source, Folder | TrainerStates | LogFolder | DumpFolder)
            else source.path.parent
            for source in (*regulars, *recent)
        }
        saving = (source.candidates[-8:] for source in regulars if isinstance(source, TrainerStates))
        return frozenset(folders.union(path.parent for paths in saving for path in paths))

    def _forget_what_went(self, folder: Path, contents: FolderContents) -> None:
        """Drop what a folder no longer lists, so that only what is on disk counts towards the limits."""
        before = self._listings.get(folder, _NOTHING)
        self._listings[folder] = contents
        files = {*contents.likely_files, *contents.other_files}
        for name in {*before.likely_files, *before.other_files} - files:
            self._other_files.discard(name)
            self._forget_file(Path(name))
        for path in set(before.folders).difference(contents.folders):
            self._forget_folder(path)

    def _forget_folder(self, path: Path) -> None:
        if path in self._scope.folders or path in self._written_by_jobs or path not in self._folders:
            return
        folder = self._folders.pop(path)
        folder.is_forgotten = True
        self._schedule.remove(folder)
        self._unreadable.pop(path, None)
        self._forget_what_went(path, _NOTHING)
        del self._listings[path]
        self._forget_file(path)  # Its checkpoints or its dumps.

    def _forget_file(self, path: Path) -> None:
        file = self.files.get(path)
        if not file or path in self._named or path in self._written_by_jobs:
            return
        if file in self._logs:  # Its data stays on screen.
            self._gone_logs.add(file)
            self._pool.submit(file)
            return
        del self.files[path]
        self._backlog.remove(file)
        self._schedule.remove(file)
        self._unreadable.pop(path, None)

    def _add_folder(
        self, path: Path, depth_left: int, not_before: float = 0.0, above_changed_at: float = math.inf
    ) -> Folder:
        """Search `path`, but only for files written since `not_before`."""
        folder = self._folders.get(path)
        if not folder:
            folder = self._folders[path] = Folder(
                path, depth_left, not_before, is_root=depth_left == _MAX_DEPTH
            )
            self._schedule.add(folder)
            self.sweep.add(folder)
            priority = Priority.PROMISING_FOLDER if is_promising(path) else Priority.FOLDER
            self._pool.submit(folder, priority, above_changed_at)
        elif depth_left > folder.depth_left or not_before < folder.not_before:
            folder.depth_left = max(depth_left, folder.depth_left)
            folder.not_before = min(not_before, folder.not_before)
            self.take_folder(folder)
        return folder

    def _add_file(
        self,
        path: Path,
        search_bytes: int | None = None,
        not_before: float = 0.0,
        kind: type[LogFile] = LogFile,
        written_at: float | None = None,
    ) -> LogFile:
        """One that is known to be `written_at` an earlier time than many others is put off."""
        file = self.files.get(path)
        if not file:
            file = self.files[path] = kind(path, self._options, search_bytes=search_bytes)
            file.not_before = not_before
            self._schedule.add(file)
        elif not_before < file.not_before or (file.search_bytes and not search_bytes):
            file.not_before = min(not_before, file.not_before)
            file.search_bytes = file.search_bytes and search_bytes
        elif written_at is not None or file not in self._backlog:
            return file
        self._read(file, written_at)
        return file

    def _read(self, file: LogFile, written_at: float | None) -> None:
        self._backlog.remove(file)
        if file.search_bytes == _OTHER_SEARCH_BYTES and not self._newest_only:
            self._pool.submit(file, Priority.OTHER_FILE)
        elif written_at is None or not self._backlog.puts_off(file, written_at):
            self._pool.submit(file, Priority.LIKELY_FILE)

    def _add_trainer_states(self, folder: Folder) -> None:
        states = self.files.get(folder.path)
        if not isinstance(states, TrainerStates):
            states = self.files[folder.path] = TrainerStates(folder.path, self._options)
            self._schedule.add(states)
        states.candidates, states.not_before = folder.result.states, folder.not_before
        saved_at = max(folder.result.written_at.get(str(path), 0) for path in states.candidates)
        self._read(states, None if states.result.logs else saved_at)
