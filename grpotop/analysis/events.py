"""Turns changes in runs into events for the user. Each is reported once, and only if it is new."""

from enum import Enum

from msgspec import Struct, field
from msgspec.structs import replace

from grpotop.analysis.incidents import Incidents
from grpotop.analysis.merged_runs import successors
from grpotop.analysis.summary import ending_text, headline, step_text
from grpotop.model.ending import Cause
from grpotop.model.finding import Finding, Kind, Severity
from grpotop.model.health import Concern
from grpotop.model.run import Run, State
from grpotop.model.snapshot import Snapshot

_STOPPED_STATES = (State.DIED, State.ENDED)
# Findings of these kinds only repeat a change of state, which has an event of its own.
_STATE_NAMES = (Kind.DIED.value, Kind.STALLED.value)
# The event for a death of unknown cause is delayed by this long, in case the console then prints the cause.
_WAIT_FOR_A_CAUSE_SECONDS = 10
# The delay is this long while a process of the job is still alive. Both delays are our own choice.
_WAIT_FOR_A_PROCESS_SECONDS = 30

_NameAndMetric = tuple[str, str]


class EventKind(Enum):
    DIED = "died"
    ENDED = "ended"
    STALLED = "stalled"
    FINISHED = "finished"
    FINDING = "finding"


class RunEvent(Struct, frozen=True):
    kind: EventKind
    run: Run
    message: str
    severity: Severity | None = None
    subject: str | None = None
    """The kind of the finding, or the cause of the diagnosis or the ending."""
    pid: int | None = None
    """The run's first process, or the last that was seen if it has gone."""


class _ReportedStatus(Struct):
    """A run's state and alarms as last reported to the user, or as they were when watching began."""

    state: State
    restart_count: int
    severities: dict[_NameAndMetric, Severity] = field(default_factory=dict)
    """The worst severity that each finding and each diagnosis has had."""
    incidents: Incidents = field(default_factory=Incidents)
    pid: int | None = None
    step: int = 0

    def update(self, run: Run, now: float) -> list[RunEvent]:
        """Record a run's current state and alarms, and return an event for each change."""
        self.pid = min(run.pids, default=self.pid)
        new_alarms = self._update_alarms(run)
        alarms = self.incidents.to_report(new_alarms, now, is_last_chance=run.progress.state.is_over)
        events = [_alarm_event(run, alarm) for alarm in alarms]
        if _state_change_needs_event(run.progress.state, self.state):
            events.append(_state_event(run))
        self.state = run.progress.state
        return [replace(event, pid=self.pid) for event in events]

    def _update_alarms(self, run: Run) -> list[Concern]:
        """Record the severities of a run's alarms, and return the alarms that are new or have got worse.

        The findings that a diagnosis explains are recorded too, but only the diagnosis is reported.
        """
        health = run.health
        everything: list[Concern] = [*health.diagnoses, *health.findings]
        concerns = {_identity(concern): concern for concern in everything}
        step = run.progress.step or 0
        # A launch that overwrites the log leaves no restart in it, and shows only by its lower step.
        has_restarted = len(run.restarts) != self.restart_count or step < self.step
        self.step = step
        if has_restarted:
            # Forget the alarms that the restart removed, so that they are reported again if they return.
            self.restart_count = len(run.restarts)
            self.severities = {key: severity for key, severity in self.severities.items() if key in concerns}
            self.incidents = Incidents()

        news = set()
        for key, concern in concerns.items():
            if concern.severity > self.severities.get(key, Severity.NOTE):
                self.severities[key] = concern.severity
                news.add(key)
        return [alarm for alarm in _training_alarms(run) if _identity(alarm) in news]


def current_status_events(run: Run) -> list[RunEvent]:
    """Return events for a run's worst alarm, and for its state if it has stalled or is over."""
    events = [_alarm_event(run, alarm) for alarm in _training_alarms(run)[:1]]
    if _state_change_needs_event(run.progress.state, State.LIVE):
        events.append(_state_event(run))
    return [replace(event, pid=min(run.pids, default=None)) for event in events]


def _training_alarms(run: Run) -> list[Concern]:
    return [alarm for alarm in run.health.alarms if alarm.name not in _STATE_NAMES]


def _identity(concern: Concern) -> _NameAndMetric:
    if isinstance(concern, Finding):
        return concern.name, concern.metric
    return concern.name, ""


def _state_change_needs_event(state: State, previous_state: State) -> bool:
    """Tell whether a change of state gets an event, which it does if the run has stalled or is over."""
    if state in _STOPPED_STATES and previous_state in _STOPPED_STATES:
        # The ending was already reported. A cause found later may only turn a death into a cancellation.
        return False
    return state is not previous_state and (state is State.STALLED or state.is_over)


def _alarm_event(run: Run, alarm: Concern) -> RunEvent:
    return RunEvent(EventKind.FINDING, run, headline(alarm), alarm.severity, alarm.name)


