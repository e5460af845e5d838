"""What the user has chosen and written in the app, which is kept between launches. It is immutable."""

from __future__ import annotations

from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from grpotop.model.run import Run


class RunLabel(Struct, frozen=True):
    """What the user has decided about one run."""

    ids: frozenset[str]
    """Every id that the run was known by. A run's key changes when its logs are joined to others."""
    name: str = ""
    note: str = ""
    is_hidden: bool = False
    hidden_until_after: float | None = None
    """If the run advances after this time, it has been launched again, and is no longer hidden."""

    def hides(self, run: Run) -> bool:
        if self.hidden_until_after is not None and (run.progress.updated_at or 0) > self.hidden_until_after:
            return False
        return self.is_hidden


class BaselineChoice(Struct, frozen=True):
    ids: frozenset[str]
    paths: tuple[str, ...]
    """Where to read the run from, if it is not among those that grpotop was opened on."""

    @classmethod
    def of(cls, run: Run) -> BaselineChoice:
        elsewhere = [source.path for source in run.sources if not source.path.is_relative_to(run.path)]
        return cls(run.ids, tuple(map(str, (run.path, *elsewhere))))

    def is_run(self, run: Run) -> bool:
        return not self.ids.isdisjoint(run.ids)


class SavedState(Struct, frozen=True):
    theme: str | None = None
    pins: tuple[str, ...] = ()
    baseline: BaselineChoice | None = None
    labels: tuple[RunLabel, ...] = ()

    def label_of(self, run: Run) -> RunLabel:
        """Return a run's label, or an empty one. If runs with labels were joined, the latest label wins."""
        for label in reversed(self.labels):
            if not label.ids.isdisjoint(run.ids):
                return label
        return RunLabel(run.ids)

    def with_pin(self, metric: str, *, pinned: bool) -> SavedState:
        others = tuple(pin for pin in self.pins if pin != metric)
        return replace(self, pins=(*others, metric) if pinned else others)

    def with_label(self, run: Run, **changes: Any) -> SavedState:
        """Change some fields of a run's label, and keep the rest. A label that says nothing is dropped."""
        old = self.label_of(run)
        new = replace(old, ids=old.ids | run.ids, **changes)
        others = tuple(label for label in self.labels if label is not old)
        if new.name or new.note or new.is_hidden:
            return replace(self, labels=(*others, new))
        return replace(self, labels=others)
