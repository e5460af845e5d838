"""One file that may be a log: what it is, what it holds, and what has gone wrong with it."""

import os
import statistics
import time
from collections import deque
from dataclasses import dataclass, replace
from pathlib import Path
from typing import BinaryIO, Protocol

from grpotop.errors import NotALogError, UnreadableError
from grpotop.model import Format
from grpotop.readers.base import Log
from grpotop.readers.detect import SQLITE_MAGIC, reader_for
from grpotop.readers.rows import EARLIEST_TIMESTAMP
from grpotop.runs.files import Stamp, cause, open_regular, read_at, stamp_of
from grpotop.runs.tail import HEAD_BYTES, Tail

GONE = "the file is gone"
_WIDE_HEAD_BYTES = 2 << 20
_FIRST_GAP_SECONDS = 20.0  # Stands in for the usual gap until a second arrival gives a real one.


class Follower(Protocol):
    logs: tuple[Log, ...]
    offset: int

    @property
    def loaded(self) -> float: ...
    @property
    def whole(self) -> bool: ...
    def continues(self, file: BinaryIO, stamp: Stamp) -> bool: ...
    def advance(self, file: BinaryIO) -> bool: ...


@dataclass(frozen=True, eq=False)
class Reading:
    """The last good contents of a source, and its condition now."""

    path: Path
    logs: tuple[Log, ...] = ()
    loaded: float = 0.0
    trouble: str | None = None
    irrelevant: bool = False
    """Whether the trouble is only that there is no log here."""
    modified_at: float = 0.0
    """By the file system's clock, and so only for comparing with other files."""
    seen_advancing_at: float | None = None
    """By our clock, if it has advanced while we watched."""
    usual_gap_seconds: float | None = None
    output_folders: tuple[Path | None, ...] = ()
    """For each log, the `output_dir` that it names, where that exists."""

    def updated_at(self, log: Log) -> float | None:
        """When `log` last advanced, by our clock. None if its times lie in the future."""
        logged_at = float(log.rows.values[-1]) if len(log.rows) else 0.0
        has_time = logged_at > EARLIEST_TIMESTAMP
        if self.seen_advancing_at and not (has_time and len(self.logs) > 1):
            return self.seen_advancing_at
        moment, now = logged_at if has_time else self.modified_at, time.time()
        return min(moment, now) if moment < now + 5 else None


