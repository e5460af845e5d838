"""Real processes that stand in for trainers."""

import os
import subprocess
import sys
import time
from contextlib import contextmanager

import psutil
import pytest
from msgspec.structs import replace

from grpotop.analysis.summary import most_relevant
from grpotop.jobs.endings.wording import plain_ending
from grpotop.jobs.processes import Processes
from grpotop.jobs.running import RunJobs
from grpotop.jobs.signs_of_life import SignsOfLife
from grpotop.jobs.state import judge_state
from grpotop.model.ending import Cause
from grpotop.model.run import State
from tests import writers
from tests.support import append, load, load_one, wait_for, watching, write

SCRIPT = """
import pathlib, sys
held = [open(name, "ab") for name in sys.argv[1:] if name.endswith(".jsonl")]
for line in sys.stdin:
    pathlib.Path(line.strip()).touch()
"""


@contextmanager
def trainer(folder, *arguments, stdout=subprocess.DEVNULL, name="train.py"):
    script = write(folder / name, SCRIPT.encode())
    command = [sys.executable, script, *arguments]
    with subprocess.Popen(
        command, cwd=folder, stdin=subprocess.PIPE, stdout=stdout, stderr=stdout
    ) as process:
        yield process
        process.kill()


def state_under(monitor, folder):
    return [run.progress.state for run in monitor.snapshot.runs if run.path.is_relative_to(folder)]


def test_a_redirected_job_is_found_from_anywhere_and_its_death_is_seen(tmp_path, monkeypatch):
    job, elsewhere = tmp_path / "job", tmp_path / "elsewhere"
    log = write(job / "nohup.out", writers.trl_console(writers.grpo_rows(5), 100))
    elsewhere.mkdir()
    monkeypatch.chdir(elsewhere)
    with log.open("ab") as stdout, trainer(job, stdout=stdout) as process, watching() as monitor:
        wait_for(lambda: state_under(monitor, job) == [State.LIVE])
        process.kill()  # And not collected: a zombie is dead too.
        wait_for(lambda: state_under(monitor, job) == [State.DIED])


def test_with_a_path_jobs_are_matched_and_add_no_runs(tmp_path):
    for name in ("mine/idle", "mine/going", "other"):
        write(tmp_path / name / "metrics.jsonl", writers.json_lines(writers.grpo_rows(5)), age_seconds=99)
    with (
        trainer(tmp_path, "other/metrics.jsonl"),
        trainer(tmp_path / "mine", "going/metrics.jsonl") as process,
        watching(tmp_path / "mine") as monitor,
    ):
        wait_for(lambda: state_under(monitor, tmp_path) == [State.LIVE, State.QUIET])
        assert most_relevant(monitor.snapshot.runs).name == "going"
        process.kill()
        wait_for(lambda: state_under(monitor, tmp_path) == [State.ENDED, State.QUIET])


def test_a_job_is_shown_by_its_output_dir_before_it_writes_anything(tmp_path):
    with trainer(tmp_path, "--output_dir=out") as process, watching(tmp_path) as monitor:
        wait_for(lambda: state_under(monitor, tmp_path / "out") == [State.LIVE])
        write(tmp_path / "out/checkpoint-5/trainer_state.json", writers.trainer_state(writers.grpo_rows(5)))
        wait_for(
            lambda: (
                [(run.progress.step, process.pid in run.pids) for run in monitor.snapshot.runs] == [(5, True)]
            )
        )


def test_a_job_that_shows_no_file_is_matched_by_its_working_folder(tmp_path):
    state = writers.trainer_state(writers.grpo_rows(5))
    write(tmp_path / "old/checkpoint-5/trainer_state.json", state, age_seconds=600)
    with trainer(tmp_path), watching(tmp_path) as monitor:
        write(tmp_path / "new/checkpoint-5/trainer_state.json", state, age_seconds=-2)
        wait_for(lambda: state_under(monitor, tmp_path) == [State.LIVE, State.QUIET])


def test_the_files_of_one_process_are_one_run(tmp_path):
    """Nothing else links these two: they lie apart, and have no step in common."""
    console = write(tmp_path / "logs/job.out", writers.trl_console(writers.grpo_rows(5), 100))
    write(tmp_path / "out/metrics.jsonl", writers.json_lines(writers.grpo_rows(9, 6)))
    with (
        console.open("ab") as stdout,
        trainer(tmp_path, "out/metrics.jsonl", stdout=stdout),
        watching(tmp_path) as monitor,
    ):
        assert wait_for(lambda: [len(run.sources) for run in monitor.snapshot.runs] == [2])


