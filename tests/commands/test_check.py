"""The exit code of `check` never passes a path that it could not judge."""

import json
import math

import pytest

from grpotop.cli import main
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
