import os
import shutil
import time

import pytest

from grpotop.model.run import State
from tests import writers
from tests.support import load, load_one, write

EVENTS = "out/runs/Jan01_00-00-00_host/events.out.tfevents.1"


def rows(last, first=1, seed=0):
    return [{**row, "epoch": row["step"] / 100} for row in writers.grpo_rows(last, first, seed=seed)]


def checkpoint(folder, history, **options):
    path = folder / f"checkpoint-{history[-1]['step']}" / "trainer_state.json"
    return write(path, writers.trainer_state(history), **options)


def test_five_formats_are_one_run_with_full_precision(trl_runs):
    run = load_one(trl_runs / "a_full")
    state = load_one(next(trl_runs.glob("a_full/**/checkpoint-40")))
    assert {source.format for source in run.sources} == {
        "trainer state",
        "W&B",
        "Trackio",
        "TensorBoard",
        "console",
    }
    assert run.metrics["kl"].values.tolist() == state.metrics["kl"].values.tolist()
    assert (run.name, run.progress.state, run.restarts, run.problems) == ("tiny-grpo", State.FINISHED, (), ())


def test_the_freshest_source_extends_the_tail(trl_runs):
    run = load_one(trl_runs / "c_killed")
    assert (run.metrics["loss"].last_step, run.progress.step, run.progress.max_steps) == (25, 25, 40)


def test_a_resume_is_one_line_with_a_mark(trl_runs):
    run = load_one(trl_runs / "c_resume")
    assert run.metrics["loss"].steps.tolist() == list(range(1, 41))
    assert (run.restarts, run.problems) == ((21,), ("a restart replaced 5 rows",))


def test_jobs_with_equal_values_stay_apart_and_get_distinct_names(trl_runs):
    names = [run.name for run in load(trl_runs)]
    assert len(names) == len(set(names)) == len(os.listdir(trl_runs))
    assert {"a_full/tiny-grpo", "c_resume/tiny-grpo", "a_pty"} < set(names)


def test_stderr_gives_true_steps_to_stdout(trl_runs):
    run = load_one(trl_runs / "a_stdout_only")
    assert (len(run.sources), run.steps_inferred, run.progress.max_steps) == (2, False, 40)


@pytest.mark.parametrize(
    ("bars_name", "rows_name", "is_joined"),
    [
        ("qwen2.5.err", "train.log", True),
        ("llama-8b.err", "train.log", True),
        ("slurm-7.err", "train.log", False),
        ("job48213.err", "train.log", False),
        ("run2.err", "run1.log", False),
    ],
)
def test_bars_join_a_lone_console_unless_numbered_as_another_job(
    trl_runs, tmp_path, bars_name, rows_name, is_joined
):
    shutil.copy(trl_runs / "a_stdout_only/train.log", tmp_path / rows_name)
    shutil.copy(trl_runs / "a_stdout_only/stderr.txt", tmp_path / bars_name)
    assert len(load_one(tmp_path).sources) == (2 if is_joined else 1)


def test_two_jobs_console_logs_stay_two_runs(tmp_path):
    write(tmp_path / "slurm-1.out", writers.trl_console(rows(20), 100))
    write(tmp_path / "slurm-2.out", writers.trl_console(rows(20, seed=1), 100))
    checkpoint(tmp_path / "out", rows(10))
    assert {run.name: len(run.sources) for run in load(tmp_path)} == {"out": 2, "slurm-2": 1}


def test_counted_rows_take_their_steps_from_a_checkpoint(tmp_path):
    logged = rows(100)[9::10]
    write(tmp_path / "train.log", "".join(f"{writers.without_step(row)}\n" for row in logged).encode())
    checkpoint(tmp_path / "out", logged[:5])
    run = load_one(tmp_path)
    assert (run.metrics["reward"].steps.tolist(), run.steps_inferred) == (list(range(10, 101, 10)), False)


def test_a_verl_jobs_files_join_by_value(tmp_path):
    named = [
        {f"actor/{name}" if name != "step" else name: value for name, value in row.items()} for row in rows(9)
    ]
    write(tmp_path / "train.log", writers.verl_console(rows(9)))
    write(tmp_path / "project/exp.jsonl", writers.json_lines(named))
    write(
        tmp_path / "tensorboard_log/project/exp/events.out.tfevents.1", writers.tensorboard(named, prefix="")
    )
    assert len(load_one(tmp_path).sources) == 3


def test_a_relaunch_beats_the_older_launchs_checkpoints(tmp_path):
    checkpoint(tmp_path / "out", rows(50), age_seconds=600)
    write(tmp_path / EVENTS, writers.tensorboard(rows(8, seed=1)))
    run = load_one(tmp_path)
    assert run.metrics["reward"].values == pytest.approx([row["reward"] for row in rows(8, seed=1)])
    assert (run.progress.step, run.problems) == (8, ("a restart replaced 50 rows",))


