import csv
import io
import json
import math
import os
import subprocess
import sys
import time

import pytest

from grpotop.analysis.health import CHECKS
from grpotop.cli import main
from grpotop.model.run import Kind
from tests import writers
from tests.support import write


@pytest.fixture
def run(capfd):
    def run(*arguments):
        code = main([str(argument) for argument in arguments])
        return code, *capfd.readouterr()

    return run


def in_subprocess(*arguments, code="from grpotop.cli import main; main()"):
    return subprocess.run(
        [sys.executable, "-c", code, *arguments], capture_output=True, text=True, check=True
    ).stdout


def test_export_equals_pythons_json_on_every_value(run, samples):
    for path in set(samples.glob("*/*/trainer_state.json")) - set(samples.glob("tiny-grpo/*/*")):
        expected = {}
        for row in json.loads(path.read_bytes())["log_history"]:
            for name, value in writers.without_step(row).items():
                series = expected.setdefault(name, {"steps": [], "values": []})
                series["steps"].append(row["step"])
                series["values"].append(value)
        assert (
            json.loads(run("export", path.parents[1], "--format", "json")[1])["runs"][0]["metrics"]
            == expected
        )


def test_json_is_strict(run, tmp_path):
    path = write(
        tmp_path / "log",
        writers.json_lines(
            {"step": step, "loss": value} for step, value in enumerate((math.nan, math.inf, -math.inf))
        ),
    )
    [found] = json.loads(run("export", path, "--format", "json")[1], parse_constant=pytest.fail)["runs"]
    assert found["metrics"]["loss"]["values"] == ["NaN", "Infinity", "-Infinity"]
    assert {"name", "path", "state", "step", "max_steps", "steps_inferred", "sources", "problems"} < set(
        found
    )


def test_csv_is_the_default_and_names_are_never_formulas(run, tmp_path):
    write(
        tmp_path / "=1+1.jsonl",
        writers.json_lines([{"step": 1, "=cmd()": -0.1, "b": 2}, {"step": 2, "b": 3}]),
    )
    assert list(csv.reader(io.StringIO(run("export", tmp_path)[1]))) == [
        ["run", "step", "'=cmd()", "b"],
        ["'=1+1", "1", "-0.1", "2.0"],
        ["'=1+1", "2", "", "3.0"],
    ]
    assert run("export", tmp_path, "--metric", "b*")[1].startswith("run,step,b\n")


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
    monkeypatch.setitem(CHECKS, Kind.NON_FINITE, lambda evidence: 1 / 0)
    code, out, err = run(command, samples / "negotiation")
    assert (code, "fail" in out, "the non_finite check failed: ZeroDivisionError" in err) == (2, True, True)


@pytest.mark.parametrize(
    "target",
    [
        "grpotop.runs.store.assemble",
        "grpotop.jobs.processes.Processes.poll",
        "grpotop.monitor.worker_pool.WorkerPool._next_task",
    ],
)
def test_a_fault_on_any_thread_exits_with_2(run, samples, monkeypatch, target):
    monkeypatch.setattr(target, lambda *_: 1 / 0)
    code, _, err = run("check", samples / "negotiation")
    assert (code, "ZeroDivisionError" in err) == (2, True)


def test_the_c_locale_gives_ascii(run, samples, monkeypatch):
    monkeypatch.setenv("LC_ALL", "C")
    frame = in_subprocess(samples / "icrm")
    assert (frame.isascii(), "Reward" in frame) == (True, True)


def test_checks_exit_codes(run, samples, tmp_path):
    broken = write(tmp_path / "log", writers.json_lines([{"step": 1, "loss": math.nan}]))
    assert [
        run("check", *words)[0]
        for words in ([samples / "icrm"], [samples / "icrm", "--fail-on", "warning"], [broken])
    ] == [0, 1, 1]
    [finding] = json.loads(run("check", broken, "--json")[1])["runs"][0]["findings"]
    assert {
        "metric": "loss",
        "kind": "non_finite",
        "severity": "critical",
        "start_step": 1,
        "active": True,
    }.items() < finding.items()


def test_hostile_names_stay_text(run, tmp_path):
    folder = tmp_path / os.fsdecode(b"#[fg=red]\x1b[2J\n\xff")
    write(folder / "metrics.jsonl", writers.json_lines(writers.grpo_rows(5)))
    for command in ("ls", "check", "export"):
        assert r"#[fg=red]\x1b[2J\n\xff" in run(command, tmp_path)[1]
    assert run("status", tmp_path)[1].startswith(r"##[fg=red]\x1b[2J\n\xff  quiet  5  reward 0.")
    assert json.loads(run("ls", tmp_path, "--json")[1])["runs"][0]["step"] == 5


def test_status_is_one_line_and_loads_no_textual(samples):
    code = "import sys; from grpotop.cli import main; main(); assert 'textual' not in sys.modules"
    line = in_subprocess("status", samples / "icrm", code=code)
    assert line == "icrm  quiet  150/1328  reward 4.926  warning: hacking suspect\n"


def test_a_pipe_gets_one_plain_frame(samples):
    frame = in_subprocess(samples / "icrm")
    assert "while accuracy_reward stayed 0" in frame
    assert "\x1b" not in frame


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--view", "samples"], "8 samples from step 40"),
        (["--metric", "*_norm", "--metric", "kl"], "grad_norm 0.633"),
    ],
)
def test_a_pane_on_one_thing_in_pure_ascii(samples, options, words):
    frame = in_subprocess(samples / "tiny-grpo", "--once", "--ascii", *options)
    assert (frame.isascii(), words in frame, "Metrics" in frame) == (True, True, False)


def test_the_demo_opens_on_its_replay():
    assert "replay-rollout-env  ● live" in in_subprocess("demo", "--once")


def test_piping_to_head_is_quiet(samples):
    command = [sys.executable, "-m", "grpotop", "export", samples]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.read(10)
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)
