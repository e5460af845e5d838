"""One file that may be a log: what it holds, and what has gone wrong with it."""

import os
import time
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

from grpotop.errors import NotALogError, UnreadableError
from grpotop.files import Stamp, cause, open_regular, stamp_of
from grpotop.follow.arrivals import Arrivals
from grpotop.follow.followers import DumpFollower, Follower, ReadOptions, follower_for
from grpotop.formats.dumps import NumberedDumps, log_of_dumps
from grpotop.formats.registry import stands_for_folder
from grpotop.interpret.is_a_run import logs_to_show
from grpotop.model.log import Log
from grpotop.model.reading import GONE, ONLY_A_BAR, Reading
from grpotop.trainers.record import Knob
from grpotop.trainers.settings import setting


class LogFile:
    """Keeps a `Reading` of one path up to date, in `result`.

    The monitor's thread may relax `search_bytes` and `not_before`. A poll only reads them.
    """

    def __init__(self, path: Path, options: ReadOptions, search_bytes: int | None = None) -> None:
        self.path = path
        self.search_bytes = search_bytes
        """A file with no metrics in this many bytes is given up on. None for one that the user named."""
        self.not_before = 0.0
        """A file that was last written before this is left unread."""
        self.result = Reading(path)
        self._options = options
        self._follower: Follower | None = None
        self._arrivals = Arrivals()
        # Each of these also holds `search_bytes` as it was, since relaxing that calls for another look.
        self._last_published: tuple[tuple[Log, ...], int | None] | None = None
        self._last_refused: tuple[Stamp, int | None] | None = None

    def poll(self) -> bool:
        """Read one slice, and tell whether more is waiting."""
        try:
            path = self._choose_file()
            with open_regular(path) as file:
                return self._read_unless_refused(path, file)
        except (FileNotFoundError, NotADirectoryError):
            self._report(GONE, irrelevant=True)
        except OSError as error:
            self._report(cause(error))
        except UnreadableError as error:
            self._report(str(error), irrelevant=isinstance(error, NotALogError))
        except Exception as error:  # A reader's fault is told with its file, and costs no other run.
            self._report(f"grpotop failed on it: {error!r}")
        return False

    # Subclasses that stand for a folder override these three.

    def _choose_file(self) -> Path:
        return self.path

    def _start_following(self, path: Path, file: BinaryIO, stamp: Stamp) -> Follower:
        return follower_for(path, file, stamp, self._options, self.search_bytes)

    def _with_other_files(self, reading: Reading) -> Reading:
        return reading

    def _report(self, trouble: str | None, *, irrelevant: bool = False) -> None:
        if trouble != self.result.trouble or self.result.loaded < 1:
            self.result = replace(self.result, trouble=trouble, irrelevant=irrelevant, loaded=1.0)

    def _read_unless_refused(self, path: Path, file: BinaryIO) -> bool:
        stamp = stamp_of(file)
        if stamp.modified_at < self.not_before or (stamp, self.search_bytes) == self._last_refused:
            return False
        try:
            return self._read_slice(self._follower_of(path, file, stamp), path, file, stamp)
        except OSError:
            raise
        except Exception:  # The same bytes would fail again, so they are left alone until they change.
            self._last_refused = (stamp, self.search_bytes)
            raise

    def _follower_of(self, path: Path, file: BinaryIO, stamp: Stamp) -> Follower:
        """Return the follower that goes on, or a new one if the file was rewritten."""
        if not (self._follower and self._follower.continues(file, stamp)):
            self._follower = None  # It must not be used again, even if no new one can be made.
            self._follower = self._start_following(path, file, stamp)
        follower = self._follower
        if self.search_bytes and follower.offset > self.search_bytes and not self._runs_among(follower.logs):
            raise NotALogError(f"no metrics in its first {self.search_bytes >> 20} MB")
        return follower

    def _read_slice(self, follower: Follower, path: Path, file: BinaryIO, stamp: Stamp) -> bool:
        try:
            return follower.advance(file)
        except OSError:
            raise
        except Exception:
            self._follower = None  # Its reader stopped in the middle of a slice, and cannot go on from there.
            raise
        finally:
            if self._has_news(follower):
                self._publish(follower, path, stamp)

    def _has_news(self, follower: Follower) -> bool:
        if (follower.logs, self.search_bytes) != self._last_published:
            return True
        may_have_recovered = bool(self.result.logs) or self.result.trouble == GONE
        return self.result.trouble is not None and may_have_recovered

    def _publish(self, follower: Follower, path: Path, stamp: Stamp) -> None:
        """Replace `result`. What is on screen stays until there is something whole to put in its place."""
        is_caught_up = follower.loaded == 1
        logs = self._runs_among(tuple(_completed(log, path, is_caught_up) for log in follower.logs))
        is_complete = is_caught_up and follower.is_whole

        if self.result.trouble == GONE:
            if self.result.logs and not (is_complete and logs):
                return
            # This is a new file, and the one that went has no say in it.
            self.result = Reading(self.path)
            self._arrivals = Arrivals()
        self._last_published = (follower.logs, self.search_bytes)

        if self._shows_data() and not (is_complete and any(map(_can_replace_data, logs))):
            self._keep_old_data(is_emptied=is_caught_up and not logs)
        elif logs:
            self._show(logs, follower, path, stamp)
        else:
            self._show_nothing(follower, stamp)

    def _shows_data(self) -> bool:
        return self.result.loaded == 1 and any(log.metrics for log in self.result.logs)

    def _keep_old_data(self, *, is_emptied: bool) -> None:
        """Keep the rows of a file that is being rewritten. Its ending goes, since a job is writing it."""
        if any(log.ending for log in self.result.logs):
            logs = tuple(replace(log, ending=None) for log in self.result.logs)
            self.result = replace(self.result, logs=logs)
        self._report("the file has been emptied" if is_emptied else None)

    def _show(self, logs: tuple[Log, ...], follower: Follower, path: Path, stamp: Stamp) -> None:
        reading = replace(
            self.result,
            path=path,
            logs=logs,
            loaded=follower.loaded,
            trouble=None,
            modified_at=stamp.modified_at,
            read_at=time.time(),
            output_folders=tuple(_output_folder(path, log) for log in logs),
        )
        self.result = self._with_other_files(self._arrivals.with_times(reading, self.result, follower.logs))

    def _show_nothing(self, follower: Follower, stamp: Stamp) -> None:
        if self.result.logs:
            self.result = Reading(self.path)
        if follower.loaded == 1:
            self._report(_why_no_run(follower.logs, stamp), irrelevant=True)

    def _runs_among(self, logs: tuple[Log, ...]) -> tuple[Log, ...]:
        return logs_to_show(logs, is_named=not self.search_bytes, is_json_file=self.path.suffix == ".json")


