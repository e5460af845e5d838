"""A run is dated by its last step, whatever its console prints after that."""

import json
import time

import pytest

from grpotop.cli import main
from grpotop.model.run import State
from tests import writers
from tests.jobs.test_endings import training
from tests.jobs.test_slurm import job_8
from tests.support import append, load_one, wait_for, watching, write

VLLM = "INFO %m-%d %H:%M:%S [shm_broadcast.py:466] No available shared memory broadcast block found"


def warnings(seconds, *, line=VLLM, zone_hours=0):
    """One a minute, up to now."""
    moments = (time.time() - ago + 3600 * zone_hours for ago in range(seconds, -1, -60))
    return "".join(f"\n{time.strftime(line, time.gmtime(moment))}" for moment in moments).encode() + b"\n"


def age_of(path):
    return time.time() - load_one(path).progress.updated_at


@pytest.mark.parametrize(
    "line", [VLLM, "[%Y-%m-%d %H:%M:%S,123] waiting", "(Worker pid=7) %Y-%m-%dT%H:%M:%SZ idle"]
)
@pytest.mark.parametrize("zone_hours", [0, 5.5, -8])
def test_the_times_in_later_lines_date_the_step_in_any_zone(tmp_path, line, zone_hours):
    log = write(tmp_path / "train.log", training() + warnings(30 * 3600, line=line, zone_hours=zone_hours))
    assert age_of(log) == pytest.approx(30 * 3600, abs=30)


def test_times_that_are_no_clocks_date_nothing(tmp_path):
    log = write(tmp_path / "train.log", training() + warnings(600, line="Meet at %H:%M:%S", zone_hours=0.125))
    assert age_of(log) < 30


def test_another_log_of_the_same_step_dates_lines_with_no_times(tmp_path):
    write(tmp_path / "train.log", training() + b"\nstill waiting\n" * 9)
    write(
        tmp_path / "tb/events.out.tfevents.1",
        writers.tensorboard(writers.grpo_rows(6), start=time.time() - 900),
    )
    assert age_of(tmp_path) > 600


def test_lines_that_come_while_it_is_watched_do_not_make_it_younger(tmp_path):
    log = write(tmp_path / "train.log", training() + b"\n", age_seconds=900)
    with watching(log) as monitor:
        [before] = monitor.snapshot.runs
        append(log, b"still waiting\n")
        wait_for(lambda: monitor.snapshot.runs[0] is not before)
        assert monitor.snapshot.runs[0].progress.updated_at == before.progress.updated_at


@pytest.mark.parametrize("command", ["check", "ls", "status", "--once"])
def test_much_output_with_no_times_puts_a_live_run_in_doubt(tmp_path, capfd, command):
    log = write(tmp_path / "train.log", training() + b"\nstill waiting\n" * 500)
    main([command, str(log)])
    assert "may have hung" in capfd.readouterr().out


def test_a_job_that_prints_as_much_at_every_step_is_not_in_doubt(tmp_path):
    noise = "a completion\n" * 500
    console = writers.trl_console(writers.grpo_rows(6), 100, noise=noise) + noise.encode()
    progress = load_one(write(tmp_path / "train.log", console)).progress
    assert (progress.state, progress.may_have_hung) == (State.LIVE, False)


def test_the_next_step_ends_the_doubt(tmp_path):
    log = write(tmp_path / "train.log", training() + b"\nstill waiting\n" * 500)
    with watching(log) as monitor:
        assert monitor.snapshot.runs[0].progress.may_have_hung
        append(log, writers.bar(7, 100).encode() + b"\n")
        wait_for(lambda: not monitor.snapshot.runs[0].progress.may_have_hung)
        assert monitor.snapshot.runs[0].progress.state is State.LIVE


def test_a_hung_job_that_talks_is_stalled_and_fails_a_check(tmp_path, squeue, capfd):
    squeue(job_8("RUNNING", age=2000))
    write(tmp_path / "logs/grpo-8.out", training() + warnings(600))
    assert main(["check", "--json", "--fail-on", "warning"]) == 1
    [run] = json.loads(capfd.readouterr().out)["runs"]
    assert (run["state"], run["findings"][0]["kind"]) == ("stalled", "stalled")


def test_an_evaluation_that_moves_among_the_warnings_is_live(tmp_path, squeue):
    squeue(job_8("RUNNING", age=2000))
    write(
        tmp_path / "logs/grpo-8.out", training() + warnings(600) + writers.bar(3, 40).encode() + warnings(0)
    )
    assert load_one().progress.state is State.LIVE


@pytest.mark.parametrize(("tokens_a_second", "state"), [(4312.0, State.LIVE), (0.0, State.STALLED)])
def test_a_sampler_that_is_generating_puts_a_stall_off(tmp_path, squeue, tokens_a_second, state):
    squeue(job_8("RUNNING", age=2000))
    line = f"INFO %m-%d %H:%M:%S Avg prompt throughput: 9.0, Avg generation throughput: {tokens_a_second}"
    write(tmp_path / "logs/grpo-8.out", training() + warnings(600, line=line))
    assert load_one().progress.state is state


def test_a_relaunch_that_appends_to_the_log_has_time_to_start(tmp_path, squeue):
    squeue(job_8("RUNNING", age=630))
    loading = warnings(600, line="INFO %m-%d %H:%M:%S Reading weights")
    write(tmp_path / "logs/grpo-8.out", training(90) + loading)
    assert load_one().progress.state is State.LIVE
