"""TensorBoard, W&B and Trackio, against the trainer state of the same real job."""

import json
import os
import pickle
import shutil
import sqlite3
import subprocess
import sys
import zipfile
from contextlib import closing

import pytest

from grpotop.follow.followers import ReadOptions
from grpotop.follow.log_file import LogFile
from grpotop.formats.binary.training_args import training_args
from grpotop.trainers.settings import allowed_settings
from tests import writers
from tests.support import load, load_one, points, read, wait_for, watching, write


@pytest.mark.parametrize("pattern", ["**/*tfevents*", "**/*.wandb", "**/*.db"])
def test_names_steps_and_values_match_the_trainer_state(trl_runs, pattern):
    state = load_one(next(trl_runs.glob("a_full/**/checkpoint-40/trainer_state.json")))
    run = load_one(next((trl_runs / "a_full").glob(pattern)))
    assert not any(name.startswith(("profiling", "completions/_", "_")) for name in run.metrics)
    for name, series in state.metrics.items():
        assert run.metrics[name].steps.tolist() == series.steps.tolist()
        assert run.metrics[name].values == pytest.approx(series.values, rel=1e-6)
    assert run.settings["reward_weights"] == (1, 0.5, 2)


def test_trainers_with_their_own_train_section_keep_their_names():
    events = [(0, "rollout/raw_reward", 1), (0, "train/loss", 5), (1, "train/loss", 6)]
    events += [(1, "rollout/raw_reward", 2), (2, "train/loss", 7)]
    log = read(b"".join(writers.event(step, writers.scalar(tag, value)) for step, tag, value in events))
    assert points(log.metrics["train/loss"]) == [(0, 6), (1, 7)]


def test_wandbs_own_step_serves_where_the_trainer_sets_it():
    rows = [{"critic/score/mean": 0.5, "_step": 10}, {"critic/score/mean": 0.7, "_step": 20}]
    log = read(writers.wandb_blocks(map(writers.wandb_history, rows)))
    assert points(log.metrics["critic/score/mean"]) == [(10, 0.5), (20, 0.7)]


def test_a_wandb_record_may_span_many_blocks():
    log = read(writers.wandb(writers.grpo_rows(3, extra=3000)))
    assert (len(log.metrics), log.last_step, log.problems) == (3012, 3, ())


def test_trackio_is_followed_while_its_writer_is_open(tmp_path):
    database = sqlite3.connect(tmp_path / "project.db", isolation_level=None)
    database.execute("PRAGMA journal_mode=WAL")
    database.execute("CREATE TABLE metrics (id INTEGER PRIMARY KEY, timestamp, run_name, step, metrics)")
    database.close()
    insert = (
        "INSERT INTO metrics VALUES (NULL, '', '{}', 0, '{{\"train/reward\": 1, \"train/global_step\": {}}}')"
    )
    script = (
        "import sqlite3, sys\nd = sqlite3.connect(sys.argv[1], isolation_level=None)\nfor q "
        "in sys.stdin: d.execute(q)"
    )
    command = [sys.executable, "-c", script, tmp_path / "project.db"]
    with (
        subprocess.Popen(command, stdin=subprocess.PIPE, text=True, bufsize=1) as writer,
        watching(tmp_path) as loader,
    ):
        for name, step in (("one", 1), ("two", 5), ("one", 2)):
            print(insert.format(name, step), file=writer.stdin)
            wait_for(lambda: (name, step) in [(run.name, run.progress.step) for run in loader.snapshot.runs])  # noqa: B023
    assert [run.name for run in load(tmp_path)] == ["one", "two"]


def test_training_args_gives_only_allowed_settings(trl_runs):
    with next(trl_runs.glob("a_full/**/training_args.bin")).open("rb") as file:
        settings = allowed_settings(training_args(file))
    assert settings["reward_weights"] == (1, 0.5, 2)
    assert (settings["beta"], settings["max_completion_length"], settings["lr_scheduler_type"]) == (
        0.04,
        24,
        "linear",
    )


def test_training_args_runs_nothing_and_keeps_no_token(tmp_path):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "sprung"),)

    with zipfile.ZipFile(tmp_path / "args.bin", "w") as archive:
        archive.writestr(
            "args/data.pkl", pickle.dumps({"hub_token": "hf_secret", "beta": 0.1, "x": Trap()}, 2)
        )
    with (tmp_path / "args.bin").open("rb") as file:
        assert allowed_settings(training_args(file)) == {"beta": 0.1}
    assert not (tmp_path / "sprung").exists()


def test_a_tag_with_its_own_counter_is_not_a_restart():
    side = b"".join(writers.event(step, writers.scalar("train/batch", 1)) for step in (0, 1, 2, 0))
    log = read(writers.tensorboard(writers.grpo_rows(9)) + side)
    assert (len(log.metrics["reward"]), log.restarts) == (9, ())


