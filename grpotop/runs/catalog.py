"""Every folder and file that the search has met, and which of them to look at next."""

import time
from collections import deque
from collections.abc import Iterable, Iterator
from pathlib import Path

from grpotop.runs.checkpoints import Checkpoints
from grpotop.runs.crew import Crew, Priority, Task
from grpotop.runs.folders import Folder, is_promising
from grpotop.runs.source import Source

MAX_DEPTH = 8
_MAX_FOLDERS = 10_000
_MAX_FILES = 10_000
_MAX_OTHER_FILES = 2_000
LIKELY_SEARCH_BYTES, _OTHER_SEARCH_BYTES = 64 << 20, 1 << 20
# Whatever changed this recently is looked at on every round. The rest take turns.
_HOT_SECONDS = 900
_MAX_HOT = 24
_MAX_WATCHED = 64
_TURNS_A_ROUND = 12


class Catalog:
    """Belongs to the loader's thread, and does no I/O itself."""

    def __init__(self, crew: Crew, *, patient: bool) -> None:
        self.folders: dict[Path, Folder] = {}
        self.sources: dict[Path, Source] = {}
        self.troubled: dict[Path, str] = {}
        """The folders and likely logs that could not be read."""
        self._logs: set[Source] = set()
        self.overflowed = False
        self._crew, self._patient = crew, patient
        self._other_files: set[str] = set()
        self._roots: list[Task] = []
        self._hot: dict[Task, float] = {}
        self._log_turns: deque[Task] = deque()
        self._other_turns: deque[Task] = deque()

    def add_root(self, path: Path, *, is_folder: bool) -> None:
        self._roots.append(self.add_folder(path) if is_folder else self.add_file(path))

    def add_folder(self, path: Path, depth_left: int = MAX_DEPTH, not_before: float = 0.0) -> Folder:
        """Search `path`, but only for files written since `not_before`."""
        folder = self.folders.get(path)
        if not folder:
            folder = self.folders[path] = Folder(path, depth_left, is_root=depth_left == MAX_DEPTH)
            folder.not_before = not_before
            self._other_turns.append(folder)
            self._crew.submit(folder, Priority.PROMISING_FOLDER if is_promising(path) else Priority.FOLDER)
        elif depth_left > folder.depth_left or not_before < folder.not_before:
            folder.depth_left = max(depth_left, folder.depth_left)
            folder.not_before = min(not_before, folder.not_before)
            self._enter(folder)
        return folder

    def add_file(self, path: Path, search_bytes: int | None = None, not_before: float = 0.0) -> Source:
        source = self.sources.get(path)
        if not source:
            source = self.sources[path] = Source(path, patient=self._patient, search_bytes=search_bytes)
            source.not_before = not_before
            self._other_turns.append(source)
        elif not_before < source.not_before or (source.search_bytes and not search_bytes):
            source.not_before = min(not_before, source.not_before)
            source.search_bytes = source.search_bytes and search_bytes
        else:
            return source
        unlikely = search_bytes == _OTHER_SEARCH_BYTES
        self._crew.submit(source, Priority.OTHER_FILE if unlikely else Priority.LIKELY_FILE)
        return source

    def absorb(self, task: Task) -> None:
        """Take in a task's news."""
        if isinstance(task, Folder):
            self._enter(task)
        elif isinstance(task, Source):
            reading = task.result
            self.troubled.pop(task.path, None)
            if reading.logs and task not in self._logs:
                self._logs.add(task)
                self._log_turns.append(task)
            elif not reading.logs and reading.trouble and not reading.irrelevant:
                self.troubled[task.path] = reading.trouble

    def heat(self, task: Task) -> None:
        self._hot.pop(task, None)
        self._hot[task] = time.monotonic()
        while len(self._hot) > _MAX_HOT:
            del self._hot[next(iter(self._hot))]

    def poll_round(self, always: Iterable[Task]) -> None:
        now = time.monotonic()
        self._hot = {task: since for task, since in self._hot.items() if now - since < _HOT_SECONDS}
        regulars = (*self._roots[:_MAX_HOT], *always, *self._hot)
        for task in {*regulars, *_take_turns(self._log_turns), *_take_turns(self._other_turns)}:
            self._crew.submit(task)

    def concerned_by(self, path: Path) -> list[Task]:
        """The tasks that a change at `path` may matter to."""
        if path in self.sources and not isinstance(self.sources[path], Checkpoints):
            return [self.sources[path]]
        tasks = (
            self.folders.get(path.parent),
            self.sources.get(path.parent),
            self.sources.get(path.parent.parent),
        )
        return [task for task in tasks if task]

    def folders_to_watch(self) -> frozenset[Path]:
        recent = sorted(self._logs, key=lambda source: -source.result.modified_at)[:_MAX_WATCHED]
        tasks = (*self._roots[:_MAX_HOT], *recent, *self._hot)
        folders = {
            task.path if isinstance(task, Folder | Checkpoints) else task.path.parent for task in tasks
        }
        saving = (task.candidates[-8:] for task in self._hot if isinstance(task, Checkpoints))
        return frozenset(folders.union(path.parent for paths in saving for path in paths))

    def _enter(self, folder: Folder) -> None:
        listing = folder.result
        self.troubled.pop(folder.path, None)
        if listing.trouble:
            self.troubled[folder.path] = listing.trouble
        if listing.states:
            self._add_checkpoints(folder)
        for path in map(Path, listing.likely_files):
            if path in self.sources or len(self.sources) < _MAX_FILES:
                self.add_file(path, LIKELY_SEARCH_BYTES, folder.not_before)
            else:
                self.overflowed = True
        for name in listing.other_files:
            if name in self._other_files or len(self._other_files) < _MAX_OTHER_FILES:
                self._other_files.add(name)
                self.add_file(Path(name), _OTHER_SEARCH_BYTES, folder.not_before)
        for path in listing.folders if folder.depth_left else ():
            if path in self.folders or len(self.folders) < _MAX_FOLDERS * (1 + is_promising(path)):
                self.add_folder(path, folder.depth_left - 1, folder.not_before)
            else:
                self.overflowed = True

    def _add_checkpoints(self, folder: Folder) -> None:
        source = self.sources.get(folder.path)
        if not isinstance(source, Checkpoints):
            source = self.sources[folder.path] = Checkpoints(folder.path, patient=self._patient)
            self._other_turns.append(source)
        source.candidates, source.not_before = folder.result.states, folder.not_before
        self._crew.submit(source, Priority.LIKELY_FILE)


def _take_turns(tasks: deque[Task]) -> Iterator[Task]:
    for _ in range(min(len(tasks), _TURNS_A_ROUND)):
        yield tasks[0]
        tasks.rotate(-1)
