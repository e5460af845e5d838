"""What the fields of home-made rows are for, in JSON Lines and tables alike."""

import pytest

from tests import writers
from tests.support import load, load_one, points, read, write


def plain_table(rows):
    return writers.table(rows).replace(b"'", b"")


FORMATS = pytest.mark.parametrize("written", [writers.json_lines, plain_table], ids=["jsonl", "table"])


@FORMATS
@pytest.mark.parametrize(
    "counters",
    [
        lambda step: {"optimizer_step": 4 * step, "rl_step": step},
        lambda step: {"steps": 7 + step * 5 % 3, "iteration": step},
        lambda step: {"global_step": 256 * step, "training_step": step},
        lambda step: {"best_step": step // 4, "update": step},
        lambda step: {"epoch": (step - 1) // 4, "step": (step - 1) % 4 + 1},
        lambda step: {"time_per_step": 100 + step, "episode": step},
    ],
)
def test_the_step_is_chosen_by_name_and_behaviour(written, counters):
    log = read(written([{**counters(step), "reward": step / 10} for step in range(1, 13)]))
    assert points(log.metrics["reward"]) == [(step, step / 10) for step in range(1, 13)]
    assert (log.steps_inferred, log.restarts) == (False, ())


@FORMATS
def test_a_step_within_an_iteration_is_not_the_step(written):
    rows = [
        {"iteration": outer, "step": inner, "loss": outer / 2} for outer in range(4) for inner in range(5)
    ]
    assert points(read(written(rows)).metrics["loss"]) == [(0, 0), (1, 0.5), (2, 1), (3, 1.5)]


@FORMATS
@pytest.mark.parametrize(("totals", "limit"), [((90, 90, 90), 90), ((64, 128, 192), None), ((1,), None)])
def test_a_total_is_a_limit_only_while_it_stays(written, totals, limit):
    log = read(written([{"step": step, "total_steps": n, "loss": 1} for step, n in enumerate(totals, 1)]))
    assert (log.settings.get("max_steps"), "total_steps" in log.metrics) == (limit, limit is None)


@FORMATS
@pytest.mark.parametrize(
    ("key", "training", "evaluation"),
    [
        ("type", "rollout", "eval"),
        ("phase", "train", "validation"),
        ("event", "step", "final_eval"),
        ("is_eval", False, True),
    ],
)
def test_rows_marked_as_evaluation_stay_out_of_the_training_reward(written, key, training, evaluation):
    rows = [
        {key: kind, "step": step, "reward": value}
        for step in (1, 2)
        for kind, value in ((training, 0.5), (evaluation, 0.25))
    ]
    log = read(written(rows))
    assert (points(log.metrics["reward"]), points(log.metrics["eval_reward"])) == (
        [(1, 0.5), (2, 0.5)],
        [(1, 0.25), (2, 0.25)],
    )


@FORMATS
@pytest.mark.parametrize("key", ["run", "arm", "reward_type"])
@pytest.mark.parametrize("interleaved", [False, True])
def test_a_column_tells_runs_apart(tmp_path, written, key, interleaved):
    rows = [
        {key: name, "step": step, "reward": value}
        for name, value in (("a", 0.5), ("b", 1.5))
        for step in range(9)
    ]
    rows.sort(key=lambda row: row["step"] if interleaved else 0)
    runs = load(write(tmp_path / "metrics.jsonl", written(rows)))
    assert [(run.name, run.metrics["reward"].values.tolist(), run.problems) for run in runs] == [
        ("a", [0.5] * 9, ()),
        ("b", [1.5] * 9, ()),
    ]


@FORMATS
@pytest.mark.parametrize("key", ["run_id", "curriculum"])
def test_a_label_that_changes_as_the_steps_go_on_is_one_run(tmp_path, written, key):
    rows = [{key: "first" if step < 9 else "second", "step": step, "reward": 0.5} for step in range(20)]
    assert len(load_one(write(tmp_path / "log", written(rows))).metrics["reward"]) == 20


@FORMATS
def test_a_long_table_has_a_metric_for_each_name(written):
    rows = [{"step": step, "metric": name, "value": step} for name in ("reward", "kl") for step in (1, 2, 3)]
    log = read(written(rows))
    assert ({name: len(series) for name, series in log.metrics.items()}, log.restarts) == (
        {"reward": 3, "kl": 3},
        (),
    )


NOT_RUNS = {
    "trajectory.jsonl": writers.json_lines(
        {"step": n, "action": "go", "reward": 0.5, "done": False} for n in range(9)
    ),
    "answers.jsonl": writers.json_lines({"step": n, "answer": f"text {n}", "score": 1} for n in range(9)),
    "summary.json": b'{"step": 40, "loss": 0.1, "best_reward": 0.5}\n',
    "results.csv": b"task,score,steps\nfirst,0.5,6\nsecond,0.7,7\nthird,0.1,8\n",
    "timings.csv": b"step,seconds\n1,0.5\n2,0.7\n",
    "episode.log": b"".join(b"[STEP] step=%d action=go reward=0.25 done=false\n" % n for n in range(9)),
}


@pytest.mark.parametrize("name", NOT_RUNS)
def test_a_search_lists_only_what_looks_like_training_and_a_named_file_is_read(tmp_path, name):
    path = write(tmp_path / name, NOT_RUNS[name])
    assert (len(load(tmp_path)), len(load(path)), len(load(tmp_path, path))) == (0, 1, 1)


def test_a_backup_is_no_run_and_a_trainers_hidden_folder_is_searched(tmp_path):
    rows = writers.json_lines(writers.grpo_rows(5))
    write(tmp_path / ".art/project/models/m/history.jsonl", rows)
    write(tmp_path / "other/metrics.jsonl.pre_resume_000020", rows)
    assert load_one(tmp_path).name == "m"
