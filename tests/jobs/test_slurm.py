"""A stand-in for squeue gives what the real one printed: see `data/README.md`."""

import json
import time
from pathlib import Path

import pytest

from grpotop.cli import main
from grpotop.config import config_path
from grpotop.jobs.slurm.records import parse_squeue
from grpotop.jobs.slurm.squeue import SlurmJobs
from grpotop.model.finding import Kind, Severity
from grpotop.model.run import State
from grpotop.monitor import schedule
from tests import writers
from tests.jobs.test_endings import OOM, traceback, training
from tests.support import load, wait_for, watching, write

CAPTURED = (Path(__file__).parents[1] / "data/squeue-22.05.txt").read_text()


def job_8(state, *, left="1:00:00", restarts=0, age=50):
    """The captured job that timed out, as it would be in another state."""
    cells = next(line for line in CAPTURED.split("\n") if line.startswith("8")).split("\x1f")
    cells[4], cells[7], cells[10] = state, left, str(restarts)
    cells[8:10] = str(int(time.time() - age)), str(int(time.time()))
    return "\x1f".join(cells) + "\n"


def listed(capfd, *words):
    main([*words, "--json"])
    return json.loads(capfd.readouterr().out)["runs"]


def test_what_the_real_squeue_printed():
    jobs = {job.slurm.id: job for job in parse_squeue(CAPTURED, asked_at=1000)}
    assert {id: [path.name for path in job.consoles] for id, job in jobs.items() if id != "10_[3-4%1]"} == {
        "8": ["grpo-8.out", "grpo-8.err"],
        "9": ["slurm-9.out"],
        "10_1": ["10_01.out"],
        "10_2": ["10_02.out"],
        "11_[7]": ["slurm-11_7.out"],
    }
    assert (jobs["10_2"].slurm.seconds_left(1000), jobs["10_2"].slurm.node) == (2 * 86400 - 5, "node1")
    assert (jobs["8"].ended_at - jobs["8"].started_at, jobs["11_[7]"].started_at) == (61, None)


def test_a_bare_command_lists_jobs_and_finds_their_logs(squeue, tmp_path, capfd):
    squeue(CAPTURED.replace("1798757576", str(int(time.time() - 60))))
    write(tmp_path / "logs/10_02.out", training())
    assert {run["slurm"]["id"]: (run["state"], run["step"]) for run in listed(capfd, "ls")} == {
        "10_2": ("live", 6),
        "10_[3-4%1]": ("queued", None),
        "11_[7]": ("queued", None),
        "8": ("died", None),
        "9": ("died", None),
    }


def test_with_a_path_only_its_jobs_show(squeue, tmp_path, capfd):
    squeue(CAPTURED)
    write(tmp_path / "other/train.log", training())
    assert [run["slurm"] for run in listed(capfd, "ls", str(tmp_path / "other"))] == [None]


@pytest.mark.parametrize(
    ("state", "text", "expected"),
    [
        ("TIMEOUT", "", ("died", "time_limit")),
        ("OUT_OF_MEMORY", "", ("died", "host_oom")),
        ("NODE_FAIL", "", ("died", "node_failure")),
        ("CANCELLED", "", ("ended", "cancelled")),
        ("FAILED", "", ("died", "unknown")),
        ("FAILED", traceback(OOM), ("died", "gpu_oom")),
        ("RUNNING", traceback(OOM), ("died", "gpu_oom")),
        ("COMPLETED", "", ("ended", None)),
    ],
)
def test_the_end_state_and_the_log_together(squeue, tmp_path, capfd, state, text, expected):
    squeue(job_8(state))
    write(tmp_path / "logs/grpo-8.out", training() + text.encode())
    [run] = listed(capfd, "ls")
    assert (run["state"], run["ending"] and run["ending"]["cause"]) == expected


def test_a_requeued_job_is_queued_and_then_live_in_spite_of_its_log(squeue, tmp_path):
    write(tmp_path / "logs/grpo-8.out", training() + traceback(OOM).encode(), age_seconds=600)
    for state, expected in (("PENDING", State.QUEUED), ("RUNNING", State.LIVE)):
        squeue(job_8(state, restarts=1))
        assert [(run.progress.state, run.ending) for run in load()] == [(expected, None)]