class Source:
    """`poll` runs on a crew thread. Other threads only look at `result`."""

    def __init__(self, path: Path, *, patient: bool, search_bytes: int | None = None) -> None:
        """A file with no metrics in its first `search_bytes` is given up on."""
        self.path, self.search_bytes = path, search_bytes
        self.not_before = 0.0  # A file that was last written before this is left unread.
        self.result = Reading(path)
        self._patient = patient
        self._follower: Follower | None = None
        self._published: tuple[Log, ...] | None = None
        self._refused: tuple[Stamp, int | None] | None = None
        self._gaps: deque[float] = deque(maxlen=15)

    def poll(self) -> bool:
        """Read one slice, and say whether more is waiting."""
        try:
            path = self._choose_file()
            with open_regular(path) as file:
                return self._read(path, file)
        except (FileNotFoundError, NotADirectoryError):
            self.report(GONE, irrelevant=True)
        except OSError as error:
            self.report(cause(error))
        except UnreadableError as error:
            self.report(str(error), irrelevant=isinstance(error, NotALogError))
        return False

    def report(self, trouble: str | None, *, irrelevant: bool = False) -> None:
        if trouble != self.result.trouble or self.result.loaded < 1:
            self.result = replace(self.result, trouble=trouble, irrelevant=irrelevant, loaded=1.0)

    def _choose_file(self) -> Path:
        return self.path

    def _complete(self, reading: Reading) -> Reading:
        """A chance to add what other files know."""
        return reading

    def _read(self, path: Path, file: BinaryIO) -> bool:
        stamp = stamp_of(file)
        if stamp.modified_ns < self.not_before * 1e9 or (stamp, self.search_bytes) == self._refused:
            return False
        try:
            if not (self._follower and self._follower.continues(file, stamp)):
                self._follower = None
                self._follower = self._follow(path, file, stamp)
            follower = self._follower
            if self.search_bytes and follower.offset > self.search_bytes and not _found(follower.logs):
                raise NotALogError(f"no metrics in its first {self.search_bytes >> 20} MB")
            more = self._advance(follower, path, file, stamp)
        except OSError:
            raise
        except Exception:  # The same bytes would fail again, so they are left alone until they change.
            self._refused = stamp, self.search_bytes
            raise
        return more

    def _advance(self, follower: Follower, path: Path, file: BinaryIO, stamp: Stamp) -> bool:
        try:
            return follower.advance(file)
        except OSError:
            raise
        except Exception:
            self._follower = None  # Its reader stopped in mid-chunk, and cannot go on from there.
            raise
        finally:
            if follower.logs is not self._published or self.result.trouble:
                self._publish(follower, path, stamp)

    def _follow(self, path: Path, file: BinaryIO, stamp: Stamp) -> Follower:
        head = read_at(file, 0, HEAD_BYTES)
        if head.startswith(SQLITE_MAGIC):
            from grpotop.runs.database import Database  # Most runs have no need of sqlite3.

            return Database(path, stamp)
        if head.count(b"\n") < 2 and b'"log_history"' not in head:
            head = read_at(file, 0, _WIDE_HEAD_BYTES)
        return Tail(reader_for(head), file, stamp, patient=self._patient)

    def _publish(self, follower: Follower, path: Path, stamp: Stamp) -> None:
        before, logs = self.result, _found(follower.logs)
        caught_up = follower.loaded == 1
        if before.loaded == 1 and any(log.metrics for log in before.logs):
            # What is on screen stays until there is something whole to put in its place.
            if not (
                caught_up and follower.whole and any(log.metrics or _is_console_bar(log) for log in logs)
            ):
                self.report(None if logs or not caught_up else "the file has been emptied")
                return
        elif not logs:
            if caught_up:
                why = "not a training log: no metrics found" if stamp.size else "the file is empty"
                self.report(why, irrelevant=True)
            return
        self._published = follower.logs
        reading = replace(
            before,
            path=path,
            logs=logs,
            loaded=follower.loaded,
            trouble=None,
            modified_at=stamp.modified_ns / 1e9,
            output_folders=tuple(_output_folder(path, log) for log in logs),
        )
        if before.loaded == 1 and _position(logs) != _position(before.logs):
            reading = self._timed(reading)
        self.result = self._complete(reading)

    def _timed(self, reading: Reading) -> Reading:
        now = time.time()
        if reading.seen_advancing_at:
            self._gaps.append(now - reading.seen_advancing_at)
        usual = statistics.median_high(self._gaps) if self._gaps else _FIRST_GAP_SECONDS
        return replace(reading, seen_advancing_at=now, usual_gap_seconds=usual)


def _found(logs: tuple[Log, ...]) -> tuple[Log, ...]:
    """The logs that show a training run, even one with no row yet."""
    return tuple(
        log
        for log in logs
        if log.metrics or log.bar or log.format is Format.TRAINER_STATE or "logging_steps" in log.settings
    )


def _is_console_bar(log: Log) -> bool:
    """A relaunch has overwritten the log and is training, though its rows are still in a buffer."""
    return log.format is Format.CONSOLE and log.bar is not None


def _position(logs: tuple[Log, ...]) -> list[tuple[int | None, int | None]]:
    return [(log.last_step, log.bar.step if log.bar else None) for log in logs]


def _output_folder(path: Path, log: Log) -> Path | None:
    """A relative `output_dir` is relative to the job's working folder, which is somewhere above."""
    named = log.settings.get("output_dir")
    if not isinstance(named, str) or "\0" in named or log.format is Format.TRAINER_STATE:
        return None
    above = path.parents[2:3] if log.format is Format.WANDB else path.parents[:5]
    candidates = (os.path.realpath(folder / named) for folder in above)
    return next((Path(candidate) for candidate in candidates if os.path.isdir(candidate)), None)