def test_a_worker_that_writes_nothing_belongs_to_its_jobs_run(tmp_path):
    log = write(tmp_path / "job.out", writers.trl_console(writers.grpo_rows(5), 100))
    with (
        log.open("ab") as stdout,
        trainer(tmp_path, stdout=stdout) as first,
        trainer(tmp_path) as second,
        watching(tmp_path) as monitor,
    ):
        assert wait_for(lambda: monitor.snapshot.runs[0].pids == {first.pid, second.pid})


def test_a_fresh_checkpoint_with_no_process_is_not_live(samples):
    assert load_one(samples / "rollout-env").progress.state is State.QUIET


@pytest.mark.parametrize(
    ("changes", "state"),
    [
        ({"process_started_at": 0, "updated_at": 9950}, State.LIVE),
        ({"process_started_at": 0, "updated_at": 9800}, State.STALLED),
        ({"process_started_at": 0, "updated_at": 9800, "longest_gap_seconds": 300}, State.LIVE),
        ({"process_started_at": 9700, "updated_at": 100}, State.LIVE),
        ({"process_started_at": 0, "process_ended_at": 9999, "updated_at": 9990}, State.DIED),
        ({"process_started_at": 0, "process_ended_at": 5000, "updated_at": 9990}, State.LIVE),
        ({"updated_at": 9900}, State.QUIET),
        ({"updated_at": 100, "finished": True}, State.FINISHED),
    ],
)
def test_states_at_ten_seconds_a_step(changes, state):
    usual = {"finished": False, "has_steps_left": True, "usual_gap_seconds": 10, "longest_gap_seconds": 12}
    signs = {name: value for name, value in changes.items() if not name.startswith("process_")}
    jobs = RunJobs(changes.get("process_started_at"), changes.get("process_ended_at"))
    assert judge_state(SignsOfLife(**{**usual, **signs}), jobs, now=10_000).state is state


