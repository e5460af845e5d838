"""What holds for every command: its help, its exit codes, and what it loads."""

import json
import math
import os
import subprocess
import sys
import time

import pytest
from msgspec.structs import replace

from grpotop.analysis.health import CHECKS
from grpotop.cli import COMMANDS, main
from grpotop.model.finding import Kind
from tests import writers
from tests.commands.support import in_subprocess
from tests.support import write


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "no such file"),
        (b"", "empty"),
        (b"Dear diary\n", "not a training log"),
        (b'{"a": 1}', "not a training log"),
        (b"\x89PNG\0\0\x01", "binary"),
    ],
)
@pytest.mark.parametrize("command", [["ls"], ["check"], ["--once"]])
def test_bad_input_gives_one_line_and_exit_code_2(run, tmp_path, command, content, cause):
    path = tmp_path / "thing" if content is None else write(tmp_path / "thing", content)
    code, out, err = run(*command, path)
    assert (code, out, err.count("\n")) == (2, "", 1)
    assert str(path) in err
    assert cause in err


def test_one_bad_file_does_not_affect_another(run, samples, tmp_path):
    code, out, err = run("ls", samples / "icrm", write(tmp_path / "t.csv", b"step;a\n1;1,234\n"))
    assert (code, "icrm" in out, "thousands separator" in err) == (0, True, True)


@pytest.mark.parametrize("command", ["check", "status", "--once"])
def test_a_verdict_waits_for_the_slowest_source(run, tmp_path, monkeypatch, command):
    def slow_pread(descriptor, *words, pread=os.pread):
        if os.fstat(descriptor).st_ino == slow.stat().st_ino:
            time.sleep(0.03)
        return pread(descriptor, *words)

    rows = [{**row, "loss": math.nan} if row["step"] > 45 else row for row in writers.grpo_rows(50)]
    write(tmp_path / "checkpoint-40/trainer_state.json", writers.trainer_state(rows[:40]), age_seconds=60)
    slow = write(tmp_path / "metrics.jsonl", writers.json_lines(rows))
    monkeypatch.setattr(os, "pread", slow_pread)
    assert "critical" in run(command, tmp_path)[1]


@pytest.mark.parametrize("command", ["check", "status", "--once"])
def test_a_check_that_raises_is_an_error(run, samples, monkeypatch, command):
    faulty = replace(CHECKS[Kind.NON_FINITE], find=lambda evidence: 1 / 0)
    monkeypatch.setitem(CHECKS, Kind.NON_FINITE, faulty)
    code, out, err = run(command, samples / "negotiation")
    assert (code, "fail" in out, "the non_finite check failed: ZeroDivisionError" in err) == (2, True, True)


@pytest.mark.parametrize(
    "target",
    [
        "grpotop.runs.stored_run.assemble",
        "grpotop.jobs.processes.Processes.poll",
        "grpotop.monitor.worker_pool.WorkerPool._next_task",
    ],
)
def test_a_fault_on_any_thread_exits_with_2(run, samples, monkeypatch, target):
    monkeypatch.setattr(target, lambda *_: 1 / 0)
    code, _, err = run("check", samples / "negotiation")
    assert (code, "ZeroDivisionError" in err) == (2, True)


def test_hostile_names_stay_text(run, tmp_path):
    folder = tmp_path / os.fsdecode(b"#[fg=red]\x1b[2J\n\xff")
    write(folder / "metrics.jsonl", writers.json_lines(writers.grpo_rows(5)))
    for command in ("ls", "check", "export"):
        assert r"#[fg=red]\x1b[2J\n\xff" in run(command, tmp_path)[1]
    assert run("status", tmp_path)[1].startswith(r"##[fg=red]\x1b[2J\n\xff  quiet  5  reward 0.")
    assert json.loads(run("ls", tmp_path, "--json")[1])["runs"][0]["step"] == 5


def test_piping_to_head_is_quiet(samples):
    command = [sys.executable, "-m", "grpotop", "export", samples]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.read(10)
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)


@pytest.mark.parametrize("name", COMMANDS)
def test_each_command_has_its_own_help(capfd, name):
    with pytest.raises(SystemExit, match="0"):
        main([name, "--help"])
    text = capfd.readouterr().out
    assert text.startswith(f"usage: grpotop {name} ")
    assert COMMANDS[name].summary in text


def test_a_command_loads_no_other_command_and_little_of_rich(samples):
    code = "import sys; from grpotop.cli import main; main(); print(*sys.modules)"
    loaded = set(in_subprocess("ls", samples / "icrm", code=code).splitlines()[-1].split())
    assert loaded & {command.module for command in COMMANDS.values()} == {"grpotop.commands.ls"}
    assert loaded.isdisjoint({"rich.console", "rich.table", "textual"})


@pytest.mark.parametrize(("steps", "said"), [("900:999", "no samples"), ("5", "It takes samples from two")])
def test_trends_say_nothing_of_steps_that_cannot_show_them(samples, run, steps, said):
    _, output, errors = run("samples", samples / "steps", "--trends", "--step", steps)
    assert said in output + errors
