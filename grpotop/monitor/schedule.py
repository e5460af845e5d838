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
    """Have the `OnDemand` sources check their files for changes."""
    WATCHES = auto()
    """Choose again which folders are watched for file events."""
    STATES = auto()
    """See whether the passing of time has changed a run's state."""
    SWEEP = auto()
    """Check the next batch of folders for new entries, with `FolderSweep`."""


# The values of the thresholds below are our own choice.

# With the default poll interval of a second, these expire on every round and on every second round. They are
# given in seconds so that a shorter `poll_seconds` does not make the other timers fire more often.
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
# After regrouping the logs, wait this many times the CPU time that it took. That is about 0.5% CPU.
_REGROUP_COOLDOWN_FACTOR = 200
# While the workers are busy, the interval between snapshots is this share of the time that they have been
# busy, within the two bounds below.
_PUBLISH_SHARE_OF_BUSY_TIME = 0.5
_SHORTEST_PUBLISH_SECONDS = 0.3
_LONGEST_PUBLISH_SECONDS = 6.0


class Schedule:
    """Keeps the live loop's timers and rate limits. Only the monitor's thread uses it."""

    def __init__(self, poll_seconds: float) -> None:
        self._seconds = {**_SECONDS, Timer.POLL: poll_seconds}
        self._due_at = dict.fromkeys(Timer, 0.0)
        self._regroup_at = 0.0
        self._publish_at = 0.0
        self._last_idle_at = time.monotonic()

    def fire_if_due(self, timer: Timer) -> bool:
        """Restart a timer if it has expired, and return whether it had."""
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

    def delay_next_regroup(self, cpu_seconds: float) -> None:
        self._regroup_at = max(self._regroup_at, time.monotonic() + _REGROUP_COOLDOWN_FACTOR * cpu_seconds)

    def claim_publish_slot(self, *, is_busy: bool) -> bool:
        """Return whether a snapshot may be taken now, and if so under load, schedule the next one.

        An idle monitor may always publish. The longer a load lasts, the more each snapshot costs, so the
        interval between snapshots grows.
        """
        now = time.monotonic()
        if not is_busy:
            self._last_idle_at = now
            return True
        if now < self._publish_at:
            return False
        interval = _PUBLISH_SHARE_OF_BUSY_TIME * (now - self._last_idle_at)
        self._publish_at = now + min(max(interval, _SHORTEST_PUBLISH_SECONDS), _LONGEST_PUBLISH_SECONDS)
        return True
