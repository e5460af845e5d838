"""One file that may be a log: what it holds, and what has gone wrong with it."""

import os
import time
from pathlib import Path
from typing import BinaryIO

from msgspec.structs import replace

from grpotop.errors import NotALogError, UnreadableError
from grpotop.files import Stamp, cause, stamp_of
from grpotop.follow.arrivals import Arrivals
from grpotop.follow.copies import open_log, problem_of_copy
from grpotop.follow.followers import DumpFollower, Follower, ReadOptions, follower_for
from grpotop.follow.no_run import (
    NoMetricsEarlyError,
    why_console_is_unread,
    why_no_run,
    why_refused_file_is_unread,
)
from grpotop.formats.dumps import NumberedDumps, log_of_dumps
from grpotop.formats.registry import stands_for_folder
from grpotop.interpret.is_a_run import logs_to_show
from grpotop.model.log import Log
from grpotop.model.reading import GONE, Reading
from grpotop.trainers.record import Knob
from grpotop.trainers.settings import setting


class LogFile:
    """Keeps a `Reading` of one path up to date, in `result`.

    The monitor's thread may relax the limits `search_bytes` and `not_before`. A poll only reads them.
    """

    TROUBLE_IF_EMPTIED: str | None = "the file has been emptied"

    def __init__(self, path: Path, options: ReadOptions, search_bytes: int | None = None) -> None:
        self.path = path
        self.search_bytes = search_bytes
        """Reading stops if this many bytes hold no metrics. None for a file that the user named."""
        self.not_before = 0.0
        """A file that was last written before this is left unread."""
        self.result = Reading(path)
        self._options = options
        self._follower: Follower | None = None
        self._arrivals = Arrivals()
        # These two avoid repeating work on an unchanged file. Each includes the `search_bytes` of the time,
        # so that the work is repeated if that limit is relaxed.
        self._last_published: tuple[tuple[Log, ...], int | None] | None = None
        self._last_failed: tuple[Stamp, int | None] | None = None

    def poll(self) -> bool:
        """Read one slice, and tell whether more is waiting."""
        try:
            path = self._choose_file()
            with open_log(path) as file:
                return self._read_unless_skipped(path, file)
        except (FileNotFoundError, NotADirectoryError):
            self._set_trouble(GONE, irrelevant=True)
        except NotALogError as error:
            self._set_trouble(
                str(error), irrelevant=True, why_unread=why_refused_file_is_unread(self.path, error)
            )
        except (OSError, UnreadableError) as error:
            self._set_trouble(cause(error))
        except Exception as error:  # A bug in a reader is reported for this file, and affects no other.
            self._set_trouble(f"grpotop failed on it: {error!r}")
        return False

    # Subclasses that stand for a folder override these three.

    def _choose_file(self) -> Path:
        """Return the file to read in this poll."""
        return self.path

    def _start_following(self, path: Path, file: BinaryIO, stamp: Stamp) -> Follower:
        return follower_for(path, file, stamp, self._options, self.search_bytes)

    def _with_data_from_other_files(self, reading: Reading) -> Reading:
        """Add to a new reading whatever neighbouring files contribute. By default that is nothing."""
        return reading

    def _set_trouble(
        self, trouble: str | None, *, irrelevant: bool = False, why_unread: str | None = None
    ) -> None:
        """Set or clear the trouble in `result`, and mark it as fully loaded. Its logs are kept."""
        old = self.result
        if (trouble, why_unread) != (old.trouble, old.why_unread) or not old.is_loaded:
            self.result = replace(
                old, trouble=trouble, irrelevant=irrelevant, why_unread=why_unread, loaded=1.0
            )

    def _read_unless_skipped(self, path: Path, file: BinaryIO) -> bool:
        """Read one slice and tell whether more is waiting, unless the file is too old or known to fail."""
        stamp = stamp_of(file)
        is_too_old = stamp.modified_at < self.not_before
        has_already_failed = (stamp, self.search_bytes) == self._last_failed
        if is_too_old or has_already_failed:
            return False
        try:
            return self._read_slice(self._current_follower(path, file, stamp), path, file, stamp)
        except OSError:
            raise  # An I/O error may be temporary, so the next poll tries again.
        except Exception:  # The same bytes would fail again, so the file is skipped until it changes.
            self._last_failed = (stamp, self.search_bytes)
            raise

    def _current_follower(self, path: Path, file: BinaryIO, stamp: Stamp) -> Follower:
        """Return the file's follower, creating a new one on the first read and after a rewrite.

        Raise `NotALogError` once more than `search_bytes` have been read without finding a run.
        """
        if self._follower is None or not self._follower.continues(file, stamp):
            self._follower = None  # Discard the old follower even if the next line raises.
            self._follower = self._start_following(path, file, stamp)
        follower = self._follower
        if self.search_bytes and follower.offset > self.search_bytes and not self._runs_among(follower.logs):
            raise NoMetricsEarlyError(f"no metrics in its first {self.search_bytes >> 20} MB")
        return follower

    def _read_slice(self, follower: Follower, path: Path, file: BinaryIO, stamp: Stamp) -> bool:
        """Advance the follower, and tell whether more is waiting. Publish its logs even if it raises."""
        try:
            return follower.advance(file)
        except OSError:
            raise
        except Exception:
            self._follower = None  # The reader stopped in the middle of a slice, and cannot be resumed.
            raise
        finally:
            if self._needs_publishing(follower):
                self._publish(follower, path, stamp)

    def _needs_publishing(self, follower: Follower) -> bool:
        """Tell whether the logs have changed, or `result` reports a trouble that may be over."""
        if (follower.logs, self.search_bytes) != self._last_published:
            return True
        may_have_recovered = bool(self.result.logs) or self.result.trouble == GONE
        return self.result.trouble is not None and may_have_recovered

    def _publish(self, follower: Follower, path: Path, stamp: Stamp) -> None:
        """Update `result` from the follower's logs.

        When a file is rewritten, or deleted and created again, the old rows stay in `result` until the new
        contents have been read in full. Otherwise the charts would go blank in between.
        """
        has_read_to_end = _has_read_to_end(follower)
        logs = self._runs_among(
            tuple(
                _completed(log, path, self._options, has_read_to_end=has_read_to_end) for log in follower.logs
            )
        )
        # A file can be read to its current end while its writer is still halfway through saving it.
        has_full_contents = has_read_to_end and follower.is_whole

        if self.result.trouble == GONE:
            is_new_file_ready = has_full_contents and bool(logs)
            if self.result.logs and not is_new_file_ready:
                return
            # A new file has taken the deleted file's path, so the old rows and arrival times are discarded.
            self.result = Reading(self.path)
            self._arrivals = Arrivals()
        self._last_published = (follower.logs, self.search_bytes)

        has_replacement = has_full_contents and any(map(_can_replace_rows, logs))
        if self._has_published_rows() and not has_replacement:
            self._keep_published_rows(is_emptied=has_read_to_end and not logs)
        elif logs:
            self._publish_logs(logs, follower, path, stamp)
        else:
            self._publish_no_run(follower, path, stamp)

    def _has_published_rows(self) -> bool:
        """Tell whether `result` holds the metrics of a file that was read to its end."""
        return self.result.is_loaded and any(log.metrics for log in self.result.logs)

    def _keep_published_rows(self, *, is_emptied: bool) -> None:
        """Keep the old rows while a file is rewritten. Drop the old ending, since a job is writing again."""
        if any(log.ending for log in self.result.logs):
            logs = tuple(replace(log, ending=None) for log in self.result.logs)
            self.result = replace(self.result, logs=logs)
        self._set_trouble(self.TROUBLE_IF_EMPTIED if is_emptied else None)

    def _publish_logs(self, logs: tuple[Log, ...], follower: Follower, path: Path, stamp: Stamp) -> None:
        reading = replace(
            self.result,
            path=path,
            logs=logs,
            loaded=follower.loaded,
            trouble=problem_of_copy(path) or None,
            why_unread=_why_unread(follower, path),
            modified_at=stamp.modified_at,
            read_at=time.time(),
            output_folders=tuple(_output_folder(path, log) for log in logs),
        )
        self.result = self._with_data_from_other_files(
            self._arrivals.with_times(reading, self.result, follower.logs)
        )

    def _publish_no_run(self, follower: Follower, path: Path, stamp: Stamp) -> None:
        """Clear the logs from `result`. Once the whole file has been read, also say why it holds no run."""
        if self.result.logs:
            self.result = Reading(self.path)
        if _has_read_to_end(follower):
            self._set_trouble(
                why_no_run(follower.logs, stamp), irrelevant=True, why_unread=_why_unread(follower, path)
            )

    def _runs_among(self, logs: tuple[Log, ...]) -> tuple[Log, ...]:
        return logs_to_show(logs, is_named=not self.search_bytes, is_json_file=self.path.suffix == ".json")


