"""Runs the health checks on the runs that have changed, a moment's worth at a time."""

import time
from collections.abc import Collection, Iterator
from itertools import chain

from grpotop.model.finding import Kind
from grpotop.model.run import Run
from grpotop.monitor.schedule import Schedule
from grpotop.runs.store import RunStore

_SECONDS_A_TURN = 0.03


class HealthChecks:
    def __init__(
        self, store: RunStore, schedule: Schedule, muted: Collection[Kind], *, enabled: bool
    ) -> None:
        self._store, self._schedule, self._muted, self._enabled = store, schedule, muted, enabled
        self.on_hold = False
        self.only: Collection[str] | None = None
        """If set, the other runs wait. Checking beside a thread that reads makes both slower."""
        self._errors: dict[str, list[str]] = {}

    def any_due(self) -> bool:
        return any(self._due(self.only))

    def run_due(self, first: Collection[str], *, may_rest: bool) -> bool:
        """Returns whether any run was checked. Unless `may_rest`, a run is due again once it changes."""
        if not self.any_due():
            return False
        from grpotop.analysis.health import examine  # `ls` and `export` have no need of it.

        deadline = time.monotonic() + _SECONDS_A_TURN
        for run in chain(self._due(first), self._due(self.only)):
            started = time.thread_time()
            health = examine(run, self._muted)
            self._store.take_health(run.key, health)
            self._errors.pop(run.key, None)
            for kind, error in health.errors.items():
                self._errors.setdefault(run.key, []).append(
                    f"{run.name}: the {kind.value} check failed: {error}"
                )
            if may_rest:
                self._schedule.rest_after_check(run.key, time.thread_time() - started)
            if time.monotonic() > deadline:
                break
        return True

    @property
    def errors(self) -> list[str]:
        return [
            error for key, errors in self._errors.items() if self._store.as_logged(key) for error in errors
        ]

    def _due(self, among: Collection[str] | None) -> Iterator[Run]:
        unchecked = self._store.unchecked(among) if self._enabled and not self.on_hold else ()
        return (run for run in unchecked if self._schedule.may_check(run.key))