@pytest.mark.parametrize(
    ("left", "save_steps", "severities"),
    [("1:00", 10, [Severity.NOTE]), ("1:00", 500, [Severity.WARNING]), ("1:00:00", 500, [])],
)
def test_the_time_limit_against_the_eta(squeue, tmp_path, left, save_steps, severities):
    squeue(job_8("RUNNING", left=left))
    write(tmp_path / "logs/grpo-8.out", training())
    state = writers.trainer_state(writers.grpo_rows(5), max_steps=100, save_steps=save_steps)
    write(tmp_path / "out/checkpoint-5/trainer_state.json", state, age_seconds=5)
    [run] = load()
    assert [one.severity for one in run.health.findings if one.kind is Kind.TIME_LIMIT_NEAR] == severities


def test_a_failing_squeue_is_told_and_kills_nothing(squeue, tmp_path, private_home, monkeypatch):
    monkeypatch.setitem(schedule._SECONDS, schedule.Timer.SLURM, 0.05)
    squeue(job_8("RUNNING"))
    with watching() as monitor:
        (private_home / "answer").unlink()
        wait_for(lambda: "squeue: cat:" in str(monitor.snapshot.notices))
        assert [(run.progress.state, run.slurm.state) for run in monitor.snapshot.runs] == [
            (State.QUIET, "UNKNOWN")
        ]


def test_a_squeue_that_hangs_times_out(private_home):
    write(private_home / "bin/squeue", b"#!/bin/sh\nexec sleep 60\n")
    jobs = SlurmJobs(0.1, shares_answers=False)
    jobs.poll()
    assert (jobs.result, jobs.trouble) == ((), "no answer in 0.1 s")


def test_squeue_is_called_sparingly_or_not_at_all(squeue, tmp_path, private_home):
    squeue(job_8("RUNNING"))
    path = write(tmp_path / "logs/grpo-8.out", training())
    with watching() as monitor:
        path.write_bytes(training(9))
        wait_for(lambda: monitor.snapshot.runs[0].progress.step == 9)
    for _ in range(3):
        main(["status"])
    write(config_path(), b"slurm = false")
    main(["ls", str(tmp_path)])
    assert (private_home / "calls").read_text() == "\n\n"


@pytest.mark.parametrize("state", ["EXPEDITING", "SUSPENDED"])
def test_a_job_that_slurm_holds_back_is_neither_live_nor_stalled(squeue, tmp_path, state):
    squeue(job_8(state, age=9000))
    write(tmp_path / "logs/grpo-8.out", training(), age_seconds=5000)
    assert [run.progress.state for run in load()] == [State.QUEUED]


def test_time_spent_suspended_is_no_stall(squeue, tmp_path, monkeypatch):
    monkeypatch.setitem(schedule._SECONDS, schedule.Timer.SLURM, 0.05)
    squeue(job_8("SUSPENDED", age=9000))
    write(tmp_path / "logs/grpo-8.out", training(), age_seconds=5000)
    with watching() as monitor:
        squeue(job_8("RUNNING", age=9000))
        wait_for(lambda: monitor.snapshot.runs[0].slurm.state == "RUNNING")
        assert monitor.snapshot.runs[0].progress.state is State.LIVE


def test_a_heterogeneous_job_is_one_job():
    cells = job_8("RUNNING").split("\x1f")
    text = "".join("\x1f".join([str(8 + part), f"8+{part}", *cells[2:]]) for part in range(2))
    assert [job.slurm.id for job in parse_squeue(text, asked_at=1000)] == ["8+0"]


def test_a_log_that_is_named_by_the_jobs_unique_id_is_found(squeue, tmp_path):
    cells = job_8("RUNNING").split("\x1f")
    cells[14] = cells[15] = "logs/%S.out"
    squeue("\x1f".join(cells))
    write(tmp_path / "logs/s5K1KKYAYG5D00.out", training(3), age_seconds=9000)
    write(tmp_path / "logs/s5K1KKYB0A2C00.out", training())
    assert [(run.progress.step, run.slurm.id) for run in load()] == [(6, "8")]


def test_hidden_partitions_are_asked_for(private_home):
    write(private_home / "bin/squeue", f'#!/bin/sh\necho "$@" > {private_home}/asked\n'.encode())
    SlurmJobs(20, shares_answers=False).poll()
    assert "--all" in (private_home / "asked").read_text().split()
