"""Chooses the sources for each round of polling, so that a round's cost does not grow with the tree.

- The root folders and the most recently changed sources are polled in every round.
- Any other source that changed within the last hour is "active". It is polled at intervals of a tenth of the
  time since its last change, so a new step shows at most a tenth of a step late.
- All the sources are also polled in rotation, a few in each round.
"""

import heapq
import time
from collections import OrderedDict
from itertools import islice

from msgspec import Struct

from grpotop.follow.source import Source

# These limits are our own choice. They keep an idle round to a few milliseconds, and a busy one to some tens.
ACTIVE_SECONDS = 3600
_POLLED_EVERY_ROUND = 24
_WAIT_SHARE_OF_SILENCE = 0.1
_MAX_ACTIVE_PER_ROUND = 400
_ROTATED_PER_ROUND = 12


class _Activity(Struct):
    changed_at: float
    polled_at: float


class PollRounds:
    """The sources that are followed, and when each last changed. Only the monitor's thread uses it."""

    def __init__(self) -> None:
        self._roots: list[Source] = []
        self._active: dict[Source, _Activity] = {}
        self._log_rotation: OrderedDict[Source, None] = OrderedDict()
        self._general_rotation: OrderedDict[Source, None] = OrderedDict()

    def add(self, source: Source) -> None:
        self._general_rotation[source] = None

    def add_root(self, source: Source) -> None:
        self._roots.append(source)

    def add_log(self, source: Source) -> None:
        """Add a known log to the logs' own rotation, so that a big tree of other files cannot delay it."""
        self._log_rotation[source] = None

    def remove(self, source: Source) -> None:
        self._active.pop(source, None)
        self._log_rotation.pop(source, None)
        self._general_rotation.pop(source, None)

    def mark_active(self, source: Source, seconds_ago: float = 0.0) -> None:
        """Record that a source changed `seconds_ago`, and so is likely to change again."""
        now = time.monotonic()
        self._active[source] = _Activity(changed_at=now - seconds_ago, polled_at=now)

    def polled_every_round(self) -> list[Source]:
        """List the root folders and the most recently changed sources."""
        latest = heapq.nlargest(
            _POLLED_EVERY_ROUND, self._active, key=lambda source: self._active[source].changed_at
        )
        return [*self._roots[:_POLLED_EVERY_ROUND], *latest]

    def next_round(self) -> set[Source]:
        """Choose the sources to poll now."""
        return {
            *self._schedule_due_active(),
            *self.polled_every_round(),
            *_rotate(self._log_rotation),
            *_rotate(self._general_rotation),
        }

    def _schedule_due_active(self) -> list[Source]:
        """Return the active sources that are due, the longest waiting first, and mark them as polled.

        A source that has not changed for `ACTIVE_SECONDS` is removed from the active ones.
        """
        now = time.monotonic()
        due = []
        for source, activity in list(self._active.items()):
            silent_seconds = now - activity.changed_at
            if silent_seconds > ACTIVE_SECONDS:
                del self._active[source]
            elif now - activity.polled_at >= _WAIT_SHARE_OF_SILENCE * silent_seconds:
                due.append(source)
        taken = heapq.nsmallest(_MAX_ACTIVE_PER_ROUND, due, key=lambda source: self._active[source].polled_at)
        for source in taken:
            self._active[source].polled_at = now
        return taken


def _rotate(queue: OrderedDict[Source, None]) -> list[Source]:
    """Return the first few sources of a queue, and move them to its back."""
    taken = list(islice(queue, _ROTATED_PER_ROUND))
    for source in taken:
        queue.move_to_end(source)
    return taken
