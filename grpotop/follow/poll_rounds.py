"""Chooses the sources that each round of polling looks at, so that its cost does not grow with the tree.

The roots and the sources that changed last are polled on every round. Any other that changed within the
hour waits a tenth as long as it has been silent, so a run is never late by more than that part of a step.
The rest take turns.
"""

import heapq
import time
from collections import OrderedDict
from dataclasses import dataclass
from itertools import islice

from grpotop.follow.source import Source

# All are our own choice. They keep an idle round to a few milliseconds, and a busy one to some tens.
ACTIVE_SECONDS = 3600
_POLLED_EVERY_ROUND = 24
_WAIT_SHARE_OF_SILENCE = 0.1
_MOST_ACTIVE_A_ROUND = 400
_TURNS_A_ROUND = 12


@dataclass
class _Activity:
    changed_at: float
    polled_at: float


class PollRounds:
    """The sources that are followed, and when each last changed. Only the monitor's thread uses it."""

    def __init__(self) -> None:
        self._roots: list[Source] = []
        self._active: dict[Source, _Activity] = {}
        self._log_turns: OrderedDict[Source, None] = OrderedDict()
        self._other_turns: OrderedDict[Source, None] = OrderedDict()

    def add(self, source: Source) -> None:
        self._other_turns[source] = None

    def add_root(self, source: Source) -> None:
        self._roots.append(source)

    def add_log(self, source: Source) -> None:
        """Give a known log a turn among the logs alone, so that a big tree cannot crowd it out."""
        self._log_turns[source] = None

    def remove(self, source: Source) -> None:
        self._active.pop(source, None)
        self._log_turns.pop(source, None)
        self._other_turns.pop(source, None)

    def mark_active(self, source: Source, seconds_ago: float = 0.0) -> None:
        """Note that a source has changed, and so is likely to change again."""
        now = time.monotonic()
        self._active[source] = _Activity(changed_at=now - seconds_ago, polled_at=now)

    def polled_every_round(self) -> list[Source]:
        """List the roots, and the sources that changed last."""
        latest = heapq.nlargest(
            _POLLED_EVERY_ROUND, self._active, key=lambda source: self._active[source].changed_at
        )
        return [*self._roots[:_POLLED_EVERY_ROUND], *latest]

    def next_round(self) -> set[Source]:
        """Choose the sources to poll now."""
        return {
            *self._take_due_active(),
            *self.polled_every_round(),
            *_take_turns(self._log_turns),
            *_take_turns(self._other_turns),
        }

    def _take_due_active(self) -> list[Source]:
        """Take the active sources whose wait is over. One that has long been silent stops being active."""
        now = time.monotonic()
        due = []
        for source, activity in list(self._active.items()):
            silent_seconds = now - activity.changed_at
            if silent_seconds > ACTIVE_SECONDS:
                del self._active[source]
            elif now - activity.polled_at >= _WAIT_SHARE_OF_SILENCE * silent_seconds:
                due.append(source)
        taken = heapq.nsmallest(_MOST_ACTIVE_A_ROUND, due, key=lambda source: self._active[source].polled_at)
        for source in taken:
            self._active[source].polled_at = now
        return taken


def _take_turns(queue: OrderedDict[Source, None]) -> list[Source]:
    """Take the sources at the front of a queue, and send them to its back."""
    taken = list(islice(queue, _TURNS_A_ROUND))
    for source in taken:
        queue.move_to_end(source)
    return taken
