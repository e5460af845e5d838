from msgspec.structs import replace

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
    messages = []
    for index, run in enumerate(runs):
        snapshot = Snapshot((run,) if run else (), settled=True)
        moments = (200 + 100 * index, 215 + 100 * index)  # A warning is held back for a while.
        messages.append(
            [event.message for now in moments for event in tracker.process_snapshot(snapshot, now)]
        )
    return messages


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
    tracker = EventTracker(started_at=100)
    runs = (at(State.LIVE), failed(Cause.UNKNOWN), failed(Cause.GPU_OOM))
    *before, [event] = (tracker.process_snapshot(Snapshot((run,), settled=True), 200) for run in runs)
    assert (before, event.subject) == ([[], []], "gpu_oom")


def test_a_death_whose_cause_never_comes_is_told_once_all_the_same():
    tracker = EventTracker(started_at=100)
    tracker.process_snapshot(Snapshot((at(State.LIVE),), settled=True), 200)
    dead = Snapshot((failed(Cause.UNKNOWN),), settled=True)
    assert [len(tracker.process_snapshot(dead, now)) for now in (201, 205, 215, 230)] == [0, 0, 1, 0]


def test_a_stall_is_one_event_though_it_is_a_finding_too():
    stalled = at(State.STALLED, health=finding(Severity.WARNING, Kind.STALLED))
    assert told(at(State.LIVE), stalled) == [[], ["Stalled at step 5/9"]]


def events_of(*alarms_by_second):
    """Give a live run more alarms at some seconds, each a kind, a severity and a first step."""
    tracker = EventTracker(started_at=100)
    findings, events = [], []
    for second, *alarm in [(0,), *alarms_by_second, (5000,)]:
        if alarm:
            kind, severity, step = alarm
            findings.append(Finding(kind, severity, "", step, step, True, kind.value, ""))
        run = at(State.LIVE, health=Health(tuple(findings)), pids=frozenset({7}))
        events += tracker.process_snapshot(Snapshot((run,), settled=True), 200 + second)
    return [(event.subject, event.severity.label, event.pid) for event in events]


def test_the_symptoms_of_one_collapse_are_one_event():
    assert events_of(
        (1, Kind.GRAD_SPIKE, Severity.WARNING, 100),
        (3, Kind.KL_BLOWUP, Severity.WARNING, 101),
        (6, Kind.REWARD_COLLAPSE, Severity.CRITICAL, 103),
        (8, Kind.LENGTH_COLLAPSE, Severity.CRITICAL, 140),
        (900, Kind.ENTROPY_COLLAPSE, Severity.WARNING, 108),
    ) == [("reward_collapse", "critical", 7)]


def test_a_later_and_separate_incident_is_another_event():
    events = events_of(
        (1, Kind.NON_FINITE, Severity.CRITICAL, 100), (900, Kind.SLOWDOWN, Severity.WARNING, 400)
    )
    assert [subject for subject, _, _ in events] == ["non_finite", "slowdown"]


def test_what_the_samples_of_an_old_run_show_is_no_news():
    old = at(State.FINISHED, updated_at=50)
    assert told(old, replace(old, health=finding(Severity.CRITICAL))) == [[], []]


def test_a_finding_is_news_again_after_a_launch_that_overwrites_the_log():
    ruined = at(State.LIVE, health=finding(Severity.CRITICAL))
    relaunched = replace(RUN, progress=Progress(State.LIVE, 1, 9, updated_at=200))
    assert told(at(State.LIVE), ruined, relaunched, ruined) == [[], ["critical"], [], ["critical"]]