def fragment(step):
    metrics = {"train/reward": step / 4, "train/epoch": 0.1, "train/global_step": step}
    record = {
        "v": 1,
        "kind": "metric",
        "project": "p",
        "run": "one",
        "run_id": "a1",
        "metrics": metrics,
        "step": 0,
    }
    return writers.json_lines([record, {**record, "kind": "system_metric", "metrics": {"gpu": 1}}])


def trackio_database(path, steps):
    database = sqlite3.connect(path, isolation_level=None)
    database.execute("PRAGMA journal_mode=WAL")
    database.execute(
        "CREATE TABLE metrics (id INTEGER PRIMARY KEY, run_id, timestamp, run_name, step, metrics)"
    )
    for step in steps:
        metrics = json.loads(fragment(step).splitlines()[0])["metrics"]
        database.execute("INSERT INTO metrics VALUES (NULL, 'a1', '', 'one', 0, ?)", (json.dumps(metrics),))
    return closing(database)


def test_trackios_inbox_and_its_database_are_one_run(tmp_path):
    with trackio_database(tmp_path / "p.db", (1, 2)):
        pass
    write(tmp_path / "inbox/writer/00000003.jsonl", fragment(3))
    with watching(tmp_path) as monitor:
        write(tmp_path / "inbox/writer/00000004.jsonl", fragment(4))
        wait_for(lambda: [run.progress.step for run in monitor.snapshot.runs] == [4])
        [run] = monitor.snapshot.runs
    assert (run.name, set(run.metrics), len(run.metrics["reward"]), run.restarts) == (
        "one",
        {"reward", "epoch"},
        4,
        (),
    )


@pytest.mark.parametrize("cut", [0, 20])
def test_a_fragment_that_was_seen_half_written_is_read_again(tmp_path, cut):
    file = LogFile(write(tmp_path / "inbox/writer/00000003.jsonl", fragment(3)), ReadOptions(live=True))
    file.poll()
    for data in (fragment(4)[:cut], fragment(4)):
        write(tmp_path / "inbox/writer/00000004.jsonl", data)
        file.poll()
    [log] = file.result.logs
    assert (log.last_step, log.problems) == (4, ())


def test_a_copy_with_a_write_ahead_log_and_no_index_loses_nothing_and_gains_no_file(tmp_path):
    with trackio_database(tmp_path / "p.db", range(1, 9)):
        for name in ("p.db", "p.db-wal"):
            write(tmp_path / "copy" / name, (tmp_path / name).read_bytes())
    assert load_one(tmp_path / "copy").progress.step == 8
    assert sorted(os.listdir(tmp_path / "copy")) == ["p.db", "p.db-wal"]


@pytest.mark.parametrize("folder", ["rewards_{}", "rewards/{}"], ids=["torch", "tensorboardX"])
def test_the_lines_of_add_scalars_are_metrics_of_one_run(tmp_path, folder):
    write(tmp_path / "events.out.tfevents.1", writers.tensorboard([{"step": 1, "loss": 1}], prefix=""))
    for line in ("style", "accuracy"):
        write(
            tmp_path / folder.format(line) / "events.out.tfevents.2",
            writers.event(1, writers.scalar("rewards", 1)),
        )
    assert set(load_one(tmp_path).roles.components) == {"style", "accuracy"}


def test_a_gpu_monitors_seconds_are_not_steps():
    log = read(
        writers.event(2, writers.scalar("train/reward", 1)) + writers.event(900, writers.scalar("ray/gpu", 1))
    )
    assert log.last_step == 2


def test_no_flipped_bit_in_an_event_file_gives_a_wrong_value():
    rows = [{"step": step, "loss": step / 4, "reward": step / 8} for step in range(1, 5)]
    data = writers.tensorboard(rows)
    for position in range(len(writers.tensorboard([])), len(data)):
        damaged = bytearray(data)
        damaged[position] ^= 1 << position % 8
        for name, series in read(bytes(damaged)).metrics.items():
            assert set(points(series)) <= {(row["step"], row[name]) for row in rows}


def test_wandb_rows_of_one_size_may_have_different_names():
    rows = [
        {"step": 1, "loss": 1, "kl": 2},
        {"step": 2, "loss": 3, "reward": 4},
        {"step": 3, "loss": 5, "kl": 6},
    ]
    metrics = read(writers.wandb(rows)).metrics
    assert (points(metrics["kl"]), points(metrics["reward"])) == ([(1, 2), (3, 6)], [(2, 4)])


def test_a_big_database_of_another_program_is_not_copied(tmp_path, monkeypatch):
    copied = []
    monkeypatch.setattr(shutil, "copyfile", lambda source, target: copied.append(source))
    write(tmp_path / "metrics.jsonl", writers.json_lines(writers.grpo_rows(5)))
    with closing(sqlite3.connect(tmp_path / "cache.db", isolation_level=None)) as database:
        database.execute("CREATE TABLE cache AS SELECT zeroblob(5000000)")
        database.execute("PRAGMA journal_mode = wal")
        database.execute("INSERT INTO cache VALUES (1)")
        assert (len(load(tmp_path)), copied) == (1, [])
