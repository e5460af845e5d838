"""Findings about the job, and where they stand among those of the checks."""

from pathlib import Path

import pytest
from msgspec.structs import replace

from grpotop.analysis.job_findings import advice_for_ending, with_job_findings
from grpotop.model.ending import Cause, Ending
from grpotop.model.finding import Finding, Kind, Severity
from grpotop.model.health import MUTED, Health
from grpotop.model.run import Checkpoint, ConsoleFile, ConsoleWarning, Progress, State
from grpotop.model.series import Series
from tests.support import run_of

RUN = run_of({"reward": [1] * 30})
CHECKED = Health(passed=(Kind.NON_FINITE,))


def ending(cause):
    return Ending(cause, "It stopped", evidence="", advice="Look.")


def finding(kind, severity, part_of=None):
    return Finding(kind, severity, "reward", 1, 30, active=True, message="", advice="", part_of=part_of)


def health_of(health=CHECKED, muted=(), **facts):
    return with_job_findings(replace(RUN, **facts), health, muted, now=0)


@pytest.mark.parametrize(
    ("cause", "severities"),
    [
        (Cause.GPU_OOM, [Severity.CRITICAL]),
        (Cause.TIME_LIMIT, [Severity.WARNING]),
        (Cause.PREEMPTED, [Severity.WARNING]),
        (Cause.CANCELLED, []),
    ],
)
def test_a_death_is_critical_unless_it_was_to_be_expected(cause, severities):
    assert [found.severity for found in health_of(ending=ending(cause)).findings] == severities


def test_a_muted_death_is_listed_as_skipped():
    health = health_of(muted={Kind.DIED}, ending=ending(Cause.GPU_OOM))
    assert (health.findings, health.skipped) == ((), {Kind.DIED: MUTED})


def test_it_is_said_when_a_death_could_not_be_seen():
    assert health_of().skipped == {Kind.DIED: "no console log or process is known"}
    assert health_of(pids=frozenset({7})).skipped == {}
    assert not health_of(Health()).is_checked


@pytest.mark.parametrize(
    ("step", "where"), [(30, "Stalled at step 30"), (None, "Stalled before its first step")]
)
def test_a_stall_says_where_the_run_is(step, where):
    [stall] = health_of(progress=Progress(State.STALLED, step)).findings
    assert stall.message.startswith(where)


def test_a_finding_about_the_job_does_not_split_a_story():
    findings = (
        finding(Kind.REWARD_COLLAPSE, Severity.CRITICAL),
        finding(Kind.KL_BLOWUP, Severity.WARNING, part_of=Kind.REWARD_COLLAPSE),
        finding(Kind.EVAL_DECLINE, Severity.WARNING),
    )
    health = health_of(Health(findings), progress=Progress(State.STALLED, 30))
    kinds = [found.kind for found in health.findings]
    assert kinds == [Kind.REWARD_COLLAPSE, Kind.KL_BLOWUP, Kind.STALLED, Kind.EVAL_DECLINE]


@pytest.mark.parametrize(("unsound_from", "name"), [(None, "checkpoint-20"), (15, "checkpoint-10")])
def test_the_checkpoint_to_resume_from_is_the_last_sound_one(unsound_from, name):
    run = replace(RUN, checkpoints=tuple(Checkpoint(step, Path(f"checkpoint-{step}")) for step in (10, 20)))
    advice = advice_for_ending(ending(Cause.SIGNAL), run, Health(unsound_from=unsound_from))
    assert advice == f"Look. The checkpoint to resume from is {name}."


@pytest.mark.parametrize(
    ("settings", "words"),
    [({"save_steps": 500}, "No checkpoint was due yet"), ({}, "If it saved a checkpoint")],
)
def test_a_job_with_no_checkpoint_is_not_told_to_resume_from_one(settings, words):
    run = replace(RUN, settings=settings, checkpoints=(), progress=Progress(State.DIED, 30, 100))
    assert words in advice_for_ending(ending(Cause.PREEMPTED), run, CHECKED)


@pytest.mark.parametrize(("first_offset", "is_quoted"), [(2950, True), (100, False)])
def test_a_warning_is_quoted_beside_a_death_only_if_it_had_just_begun(first_offset, is_quoted):
    path = Path("train.log")
    console = ConsoleFile(path, Series.of({step: 100 * step for step in range(1, 31)}))
    warning = ConsoleWarning("The prompt is too long", 8, path, 1, first_offset)
    death = replace(ending(Cause.EXCEPTION), evidence="IndexError", source=path, offset=3100)
    run = replace(RUN, consoles=(console,), warnings=(warning,))
    assert (warning.text in advice_for_ending(death, run, CHECKED)) is is_quoted
