"""The exit code of `check` never passes a path that it could not judge."""

import json
import math
import re
from dataclasses import asdict

import pytest

import grpotop
from grpotop.cli import main
from grpotop.config import config_path
from tests import writers
from tests.support import write

SOUND = writers.json_lines(writers.grpo_rows(30))
SUPERVISED = writers.json_lines({"step": step, "loss": 1 / step} for step in range(1, 30))
BROKEN = writers.json_lines({**row, "loss": float("nan")} for row in writers.grpo_rows(30))
JUST_BEGUN = writers.json_lines([{"grpotop": 1, "settings": {"logging_steps": 10}}])


@pytest.mark.parametrize(
    ("files", "named", "code"),
    [
        ({"b.log": bytes(range(256))}, "b.log", 2),
        ({"b/notes.txt": b"hello"}, "b", 2),
        ({"b.jsonl": SUPERVISED}, "b.jsonl", 2),
        ({"b/metrics.jsonl": SUPERVISED}, "b", 2),
        ({"b/sft/metrics.jsonl": SUPERVISED, "b/rl/metrics.jsonl": SOUND}, "b", 0),
        ({"b.jsonl": writers.json_lines(writers.grpo_rows(1))}, "b.jsonl", 0),
        ({"b/grpotop.jsonl": JUST_BEGUN}, "b", 0),
        ({"b.jsonl": BROKEN}, "b.jsonl", 1),
    ],
)
def test_each_named_path_counts(tmp_path, capfd, files, named, code):
    for name, data in {"a/metrics.jsonl": SOUND, **files}.items():
        write(tmp_path / name, data)
    assert main(["check", str(tmp_path / "a"), str(tmp_path / named)]) == code
    assert (f"{named} was not checked" in capfd.readouterr().err) is (code == 2)


def test_a_finding_outranks_a_path_that_could_not_be_read(tmp_path):
    paths = write(tmp_path / "a.jsonl", BROKEN), write(tmp_path / "b.log", bytes(range(256)))
    assert main(["check", *map(str, paths)]) == 1


def test_a_folder_that_was_only_searched_need_hold_no_reward(tmp_path, monkeypatch):
    monkeypatch.chdir(write(tmp_path / "metrics.jsonl", SUPERVISED).parent)
    assert main(["check"]) == 0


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


def test_a_diagnosis_with_no_finding_fails_the_check_until_it_is_muted(run, causes, printed_json):
    leak = causes / "memory_leak"
    [checked] = printed_json("check", leak)["runs"]
    assert ([diagnosis["cause"] for diagnosis in checked["diagnoses"]], checked["findings"]) == (
        ["memory_leak"],
        [],
    )
    assert run("check", leak)[0] == 0
    assert run("check", leak, "--fail-on", "warning")[0] == 1
    write(config_path(), b'mute = ["memory_leak"]')
    assert run("check", leak, "--fail-on", "warning")[0] == 0


def test_the_json_and_python_give_the_same_diagnosis(causes, printed_json):
    [checked] = printed_json("check", causes / "scorer")["runs"]
    [diagnosis] = grpotop.load(causes / "scorer")[0].diagnoses
    assert checked["diagnoses"] == [json.loads(json.dumps(asdict(diagnosis)))]
    assert (diagnosis.cause, diagnosis.certainty, diagnosis.step) == ("scorer", "shown", 1)
    assert set(diagnosis.findings) == {finding["kind"] for finding in checked["findings"]}


def test_what_passed_or_was_skipped_needs_verbose(run, samples):
    assert "skipped:" not in run("check", samples / "icrm")[1]
    assert "skipped: kl_blowup" in run("check", samples / "icrm", "--verbose")[1]


def test_a_function_that_returns_none_and_the_warning_about_it_are_told(run, tmp_path, printed_json):
    rows = [{**row, "rewards/judge/mean": None} for row in writers.grpo_rows(30)]
    warnings = "".join(f"WARNING reward judge returned None for row {row}\n" for row in range(12))
    log = write(tmp_path / "train.log", writers.trl_console(rows, 100) + b"\n" + warnings.encode())
    output = " ".join(run("check", log)[1].split())
    assert "judge never gives a score" in output
    assert "console, 12 times from train.log" in output
    [checked] = printed_json("check", log)["runs"]
    assert [warning["count"] for warning in checked["warnings"]] == [12]
    assert "judge returned None for row 0" in checked["diagnoses"][0]["evidence"][-1]


def test_the_report_and_the_json_give_the_main_numbers(run, tmp_path, printed_json):
    log = write(tmp_path / "metrics.jsonl", writers.json_lines(writers.grpo_rows(400)))
    assert re.match(r"  reward 0\.7\d* → 1\.2\d* \(rising\)", run("check", log)[1].splitlines()[1])
    [described] = printed_json("check", "--json", log)["runs"]
    assert (described["summary"]["reward"]["trend"], described["summary"]["learning_rate"]["trend"]) == (
        "rising",
        "flat",
    )
    assert (described["eta_seconds"], described["settings"]) == (None, {})


def test_eval_is_the_mean_of_the_validation_sets(tmp_path, run):
    scores = {"val-core/aime/acc/mean@1": 0.1, "val-core/gsm8k/acc/mean@1": 0.9}
    rows = ({"step": step, "critic/score/mean": 0.5, **scores} for step in range(1, 9))
    assert (
        "eval (mean of 2 sets) 0.5" in run("check", write(tmp_path / "a.jsonl", writers.json_lines(rows)))[1]
    )


def test_eval_ends_at_its_latest_score(tmp_path, run):
    scores = {20: 0.25, 40: 0.75, 60: 0.125}
    rows = [{**row, "eval_reward": scores.get(row["step"])} for row in writers.grpo_rows(60)]
    assert "eval 0.25 → 0.125" in run("check", write(tmp_path / "a.jsonl", writers.json_lines(rows)))[1]
