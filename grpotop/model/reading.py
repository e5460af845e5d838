"""What is known of one file at one moment. `grpotop.follow` makes these, and runs are built from them."""

from pathlib import Path

from msgspec import Struct

from grpotop.model.log import Log
from grpotop.parsing import EARLIEST_TIMESTAMP

GONE = "the file is gone"
EMPTY_FILE = "the file is empty"
ONLY_A_BAR = "it has a progress bar, but no metrics that grpotop can read"
ONLY_A_MENTION = "it mentions training, but no metrics were recognised in it"
UNKNOWN_TIME = 0.0
"""The modification time of a log that has none, as when it came through a pipe."""
_CLOCK_SLACK_SECONDS = 5


class Reading(Struct, frozen=True, eq=False):
    """The last good contents of a file, and its condition now."""

    path: Path
    logs: tuple[Log, ...] = ()
    loaded: float = 0.0
    """The share of the file that has been read, from 0 to 1."""
    trouble: str | None = None
    irrelevant: bool = False
    """Whether `trouble` only says that the file is not a log, rather than that it could not be read."""
    why_unread: str | None = None
    """If the file looks like training but gave no metrics, the reason."""
    modified_at: float = UNKNOWN_TIME
    """The modification time. It is by the file system's clock, so compare it only with other files' times."""
    stepped_at: float = 0.0
    """The latest time at which the last step can have been written, by the file system's clock."""
    has_untimed_chatter: bool = False
    """Whether much output with no times followed the last step, which may then be far older than it seems."""
    read_at: float = 0.0
    """When the file was read, by this machine's clock."""
    seen_advancing_at: float | None = None
    """When grpotop last saw a new step arrive, by this machine's clock. None if it has seen none."""
    usual_gap_seconds: float | None = None
    bar_moved_at: float | None = None
    """When a progress bar last moved, by this machine's clock.

    It is None unless a bar has moved since the last step, or while grpotop was watching.
    """
    ended_at: float | None = None
    """The file's modification time when its ending was first seen."""
    output_folders: tuple[Path | None, ...] = ()
    """For each log, the output folder that its settings name, where that exists."""

    @property
    def is_loaded(self) -> bool:
        """Whether the file has been read to its end."""
        return self.loaded >= 1

    def is_dated_by_its_file(self, log: Log) -> bool:
        """Tell whether the file's modification time is the only evidence of when `log` last advanced."""
        return not self.seen_advancing_at and _last_logged_at(log) is None

    def updated_at(self, log: Log) -> float | None:
        """Return when `log` last advanced, by this machine's clock, or None if that is unknown.

        A step that grpotop saw arrive is the best evidence, then the last row's timestamp, and then the
        file's time.
        """
        logged_at = _last_logged_at(log)
        # In a file with several runs, the step that was seen to arrive may belong to another run.
        needs_own_time = logged_at is not None and len(self.logs) > 1
        if self.seen_advancing_at and not needs_own_time:
            return self.seen_advancing_at
        if logged_at is None and self.modified_at == UNKNOWN_TIME:
            return None
        moment = logged_at or self.stepped_at
        if moment >= self.read_at + _CLOCK_SLACK_SECONDS:
            return None
        return min(moment, self.read_at)


def _last_logged_at(log: Log) -> float | None:
    """Return the time of day in a log's last row, if its rows have one."""
    if len(log.rows) and log.rows.values[-1] > EARLIEST_TIMESTAMP:
        return float(log.rows.values[-1])
    return None