class LogFolder(LogFile):
    """A folder whose files are one log. The last of them says which format that is."""

    def _choose_file(self) -> Path:
        names = list(filter(stands_for_folder, os.listdir(self.path)))
        if not names:
            raise FileNotFoundError
        return self.path / max(names)


class DumpFolder(LogFile):
    """A folder of numbered dumps, which are not read. The monitor's thread sets `dumps`."""

    dumps = NumberedDumps((), Path())

    def _choose_file(self) -> Path:
        return self.dumps.newest

    def _start_following(self, path: Path, file: BinaryIO, stamp: Stamp) -> Follower:
        return DumpFollower(log_of_dumps(self.dumps.steps, self.path), stamp)


def _completed(log: Log, path: Path, is_caught_up: bool) -> Log:
    """Add what takes the file's path to know: names that come from its place, and a console's ending."""
    if log.format.named_by_place:
        log = log.format.named_by_place(path, log)
    if not log.last_words:
        return log
    from grpotop.jobs.endings.finder import find_ending  # Slow to import, and only consoles need it.

    ending = find_ending(log.last_words, path) if is_caught_up else None
    return replace(log, last_words=(), ending=ending)


def _can_replace_data(log: Log) -> bool:
    """Tell whether a log has rows, or is a relaunch's console whose rows are in a buffer or never came."""
    if log.metrics:
        return True
    return log.format.is_console and (log.bar is not None or log.ending is not None)


def _why_no_run(logs: tuple[Log, ...], stamp: Stamp) -> str:
    if any(log.latest_activity for log in logs):
        return ONLY_A_BAR
    if stamp.size == 0:
        return "the file is empty"
    return "not a training log: no metrics found"


def _output_folder(path: Path, log: Log) -> Path | None:
    """Find the folder that a log's settings name. A relative one starts in some folder above the log."""
    named = setting(log.settings, Knob.OUTPUT_FOLDER)
    if not isinstance(named, str) or log.format.is_checkpoint:
        return None
    for working_folder in path.parents[log.format.working_folders]:
        candidate = os.path.realpath(working_folder / named)
        if os.path.isdir(candidate):
            return Path(candidate)
    return None
