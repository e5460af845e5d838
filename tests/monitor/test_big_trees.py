"""Cost follows what changed, and not the size of the tree. Work is counted, not timed."""

import os
import shutil
import threading
import time
from pathlib import Path

import pytest

from grpotop.cli import main
from grpotop.discovery import search
from grpotop.follow import poll_rounds, trainer_states
from grpotop.follow.log_file import LogFile
from grpotop.jobs.processes import Processes
from grpotop.model.job import Job, JobKind
from grpotop.monitor import scoping, worker_pool
from grpotop.runs import grouping, store, stored_run
from grpotop.runs.grouping import by_values
from tests import writers
from tests.support import append, load, wait_for, watching, write


def tree(folder, runs, newest=0):
    """Each run has a checkpoint, and beside it a console that is an hour younger."""
    for index in range(runs):
        rows, age = list(writers.grpo_rows(6, seed=index)), 5000 if index == newest else 90_000 + index
        run = folder / f"sweep{index // 20}/exp{index}"
        write(
            run / "out/checkpoint-5/trainer_state.json",
            writers.trainer_state(rows[:5]),
            age_seconds=age + 3600,
        )
        write(run / "train.log", writers.trl_console(rows, 1000), age_seconds=age)
    for path in (folder, *filter(Path.is_dir, folder.rglob("*"))):
        os.utime(path, (time.time() - 200_000,) * 2)
    return folder


def calls_of(monkeypatch, owner, name):
    def counted(*arguments, original=getattr(owner, name)):  # noqa: B008
        calls.append(arguments)
        return original(*arguments)

    calls = []
    monkeypatch.setattr(owner, name, counted)
    return calls


def test_each_console_is_compared_with_its_own_run_alone(tmp_path, monkeypatch):
    comparisons = calls_of(monkeypatch, by_values, "_distance")
    assert [len(run.sources) for run in load(tree(tmp_path, 80))] == [2] * 80
    assert len(comparisons) == 80


def test_status_reads_the_newest_run_whole_and_few_others(tmp_path, monkeypatch, capfd):
    tree(tmp_path, 150, newest=77)
    polls = calls_of(monkeypatch, LogFile, "poll")
    assert main(["status", str(tmp_path)]) == 0
    assert capfd.readouterr().out.startswith("exp77/out  quiet  6/1000")
    assert len(set(polls)) < 80


def test_a_new_row_or_an_unrelated_job_touches_no_other_run(tmp_path, monkeypatch):
    log = write(tree(tmp_path, 30) / "live/metrics.jsonl", writers.json_lines(writers.grpo_rows(400)))
    with watching(tmp_path) as monitor:
        regroupings = calls_of(monkeypatch, grouping.Grouper, "group")
        judged = calls_of(monkeypatch, stored_run, "assemble")
        job = Job("other", JobKind.POSSIBLE_TRAINER, time.time(), frozenset({Path("/elsewhere/out.txt")}))
        taken = calls_of(monkeypatch, store.RunStore, "take_jobs")
        monkeypatch.setattr(Processes, "poll", lambda self: setattr(self, "result", (job,)))
        wait_for(lambda: taken)
        append(log, writers.json_lines(writers.grpo_rows(401, 401)))
        wait_for(lambda: any(run.progress.step == 401 for run in monitor.snapshot.runs))
    assert (regroupings, {home.path.name for home, *_ in judged}) == ([], {"live"})


def test_a_new_run_is_found_with_no_event_and_no_turn(tmp_path, monkeypatch):
    monkeypatch.setattr("grpotop.monitor.file_events.FileEvents.watch", lambda *_: None)
    monkeypatch.setattr(poll_rounds, "_ROTATED_PER_ROUND", 0)
    with watching(tree(tmp_path, 30)) as monitor:
        write(tmp_path / "sweep1/new/metrics.jsonl", writers.json_lines(writers.grpo_rows(5)))
        assert wait_for(lambda: "new" in [run.name for run in monitor.snapshot.runs])


def test_slow_is_not_hung(tmp_path, monkeypatch):
    def slowly(*arguments, examine=trainer_states._examine):
        time.sleep(0.02)
        return examine(*arguments)

    for step in range(1, 61):
        write(
            tmp_path / f"checkpoint-{step}/trainer_state.json", writers.trainer_state(writers.grpo_rows(step))
        )
    monkeypatch.setattr(worker_pool, "_HUNG_SECONDS", 0.6)
    monkeypatch.setattr(trainer_states, "_examine", slowly)
    assert [run.progress.step for run in load(tmp_path)] == [60]