def test_a_launch_with_no_row_replaces_nothing(tmp_path):
    checkpoint(tmp_path / "out", rows(50), age_seconds=600)
    write(tmp_path / EVENTS, writers.tensorboard([]))
    assert load_one(tmp_path).progress.step == 50


@pytest.mark.parametrize(("seed", "age_seconds", "step"), [(1, 600, 20), (1, 1, 20), (0, 5, 50)])
def test_a_stale_higher_checkpoint_loses_unless_it_is_a_copy(tmp_path, seed, age_seconds, step):
    checkpoint(tmp_path, rows(50), age_seconds=age_seconds)
    checkpoint(tmp_path, rows(20, seed=seed))
    assert load_one(tmp_path).progress.step == step


def test_a_checkpoint_that_is_being_saved_is_passed_over(tmp_path):
    checkpoint(tmp_path, rows(10), age_seconds=600)
    write(tmp_path / "checkpoint-20/trainer_state.json", writers.trainer_state(rows(20))[:-900])
    (tmp_path / "checkpoint-30").mkdir()
    run = load_one(tmp_path)
    assert (run.progress.step, run.problems) == (10, ())


def test_states_under_other_names_are_runs_of_their_own(tmp_path):
    write(tmp_path / "first.json", writers.trainer_state(rows(5)))
    write(tmp_path / "second", writers.trainer_state(rows(5)))
    assert [run.name for run in load(tmp_path)] == ["first", "second"]


def test_the_search_survives_loops_and_passes_over_the_rest(tmp_path):
    checkpoint(tmp_path / "real", rows(5))
    for ignored in ("env/lib", ".cache/run", "node_modules/run"):
        shutil.copytree(tmp_path / "real", tmp_path / ignored)
    (tmp_path / "env/pyvenv.cfg").touch()
    (tmp_path / "real/up").symlink_to(tmp_path)
    (tmp_path / "self").symlink_to(tmp_path / "self")
    os.mkfifo(tmp_path / "pipe.log")
    with (tmp_path / "weights").open("wb") as weights:
        weights.truncate(10 << 30)
    assert [run.name for run in load(tmp_path)] == ["real"]


def test_a_resumed_jobs_counted_rows_follow_its_checkpoint(tmp_path):
    checkpoint(tmp_path, rows(50), age_seconds=600)
    write(
        tmp_path / "train.log", "".join(f"{writers.without_step(row)}\n" for row in rows(60, 51, 1)).encode()
    )
    run = load_one(tmp_path)
    assert (run.metrics["reward"].steps.tolist(), run.steps_inferred) == (list(range(1, 61)), True)


def test_another_kind_of_job_in_an_output_folder_stays_apart(tmp_path):
    checkpoint(tmp_path / "out", rows(50), age_seconds=600)
    supervised = [{"loss": 3.0, "learning_rate": 1e-5, "step": step} for step in (1, 2, 3)]
    write(tmp_path / "out/sft.log", writers.trl_console(supervised, 3))
    assert [(run.name, run.progress.step) for run in load(tmp_path)] == [("out", 50), ("sft", 3)]


def test_a_relaunch_with_the_same_seed_is_still_a_relaunch(tmp_path):
    checkpoint(tmp_path / "out", rows(50), age_seconds=600)
    write(tmp_path / EVENTS, writers.tensorboard(rows(50), start=time.time() - 700), age_seconds=600)
    write(tmp_path / f"{EVENTS}2", writers.tensorboard(rows(5), start=time.time() - 10))
    run = load_one(tmp_path)
    assert (run.progress.step, run.restarts) == (5, (1,))


def test_a_second_sparser_log_is_not_a_relaunch(tmp_path):
    write(tmp_path / "grpotop.jsonl", writers.json_lines(rows(50)))
    write(tmp_path / "metrics.jsonl", writers.json_lines(rows(50)[9::10]))
    assert len(load_one(tmp_path).metrics["reward"]) == 50


@pytest.mark.parametrize(
    ("name", "metric", "steps", "runs"),
    [
        ("a_eval", "eval/accuracy", (20, 40), 1),
        ("b_eval", "eval/accuracy", (20, 40), 2),
        ("a_eval", "accuracy", (20, 40), 2),
        ("a_eval", "eval/accuracy", (1, 2), 2),
        ("a_rollout", "reward", (20, 40), 2),
    ],
)
def test_a_log_that_is_split_by_subject_is_one_run(tmp_path, name, metric, steps, runs):
    paths = [
        write(tmp_path / "a_train_log.jsonl", writers.json_lines(rows(40))),
        write(tmp_path / f"{name}.jsonl", writers.json_lines({"step": step, metric: 0.5} for step in steps)),
    ]
    found = load(*paths)
    assert len(found) == runs
    assert any(metric in run.metrics for run in found)
