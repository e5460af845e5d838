"""One file that may be a log: what it is, what it holds, and what has gone wrong with it."""

import os
import statistics
import time
from collections import deque
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO, Protocol

import numpy as np

from grpotop.discovery.folders import stands_for_folder
from grpotop.errors import NotALogError, UnreadableError
from grpotop.follow.files import Stamp, cause, open_regular, read_at, stamp_of
from grpotop.follow.folder_tail import FolderTail
from grpotop.follow.tail import HEAD_BYTES, Tail
from grpotop.formats.base import DatabaseReader, FolderReader, Log
from grpotop.formats.console.chatter import chatter_in
from grpotop.formats.document import DocumentReader
from grpotop.formats.formats import SAMPLES, SQLITE, is_text, reader_for
from grpotop.formats.homes import with_line_name
from grpotop.formats.reading import GONE, ONLY_A_BAR, Reading
from grpotop.model.series import Series
from grpotop.samples.finding.numbered import NumberedDumps, steps_in_names
from grpotop.samples.finding.step_ranges import last_line
from grpotop.samples.reading.rows import is_dump, step_in
from grpotop.trainers import hugging_face
from grpotop.trainers.record import Knob
from grpotop.trainers.settings import setting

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


class LogFile:
    """The monitor's thread may relax `search_bytes` and `not_before`. A poll only reads them."""

    def __init__(self, path: Path, *, live: bool, search_bytes: int | None = None) -> None:
        """A file with no metrics in its first `search_bytes` is given up on."""
        self.path, self.search_bytes = path, search_bytes
        self.not_before = 0.0  # A file that was last written before this is left unread.
        self.result = Reading(path)
        self._live = live
        self._follower: Follower | None = None
        self._published: tuple[tuple[Log, ...], int | None] | None = None
        self._refused: tuple[Stamp, int | None] | None = None
        self._gaps: deque[float] = deque(maxlen=15)

    def poll(self) -> bool:
        """Read one slice, and say whether more is waiting."""
        try:
            path = self._choose_file()
            with open_regular(path) as file:
                return self._read(path, file)
        except (FileNotFoundError, NotADirectoryError):
            self._report(GONE, irrelevant=True)
        except OSError as error:
            self._report(cause(error))
        except UnreadableError as error:
            self._report(str(error), irrelevant=isinstance(error, NotALogError))
        except Exception as error:  # A reader's fault is told with its file, and costs no other run.
            self._report(f"grpotop failed on it: {error!r}")
        return False

    def _report(self, trouble: str | None, *, irrelevant: bool = False) -> None:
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
            if self.search_bytes and follower.offset > self.search_bytes and not self._found(follower.logs):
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
            if (follower.logs, self.search_bytes) != self._published or (
                self.result.trouble and (self.result.logs or self.result.trouble == GONE)
            ):
                self._publish(follower, path, stamp)

    def _follow(self, path: Path, file: BinaryIO, stamp: Stamp) -> Follower:
        head = read_at(file, 0, HEAD_BYTES)
        if is_text(head) and head.count(b"\n") < 2 and hugging_face.HISTORY.encode() not in head:
            head = read_at(file, 0, _WIDE_HEAD_BYTES)
        if head.startswith(SQLITE):
            from grpotop.follow.database import Database  # Most runs have no need of sqlite3.

            return Database(path)
        if is_dump(head) and (steps := _steps_of_dump(path, file, head)):
            return _DumpsOnly(steps, "", stamp)
        reader = reader_for(head)
        if isinstance(reader, FolderReader):
            return FolderTail(reader, path.parent)
        if isinstance(reader, DocumentReader) and self.search_bytes and stamp.size > self.search_bytes:
            raise NotALogError(f"a document of more than {self.search_bytes >> 20} MB")
        assert not isinstance(reader, DatabaseReader)
        return Tail(reader, file, stamp, live=self._live)

    def _publish(self, follower: Follower, path: Path, stamp: Stamp) -> None:
        caught_up = follower.loaded == 1
        logs = self._found(
            tuple(_with_ending(with_line_name(path, log), path, caught_up=caught_up) for log in follower.logs)
        )
        if self.result.trouble == GONE:  # This is a new file, and the one that went has no say in it.
            if self.result.logs and not (caught_up and follower.whole and logs):
                return
            self.result = Reading(self.path)
            self._gaps.clear()
        before, self._published = self.result, (follower.logs, self.search_bytes)
        if before.loaded == 1 and any(log.metrics for log in before.logs):
            # What is on screen stays until there is something whole to put in its place.
            if not (caught_up and follower.whole and any(log.metrics or _is_new_launch(log) for log in logs)):
                if any(log.ending for log in before.logs):
                    self.result = replace(
                        before, logs=tuple(replace(log, ending=None) for log in before.logs)
                    )
                self._report(None if logs or not caught_up else "the file has been emptied")
                return
        elif not logs:
            if before.logs:
                self.result = Reading(self.path)
            if caught_up:
                self._report(_why_no_run(follower.logs, stamp), irrelevant=True)
            return
        reading = replace(
            before,
            path=path,
            logs=logs,
            loaded=follower.loaded,
            trouble=None,
            modified_at=stamp.modified_ns / 1e9,
            read_at=time.time(),
            output_folders=tuple(_output_folder(path, log) for log in logs),
        )
        self.result = self._complete(self._with_times(reading, before, follower.logs))

    def _with_times(self, reading: Reading, before: Reading, all_logs: tuple[Log, ...]) -> Reading:
        """Note when the step, a progress bar and the ending last changed."""
        logs = reading.logs
        was_read_whole = before.loaded == 1
        has_steps = any(log.metrics or log.bar for log in logs)
        has_advanced = _position(logs) != _position(before.logs)
        # Lines that come after a step leave its time as it is.
        if not was_read_whole or has_advanced or not has_steps:
            reading = _dated(reading, all_logs)
        if was_read_whole and has_advanced and has_steps:
            reading = self._timed(reading)
        if was_read_whole and [log.last_bar for log in logs] != [log.last_bar for log in before.logs]:
            reading = replace(reading, bar_moved_at=reading.read_at)
        if [log.ending for log in logs] != [log.ending for log in before.logs]:
            reading = replace(reading, ended_at=reading.modified_at)
        return reading

    def _found(self, logs: tuple[Log, ...]) -> tuple[Log, ...]:
        """A file that a search came upon must also look like training. JSON of one row is a summary."""
        shown = tuple(filter(_shows_a_run, logs))
        is_summary = self.path.suffix == ".json" and all(len(log.rows) == 1 for log in shown)
        is_training = not is_summary and any(log.looks_like_training or not log.metrics for log in shown)
        return shown if is_training or not self.search_bytes else ()

    def _timed(self, reading: Reading) -> Reading:
        now = time.time()
        if reading.seen_advancing_at:
            self._gaps.append(now - reading.seen_advancing_at)
        usual = statistics.median_high(self._gaps) if self._gaps else _FIRST_GAP_SECONDS
        return replace(reading, seen_advancing_at=now, usual_gap_seconds=usual)


