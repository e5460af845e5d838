"""Finding samples by their columns, with `samples --where`."""

import pytest

from grpotop.cli import main
from tests import writers
from tests.support import write

KEY = "hf_" + "a1B2" * 9
ROWS = [
    {"response": "<think> x=5", "accuracy_reward": 1, "reward": 0.1, "source": "hard", "info": {"turns": 3}},
    {"response": "no " * 50, "accuracy_reward": 0, "reward": 2.0, "source": "hard", "info": {"turns": 1}},
    {"response": "maybe", "accuracy_reward": None, "reward": 0.0, "source": "Easy", "info": {"turns": 1}},
]


@pytest.fixture
def folder(tmp_path):
    for step in (1, 2):
        rows = [{"prompt": "Solve it", **row} for row in ROWS]
        write(tmp_path / f"step_{step}.jsonl", writers.json_lines(rows))
    return tmp_path


@pytest.mark.parametrize(
    ("query", "indices"),
    [
        ("accuracy=0 advantage>0 length>100 source=hard", [1]),
        ("accuracy_reward != 1", [1]),
        ("reward=0.1", [0]),
        ("source=easy", [2]),
        ("source=h*", [0, 1]),
        ("info.turns>=2", [0]),
        ("easy maybe", [2]),
        ("<think>", [0]),
        ('"x=5"', [0]),
        ("length<0", []),
    ],
)
def test_conditions_and_words_search_every_step(folder, printed_json, query, indices):
    [run] = printed_json("samples", folder, "--where", query)["runs"]
    found = [(sample["step"], sample["completion"]) for sample in run["samples"]]
    assert found == [(step, ROWS[index]["response"]) for step in (1, 2) for index in indices]


@pytest.mark.parametrize("range_option", [("--step", "2"), ("--where", "step>1")])
def test_a_range_limits_the_search(folder, printed_json, range_option):
    [run] = printed_json("samples", folder, *range_option)["runs"]
    assert {sample["step"] for sample in run["samples"]} == {2}


@pytest.mark.parametrize(
    ("query", "problem"),
    [
        ("acuracy=0", "there is no acuracy"),
        ("length>long", "long is not a number"),
        ("source>3", "source is text"),
        ("reward=", "a value is missing"),
    ],
)
def test_a_mistake_lists_the_names(folder, capfd, query, problem):
    assert main(["samples", str(folder), "--where", query]) == 2
    output, error = capfd.readouterr()
    assert output == ""
    assert problem in error
    assert "reward, advantage, length, step, accuracy_reward, source, info.turns" in error


def test_extra_columns_are_kept_but_for_secrets_and_long_lists(tmp_path, printed_json):
    extras = {"tags": ["a", 1], "note": f"use {KEY}", "api_key": "hunter2", "ids": [0] * 99, "uid": 2**63}
    row = {"prompt": "p", "response": "r", "reward": 1, "truncated": True, **extras}
    write(tmp_path / "step_1.jsonl", writers.json_lines([row]))
    [run] = printed_json("samples", tmp_path)["runs"]
    assert run["samples"][0]["extra"] == {
        "truncated": True,
        "tags": "a, 1",
        "note": "use ***",
        "uid": str(2**63),
    }


def test_scores_in_quotes_are_scores(tmp_path, printed_json):
    row = {"prompt": "p", "response": "r", "reward": "1.5", "accuracy": "1", "source": "web"}
    write(tmp_path / "step_1.jsonl", writers.json_lines([row]))
    [run] = printed_json("samples", tmp_path)["runs"]
    [sample] = run["samples"]
    assert (sample["rewards"], sample["extra"]) == ({"reward": 1.5, "accuracy": 1}, {"source": "web"})