class LogFolder(LogFile):
    """A folder whose files together are one log.

    Of the files that can identify the format, the one whose name sorts last is opened to recognise it.
    """

    def _choose_file(self) -> Path:
        names = list(filter(stands_for_folder, os.listdir(self.path)))
        if not names:
            raise FileNotFoundError
        return self.path / max(names)


class DumpFolder(LogFile):
    """A folder of numbered sample dumps. Only their steps are used. The monitor's thread sets `dumps`."""

    dumps = NumberedDumps((), Path())

    def _choose_file(self) -> Path:
        return self.dumps.newest

    def _start_following(self, path: Path, file: BinaryIO, stamp: Stamp) -> Follower:
        return DumpFollower(log_of_dumps(self.dumps.steps, self.path), stamp)


def _completed(log: Log, path: Path, options: ReadOptions, *, has_read_to_end: bool) -> Log:
    """Add the parts of a log that need its file's path: names, the settings beside it, and its ending.

    The job's last lines are dropped here. They are searched for an ending only if the file was read to its
    end.
    """
    if log.format.named_by_place:
        log = log.format.named_by_place(path, log)
    if log.format.settings_file:
        from grpotop.follow.settings_file import settings_in  # Only one format needs a YAML parser.

        settings = settings_in(path.parent / log.format.settings_file, options.extra_settings)
        log = replace(log, settings={**settings, **log.settings})
    if not log.last_words and not log.failure:
        return log
    from grpotop.jobs.endings.finder import ending_of  # Slow to import, and most logs do not need it.

    return replace(log, last_words=(), ending=ending_of(log, path) if has_read_to_end else None)


