"""`grpotop export`"""

import csv
import io
import json
import math

import pytest

from tests import writers
from tests.support import write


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
        ["run", "step", "'=cmd()", "b", "time"],
        ["'=1+1", "1", "-0.1", "2.0", ""],
        ["'=1+1", "2", "", "3.0", ""],
    ]
    assert run("export", tmp_path, "--metric", "b*")[1].startswith("run,step,b,time\n")


def test_steps_limit_the_rows_and_the_time_comes_last(run, tmp_path):
    rows = [{"step": step, "loss": step / 10, "timestamp": 1.7e9 + step} for step in range(1, 9)]
    log = write(tmp_path / "metrics.jsonl", writers.json_lines(rows))
    _, output, _ = run("export", log, "--steps", "3:4")
    assert output.splitlines()[0] == "run,step,loss,time"
    assert [line.partition(",")[2] for line in output.splitlines()[1:]] == [
        "3,0.3,1700000003.0",
        "4,0.4,1700000004.0",
    ]
