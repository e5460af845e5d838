"""Decides what to tell the user. Each thing is told once, and only if it happened while we watched."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from enum import Enum

from grpotop.analysis.summary import ending_text, step_text
from grpotop.model.ending import Cause
from grpotop.model.finding import Finding, Kind, Severity
from grpotop.model.run import Run, State
from grpotop.model.snapshot import Snapshot

_STOPPED_STATES = (State.DIED, State.ENDED)
# Findings of these kinds only repeat a change of state, which has an event of its own.
_KINDS_TOLD_AS_STATES = (Kind.DIED, Kind.STALLED)
# A death of unknown cause is held back for this long, and for longer while a process of the job is still
# there to print one. Both are our own choice.
_WAIT_FOR_A_CAUSE_SECONDS = 10
_WAIT_FOR_A_PROCESS_SECONDS = 30

_KindAndMetric = tuple[Kind, str]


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
    """The severity of a finding. Other events have none."""


@dataclass
class _KnownStatus:
    """What the user knows of one run: what they were told, or what was so before we watched."""

    state: State
    restart_count: int
    severities: dict[_KindAndMetric, Severity] = field(default_factory=dict)
    """The worst severity that each finding has had."""

    def update(self, run: Run) -> list[RunEvent]:
        """Take in how a run stands, and return the events that its changes amount to."""
        events = []
        for finding in self._update_findings(run):
            events.append(RunEvent(EventKind.FINDING, run, finding.message, finding.severity))
        state_event = _state_event(run, self.state)
        if state_event:
            events.append(state_event)
        self.state = run.progress.state
        return events

    def _update_findings(self, run: Run) -> list[Finding]:
        """Take in a run's alarms, and return those that are new or worse than they were."""
        alarms = {}
        for finding in run.health.alarms:
            if finding.kind not in _KINDS_TOLD_AS_STATES:
                alarms[finding.kind, finding.metric] = finding
        if len(run.restarts) != self.restart_count:
            # A finding that a restart has removed is news again if it comes back.
            self.restart_count = len(run.restarts)
            self.severities = {key: severity for key, severity in self.severities.items() if key in alarms}

        new_findings = []
        for key, finding in alarms.items():
            if finding.severity > self.severities.get(key, Severity.NOTE):
                self.severities[key] = finding.severity
                new_findings.append(finding)
        return new_findings


def _state_event(run: Run, previous_state: State) -> RunEvent | None:
    """Describe a run's change of state, if it has stalled or is over."""
    state = run.progress.state
    if state is previous_state:
        return None
    if state in _STOPPED_STATES and previous_state in _STOPPED_STATES:
        return None  # A cause that is learnt later may turn a death into a cancellation. It is one ending.
    if state is State.STALLED:
        return RunEvent(EventKind.STALLED, run, f"Stalled at step {step_text(run)}")
    if state in _STOPPED_STATES or state is State.FINISHED:
        return RunEvent(EventKind(state.value), run, ending_text(run))
    return None


class EventTracker:
    """Turns a sequence of snapshots into events."""

    def __init__(self, started_at: float) -> None:
        self._started_at = started_at
        self._last_snapshot: Snapshot | None = None
        self._known: dict[str, _KnownStatus] = {}
        """What the user knows of each run, by its key."""
        self._held_since: dict[str, float] = {}
        """When each death that is being held back was first seen, by the run's key."""

    def events(self, snapshot: Snapshot, now: float) -> list[RunEvent]:
        """Return what is new. The first settled snapshot says how things stood, and gives none.

        A death may be held back until its cause shows, so call this now and then even with the same snapshot.
        """
        if not snapshot.settled:
            return []
        previous = self._last_snapshot
        self._last_snapshot = snapshot
        if previous is None:
            self._learn_silently(snapshot)
            return []
        if previous is snapshot and not self._held_since:
            return []
        self._pass_on_to_successors(previous, snapshot)

        events = []
        still_held = {}
        for run in self._runs_to_look_at(previous, snapshot):
            held_since = self._held_since.get(run.key, now)
            if self._may_yet_show_its_cause(run, now - held_since):
                still_held[run.key] = held_since
            else:
                events += self._events_of(run)
        self._held_since = still_held
        return events

    def _learn_silently(self, snapshot: Snapshot) -> None:
        for run in snapshot.runs:
            if _is_fully_read(run):
                self._events_of(run)

    def _pass_on_to_successors(self, previous: Snapshot, snapshot: Snapshot) -> None:
        """Keep what is known of a run that has joined another, so that nothing is told twice."""
        for old_key, new_key in successors(previous, snapshot).items():
            if old_key in self._known:
                known = self._known[old_key]
                self._known.setdefault(new_key, known).severities.update(known.severities)

    def _runs_to_look_at(self, previous: Snapshot, snapshot: Snapshot) -> list[Run]:
        """List the fully read runs that have changed, or whose death is being held back."""
        unchanged = set(previous.runs)
        runs = [run for run in snapshot.runs if run not in unchanged or run.key in self._held_since]
        return [run for run in runs if _is_fully_read(run)]

    def _may_yet_show_its_cause(self, run: Run, seconds_waited: float) -> bool:
        """Tell whether to hold back a death, since a launcher can report one before it prints the cause."""
        ending = run.ending
        if not ending or ending.cause is not Cause.UNKNOWN:
            return False
        if not ending.source:
            return False  # No console reported it, so none will give a cause.
        known = self._known.get(run.key)
        if known and known.state in _STOPPED_STATES:
            return False  # It has been told already.
        if run.pids:
            return seconds_waited < _WAIT_FOR_A_PROCESS_SECONDS
        return seconds_waited < _WAIT_FOR_A_CAUSE_SECONDS

    def _events_of(self, run: Run) -> list[RunEvent]:
        """Record how a run stands, and return those of its changes that happened while we watched."""
        is_first_sight = run.key not in self._known
        if is_first_sight:
            self._known[run.key] = _KnownStatus(State.LIVE, len(run.restarts))
        events = self._known[run.key].update(run)

        last_advanced_at = run.progress.updated_at or 0
        if last_advanced_at >= self._started_at:
            return events
        # A run that has not advanced since we began can still stall or die. But it has no news if it is
        # quiet, or if the search has only just come upon its old logs.
        is_late_find = is_first_sight and bool(run.sources)
        if is_late_find or run.progress.state is State.QUIET:
            return []
        return events


def _is_fully_read(run: Run) -> bool:
    return run.loaded >= 1


def successors(before: Snapshot, after: Snapshot) -> dict[str, str]:
    """Map the key of each run that has joined another to that run's key.

    A console log, for example, joins its output folder once the first checkpoint is saved.
    """
    remaining_keys = {run.key for run in after.runs}
    gone_runs = [run for run in before.runs if run.key not in remaining_keys]
    if not gone_runs:
        return {}
    key_by_belonging = {}
    for run in after.runs:
        for belonging in _belongings(run):
            key_by_belonging[belonging] = run.key

    new_keys = {}
    for run in gone_runs:
        for belonging in _belongings(run):
            if belonging in key_by_belonging:
                new_keys[run.key] = key_by_belonging[belonging]
                break
    return new_keys


def _belongings(run: Run) -> list[Hashable]:
    """List the files, processes and Slurm job of a run. It keeps them when it joins another."""
    belongings: list[Hashable] = [source.path for source in run.sources]
    belongings += [console.path for console in run.consoles]
    belongings += run.pids
    if run.slurm:
        belongings.append(run.slurm.id)
    return belongings