def _why_unread(follower: Follower, path: Path) -> str | None:
    """Say why a whole console gave no metrics, if it gave none and looks like training."""
    is_empty_console = any(log.format.is_console and not log.metrics for log in follower.logs)
    if is_empty_console and _has_read_to_end(follower):
        return why_console_is_unread(path)
    return None


def _has_read_to_end(follower: Follower) -> bool:
    return follower.loaded >= 1


def _can_replace_rows(log: Log) -> bool:
    """Tell whether a rewritten file's log has enough in it to replace the old rows.

    A console needs no rows for that. A progress bar or an ending already shows a new launch, whose rows are
    still in an output buffer or were never printed.
    """
    if log.metrics:
        return True
    return log.format.is_console and (log.bar is not None or log.ending is not None)


def _output_folder(path: Path, log: Log) -> Path | None:
    """Find the existing output folder that a log's settings name.

    A relative path is relative to the job's working folder, which is unknown, so the folders above the log
    are tried in turn.
    """
    named = setting(log.settings, Knob.OUTPUT_FOLDER)
    if not isinstance(named, str) or log.format.is_checkpoint:
        return None
    for working_folder in path.parents[log.format.working_folders]:
        candidate = os.path.realpath(working_folder / named)
        if os.path.isdir(candidate):
            return Path(candidate)
    return None
