"""Runs the health checks on the runs that have changed."""

import time
from collections.abc import Collection, Iterator
from itertools import chain

from grpotop.model.health import Muted
from grpotop.model.run import Run
from grpotop.runs.store import RunStore

# The values of the thresholds below are our own choice.

# One call of `run_due` stops after this long, so that the monitor stays responsive while many runs wait.
_TIME_BUDGET_SECONDS = 0.03
# After a check, a run waits this many times the check's CPU time. That keeps its checks under 1% CPU.
_COOLDOWN_FACTOR = 150


class HealthChecks:
    """Decides when each run is checked, and stores what is found. Only the monitor's thread uses it."""

    def __init__(self, store: RunStore, muted: Muted, *, enabled: bool) -> None:
        self._store = store
        self._muted = muted
        self._is_enabled = enabled
        self._next_check_at: dict[str, float] = {}
        self._errors_by_key: dict[str, list[str]] = {}

    def run_all(self) -> None:
        """Check every run that has changed, however long that takes."""
        for run in self._unchecked(None):
            self._check(run)

    def any_due(self, among: Collection[str] | None) -> bool:
        """Tell whether any changed run is past its cooldown. `among` holds run keys, or None for all."""
        return any(self._due(among))

    def run_due(self, *, first: Collection[str], among: Collection[str] | None, throttle: bool) -> bool:
        """Check the runs that are due until the time budget is spent, and return whether any was checked.

        The runs whose keys are in `first` go before those in `among`, which is None for all runs. With
        `throttle`, each checked run gets a cooldown before its next check.
        """
        deadline = time.monotonic() + _TIME_BUDGET_SECONDS
        has_checked = False
        for run in chain(self._due(first), self._due(among)):
            cpu_seconds = self._check(run)
            has_checked = True
            if throttle:
                self._next_check_at[run.key] = time.monotonic() + _COOLDOWN_FACTOR * cpu_seconds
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
        """Check one run, store its findings and errors, and return the CPU seconds that this took."""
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
        """Yield the runs that have changed since their last check and are past their cooldown."""
        for run in self._unchecked(among):
            if time.monotonic() >= self._next_check_at.get(run.key, 0):
                yield run

    def _unchecked(self, among: Collection[str] | None) -> Iterator[Run]:
        if self._is_enabled:
            yield from self._store.unchecked(among)
