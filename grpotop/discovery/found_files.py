"""The files that the search has found, and the order in which they are first read."""

from collections.abc import Iterable
from pathlib import Path

from grpotop.discovery.backlog import Backlog, StatusBacklog
from grpotop.discovery.folders import Folder
from grpotop.follow.followers import ReadOptions
from grpotop.follow.log_file import LogFile
from grpotop.follow.poll_rounds import PollRounds
from grpotop.follow.source import PollQueue, Priority
from grpotop.follow.trainer_states import TrainerStates
from grpotop.model.reading import GONE

# A file with no metrics in this many bytes is given up on. Both are our own choice. A console may print a
# great deal before its first step, but a file with an unusual name is seldom a log.
LIKELY_SEARCH_BYTES = 64 << 20
OTHER_SEARCH_BYTES = 1 << 20
_FEWEST_FILES_A_BATCH = 32  # Each batch costs a pass over all the runs. It is our own choice.


class FoundFiles:
    """Makes a `LogFile` for each path, and submits it or puts it off. Only the monitor's thread uses it."""

    def __init__(
        self, queue: PollQueue, rounds: PollRounds, options: ReadOptions, *, newest_only: bool
    ) -> None:
        self.by_path: dict[Path, LogFile] = {}
        self.logs: set[LogFile] = set()
        """The files that have turned out to hold a log."""
        self._queue = queue
        self._rounds = rounds
        self._options = options
        self._newest_only = newest_only
        self._backlog = StatusBacklog() if newest_only else Backlog()
        self._gone_logs: set[LogFile] = set()

    @property
    def count_on_disk(self) -> int:
        return len(self.by_path) - len(self._gone_logs)

    @property
    def has_backlog(self) -> bool:
        return self._backlog.has_more

    def add(
        self,
        path: Path,
        search_bytes: int | None = None,
        *,
        not_before: float = 0.0,
        written_at: float | None = None,
        kind: type[LogFile] = LogFile,
    ) -> LogFile:
        """Follow a file, or relax the limits on one that is followed already.

        With `written_at` it may be put off in favour of newer files. Without, it is wanted at once.
        """
        file = self.by_path.get(path)
        if file is None:
            file = kind(path, self._options, search_bytes=search_bytes)
            file.not_before = not_before
            self._follow(file)
            self._read(file, written_at)
        elif _relax_limits(file, search_bytes, not_before):
            self._read(file, written_at)
        elif written_at is None and file in self._backlog:
            self._read(file, None)
        return file

    def add_trainer_states(self, folder: Folder) -> None:
        """Follow the trainer states in a folder and its checkpoints, which together are one log."""
        contents = folder.result
        states = self.by_path.get(folder.path)
        if not isinstance(states, TrainerStates):
            states = TrainerStates(folder.path, self._options)
            self._follow(states)
        states.candidates = contents.states
        states.not_before = folder.not_before
        if states.result.logs:  # It is on screen, so its news must not be put off.
            self._read(states, None)
        else:
            saved_at = max((contents.written_at.get(str(path), 0) for path in contents.states), default=0)
            self._read(states, saved_at)

    def take_result(self, file: LogFile) -> None:
        """Note whether a file that has just been polled is there, and whether it holds a log."""
        reading = file.result
        if reading.trouble != GONE:
            self._gone_logs.discard(file)
        if reading.logs and file not in self.logs:
            self.logs.add(file)
            self._rounds.add_log(file)

    def forget(self, file: LogFile) -> None:
        """Drop a file that has gone. A log stays on screen, so it is only polled to show the loss."""
        if file in self.logs:
            self._gone_logs.add(file)
            self._queue.submit(file)
            return
        del self.by_path[file.path]
        self._backlog.remove(file)
        self._rounds.remove(file)

    def read_backlog_if_due(self) -> None:
        """Submit the files that were put off, once the folders have been searched."""
        if not self.has_backlog:
            return
        # A status bar chooses each batch by what the one before held, so it waits for all the work.
        must_wait = self._queue.is_busy() if self._newest_only else self._queue.has_work_before(Priority.BULK)
        if not must_wait:
            self._submit_all(self._backlog.take_next(self.logs))

    def read_more_recent(self) -> bool:
        """Submit as many recent files again as there are logs, and tell whether any was left to submit."""
        files = self._backlog.take_recent(max(_FEWEST_FILES_A_BATCH, len(self.logs)))
        self._submit_all(files)
        return bool(files)

    def read_near(self, paths: Iterable[Path]) -> None:
        """Submit the files that were put off and could belong to the same runs as the logs at `paths`."""
        self._submit_all(self._backlog.take_near(self.by_path[path] for path in paths))

    def _follow(self, file: LogFile) -> None:
        self.by_path[file.path] = file
        self._rounds.add(file)

    def _read(self, file: LogFile, written_at: float | None) -> None:
        """Submit a file, or put it off if `written_at` shows that many others are newer."""
        self._backlog.remove(file)
        if file.search_bytes == OTHER_SEARCH_BYTES and not self._newest_only:
            self._queue.submit(file, Priority.OTHER_FILE)
        elif written_at is None or not self._backlog.put_off(file, written_at):
            self._queue.submit(file, Priority.LIKELY_FILE)

    def _submit_all(self, files: Iterable[LogFile]) -> None:
        for file in files:
            self._queue.submit(file, Priority.BULK)


def _relax_limits(file: LogFile, search_bytes: int | None, not_before: float) -> bool:
    """Apply the limits with which a file was found again, if they are looser. Tell whether they were."""
    lifts_byte_limit = file.search_bytes is not None and search_bytes is None
    if not_before >= file.not_before and not lifts_byte_limit:
        return False
    file.not_before = min(not_before, file.not_before)
    if file.search_bytes is not None:
        file.search_bytes = search_bytes
    return True
