"""Runs the health checks on the runs that have changed."""

import time
from collections.abc import Collection, Iterator
from itertools import chain

from grpotop.model.finding import Kind
from grpotop.model.run import Run
from grpotop.runs.store import RunStore

# Both are our own choice. The first keeps the monitor answering while many runs wait. A run is checked again
# only after the second times as long as its last check took, which holds a live run's checks under 1% CPU.
_SECONDS_A_TURN = 0.03
_REST_FACTOR = 150


class HealthChecks:
    """Decides when each run is checked, and stores what is found. Only the monitor's thread uses it."""

    def __init__(self, store: RunStore, muted: Collection[Kind], *, enabled: bool) -> None:
        self._store = store
        self._muted = muted
        self._is_enabled = enabled
        self._rest_ends_at: dict[str, float] = {}
        self._errors_by_key: dict[str, list[str]] = {}

    def run_all(self) -> None:
        """Check every run that has changed, however long that takes."""
        for run in self._unchecked(None):
            self._check(run)

    def any_due(self, among: Collection[str] | None) -> bool:
        """Tell whether a run has changed and is not resting. `among` holds keys, or is None for all runs."""
        return any(self._due(among))

    def run_due(self, *, first: Collection[str], among: Collection[str] | None, may_rest: bool) -> bool:
        """Check the runs that are due for a moment, beginning with `first`. Tell whether there were any."""
        deadline = time.monotonic() + _SECONDS_A_TURN
        has_checked = False
        for run in chain(self._due(first), self._due(among)):
            cpu_seconds = self._check(run)
            has_checked = True
            if may_rest:
                self._rest_ends_at[run.key] = time.monotonic() + _REST_FACTOR * cpu_seconds
            if time.monotonic() > deadline:
                break
        return has_checked

    def errors(self) -> list[str]:
        """List the checks that raised an exception, for the runs that still exist."""
        errors = []
        for key, messages in self._errors_by_key.items():
            if self._store.as_logged(key):
                errors += messages
        return errors

    def _check(self, run: Run) -> float:
        """Check one run, and return the processor time that this took, in seconds."""
        from grpotop.analysis.health import examine  # It is slow to import, and `ls` has no need of it.

        started = time.thread_time()
        health = examine(run, self._muted)
        self._store.take_health(run.key, health)
        if health.errors:
            self._errors_by_key[run.key] = [
                f"{run.name}: the {kind.value} check failed: {error}" for kind, error in health.errors.items()
            ]
        else:
            self._errors_by_key.pop(run.key, None)
        return time.thread_time() - started

    def _due(self, among: Collection[str] | None) -> Iterator[Run]:
        for run in self._unchecked(among):
            if time.monotonic() >= self._rest_ends_at.get(run.key, 0):
                yield run

    def _unchecked(self, among: Collection[str] | None) -> Iterator[Run]:
        if self._is_enabled:
            yield from self._store.unchecked(among)
