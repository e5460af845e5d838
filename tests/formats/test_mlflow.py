"""MLflow's stores, laid out as MLflow 3 writes them."""

import math
import os
import sqlite3
import sys
from contextlib import closing

from tests.support import append, load, load_one, points, wait_for, watching, write

NOW_MS = 1_780_000_000_000


def database_at(path):
    database = sqlite3.connect(path, isolation_level=None, timeout=0)
    database.executescript("""
        CREATE TABLE runs (run_uuid, name, status, lifecycle_stage);
        CREATE TABLE params (key, value, run_uuid);
        CREATE TABLE metrics (key, value, timestamp, run_uuid, step, is_nan);
        INSERT INTO runs VALUES ('a', 'kept', 'FINISHED', 'active'), ('b', 'gone', 'FAILED', 'deleted');
        INSERT INTO params VALUES ('max_steps', '90', 'a'), ('hub_token', 'x', 'a'), ('bf16', 'True', 'a');
    """)
    return closing(database)


def log_metric(database, key, value, step, run="a", is_nan=False):
    database.execute(
        "INSERT INTO metrics VALUES (?, ?, ?, ?, ?, ?)", (key, value, NOW_MS + step, run, step, is_nan)
    )


def test_the_database(tmp_path):
    with database_at(tmp_path / "mlflow.db") as database:
        log_metric(database, "loss", 0, 1, is_nan=True)
        log_metric(database, "loss", -sys.float_info.max, 2)
        log_metric(database, "val-core/a/acc/mean_at_1", 0.5, 2)
        log_metric(database, "system/cpu", 0.5, 900)
        log_metric(database, "loss", 1, 1, run="b")
    run = load_one(tmp_path)
    assert (run.name, run.progress.step, run.progress.state.value) == ("kept", 2, "quiet")
    assert str(points(run.metrics["loss"])) == str([(1, math.nan), (2, -math.inf)])
    assert (run.settings, "val-core/a/acc/mean@1" in run.metrics) == ({"max_steps": 90, "bf16": True}, True)


def test_a_writer_that_will_not_wait_is_followed(tmp_path):
    with database_at(tmp_path / "mlflow.db") as database, watching(tmp_path) as monitor:
        for step in range(1, 200):
            log_metric(database, "reward", 0.5, step)
        wait_for(lambda: [len(run.metrics["reward"]) for run in monitor.snapshot.runs] == [199])
    assert os.listdir(tmp_path) == ["mlflow.db"]


def test_another_programs_database_is_no_run(tmp_path):
    with closing(sqlite3.connect(tmp_path / "other.db")) as database:
        database.execute("CREATE TABLE notes (text)")
    assert load(tmp_path) == ()


def test_the_file_store_is_followed(tmp_path):
    folder = tmp_path / "mlruns/1/abc"
    write(
        folder / "meta.yaml",
        b"artifact_uri: file:///x\nlifecycle_stage: active\nrun_id: abc\nrun_name: calm-owl\n",
    )
    write(folder / "params/beta", b"0.04")
    write(folder / "params/hub_token", b"secret")
    path = write(
        folder / "metrics/rewards/a/mean", f"{NOW_MS} 0.5 1\n{NOW_MS + 1} 0.7 2 data abc\n17".encode()
    )
    with watching(tmp_path) as monitor:
        [run] = monitor.snapshot.runs
        assert (run.name, run.settings, run.problems) == ("calm-owl", {"beta": 0.04}, ())
        append(path, b"80000000002 0.9 3\n")
        wait_for(
            lambda: (
                points(monitor.snapshot.runs[0].metrics["rewards/a/mean"]) == [(1, 0.5), (2, 0.7), (3, 0.9)]
            )
        )
