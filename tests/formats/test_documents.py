"""Notebooks, and JSON that is not JSON Lines."""

import json

import pytest

from grpotop.errors import UnreadableError
from tests import writers
from tests.support import load, load_one, points, read, wait_for, watching, write

ROWS = [{"step": 5 * n, "reward": n / 4, "loss": 0.5} for n in (1, 2, 3)]
COLUMNS = {name: [row[name] for row in ROWS] for name in ROWS[0]}
REWARDS = [(row["step"], row["reward"]) for row in ROWS]
SHAPES = {
    "a list": ROWS,
    "a holder": {"config": {"beta": 0.1, "hub_token": "x"}, "sizes": [1, 2], "history": ROWS, "best": 3},
    "a deep holder": {"results": {"training": ROWS}},
    "columns": COLUMNS,
    "columns in a holder": {"step": 15, "metrics": COLUMNS},
    "pairs": {"reward": [list(pair) for pair in REWARDS]},
    "points": {"reward": [{"step": step, "value": value} for step, value in REWARDS]},
    "rows by step": {row["step"]: writers.without_step(row) for row in ROWS},
}


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize("shape", SHAPES)
def test_shapes_of_json(shape, indent):
    log = read(json.dumps(SHAPES[shape], indent=indent).encode())
    assert (points(log.metrics["reward"]), log.problems, log.steps_inferred) == (REWARDS, (), False)
    assert log.settings == ({"beta": 0.1} if shape == "a holder" else {})


def test_evaluations_join_where_their_steps_are_known():
    log = read(json.dumps({"train": ROWS, "eval": [{"step": 10, "reward": 9}], "test_acc": [1, 2]}).encode())
    assert (points(log.metrics["reward"]), points(log.metrics["eval_reward"])) == (REWARDS, [(10, 9)])
    assert log.problems == ("left out test_acc, whose steps are unknown",)


def test_lists_with_the_same_fields_are_runs(tmp_path):
    write(tmp_path / "curves.json", json.dumps({"grpo": ROWS, "dapo": ROWS[:2]}).encode())
    assert [(run.name, run.progress.step) for run in load(tmp_path)] == [("dapo", 10), ("grpo", 15)]


def test_the_first_line_of_json_lines_is_no_document():
    assert points(read(b'{"step": 4, "rewards": [0, 1]}\n').metrics["rewards"]) == [(4, 0.5)]


def test_json_that_is_cut_short_says_so():
    log = read(json.dumps(ROWS).encode()[:-20])
    assert (log.last_step, log.problems) == (10, ("the file is cut short",))
    with pytest.raises(UnreadableError, match="cut short"):
        read(json.dumps(COLUMNS).encode()[:-9])


def test_a_notebooks_table_gets_the_trainers_names(tmp_path):
    rows = list(writers.grpo_rows(4))
    run = load_one(write(tmp_path / "grpo.ipynb", writers.notebook(["noise\n", rows])).parent)
    assert (set(run.metrics), run.roles.trainer) == (set(writers.without_step(rows[0])), "TRL")
    assert (run.progress.step, run.progress.max_steps) == (4, 99)
    assert run.metrics["reward"].at(4) == pytest.approx(rows[3]["reward"], abs=1e-6)


def test_the_last_training_with_a_reward_is_shown_and_code_is_not_read():
    supervised = [{"step": 1, "loss": 2.0}]
    log = read(writers.notebook([ROWS[:1]], [writers.home_made(ROWS).decode()], [supervised], []))
    assert (points(log.metrics["reward"]), log.problems) == (
        REWARDS,
        ("it holds 2 trainings, and the last is shown",),
    )
    assert read(writers.notebook([])).metrics == {}


@pytest.mark.parametrize(
    "written",
    [
        lambda rows: json.dumps(rows).encode(),
        lambda rows: json.dumps({"log": rows}).encode(),
        lambda rows: writers.notebook([rows]),
    ],
    ids=["list", "object", "notebook"],
)
def test_a_file_that_is_rewritten_is_followed(tmp_path, written):
    path = write(tmp_path / "history.json", written(ROWS[:2]))
    with watching(path) as monitor:
        write(path, written(ROWS)[:40])
        write(path, written(ROWS))
        wait_for(lambda: points(monitor.snapshot.runs[0].metrics["reward"]) == REWARDS)


def test_a_summary_of_the_last_row_is_not_taken_for_settings():
    rows = [{"step": step, "reward": 0.5, "response_length": 64} for step in range(1, 9)]
    document = {"config": {"dropout": 0.1}, "final": rows[-1], "minutes": 12, "history": rows}
    assert read(json.dumps(document).encode()).settings == {"dropout": 0.1}


@pytest.mark.parametrize(
    ("drawn", "label", "rows", "expected"),
    [
        (41, "[41/99 1:37:30 < 2:25:00, 0.01 it/s, Epoch 0.40/1]", 40, (40, 150)),
        (99, "[99/99 4:05:00, Epoch 0.99/1]", 98, (98, None)),
        (99, "[99/99 4:07:30, Epoch 1/1]", 90, (99, None)),
    ],
)
def test_a_notebooks_bar_is_a_step_ahead_and_its_label_has_the_pace(drawn, label, rows, expected):
    data = writers.notebook([list(writers.grpo_rows(rows))])
    data = data.replace(b"value='%d'" % (rows + 1), b"value='%d'" % drawn)
    bar = read(data.replace(b"</progress>", f"</progress> {label}".encode())).bar
    assert (bar.step, bar.seconds_per_step) == expected
