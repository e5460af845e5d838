"""What is worth telling the user: each thing once, and only if it happened while we watched."""

from dataclasses import dataclass, field
from enum import Enum

from grpotop.analysis.summary import ending_text, step_text
from grpotop.model.ending import Cause
from grpotop.model.finding import Finding, Kind, Severity
from grpotop.model.run import Run, State
from grpotop.model.snapshot import Snapshot

_STOPPED = (State.DIED, State.ENDED)
_HAVE_OWN_EVENTS = (Kind.DIED, Kind.STALLED)
# Both are our own choice.
_WAIT_FOR_A_CAUSE_SECONDS = 10
_WAIT_FOR_A_PROCESS_SECONDS = 30


class EventKind(Enum):
    DIED = "died"
    ENDED = "ended"
    STALLED = "stalled"
    FINISHED = "finished"
    FINDING = "finding"


@dataclass(frozen=True)
class RunEvent:
    kind: EventKind
    run: Run
    message: str
    severity: Severity | None = None
    """Of a finding."""


@dataclass
class _Told:
    state: State
    restarts: int
    findings: dict[tuple[Kind, str], Severity] = field(default_factory=dict)


class EventTracker:
    def __init__(self, started_at: float) -> None:
        self._started_at = started_at
        self._told: dict[str, _Told] = {}
        self._held_since: dict[str, float] = {}
        self._last: Snapshot | None = None

    def events(self, snapshot: Snapshot, now: float) -> list[RunEvent]:
        """Return what is new. The first settled snapshot says how things stood, and gives none.

        A death may be held back until its cause shows, so call this now and then even with the same snapshot.
        """
        if not snapshot.settled:
            return []
        last, self._last = self._last, snapshot
        if last is snapshot and not self._held_since:
            return []
        for old, new in successors(last or snapshot, snapshot).items():
            if old in self._told:
                heir = self._told.setdefault(new, self._told[old])
                heir.findings.update(self._told[old].findings)
        changed = set(snapshot.runs).difference(last.runs if last else ())
        held_before, self._held_since = self._held_since, {}
        events = []
        for run in snapshot.runs:
            if run.loaded < 1 or not (run in changed or run.key in held_before):
                continue
            held_since = held_before.get(run.key, now)
            if last and self._may_yet_show_its_cause(run, now - held_since):
                self._held_since[run.key] = held_since
            else:
                events += self._events_of(run)
        return events if last else []

    def _may_yet_show_its_cause(self, run: Run, seconds_waited: float) -> bool:
        """A launcher can say that a job failed some time before it prints why, and a death is told once."""
        ending, told = run.ending, self._told.get(run.key)
        if not ending or ending.cause is not Cause.UNKNOWN or not ending.source:
            return False
        if told and told.state in _STOPPED:
            return False
        return seconds_waited < (_WAIT_FOR_A_PROCESS_SECONDS if run.pids else _WAIT_FOR_A_CAUSE_SECONDS)

    def _events_of(self, run: Run) -> list[RunEvent]:
        state, updated_at = run.progress.state, run.progress.updated_at
        # An old run that turns up late has a state and findings, but no news.
        is_old = run.key not in self._told and run.sources and (updated_at or 0) < self._started_at
        told = self._told.setdefault(run.key, _Told(state if is_old else State.LIVE, len(run.restarts)))
        events = [
            RunEvent(EventKind.FINDING, run, one.message, one.severity) for one in _new_findings(run, told)
        ]
        if is_old or (state is State.QUIET and (updated_at or 0) < self._started_at):
            events = []
        # A cause that is learnt later may turn a death into a cancellation. It is still one ending.
        if state is not told.state and not (state in _STOPPED and told.state in _STOPPED):
            if state is State.STALLED:
                events.append(RunEvent(EventKind.STALLED, run, f"Stalled at step {step_text(run)}"))
            elif state in (*_STOPPED, State.FINISHED):
                events.append(RunEvent(EventKind(state.value), run, ending_text(run)))
        told.state = state
        return events


def _new_findings(run: Run, told: _Told) -> list[Finding]:
    """New, or worse than it was. After a restart, one that had gone may come anew."""
    alarms = {(one.kind, one.metric): one for one in run.health.alarms if one.kind not in _HAVE_OWN_EVENTS}
    if len(run.restarts) != told.restarts:
        told.restarts = len(run.restarts)
        told.findings = {key: severity for key, severity in told.findings.items() if key in alarms}
    new = {key: one for key, one in alarms.items() if one.severity > told.findings.get(key, Severity.NOTE)}
    told.findings.update({key: one.severity for key, one in new.items()})
    return list(new.values())


def successors(before: Snapshot, after: Snapshot) -> dict[str, str]:
    """The new keys of runs that have joined another, as a console log does at the first checkpoint."""
    keys = {run.key for run in set(after.runs).difference(before.runs)}
    gone = [run for run in set(before.runs).difference(after.runs) if run.key not in keys]
    owners = {mark: run.key for run in after.runs for mark in _marks(run)} if gone else {}
    heirs = {run.key: next(filter(None, map(owners.get, _marks(run))), None) for run in gone}
    return {key: heir for key, heir in heirs.items() if heir}


def _marks(run: Run) -> list[object]:
    """What a run keeps when it joins another."""
    files = [one.path for one in run.sources] + [one.path for one in run.consoles]
    return [*files, *run.pids, *([run.slurm.id] if run.slurm else [])]