def test_a_script_that_only_reads_a_run_does_not_make_it_live(tmp_path):
    write(tmp_path / "out/checkpoint-5/trainer_state.json", writers.trainer_state(writers.grpo_rows(5)))
    command = [
        sys.executable,
        write(tmp_path / "plot.py", b"print(flush=True); input()"),
        "--output_dir",
        "out",
    ]
    with subprocess.Popen(command, cwd=tmp_path, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        assert load_one(tmp_path).progress.state is State.QUIET
        process.kill()


def console_log(folder, last=5):
    return write(folder / "train.log", writers.trl_console(writers.grpo_rows(last), 100).removesuffix(b"\n"))


@pytest.mark.parametrize("other", ["vllm_serve.py", "helper.py"])
def test_a_server_that_holds_the_log_does_not_hide_a_death(tmp_path, other):
    with (
        console_log(tmp_path).open("ab") as log,
        trainer(tmp_path, stdout=log, name=other),
        trainer(tmp_path, stdout=log) as process,
        watching(tmp_path) as monitor,
    ):
        append(tmp_path / "train.log", writers.bar(6, 100).encode())
        wait_for(
            lambda: (
                monitor.snapshot.runs[0].progress.step == 6 and process.pid in monitor.snapshot.runs[0].pids
            )
        )
        process.kill()
        assert wait_for(lambda: monitor.snapshot.runs[0].ending).cause is Cause.UNKNOWN


def test_a_trainer_writes_what_its_tee_writes(tmp_path):
    log = console_log(tmp_path / "logs")
    os.utime(log, (0, time.time() - 9000))
    with subprocess.Popen(["tee", "-a", log], stdin=subprocess.PIPE, stdout=subprocess.DEVNULL) as tee:
        with trainer(tmp_path, stdout=tee.stdin) as process, watching(tmp_path) as monitor:
            wait_for(lambda: monitor.snapshot.runs[0].pids == {process.pid})
            process.kill()
            assert wait_for(lambda: state_under(monitor, tmp_path) == [State.DIED])
        tee.kill()


@pytest.mark.parametrize("name", ["push_to_hub.py", "tidy.py"])
def test_a_script_that_touches_an_old_run_does_not_claim_it(tmp_path, name):
    write(tmp_path / "out/metrics.jsonl", writers.json_lines(writers.grpo_rows(5)), age_seconds=9e6)
    with trainer(tmp_path, "--output_dir=out", "out/metrics.jsonl", name=name):
        assert [(run.progress.state, run.pids) for run in load(tmp_path)] == [(State.QUIET, frozenset())]


def test_a_trainer_started_on_a_finished_run_is_live(tmp_path):
    state = writers.trainer_state(writers.grpo_rows(5), max_steps=5)
    write(tmp_path / "out/checkpoint-5/trainer_state.json", state, age_seconds=9000)
    with trainer(tmp_path, "--output_dir", "out"):
        run = load_one(tmp_path)
    assert (run.progress.state, run.is_starting) == (State.LIVE, True)


def test_a_job_that_dies_before_it_writes_stays_listed(tmp_path):
    with trainer(tmp_path, "--output_dir=out") as process, watching(tmp_path) as monitor:
        wait_for(lambda: state_under(monitor, tmp_path) == [State.LIVE])
        process.kill()
        assert wait_for(lambda: state_under(monitor, tmp_path) == [State.DIED])


def test_a_pid_that_is_used_again_is_another_job(tmp_path, monkeypatch):
    with trainer(tmp_path):
        processes = Processes()
        processes.poll()
        [before] = processes.result
        monkeypatch.setattr(psutil.Process, "is_running", lambda process: False)
        monkeypatch.setattr(psutil.Process, "create_time", lambda process: time.time())
        processes.poll()
    assert before.key not in [job.key for job in processes.result]


def test_with_a_path_another_jobs_logs_are_not_read(tmp_path):
    write(tmp_path / "mine/metrics.jsonl", writers.json_lines(writers.grpo_rows(5)), age_seconds=99)
    table = write(tmp_path / "scores.csv", b"step,reward,reward\n1,1,2\n")
    with table.open("ab") as stdout, trainer(tmp_path, stdout=stdout), watching(tmp_path / "mine") as monitor:
        assert (monitor.snapshot.notices, table in monitor._collector.search.files.by_path) == ((), False)


def test_a_moving_evaluation_bar_is_no_stall(tmp_path):
    log = console_log(tmp_path)
    with watching(tmp_path) as monitor:
        append(log, b"\n\r 50%|#| 1/2 [00:01<00:01,  1.00s/it]\x1b[A")
        moved_at = wait_for(lambda: monitor._collector.search.files.by_path[log].result.bar_moved_at)
    signs = SignsOfLife(updated_at=moved_at - 500, usual_gap_seconds=1, bar_moved_at=moved_at)
    assert [judge_state(signs, RunJobs(1), moved_at + wait).state for wait in (5, 100)] == [
        State.LIVE,
        State.STALLED,
    ]


@pytest.mark.parametrize("ended_at", [None, 9999])
def test_a_trainer_that_is_only_nearby_cannot_stall_or_kill_a_silent_run(ended_at):
    signs = SignsOfLife(has_steps_left=True, updated_at=5000, usual_gap_seconds=10)
    jobs = RunJobs(1, ended_at, is_guess=True, is_trainer=True)
    assert judge_state(signs, jobs, now=10_000).state is State.QUIET


def test_a_traceback_alone_does_not_end_a_trainer_that_is_still_there():
    ending = replace(plain_ending(Cause.EXCEPTION, "KeyError"), is_certain=False)
    signs, jobs = SignsOfLife(updated_at=100, usual_gap_seconds=1, ending=ending), RunJobs(1, is_trainer=True)
    assert [judge_state(signs, jobs, now).state for now in (110, 200)] == [State.LIVE, State.DIED]


@pytest.mark.parametrize(
    ("checkpoints_only", "gap_hours", "silent_hours", "state"),
    [
        (True, 5, 0.1, State.LIVE),
        (True, 5, 1, State.QUIET),
        (False, 1, 1.1, State.LIVE),
        (False, 1, 2, State.QUIET),
    ],
)
def test_a_run_with_no_job_is_not_live_for_hours(checkpoints_only, gap_hours, silent_hours, state):
    signs = SignsOfLife(updated_at=1, usual_gap_seconds=3600 * gap_hours, checkpoints_only=checkpoints_only)
    assert judge_state(signs, RunJobs(), now=3600 * silent_hours).state is state


def test_a_trainer_whose_output_cannot_be_read_is_listed_while_it_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with trainer(tmp_path / "job") as process, watching() as monitor:
        [run] = wait_for(lambda: monitor.snapshot.runs)
        assert (run.name, run.progress.state) == ("train", State.LIVE)
        assert "tee train.log" in run.problems[0]
        assert load(write(tmp_path / "other/empty", b"").parent) == ()
        process.kill()
        wait_for(lambda: not monitor.snapshot.runs)