@pytest.mark.parametrize("hung_first", [False, True])
def test_a_path_that_hangs_is_named_and_the_others_are_shown(tmp_path, monkeypatch, capfd, hung_first):
    def stat(path, *arguments, real=os.stat, **options):
        if str(path).endswith("/nfs"):
            released.wait()
        return real(path, *arguments, **options)

    released, paths = threading.Event(), [str(tree(tmp_path / "local", 1)), str(tmp_path / "nfs")]
    monkeypatch.setattr(scoping, "_PATIENCE_SECONDS", 0.3)
    monkeypatch.setattr(worker_pool, "_HUNG_SECONDS", 0.4)
    monkeypatch.setattr(os, "stat", stat)
    try:
        assert main(["ls", *(paths[::-1] if hung_first else paths)]) == 0
    finally:
        released.set()
    out, err = capfd.readouterr()
    assert ("6/1000" in out, "nfs: a read is not returning" in err) == (True, True)


def test_status_finds_the_live_run_among_many_newer_dead_ones(tmp_path, capfd):
    rows = [{**row, "time": time.time() - 400 - 300 * (9 - row["step"])} for row in writers.grpo_rows(9)]
    write(tmp_path / "slow/metrics.jsonl", writers.json_lines(rows), age_seconds=400)
    for index in range(200):
        write(tmp_path / f"r{index}/metrics.jsonl", writers.json_lines(writers.grpo_rows(3, seed=index)))
    assert main(["status", str(tmp_path)]) == 0
    assert capfd.readouterr().out.startswith("slow  live")


def test_status_looks_further_when_a_run_that_seemed_live_has_crashed(tmp_path, capfd):
    def slow_rows(seed):
        rows = writers.grpo_rows(9, seed=seed)
        return writers.json_lines(
            [{**row, "time": time.time() - 400 - 300 * (9 - row["step"])} for row in rows]
        )

    now = time.time()

    def write_at(name, data, seconds_ago):
        os.utime(write(tmp_path / name, data), (now - seconds_ago, now - seconds_ago))

    # The ages put the crashed run's metrics in an earlier batch than its console and the live run.
    for index in range(300):
        quiet_rows = writers.json_lines(writers.grpo_rows(3, seed=index))
        write_at(f"r{index}/metrics.jsonl", quiet_rows, 10.1 if index < 80 else 10.3)
    write_at("crashed/metrics.jsonl", slow_rows(1000), 10.2)
    date = time.strftime("%Y-%m-%dT%H:%M:%S")
    crash = f"slurmstepd: error: *** JOB 7 ON node1 CANCELLED AT {date} DUE TO TIME LIMIT ***\n"
    console = "".join(f"{row}\n" for row in writers.grpo_rows(9, seed=1000)) + crash
    write_at("crashed/train.log", console.encode(), 10.4)
    write_at("slow/metrics.jsonl", slow_rows(1001), 400)
    assert main(["status", str(tmp_path)]) == 0
    assert capfd.readouterr().out.startswith("slow  live")


def test_every_recent_log_is_polled_with_no_event_and_no_turn(tmp_path, monkeypatch):
    monkeypatch.setattr("grpotop.monitor.file_events.FileEvents.watch", lambda *_: None)
    monkeypatch.setattr(poll_rounds, "_ROTATED_PER_ROUND", 0)
    logs = [
        write(tmp_path / f"r{index}/metrics.jsonl", writers.json_lines(writers.grpo_rows(3, seed=index)))
        for index in range(60)
    ]
    with watching(tmp_path) as monitor:
        for log in logs:
            append(log, writers.json_lines(writers.grpo_rows(4, 4)))
        assert wait_for(lambda: [run.progress.step for run in monitor.snapshot.runs] == [4] * 60)


@pytest.mark.parametrize("name", ["{}.log", "{}/worker.log"])
def test_what_has_come_and_gone_leaves_room_for_a_new_run(tmp_path, monkeypatch, name):
    monkeypatch.setattr(search, "_MAX_FILES", 10)
    monkeypatch.setattr(search, "_MAX_FOLDERS", 6)
    scratch = tmp_path / "scratch"
    with watching(tmp_path) as monitor:
        for batch in range(5):
            files = [write(scratch / name.format(f"{batch}-{index}"), b"hello\n") for index in range(4)]
            wait_for(
                lambda files=files: all(file in monitor._collector.search.files.by_path for file in files)
            )
            shutil.rmtree(scratch)
            wait_for(lambda: not monitor._collector.search.files.by_path)
        write(tmp_path / "new/metrics.jsonl", writers.json_lines(writers.grpo_rows(5)))
        wait_for(lambda: monitor.snapshot.runs)
        assert monitor.snapshot.notices == ()
