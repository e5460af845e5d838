"""The events that `watch --until` waits for, and when it gives up."""

from argparse import ArgumentTypeError
from collections.abc import Sequence

from msgspec import Struct

from grpotop.analysis.events import EventKind, RunEvent
from grpotop.model.finding import Severity
from grpotop.model.run import Run, State

_SEVERITIES = {severity.label: severity for severity in (Severity.WARNING, Severity.CRITICAL)}
_OVER = "over"
_KINDS_OF_END = (EventKind.FINISHED, EventKind.DIED, EventKind.ENDED)
NAMES = (_OVER, *(kind.value for kind in EventKind), *_SEVERITIES)

# A quiet run may be training on another machine. It is given up after this long without a step, and so is the
# wait for a first run. Both limits are our own choice.
PATIENCE_SECONDS = 3600
_PATIENCE_WITH_CHECKPOINTS_SECONDS = 24 * 3600


class UntilCondition(Struct, frozen=True):
    names: tuple[str, ...]

    @classmethod
    def parse(cls, text: str) -> "UntilCondition":
        names = tuple(name.strip() for name in text.split(","))
        for name in names:
            if name not in NAMES:
                raise ArgumentTypeError(f"{name!r} is not one of {', '.join(NAMES)}")
        return cls(names)

    @property
    def needs_findings(self) -> bool:
        return any(name in _SEVERITIES or name == EventKind.FINDING.value for name in self.names)

    def is_met_by(self, event: RunEvent) -> bool:
        """Tell whether an event is of an awaited kind, or is at least as severe as an awaited severity."""
        if event.kind.value in self.names:
            return True
        if _OVER in self.names and event.kind in _KINDS_OF_END:
            return True
        severities = [_SEVERITIES[name] for name in self.names if name in _SEVERITIES]
        return event.severity is not None and any(event.severity >= least for least in severities)


def may_produce_events(runs: Sequence[Run], waiting_since: float, now: float) -> bool:
    """Tell whether any run is going or may be, or whether a first run may yet appear."""
    if not runs:
        return now - waiting_since < PATIENCE_SECONDS
    for run in runs:
        if run.progress.state is State.QUIET:
            patience = _PATIENCE_WITH_CHECKPOINTS_SECONDS if run.checkpoints_only else PATIENCE_SECONDS
            if now - (run.progress.updated_at or waiting_since) < patience:
                return True
        elif not run.progress.state.is_over:
            return True
    return False
