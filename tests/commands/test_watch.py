"""`grpotop watch`, as a real process."""

import json
import subprocess
import sys
from contextlib import contextmanager

import pytest

from grpotop import environment
from grpotop.monitor import user_command
from tests import writers
from tests.jobs.test_endings import traceback, training
from tests.support import append, wait_for, write


@contextmanager
def watch(folder, *options):
    command = [sys.executable, "-m", "grpotop", "watch", folder, *options]
    with subprocess.Popen(
        command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as process:
        try:
            assert "watching" in process.stderr.readline()
            yield process
        finally:
            process.kill()


def test_each_event_comes_once_and_reaches_the_command_as_data(tmp_path):
    write(tmp_path / "runs/old.log", training() + traceback("KeyError: 1").encode())
    dying, ending = (
        write(tmp_path / f"runs/{name}.log", training(total=9)) for name in ("$(touch x)", "fine")
    )
    command = """
        printf '%s\\n' "$GRPOTOP_EVENT|$GRPOTOP_RUN|$GRPOTOP_MESSAGE" > ../$GRPOTOP_EVENT.env
        cat > ../$GRPOTOP_EVENT.json
        exit 3
    """
    with watch(tmp_path / "runs", "--json", "--exec", command) as process:
        append(dying, traceback("ValueError: `touch y`; token=swordfish99").encode())
        died = json.loads(process.stdout.readline())
        assert "failed with exit code 3" in process.stderr.readline()
        append(ending, writers.trl_console(writers.grpo_rows(9, 7), 9).partition(b"]")[2])
        finished = json.loads(process.stdout.readline())
    assert [(one["event"], one["run"], one["step"]) for one in (died, finished)] == [
        ("died", "$(touch x)", 6),
        ("finished", "fine", 9),
    ]
    assert wait_for(lambda: json.loads((tmp_path / "died.json").read_text())) == died
    assert (tmp_path / "died.env").read_text() == f"died|$(touch x)|{died['message']}\n"
    assert ("`touch y`; token=***" in died["message"], list(tmp_path.rglob("[xy]"))) == (True, [])


def test_a_command_that_hangs_is_reported(monkeypatch):
    monkeypatch.setattr(user_command, "_PATIENCE_SECONDS", 0.01)
    reports = []
    user_command.run_user_command("sleep 0.3", {}, b"{}", reports.append)
    assert [text.partition(",")[0] for text in reports] == ["still runs after 0.01 s"]


def test_the_command_does_not_inherit_the_limit_on_threads(monkeypatch):
    monkeypatch.setattr(environment, "_USER_SET_THREADS", False)
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "1")
    reports = []
    user_command.run_user_command('test -z "$OPENBLAS_NUM_THREADS"', {}, b"", reports.append)
    assert reports == []


CRASH = b'Traceback (most recent call last):\n  File "/rl/train.py", line 9, in <module>\nKeyError: 1\n'


def test_until_exits_at_once_if_it_is_so_already_or_can_no_longer_happen(run, tmp_path):
    log = write(tmp_path / "train.log", writers.home_made(writers.grpo_rows(20)) + CRASH)
    code, output, _ = run("watch", log, "--json", "--until", "finished,critical")
    event = json.loads(output)
    assert (code, event["event"], event["severity"], event["kind"]) == (0, "died", "critical", "exception")
    code, _, errors = run("watch", log, "--until", "finished")
    assert (code, "can no longer happen" in errors) == (2, True)
    assert run("watch", log, "--until", "over")[0] == 0


def test_until_gives_up_on_a_log_that_has_long_been_quiet(run, tmp_path):
    log = write(tmp_path / "train.log", writers.home_made(writers.grpo_rows(20)), age_seconds=9000)
    assert run("watch", log, "--until", "died")[0] == 2


@pytest.mark.parametrize(("awaited", "code"), [("died", 0), ("finished", 2)])
def test_until_waits_for_the_end_and_for_the_users_command(tmp_path, awaited, code):
    log = write(tmp_path / "train.log", writers.home_made(writers.grpo_rows(20)))
    told = f"sleep 0.3; echo $GRPOTOP_KIND > {tmp_path}/told"
    command = [sys.executable, "-m", "grpotop", "watch", log, "--until", awaited, "--exec", told]
    with subprocess.Popen(command, stderr=subprocess.PIPE, stdout=subprocess.DEVNULL) as process:
        assert b"watching 1 run" in process.stderr.readline()
        append(log, CRASH)
        assert process.wait(20) == code
    assert (tmp_path / "told").read_text() == "exception\n"