def _state_event(run: Run) -> RunEvent:
    """Describe a run that has stalled or is over. Its severity is that of the finding which says the same."""
    state = run.progress.state
    severity = next(
        (finding.severity for finding in run.health.findings if finding.name == state.value), None
    )
    if state is State.STALLED:
        return RunEvent(EventKind.STALLED, run, f"Stalled at step {step_text(run)}", severity, state.value)
    cause = run.ending.cause.value if run.ending else None
    return RunEvent(EventKind(state.value), run, ending_text(run), severity, cause)


class EventTracker:
    """Turns a sequence of snapshots into events."""

    def __init__(self, started_at: float) -> None:
        self._started_at = started_at
        self._last_snapshot: Snapshot | None = None
        self._statuses: dict[str, _ReportedStatus] = {}
        """The last reported status of each run, by the run's key."""
        self._delayed_since: dict[str, float] = {}
        """When each death whose event is being delayed was first seen, by the run's key."""
        self._keys_with_held_warnings: set[str] = set()

    @property
    def has_events_waiting(self) -> bool:
        """Whether a death is waiting for its cause, or a warning to see whether it gets worse."""
        return bool(self._delayed_since or self._keys_with_held_warnings)

    def process_snapshot(self, snapshot: Snapshot, now: float) -> list[RunEvent]:
        """Record a snapshot, and return the events that have happened since the previous one.

        Snapshots are ignored until one is settled. That one is the baseline, so it produces no events. The
        event for a death may be delayed until its cause is known, so call this regularly even if the snapshot
        is the same.
        """
        if not snapshot.settled:
            return []
        previous = self._last_snapshot
        self._last_snapshot = snapshot
        if previous is None:
            self._record_baseline(snapshot, now)
            return []
        if previous is snapshot and not self.has_events_waiting:
            return []
        self._copy_statuses_to_merged_runs(previous, snapshot)

        events = []
        still_delayed = {}
        for run in self._runs_to_check(previous, snapshot):
            delayed_since = self._delayed_since.get(run.key, now)
            if self._should_wait_for_cause(run, now - delayed_since):
                still_delayed[run.key] = delayed_since
            else:
                events += self._update_status(run, now)
        self._delayed_since = still_delayed
        self._keys_with_held_warnings &= snapshot.runs_by_key.keys()
        return events

    def _record_baseline(self, snapshot: Snapshot, now: float) -> None:
        """Record the status of every fully read run, and discard the events."""
        for run in snapshot.runs:
            if run.is_loaded:
                self._update_status(run, now)
                self._statuses[run.key].incidents.drop_held_warning()
        self._keys_with_held_warnings.clear()

    def _copy_statuses_to_merged_runs(self, previous: Snapshot, snapshot: Snapshot) -> None:
        """Copy the status of each run that was merged into another, so that no event is reported twice."""
        for old_key, new_key in successors(previous, snapshot).items():
            if old_key in self._statuses:
                old_status = self._statuses[old_key]
                new_status = self._statuses.setdefault(new_key, old_status)
                new_status.severities.update(old_status.severities)

    def _runs_to_check(self, previous: Snapshot, snapshot: Snapshot) -> list[Run]:
        """List the fully read runs that have changed, or that have an event waiting."""
        unchanged = set(previous.runs)
        waiting_keys = self._keys_with_held_warnings.union(self._delayed_since)
        runs = [run for run in snapshot.runs if run not in unchanged or run.key in waiting_keys]
        return [run for run in runs if run.is_loaded]

    def _should_wait_for_cause(self, run: Run, seconds_waited: float) -> bool:
        """Tell whether to delay a death event, since a launcher can report a death before its cause."""
        ending = run.ending
        if not ending or ending.cause is not Cause.UNKNOWN:
            return False
        if not ending.source:
            return False  # No console reported it, so none will give a cause.
        status = self._statuses.get(run.key)
        if status and status.state in _STOPPED_STATES:
            # The death has already been reported.
            return False
        if run.pids:
            return seconds_waited < _WAIT_FOR_A_PROCESS_SECONDS
        return seconds_waited < _WAIT_FOR_A_CAUSE_SECONDS

    def _update_status(self, run: Run, now: float) -> list[RunEvent]:
        """Record a run's current status, and return the events for changes made since watching began."""
        is_new_run = run.key not in self._statuses
        if is_new_run:
            self._statuses[run.key] = _ReportedStatus(State.LIVE, len(run.restarts))
        status = self._statuses[run.key]
        was_over = status.state.is_over
        events = status.update(run, now)

        # A run that has not advanced since watching began can still stall or die. Its events are dropped if
        # it is merely quiet, if it was over already and its samples have only now been read, or if the search
        # has only just found its old logs.
        has_advanced = (run.progress.updated_at or 0) >= self._started_at
        is_old_run_just_found = is_new_run and bool(run.sources)
        is_at_rest = run.progress.state is State.QUIET or (was_over and run.progress.state.is_over)
        if not has_advanced and (is_old_run_just_found or is_at_rest):
            status.incidents.drop_held_warning()
            events = []
        if status.incidents.holds_a_warning:
            self._keys_with_held_warnings.add(run.key)
        else:
            self._keys_with_held_warnings.discard(run.key)
        return events
