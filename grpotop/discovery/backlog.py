"""Holds the files whose reading is deferred, so that in a big tree the newest files are read first."""

import heapq
import time
from collections.abc import Collection, Iterable
from pathlib import Path

from grpotop.collecting import shared_length
from grpotop.follow.log_file import LogFile
from grpotop.model.log import Log

# The values of the thresholds below are our own choice.

# The first few files found are read immediately, to fill the first frame while the search continues.
_FILES_READ_IMMEDIATELY = 8
# A later file is also read immediately if it is among the newest so far, but only this many times. Without
# the limit, a search that finds files from oldest to newest would defer nothing.
_MAX_NEWER_FILES_READ = 24
_NEAREST_FILES = 12  # One run seldom has more logs than this.
# A file older than this is assumed not to be a live run's. A slower run is found only through its job.
_LIVE_RUNS_WRITE_WITHIN_SECONDS = 2 * 3600

# These bound the work of a status bar, which runs every few seconds.
_FILES_PER_BATCH = 32
_CANDIDATE_COUNT = 3
_MAX_LOGS_READ = 128
_RECENT_SECONDS = 3600


class Backlog:
    """Holds back all but the newest files until the folders have been searched."""

    def __init__(self) -> None:
        self._written_at: dict[LogFile, float] = {}
        self._newest_times: list[float] = []
        """A min-heap of the modification times of the newest files that were not deferred."""
        self._newer_files_left = _MAX_NEWER_FILES_READ

    def __contains__(self, file: LogFile) -> bool:
        return file in self._written_at

    @property
    def has_more(self) -> bool:
        return bool(self._written_at)

    def defer_if_old(self, file: LogFile, written_at: float) -> bool:
        """Add a file to the backlog unless it is among the newest so far, and return whether it was added."""
        if len(self._newest_times) < _FILES_READ_IMMEDIATELY:
            heapq.heappush(self._newest_times, written_at)
            return False
        if self._newer_files_left and written_at > self._newest_times[0]:
            heapq.heapreplace(self._newest_times, written_at)
            self._newer_files_left -= 1
            return False
        self._written_at[file] = written_at
        return True

    def remove(self, file: LogFile) -> None:
        self._written_at.pop(file, None)

    def pop_next_batch(self, logs_read: Collection[LogFile]) -> list[LogFile]:
        """Remove and return all the files, the newest first. Only `StatusBacklog` uses `logs_read`."""
        return self._pop_newest(len(self._written_at))

    def pop_recent(self, most: int) -> list[LogFile]:
        """Remove and return up to `most` of the newest files, if recent enough to be a live run's."""
        since = time.time() - _LIVE_RUNS_WRITE_WITHIN_SECONDS
        recent_count = sum(written_at > since for written_at in self._written_at.values())
        return self._pop_newest(min(most, recent_count))

    def pop_near(self, logs: Iterable[LogFile]) -> list[LogFile]:
        """Remove and return the files near each log or its output folders, which may be of the same run."""
        taken = []
        for log in logs:
            for path in (log.path, *log.result.output_folders):
                if path:
                    taken += self._pop_nearest(path)
        return taken

    def _pop_nearest(self, path: Path) -> list[LogFile]:
        """Remove and return the files that share the longest path prefix with `path`.

        Ties go to the file with the shorter path, and then to the newer file.
        """

        def nearness(file: LogFile) -> tuple[int, int, float]:
            parts = file.path.parts
            return shared_length(parts, path.parts), -len(parts), self._written_at[file]

        return self._pop(heapq.nlargest(_NEAREST_FILES, self._written_at, key=nearness))

    def _pop_newest(self, most: int) -> list[LogFile]:
        return self._pop(heapq.nlargest(most, self._written_at, key=lambda file: self._written_at[file]))

    def _pop(self, files: list[LogFile]) -> list[LogFile]:
        for file in files:
            self.remove(file)
        return files


class StatusBacklog(Backlog):
    """A backlog that releases only as many files as it takes to find the run for a status bar."""

    _has_found_candidates = False

    @property
    def has_more(self) -> bool:
        return bool(self._written_at) and not self._has_found_candidates

    def defer_if_old(self, file: LogFile, written_at: float) -> bool:
        """Defer every file, since the newest files are known only once the search is complete."""
        self._written_at[file] = written_at
        return True

    def pop_next_batch(self, logs_read: Collection[LogFile]) -> list[LogFile]:
        """Remove and return the newest files, or the files near the candidate logs once those are known."""
        candidates = self._choose_candidates(logs_read)
        if not candidates:
            return self._pop_newest(_FILES_PER_BATCH)
        self._has_found_candidates = True
        return self.pop_near(candidates)

    def _choose_candidates(self, logs_read: Collection[LogFile]) -> list[LogFile]:
        """Choose the few logs that a status bar is likeliest to show: unfinished and recent ones first.

        Return an empty list if more files should be read first. That is so while the logs read so far have
        ended, or have old rows in a recently copied file, and an unread file could still be a live run's.
        """
        updated_at = _update_times(logs_read)
        newest_unread_at = max(self._written_at.values(), default=0)
        unfinished = set()
        for file, moment in updated_at.items():
            is_recent = moment > newest_unread_at - _RECENT_SECONDS
            if is_recent and not any(map(_has_ended, file.result.logs)):
                unfinished.add(file)

        newest_read_at = max(updated_at.values(), default=0)
        are_unread_files_old = newest_unread_at < min(time.time() - _RECENT_SECONDS, newest_read_at)
        has_read_enough = (
            len(unfinished) >= _CANDIDATE_COUNT or are_unread_files_old or len(logs_read) >= _MAX_LOGS_READ
        )
        if not has_read_enough:
            return []
        return heapq.nlargest(
            _CANDIDATE_COUNT, updated_at, key=lambda file: (file in unfinished, updated_at[file])
        )


def _update_times(files: Iterable[LogFile]) -> dict[LogFile, float]:
    """Map each file that has metrics to the time at which its log last advanced."""
    times = {}
    for file in files:
        reading = file.result
        for log in reading.logs:
            if log.metrics:
                times[file] = reading.updated_at(log) or 0
    return times


def _has_ended(log: Log) -> bool:
    """Tell whether a log shows that its run finished, failed or filled its progress bar."""
    if log.finished or log.ending is not None:
        return True
    return log.bar is not None and 0 < log.bar.total <= log.bar.step
