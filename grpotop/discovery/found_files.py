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
from grpotop.model.job import TmuxPane
from grpotop.model.reading import GONE

# The values of the thresholds below are our own choice.

# Reading stops if a file has no metrics in this many bytes. A console may print a great deal before its first
# step, so a file with a usual name gets far more than one with an unusual name.
LIKELY_SEARCH_BYTES = 64 << 20
OTHER_SEARCH_BYTES = 1 << 20
# Each batch costs a pass over all the runs, so batches should not be tiny.
_MIN_FILES_PER_BATCH = 32


class FoundFiles:
    """Creates a `LogFile` for each path, and submits or defers it. Only the monitor's thread uses it."""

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
        self._deleted_logs: set[LogFile] = set()

    @property
    def count_on_disk(self) -> int:
        return len(self.by_path) - len(self._deleted_logs)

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
        """Start following a file, or relax the limits of a file that is already followed, and return it.

        `search_bytes` limits how far the file is searched for metrics, and None means no limit. The file is
        left unread if it was last modified before `not_before`. If its modification time is given as
        `written_at`, it may be deferred in favour of newer files. Otherwise it is submitted immediately.
        """
        file = self.by_path.get(path)
        if file is None:
            file = kind(path, self._options, search_bytes=search_bytes)
            file.not_before = not_before
            self._register(file)
            self._submit_or_defer(file, written_at)
        elif _relax_limits(file, search_bytes, not_before):
            self._submit_or_defer(file, written_at)
        elif written_at is None and file in self._backlog:
            self._submit_or_defer(file, None)
        return file

    def add_trainer_states(self, folder: Folder) -> None:
        """Follow the trainer states in a folder and its checkpoints, which together are one log."""
        contents = folder.result
        states = self.by_path.get(folder.path)
        if not isinstance(states, TrainerStates):
            states = TrainerStates(folder.path, self._options)
            self._register(states)
        states.candidates = contents.states
        states.not_before = folder.not_before
        if states.result.logs:  # The run is already shown, so do not defer its update.
            self._submit_or_defer(states, None)
        else:
            saved_at = max((contents.written_at.get(str(path), 0) for path in contents.states), default=0)
            self._submit_or_defer(states, saved_at)

    def add_pane(self, pane: TmuxPane) -> None:
        """Follow a trainer's tmux pane, or tell the pane's log of a new launch of the same command."""
        from grpotop.follow.pane_log import PaneLog  # Most runs are in files.

        log = self.by_path.get(pane.path)
        if not isinstance(log, PaneLog):
            log = PaneLog(pane, self._options)
            self._register(log)
            self._submit_or_defer(log, None)
        elif pane.started_at > log.pane.started_at:
            log.pane = pane
            self._submit_or_defer(log, None)

    def record_result(self, file: LogFile) -> None:
        """Record whether a file that was just polled still exists, and whether it holds a log."""
        reading = file.result
        if reading.trouble != GONE:
            self._deleted_logs.discard(file)
        if reading.logs and file not in self.logs:
            self.logs.add(file)
            self._rounds.add_log(file)

    def forget(self, file: LogFile) -> None:
        """Stop following a deleted file. If it held a log, keep it and poll it, so its run shows the loss."""
        if file in self.logs:
            self._deleted_logs.add(file)
            self._queue.submit(file)
            return
        del self.by_path[file.path]
        self._backlog.remove(file)
        self._rounds.remove(file)

    def submit_backlog_if_due(self) -> None:
        """Submit the deferred files, once the folders have been searched."""
        if not self.has_backlog:
            return
        # A status bar chooses each batch from the results of the previous one, so it waits for all polls.
        must_wait = self._queue.is_busy() if self._newest_only else self._queue.has_work_before(Priority.BULK)
        if not must_wait:
            self._submit_all(self._backlog.pop_next_batch(self.logs))

    def submit_next_recent_batch(self) -> bool:
        """Submit the newest deferred files that could be a live run's, and return whether there were any.

        A batch is as large as the number of logs read so far, so the batches roughly double in size.
        """
        files = self._backlog.pop_recent(max(_MIN_FILES_PER_BATCH, len(self.logs)))
        self._submit_all(files)
        return bool(files)

    def submit_files_near(self, paths: Iterable[Path]) -> None:
        """Submit the deferred files that could belong to the same runs as the logs at `paths`."""
        self._submit_all(self._backlog.pop_near(self.by_path[path] for path in paths))

    def _register(self, file: LogFile) -> None:
        self.by_path[file.path] = file
        self._rounds.add(file)

    def _submit_or_defer(self, file: LogFile, written_at: float | None) -> None:
        """Submit a file, or add it to the backlog if `written_at` shows that many other files are newer.

        A file with an unusual name is submitted at the lowest priority instead, except for a status bar.
        """
        self._backlog.remove(file)
        if file.search_bytes == OTHER_SEARCH_BYTES and not self._newest_only:
            self._queue.submit(file, Priority.OTHER_FILE)
        elif written_at is None or not self._backlog.defer_if_old(file, written_at):
            self._queue.submit(file, Priority.LIKELY_FILE)

    def _submit_all(self, files: Iterable[LogFile]) -> None:
        for file in files:
            self._queue.submit(file, Priority.BULK)


def _relax_limits(file: LogFile, search_bytes: int | None, not_before: float) -> bool:
    """Loosen a file's limits if it was found again with looser ones, and return whether any changed."""
    lifts_byte_limit = file.search_bytes is not None and search_bytes is None
    allows_older_file = not_before < file.not_before
    if not allows_older_file and not lifts_byte_limit:
        return False
    file.not_before = min(not_before, file.not_before)
    if file.search_bytes is not None:
        file.search_bytes = search_bytes
    return True
