"""Decides which folders and files are read. It does no I/O itself, but submits them to the workers."""

import heapq
import math
from pathlib import Path

from grpotop.discovery.folder_sweep import FolderSweep
from grpotop.discovery.folders import Folder, FolderContents, is_promising
from grpotop.discovery.found_files import LIKELY_SEARCH_BYTES, OTHER_SEARCH_BYTES, FoundFiles
from grpotop.discovery.scope import Scope
from grpotop.follow.followers import ReadOptions
from grpotop.follow.log_file import DumpFolder, LogFile, LogFolder
from grpotop.follow.poll_rounds import PollRounds
from grpotop.follow.source import PollQueue, Priority, Source
from grpotop.follow.trainer_states import TrainerStates
from grpotop.formats.console import twin_of
from grpotop.formats.file_names import names_of_earlier_part
from grpotop.formats.registry import run_folder
from grpotop.model.job import Job, JobKind
from grpotop.model.log import Log

# How many levels of folders are searched under a root, a job's output folder, and a folder near a job.
_ROOT_DEPTH = 8
_OUTPUT_DEPTH = 3
_NEARBY_DEPTH = 4
# These bound the time and memory that a search of a whole home folder takes. All are our own choice.
_MAX_FOLDERS = 10_000
_MAX_FOLDERS_WITH_PROMISING = 20_000
_MAX_FILES = 10_000
_MAX_OTHER_FILES = 2_000
# These bound the inotify watches, of which a user has a limited number.
_MAX_WATCHED_LOGS = 64
_MAX_WATCHED_CHECKPOINTS = 8

_NO_CONTENTS = FolderContents()


