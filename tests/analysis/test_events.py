from dataclasses import replace

from grpotop.analysis.events import EventTracker
from grpotop.jobs.endings.wording import plain_ending
from grpotop.model.diagnosis import Certainty, Diagnosis, RootCause
from grpotop.model.ending import Cause
from grpotop.model.finding import Finding, Kind, Severity
from grpotop.model.health import Health
from grpotop.model.run import Origin, Progress, State
from grpotop.model.snapshot import Snapshot
from tests.support import run_of

RUN = run_of({"loss": [1]})


def told(*runs):
    tracker = EventTracker(started_at=100)
    snapshots = (Snapshot((run,) if run else (), settled=True) for run in runs)
    return [[event.message for event in tracker.process_snapshot(snapshot, 200)] for snapshot in snapshots]


def at(state, updated_at=200, **changes):
    return replace(RUN, progress=Progress(state, 5, 9, updated_at=updated_at), **changes)


def finding(severity, kind=Kind.KL_BLOWUP):
    return Health((Finding(kind, severity, "kl", 1, 2, True, severity.label, ""),))


def test_a_stall_or_a_death_is_news_once_and_not_at_start_up():
    states = (State.STALLED, State.LIVE, State.STALLED, State.STALLED, State.DIED, State.DIED)
    assert told(*map(at, states)) == [[], [], ["Stalled at step 5/9"], [], ["Died at step 5/9"], []]


def test_a_death_is_one_event_whatever_is_learnt_of_it():
    died = at(State.DIED, health=finding(Severity.CRITICAL, Kind.DIED))
    cancelled = at(State.ENDED, ending=plain_ending(Cause.CANCELLED, "squeue says so"))
    assert list(map(len, told(at(State.LIVE), died, cancelled, at(State.LIVE), died))) == [0, 1, 0, 0, 1]


def test_a_finding_is_news_when_it_comes_and_when_it_worsens():
    severities = (Severity.NOTE, Severity.WARNING, Severity.NOTE, Severity.WARNING, Severity.CRITICAL)
    runs = (at(State.LIVE, health=finding(severity)) for severity in severities)
    assert told(*runs) == [[], ["warning"], [], [], ["critical"]]


def test_a_diagnosis_is_one_event_however_many_symptoms_follow():
    first = Diagnosis(RootCause.SCORER, Severity.WARNING, Certainty.SHOWN, 3, "It fails", (), "")
    symptoms = finding(Severity.WARNING).findings
    later = replace(first, findings=symptoms)
    healths = (Health(), Health(diagnoses=(first,)), Health(symptoms, (later,)))
    assert told(*(at(State.LIVE, health=health) for health in healths)) == [
        [],
        ["It fails (since step 3)"],
        [],
    ]


def test_a_run_that_turns_up_dead_is_news_only_if_it_died_since_the_start():
    sources = (Origin(RUN.path, "console", 5),)
    assert told(None, at(State.DIED, 50, sources=sources, health=finding(Severity.CRITICAL))) == [[], []]
    assert told(None, at(State.DIED, 150, sources=sources)) == [[], ["Died at step 5/9"]]


def failed(cause):
    return at(State.DIED, ending=replace(plain_ending(cause, cause.value), source=RUN.path, line=1))


def test_a_death_waits_a_moment_for_its_cause():
    *before, [message] = told(at(State.LIVE), failed(Cause.UNKNOWN), failed(Cause.GPU_OOM))
    assert (before, "GPU out of memory" in message) == ([[], []], True)


def test_a_death_whose_cause_never_comes_is_told_once_all_the_same():
    tracker = EventTracker(started_at=100)
    tracker.process_snapshot(Snapshot((at(State.LIVE),), settled=True), 200)
    dead = Snapshot((failed(Cause.UNKNOWN),), settled=True)
    assert [len(tracker.process_snapshot(dead, now)) for now in (201, 205, 215, 230)] == [0, 0, 1, 0]


def test_a_stall_is_one_event_though_it_is_a_finding_too():
    stalled = at(State.STALLED, health=finding(Severity.WARNING, Kind.STALLED))
    assert told(at(State.LIVE), stalled) == [[], ["Stalled at step 5/9"]]
