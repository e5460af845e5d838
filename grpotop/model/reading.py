"""What is known of one file at one moment. `grpotop.follow` makes these, and runs are built from them."""

from dataclasses import dataclass
from pathlib import Path

from grpotop.model.log import Log
from grpotop.parsing import EARLIEST_TIMESTAMP

GONE = "the file is gone"
ONLY_A_BAR = "it has a progress bar, but no metrics that grpotop can read"
_CLOCK_SLACK_SECONDS = 5


@dataclass(frozen=True, eq=False)
class Reading:
    """The last good contents of a file, and its condition now."""

    path: Path
    logs: tuple[Log, ...] = ()
    loaded: float = 0.0
    trouble: str | None = None
    irrelevant: bool = False
    """Whether the trouble is only that there is no log here."""
    modified_at: float = 0.0
    """By the file system's clock, and so only for comparing with other files."""
    stepped_at: float = 0.0
    """By the same clock, the latest time at which its last step can have been written."""
    read_at: float = 0.0
    """By our clock."""
    seen_advancing_at: float | None = None
    """By our clock, if it has advanced while we watched."""
    usual_gap_seconds: float | None = None
    bar_moved_at: float | None = None
    """By our clock, when a progress bar last moved, if one has since the last step or while we watched."""
    ended_at: float | None = None
    """The file's time when its ending was first seen."""
    output_folders: tuple[Path | None, ...] = ()
    """For each log, the output folder that its settings name, where that exists."""

    def is_dated_by_its_file(self, log: Log) -> bool:
        """Say whether only the file's time tells when `log` last advanced."""
        return not self.seen_advancing_at and _last_logged_at(log) is None

    def updated_at(self, log: Log) -> float | None:
        """Return when `log` last advanced, by our clock, or None if its times lie in the future."""
        logged_at = _last_logged_at(log)
        # In a file of several runs, what we saw advance may have been another of them.
        needs_own_time = logged_at is not None and len(self.logs) > 1
        if self.seen_advancing_at and not needs_own_time:
            return self.seen_advancing_at
        moment = logged_at or self.stepped_at
        if moment >= self.read_at + _CLOCK_SLACK_SECONDS:
            return None
        return min(moment, self.read_at)


def _last_logged_at(log: Log) -> float | None:
    """Return the time of day in a log's last row, if its rows have one."""
    if len(log.rows) and log.rows.values[-1] > EARLIEST_TIMESTAMP:
        return float(log.rows.values[-1])
    return None
