"""The files that a search has found and put off, so that in a big tree the newest are read first."""

import heapq
import time
from collections.abc import Collection, Iterable
from pathlib import Path

from grpotop.collecting import shared_length
from grpotop.follow.log_file import LogFile
from grpotop.model.log import Log

_READ_AT_ONCE = 8
# For a status bar: the files read at a time, and the newest logs whose neighbours are read too.
_NEWEST_FILES, _NEWEST_LOGS, _NEIGHBOURS = 32, 3, 12
_MOST_STATUS_LOGS, _RECENT_SECONDS = 128, 3600
_LIVE_RUNS_WRITE_WITHIN_SECONDS = 2 * 3600  # A run with slower rows than that is found only by its job.


class Backlog:
    def __init__(self) -> None:
        self._written_at: dict[LogFile, float] = {}
        self._newest: list[float] = []
        """A heap of the times of the newest files that were not put off."""
        self._overtakings_left = 3 * _READ_AT_ONCE
        """A search that goes from old files to new ones would otherwise read each as it is found."""

    def __contains__(self, file: LogFile) -> bool:
        return file in self._written_at

    @property
    def has_more(self) -> bool:
        return bool(self._written_at)

    def puts_off(self, file: LogFile, written_at: float) -> bool:
        """Not while it is among the few newest."""
        if len(self._newest) < _READ_AT_ONCE:
            heapq.heappush(self._newest, written_at)
        elif self._overtakings_left and written_at > self._newest[0]:
            heapq.heapreplace(self._newest, written_at)
            self._overtakings_left -= 1
        else:
            self._written_at[file] = written_at
        return file in self._written_at

    def remove(self, file: LogFile) -> bool:
        """Says whether it was here."""
        return self._written_at.pop(file, None) is not None

    def take_next(self, logs: Collection[LogFile]) -> list[LogFile]:
        """What to read now, in order, given the `logs` that have been read."""
        return self._take_newest(len(self._written_at))

    def take_recent(self, most: int) -> list[LogFile]:
        """Hand out the newest of the files that were written lately enough to be a live run's."""
        since = time.time() - _LIVE_RUNS_WRITE_WITHIN_SECONDS
        return self._take_newest(min(most, sum(written > since for written in self._written_at.values())))

    def take_near(self, logs: Iterable[LogFile]) -> list[LogFile]:
        """Hand out the files that could be of the same runs as these."""
        places = (one for file in logs for one in (file.path, *file.result.output_folders) if one)
        return [file for place in places for file in self._take_nearest(place)]

    def _take_nearest(self, path: Path) -> list[LogFile]:
        """Those with the most folders in common with `path`, and among them the shallow and the new."""

        def nearness(file: LogFile) -> tuple[int, int, float]:
            return shared_length(file.path.parts, path.parts), -len(file.path.parts), self._written_at[file]

        return self._take(heapq.nlargest(_NEIGHBOURS, self._written_at, nearness))

    def _take_newest(self, most: int) -> list[LogFile]:
        return self._take(heapq.nlargest(most, self._written_at, self._written_at.__getitem__))

    def _take(self, files: Iterable[LogFile]) -> list[LogFile]:
        return [file for file in files if self.remove(file)]


class StatusBacklog(Backlog):
    """A status bar shows one run, so this hands out only as many files as it takes to find that."""

    _is_done = False

    @property
    def has_more(self) -> bool:
        return bool(self._written_at) and not self._is_done

    def puts_off(self, file: LogFile, written_at: float) -> bool:
        self._written_at[file] = written_at
        return True

    def take_next(self, logs: Collection[LogFile]) -> list[LogFile]:
        candidates = self._candidates(logs)
        if not candidates:
            return self._take_newest(_NEWEST_FILES)
        self._is_done = True
        return self.take_near(candidates)

    def _candidates(self, logs: Collection[LogFile]) -> list[LogFile]:
        """The logs of which one will be shown. None yet while an unread file could well be a likelier one.

        That is so while those that were read have finished, or were only copied lately.
        """
        unread_at = max(self._written_at.values(), default=0)
        dated = {
            file: file.result.updated_at(log) or 0 for file in logs for log in file.result.logs if log.metrics
        }
        going = [
            file
            for file, updated_at in dated.items()
            if updated_at > unread_at - _RECENT_SECONDS and not any(map(_is_over, file.result.logs))
        ]
        is_rest_old = unread_at < min(time.time() - _RECENT_SECONDS, max(dated.values(), default=0))
        if len(going) < _NEWEST_LOGS and not is_rest_old and len(logs) < _MOST_STATUS_LOGS:
            return []
        return heapq.nlargest(_NEWEST_LOGS, dated, lambda file: (file in going, dated[file]))


def _is_over(log: Log) -> bool:
    return log.finished or log.ending is not None or bool(log.bar and 0 < log.bar.total <= log.bar.step)
