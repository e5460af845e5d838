"""The files that a search has found and put off, so that in a big tree the newest are read first."""

import heapq
import time
from collections.abc import Collection, Iterable
from pathlib import Path

from grpotop.collecting import shared_length
from grpotop.follow.log_file import LogFile
from grpotop.model.log import Log

# All are our own choice.
_READ_AT_ONCE = 8  # These fill the first frame while the search goes on.
_MOST_OVERTAKINGS = 24  # A search that goes from old files to new ones would otherwise put off none.
_NEAREST_FILES = 12  # One run seldom has more logs than this.
_LIVE_RUNS_WRITE_WITHIN_SECONDS = 2 * 3600  # A run with slower rows than that is found only by its job.

# These bound the work of a status bar, which runs every few seconds.
_FILES_A_BATCH = 32
_CANDIDATES = 3
_MOST_LOGS_READ = 128
_RECENT_SECONDS = 3600


class Backlog:
    """Holds back all but the newest files until the folders have been searched."""

    def __init__(self) -> None:
        self._written_at: dict[LogFile, float] = {}
        self._newest_times: list[float] = []
        """A heap of the times of the newest files that were not put off."""
        self._overtakings_left = _MOST_OVERTAKINGS

    def __contains__(self, file: LogFile) -> bool:
        return file in self._written_at

    @property
    def has_more(self) -> bool:
        return bool(self._written_at)

    def put_off(self, file: LogFile, written_at: float) -> bool:
        """Keep a file for later, unless it is among the newest so far. Tell whether it was kept."""
        if len(self._newest_times) < _READ_AT_ONCE:
            heapq.heappush(self._newest_times, written_at)
            return False
        if self._overtakings_left and written_at > self._newest_times[0]:
            heapq.heapreplace(self._newest_times, written_at)
            self._overtakings_left -= 1
            return False
        self._written_at[file] = written_at
        return True

    def remove(self, file: LogFile) -> None:
        self._written_at.pop(file, None)

    def take_next(self, logs_read: Collection[LogFile]) -> list[LogFile]:
        """Take the files to read now, the newest first. This backlog gives all of them at once."""
        return self._take_newest(len(self._written_at))

    def take_recent(self, most: int) -> list[LogFile]:
        """Take the newest of the files that were written lately enough to be a live run's."""
        since = time.time() - _LIVE_RUNS_WRITE_WITHIN_SECONDS
        recent_count = sum(written_at > since for written_at in self._written_at.values())
        return self._take_newest(min(most, recent_count))

    def take_near(self, logs: Iterable[LogFile]) -> list[LogFile]:
        """Take the files that could belong to the same runs as `logs`."""
        taken = []
        for log in logs:
            for place in (log.path, *log.result.output_folders):
                if place:
                    taken += self._take_nearest(place)
        return taken

    def _take_nearest(self, path: Path) -> list[LogFile]:
        """Take the files that have the most folders in common with `path`. Ties go to the shallow and new."""

        def nearness(file: LogFile) -> tuple[int, int, float]:
            parts = file.path.parts
            return shared_length(parts, path.parts), -len(parts), self._written_at[file]

        return self._take(heapq.nlargest(_NEAREST_FILES, self._written_at, key=nearness))

    def _take_newest(self, most: int) -> list[LogFile]:
        return self._take(heapq.nlargest(most, self._written_at, key=lambda file: self._written_at[file]))

    def _take(self, files: list[LogFile]) -> list[LogFile]:
        for file in files:
            self.remove(file)
        return files


class StatusBacklog(Backlog):
    """Gives out only as many files as it takes to find the one run that a status bar shows."""

    _has_found_candidates = False

    @property
    def has_more(self) -> bool:
        return bool(self._written_at) and not self._has_found_candidates

    def put_off(self, file: LogFile, written_at: float) -> bool:
        """Keep every file for later, since only the whole search shows which are the newest."""
        self._written_at[file] = written_at
        return True

    def take_next(self, logs_read: Collection[LogFile]) -> list[LogFile]:
        """Take a batch of the newest files. Once the likely runs are known, take the rest of their files."""
        candidates = self._candidates(logs_read)
        if not candidates:
            return self._take_newest(_FILES_A_BATCH)
        self._has_found_candidates = True
        return self.take_near(candidates)

    def _candidates(self, logs_read: Collection[LogFile]) -> list[LogFile]:
        """Choose the few logs of which one will be shown, or none while an unread file may be likelier.

        It may be while the logs that were read have finished, or are old ones that were copied lately.
        """
        updated_at = _update_times(logs_read)
        newest_unread_at = max(self._written_at.values(), default=0)
        going = set()
        for file, moment in updated_at.items():
            is_recent = moment > newest_unread_at - _RECENT_SECONDS
            if is_recent and not any(map(_is_over, file.result.logs)):
                going.add(file)

        newest_read_at = max(updated_at.values(), default=0)
        is_rest_old = newest_unread_at < min(time.time() - _RECENT_SECONDS, newest_read_at)
        has_read_enough = len(going) >= _CANDIDATES or is_rest_old or len(logs_read) >= _MOST_LOGS_READ
        if not has_read_enough:
            return []
        return heapq.nlargest(_CANDIDATES, updated_at, key=lambda file: (file in going, updated_at[file]))


def _update_times(files: Iterable[LogFile]) -> dict[LogFile, float]:
    """Map each file that has metrics to the time at which it last advanced."""
    times = {}
    for file in files:
        reading = file.result
        for log in reading.logs:
            if log.metrics:
                times[file] = reading.updated_at(log) or 0
    return times


def _is_over(log: Log) -> bool:
    if log.finished or log.ending is not None:
        return True
    return log.bar is not None and 0 < log.bar.total <= log.bar.step