class Search:
    """Tracks the folders and files that are followed. Only the monitor's thread uses it."""

    def __init__(
        self, scope: Scope, queue: PollQueue, rounds: PollRounds, options: ReadOptions, *, newest_only: bool
    ) -> None:
        self.files = FoundFiles(queue, rounds, options, newest_only=newest_only)
        self.sweep = FolderSweep()
        self.named_files: dict[Path, LogFile] = {}
        """The files that the user named, their earlier parts, and twins such as the `.err` of an `.out`."""
        self._scope = scope
        self._queue = queue
        self._rounds = rounds
        self._folders: dict[Path, Folder] = {}
        self._last_listings: dict[Path, FolderContents] = {}
        self._other_files: set[str] = set()
        self._written_by_jobs: set[Path] = set()
        self._troubles: dict[Path, str] = {}
        self._unread: dict[Path, str] = {}
        self._has_hit_limit = False
        self._add_roots()

    @property
    def notices(self) -> list[str]:
        """List the problems that belong to no run, such as a folder that could not be listed."""
        notices = [f"{path}: {trouble}" for path, trouble in self._troubles.items() if self.may_add_run(path)]
        if self._has_hit_limit:
            notices.append("the search stopped at its limit; give a PATH to look in a smaller tree")
        return notices

    @property
    def unread(self) -> dict[Path, str]:
        """Give the reason for each file that could not be read, or looks like training and has no metrics."""
        return {path: reason for path, reason in self._unread.items() if self.may_add_run(path)}

    def may_add_run(self, path: Path) -> bool:
        """Tell whether a file may add a run to the list.

        If the user named paths, a job's file outside those paths may not.
        """
        if self._scope.includes_jobs or path not in self._written_by_jobs:
            return True
        return self._scope.has(path)

    def is_dropped(self, source: Source) -> bool:
        """Tell whether a folder or file is no longer followed. Its last poll may still deliver a result."""
        if isinstance(source, Folder):
            return self._folders.get(source.path) is not source
        if isinstance(source, LogFile):
            return self.files.by_path.get(source.path) is not source
        return False

    def apply_listing(self, folder: Folder) -> None:
        """Follow the entries in a folder's latest listing, and forget those that have disappeared."""
        contents = folder.result
        self._forget_removed_entries(folder.path, contents)
        self._set_trouble(folder.path, contents.trouble)
        self._add_folder_as_log(folder, contents)
        self._add_files_in(folder, contents)
        if folder.depth_left > 0:
            self._add_folders_in(folder, contents)

    def record_file_result(self, file: LogFile) -> None:
        """Record a file's latest result, and the reason if it is unreadable or gave no metrics.

        If a named file lacks its first steps, also look for the part that rotation has moved aside.
        """
        self.files.record_result(file)
        reading = file.result
        is_unreadable = not reading.logs and not reading.irrelevant
        reason = reading.trouble if is_unreadable else reading.why_unread
        if reason:
            self._unread[file.path] = reason
        else:
            self._unread.pop(file.path, None)
        if file.path in self.named_files and any(map(_begins_midway, reading.logs)):
            for name in names_of_earlier_part(file.path.name):
                if file.path.with_name(name) not in self.named_files:
                    self._add_named_file(file.path.with_name(name), LIKELY_SEARCH_BYTES)

    def follow_job(self, job: Job, *, has_run: bool = False) -> None:
        """Extend the search to the files and folders that a job writes.

        If the user named paths, only the job's files are added, and only if the job writes under those paths
        or `has_run` says that it writes a listed run.
        """
        written = _paths_written_by(job)
        self._written_by_jobs |= written
        # The working folder of such a Slurm job is the only hint of where it will write.
        if job.slurm and not written:
            self._written_by_jobs.update(job.nearby)
        # A queued job has written nothing yet.
        if job.started_at is None and not job.files:
            return

        sources: list[Source] = []
        if self._scope.includes_jobs or has_run or any(map(self._scope.has, written)):
            sources += self._add_files_of(job)
        if self._scope.includes_jobs:
            sources += self._add_folders_of(job)
        # The job's first log may appear at any moment, so poll its files and folders often.
        if not job.ended_at and not has_run:
            for source in sources:
                self._rounds.mark_active(source)

    def sources_affected_by(self, path: Path) -> list[Source]:
        """List the sources to poll after a file event at `path`."""
        files = self.files.by_path
        if path in files and not isinstance(files[path], TrainerStates):
            return [files[path]]
        # The path may be a new entry in a folder, a file in a log that is a folder, or a checkpoint's state.
        candidates = (self._folders.get(path.parent), files.get(path.parent), files.get(path.parent.parent))
        return [source for source in candidates if source]

    def folders_to_watch(self) -> frozenset[Path]:
        """Choose the folders to watch for file events: those of active sources and of the newest logs."""
        busiest = self._rounds.polled_every_round()
        newest = heapq.nlargest(_MAX_WATCHED_LOGS, self.files.logs, key=lambda log: log.result.modified_at)
        folders = {_folder_of(source) for source in (*busiest, *newest)}
        for source in busiest:
            if isinstance(source, TrainerStates):  # A state is written some time after its folder is made.
                folders.update(state.parent for state in source.candidates[-_MAX_WATCHED_CHECKPOINTS:])
        return frozenset(folders)

    def _add_roots(self) -> None:
        for path in self._scope.folders:
            self._rounds.add_root(self._add_folder(path, _ROOT_DEPTH))
        for path in self._scope.files:
            self._add_named_file(path, None)
            twin = twin_of(path)
            if twin:
                self._add_named_file(twin, LIKELY_SEARCH_BYTES)

    def _add_named_file(self, path: Path, search_bytes: int | None) -> None:
        file = self.files.add(path, search_bytes)
        self.named_files[path] = file
        self._rounds.add_root(file)

    def _set_trouble(self, path: Path, trouble: str | None) -> None:
        if trouble:
            self._troubles[path] = trouble
        else:
            self._troubles.pop(path, None)

    def _add_folder_as_log(self, folder: Folder, contents: FolderContents) -> None:
        """Follow a folder that is itself one log: trainer states, numbered dumps or an MLflow run."""
        if contents.states:
            self.files.add_trainer_states(folder)
        elif contents.dumps:
            file = self.files.add(folder.path, not_before=folder.not_before, kind=DumpFolder)
            if isinstance(file, DumpFolder):
                file.dumps = contents.dumps
                self._queue.submit(file)
        if contents.is_one_log:
            self._queue.submit(self.files.add(folder.path, not_before=folder.not_before, kind=LogFolder))

    def _add_files_in(self, folder: Folder, contents: FolderContents) -> None:
        """Follow the possible logs in a folder, up to the limits on the number of files."""

        def add(path: Path, search_bytes: int) -> None:
            written_at = contents.written_at.get(str(path))
            self.files.add(path, search_bytes, not_before=folder.not_before, written_at=written_at)

        for path in map(Path, contents.likely_files):
            if path in self.files.by_path or self.files.count_on_disk < _MAX_FILES:
                add(path, LIKELY_SEARCH_BYTES)
            else:
                self._has_hit_limit = True
        for name in contents.other_files:
            if name in self._other_files or len(self._other_files) < _MAX_OTHER_FILES:
                self._other_files.add(name)
                add(Path(name), OTHER_SEARCH_BYTES)

    def _add_folders_in(self, folder: Folder, contents: FolderContents) -> None:
        """Search the subfolders of a folder, up to the limit on the number of folders."""
        for path in reversed(contents.folders):  # Later names tend to be newer.
            if self._has_room_for_folder(path):
                self._add_folder(path, folder.depth_left - 1, folder.not_before, contents.changed_at)
            else:
                self._has_hit_limit = True

    def _has_room_for_folder(self, path: Path) -> bool:
        """Tell whether a folder fits within the limit, which is higher if its name suggests runs."""
        if len(self._folders) < _MAX_FOLDERS or path in self._folders:
            return True
        return is_promising(path) and len(self._folders) < _MAX_FOLDERS_WITH_PROMISING

    def _add_files_of(self, job: Job) -> list[LogFile]:
        """Follow the files that a job writes.

        A known trainer's files are searched for metrics to their end.
        """
        search_bytes = None if job.kind is JobKind.TRAINER else LIKELY_SEARCH_BYTES
        if job.pane:
            self.files.add_pane(job.pane)
        return [self.files.add(path, search_bytes) for path in job.files]

    def _add_folders_of(self, job: Job) -> list[Folder]:
        """Search a job's output folders. While it runs, search the folders near it for new files too."""
        output_folders = (job.output_folder, *map(run_folder, job.files))
        folders = [self._add_folder(path, _OUTPUT_DEPTH) for path in output_folders if path]
        if job.started_at and not job.ended_at:
            folders += [self._add_folder(path, _NEARBY_DEPTH, job.started_at) for path in job.nearby]
        return folders

    def _add_folder(
        self, path: Path, depth_left: int, not_before: float = 0.0, parent_changed_at: float = math.inf
    ) -> Folder:
        """Search a folder for files written since `not_before`, or loosen the limits of a known folder.

        Among folders of equal priority, the one with the latest `parent_changed_at` is listed first.
        """
        folder = self._folders.get(path)
        if folder is None:
            folder = Folder(path, depth_left, not_before, is_root=depth_left == _ROOT_DEPTH)
            self._folders[path] = folder
            self._rounds.add(folder)
            self.sweep.add(folder)
            priority = Priority.PROMISING_FOLDER if is_promising(path) else Priority.FOLDER
            self._queue.submit(folder, priority, parent_changed_at)
        elif depth_left > folder.depth_left or not_before < folder.not_before:
            folder.depth_left = max(depth_left, folder.depth_left)
            folder.not_before = min(not_before, folder.not_before)
            self.apply_listing(folder)
        return folder

    def _forget_removed_entries(self, folder: Path, contents: FolderContents) -> None:
        """Record a folder's new listing, and drop removed entries so that they free up the limits."""
        before = self._last_listings.get(folder, _NO_CONTENTS)
        self._last_listings[folder] = contents
        for name in before.file_names() - contents.file_names():
            self._other_files.discard(name)
            self._forget_file(Path(name))
        for path in set(before.folders).difference(contents.folders):
            self._forget_folder(path)

    def _forget_folder(self, path: Path) -> None:
        """Drop a deleted folder and everything under it, unless it is a root or a job writes to it."""
        is_kept = path in self._scope.folders or path in self._written_by_jobs
        if is_kept or path not in self._folders:
            return
        folder = self._folders.pop(path)
        folder.is_forgotten = True
        self._rounds.remove(folder)
        self._troubles.pop(path, None)
        self._forget_removed_entries(path, _NO_CONTENTS)
        del self._last_listings[path]
        # The folder may also be followed as a log of trainer states or dumps, under the same path.
        self._forget_file(path)

    def _forget_file(self, path: Path) -> None:
        """Drop a deleted file, unless the user named it or a job writes to it."""
        is_kept = path in self.named_files or path in self._written_by_jobs
        if is_kept or path not in self.files.by_path:
            return
        self.files.forget(self.files.by_path[path])
        self._unread.pop(path, None)


def _begins_midway(log: Log) -> bool:
    """Tell whether a log's first row comes later than one logging interval after the start."""
    steps = log.rows.steps
    return len(steps) > 1 and bool(steps[0] > steps[1] - steps[0])


def _paths_written_by(job: Job) -> set[Path]:
    paths = {*job.files, *job.consoles}
    if job.output_folder:
        paths.add(job.output_folder)
    if job.unseen_output:
        paths.add(job.unseen_output.path)
    return paths


def _folder_of(source: Source) -> Path:
    """Return the folder that must be watched to get file events for a source."""
    if isinstance(source, Folder | TrainerStates | LogFolder | DumpFolder):
        return source.path
    return source.path.parent