class LogFolder(LogFile):
    """A folder whose files are one log. Its last file says which format that is."""

    def _choose_file(self) -> Path:
        if name := max(filter(stands_for_folder, os.listdir(self.path)), default=None):
            return self.path / name
        raise FileNotFoundError


class DumpFolder(LogFile):
    """A folder of numbered dumps, which are not opened. The monitor's thread sets `dumps`."""

    dumps = NumberedDumps((), Path())

    def _choose_file(self) -> Path:
        return self.dumps.newest

    def _follow(self, path: Path, file: BinaryIO, stamp: Stamp) -> Follower:
        return _DumpsOnly(self.dumps.steps, str(self.path), stamp)


class _DumpsOnly:
    """Knows of samples only their steps."""

    offset, loaded, whole = 0, 1.0, True

    def __init__(self, steps: Collection[int], folder: str, stamp: Stamp) -> None:
        rows = Series(np.unique(list(steps)), np.full(len(set(steps)), np.nan))
        self.logs: tuple[Log, ...] = (Log(SAMPLES, rows=rows, identity=folder),)
        self._stamp = stamp

    def continues(self, file: BinaryIO, stamp: Stamp) -> bool:
        return stamp == self._stamp

    def advance(self, file: BinaryIO) -> bool:
        return False


def _steps_of_dump(path: Path, file: BinaryIO, head: bytes) -> list[int]:
    """Its first and its last."""
    return [
        step for line in (head, last_line(file)) if (step := step_in(line)) is not None
    ] or steps_in_names([path.name])


def _shows_a_run(log: Log) -> bool:
    """Even one with no row yet."""
    return bool(
        log.metrics
        or log.bar
        or log.ending
        or log.format.is_checkpoint
        or log.format is SAMPLES
        or hugging_face.has_arguments(log.settings)
    )


def _why_no_run(logs: tuple[Log, ...], stamp: Stamp) -> str:
    if any(log.last_bar for log in logs):
        return ONLY_A_BAR
    return "not a training log: no metrics found" if stamp.size else "the file is empty"


def _with_ending(log: Log, path: Path, *, caught_up: bool) -> Log:
    if not log.last_words:
        return log
    from grpotop.jobs.endings import find_ending  # Its patterns are slow to compile.

    return replace(log, last_words=(), ending=find_ending(log.last_words, path) if caught_up else None)


def _dated(reading: Reading, logs: tuple[Log, ...]) -> Reading:
    """Note when a file's last step was written, which for a console may be long before its last line."""
    last_words = next((log.last_words[-1] for log in logs if log.last_words), None)
    if not last_words or reading.loaded < 1:
        return replace(reading, stepped_at=reading.modified_at)
    chatter = chatter_in(last_words, reading.modified_at)
    reading = replace(reading, stepped_at=reading.modified_at - chatter.seconds_since_step)
    if chatter.seconds_since_other_bar is None:
        return reading
    moved_at = min(reading.modified_at, reading.read_at) - chatter.seconds_since_other_bar
    return replace(reading, bar_moved_at=moved_at)


def _is_new_launch(log: Log) -> bool:
    """A relaunch has overwritten a console log. Its rows are still in a buffer, or it has died."""
    return log.format.is_console and (log.bar is not None or log.ending is not None)


def _position(logs: tuple[Log, ...]) -> list[tuple[int | None, int | None]]:
    return [(log.last_step, log.bar.step if log.bar else None) for log in logs]


def _output_folder(path: Path, log: Log) -> Path | None:
    """A relative path is relative to the job's working folder, which is somewhere above."""
    named = setting(log.settings, Knob.OUTPUT_FOLDER)
    if not isinstance(named, str) or log.format.is_checkpoint:
        return None
    candidates = (os.path.realpath(folder / named) for folder in path.parents[log.format.working_folders])
    return next((Path(candidate) for candidate in candidates if os.path.isdir(candidate)), None)
