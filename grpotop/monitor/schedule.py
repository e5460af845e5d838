"""The timers of the live loop, and the pace of its snapshots."""

import time
from enum import Enum, auto

from grpotop.jobs.slurm.squeue import SECONDS_BETWEEN_CALLS


class Timer(Enum):
    """Something that the live loop does at intervals."""

    POLL = auto()
    """Submit a round of polls. Its interval is the user's `poll_seconds`."""
    PROCESSES = auto()
    SLURM = auto()
    GPUS = auto()
    DEMAND = auto()
    """Have the sources that work on demand look at their files again."""
    WATCHES = auto()
    """Choose again which folders are watched for file events."""
    STATES = auto()
    """See whether the passing of time has changed a run's state."""
    SWEEP = auto()


# With the usual round of a second, these fall due on every round and on every second round. They keep a
# shorter `poll_seconds` from multiplying the cost of everything else.
_EVERY_ROUND_SECONDS = 0.9
_EVERY_SECOND_ROUND_SECONDS = 1.5
_SECONDS = {
    Timer.PROCESSES: _EVERY_SECOND_ROUND_SECONDS,
    Timer.SLURM: SECONDS_BETWEEN_CALLS,
    Timer.GPUS: _EVERY_SECOND_ROUND_SECONDS,
    Timer.DEMAND: _EVERY_ROUND_SECONDS,
    Timer.WATCHES: _EVERY_SECOND_ROUND_SECONDS,
    Timer.STATES: _EVERY_ROUND_SECONDS,
    Timer.SWEEP: _EVERY_ROUND_SECONDS,
}
# Logs are grouped again only after this many times as long as that last took. It is our own choice.
_REGROUP_REST_FACTOR = 200
# While the workers are busy, snapshots are this share of the busy time apart, within these bounds.
_PUBLISH_SHARE_OF_BUSY_TIME = 0.5
_SHORTEST_PUBLISH_SECONDS = 0.3
_LONGEST_PUBLISH_SECONDS = 6.0


class Schedule:
    """Says when each thing is due. Only the monitor's thread uses it."""

    def __init__(self, poll_seconds: float) -> None:
        self._seconds = {**_SECONDS, Timer.POLL: poll_seconds}
        self._due_at = dict.fromkeys(Timer, 0.0)
        self._regroup_at = 0.0
        self._publish_at = 0.0
        self._last_idle_at = time.monotonic()

    def is_due(self, timer: Timer) -> bool:
        """Tell whether a timer has run out, and if it has, start it again."""
        if time.monotonic() < self._due_at[timer]:
            return False
        self.restart(timer)
        return True

    def restart(self, timer: Timer) -> None:
        self._due_at[timer] = time.monotonic() + self._seconds[timer]

    def seconds_until(self, timer: Timer) -> float:
        return self._due_at[timer] - time.monotonic()

    def may_regroup(self) -> bool:
        return time.monotonic() >= self._regroup_at

    def rest_after_regrouping(self, cpu_seconds: float) -> None:
        self._regroup_at = max(self._regroup_at, time.monotonic() + _REGROUP_REST_FACTOR * cpu_seconds)

    def may_publish(self, *, is_busy: bool) -> bool:
        """Tell whether a snapshot may be taken. In a big load each costs more, so they get rarer."""
        now = time.monotonic()
        if not is_busy:
            self._last_idle_at = now
            return True
        if now < self._publish_at:
            return False
        interval = _PUBLISH_SHARE_OF_BUSY_TIME * (now - self._last_idle_at)
        self._publish_at = now + min(max(interval, _SHORTEST_PUBLISH_SECONDS), _LONGEST_PUBLISH_SECONDS)
        return True
