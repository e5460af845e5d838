"""Logs as people keep them: compressed, rotated, or piped in."""

import gzip
import json
import os
import subprocess
import sys

import pytest
from xopen import xopen

from grpotop.follow import copies
from grpotop.follow.console_pager import ConsolePager
from grpotop.model.run import State
from grpotop.model.snapshot import ConsoleRequest
from tests import writers
from tests.support import contents, load, load_one, snapshot_of, wait_for, watching, write

ROWS = list(writers.grpo_rows(60))
CRASH = b'Traceback (most recent call last):\n  File "/rl/train.py", line 9, in <module>\nKeyError: 1\n'


@pytest.mark.parametrize("ending", ["gz", "xz", "zst"])
@pytest.mark.parametrize("name", ["train.log", "metrics.jsonl"])
def test_a_compressed_log_gives_the_same_run_as_a_plain_one(tmp_path, name, ending):
    data = writers.trl_console(ROWS, 100) + CRASH if name == "train.log" else writers.json_lines(ROWS)
    write(tmp_path / "plain/exp" / name, data)
    with xopen(write(tmp_path / f"packed/exp/{name}.{ending}", b""), "wb", threads=0) as file:
        file.write(data)
    plain, packed = load_one(tmp_path / "plain"), load_one(tmp_path / "packed")
    assert (contents(packed), packed.name, bool(packed.ending)) == (
        contents(plain),
        "exp",
        bool(plain.ending),
    )


def test_the_console_of_a_compressed_log_can_be_read(tmp_path):
    path = write(tmp_path / "train.log.gz", gzip.compress(CRASH))
    assert ConsolePager().answer_now(ConsoleRequest(path)).rows[-1].text == "KeyError: 1"


def test_a_compressed_log_that_is_cut_short_gives_its_first_rows_and_says_so(tmp_path):
    packed = gzip.compress(writers.home_made(writers.grpo_rows(5000)))
    run = load_one(write(tmp_path / "train.log.gz", packed[: len(packed) // 2]))
    assert 1000 < run.progress.step < 5000
    assert "cut short" in run.problems[0]


def test_a_log_that_unpacks_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(copies, "MAX_UNPACKED_BYTES", 1 << 20)
    write(tmp_path / "train.log.gz", gzip.compress(b"waiting\n" * (1 << 19)))
    assert [file.reason for file in snapshot_of(tmp_path).unread] == ["it unpacks to more than 1 MB"]


def test_rotated_parts_are_one_run(tmp_path):
    write(tmp_path / "exp/train.log.2.gz", gzip.compress(writers.home_made(ROWS[:20])), age_seconds=900)
    write(tmp_path / "exp/train.log.1", writers.home_made(ROWS[20:]), age_seconds=600)
    write(tmp_path / "exp/train.log", CRASH)
    run = load_one(tmp_path)
    assert (run.name, len(run.metrics["reward"]), run.restarts) == ("exp", 60, ())
    assert run.progress.state is State.DIED


def test_numbered_logs_that_each_start_over_are_separate_runs(tmp_path):
    for seed in (1, 2):
        write(tmp_path / f"train.log.{seed}", writers.home_made(writers.grpo_rows(20, seed=seed)))
    assert len(load(tmp_path)) == 2


def test_a_log_on_standard_input_is_read_and_does_not_look_live():
    command = [sys.executable, "-m", "grpotop", "ls", "--json", "-"]
    done = subprocess.run(command, input=writers.trl_console(ROWS, 100), capture_output=True, check=True)
    [run] = json.loads(done.stdout)["runs"]
    assert (run["name"], run["step"], run["state"]) == ("stdin", 60, "quiet")


def test_a_pipe_is_followed():
    reading, writing = os.pipe()
    with watching(f"/dev/fd/{reading}") as monitor, open(writing, "wb", buffering=0) as pipe:
        assert monitor.snapshot.notices == ()
        for last in (10, 20):
            pipe.write(writers.home_made(ROWS[last - 10 : last]))
            wait_for(lambda last=last: [run.progress.step for run in monitor.snapshot.runs] == [last])
    os.close(reading)


def test_naming_a_rotated_log_brings_its_earlier_parts(tmp_path):
    write(tmp_path / "train.log.2.gz", gzip.compress(writers.home_made(ROWS[:20])), age_seconds=900)
    write(tmp_path / "train.log.1", writers.home_made(ROWS[20:40]), age_seconds=600)
    assert load_one(write(tmp_path / "train.log", writers.home_made(ROWS[40:]))).extent == (1, 60)
