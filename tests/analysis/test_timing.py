import re
from dataclasses import replace

import numpy as np
import pytest

from grpotop.analysis.health import examine
from grpotop.analysis.progress import RecentGaps, recent_gaps
from grpotop.analysis.timing import timing, tokens_a_second
from grpotop.model.finding import Kind
from grpotop.model.series import Series
from tests import writers
from tests.driver import driving
from tests.support import load_one, run_of, write


def verl_log(folder, validation_seconds, *, is_inside):
    def row(step):
        timers = {"gen": 60, "generate_sequences": 55, "old_log_prob": 10, "update_actor": 25, "step": 100}
        if step == 30:
            timers.update(testing=validation_seconds, step=100 + validation_seconds * is_inside)
        return {
            "step": step,
            "data": {"critic/score/mean": 0.5, **{f"timing_s/{k}": v for k, v in timers.items()}},
        }

    return write(folder / "exp.jsonl", writers.json_lines(map(row, range(1, 31))))


def slowdowns(run):
    return [one.message for one in examine(run).findings if one.kind is Kind.SLOWDOWN]


@pytest.mark.parametrize("is_inside", [False, True])
def test_nothing_is_counted_twice(tmp_path, is_inside):
    run = load_one(verl_log(tmp_path, 1000, is_inside=is_inside))
    expected = {
        "generation": 1800,
        "validation": 1000,
        "update": 750,
        "log-probabilities": 300,
        "unaccounted": 150,
    }
    assert timing(run).shares(0, 30) == pytest.approx(
        {name: seconds / 4000 for name, seconds in expected.items()}
    )
    assert slowdowns(run) == [
        "Validation took 25% of the run's time. At step 30 it took 16m, as long as 10 steps"
    ]


def test_phases_that_run_at_once_are_said_to():
    times = timing(
        run_of(
            {"actor/pg_loss": [1], "timing_s/gen": [9], "timing_s/update_actor": [9], "timing_s/step": [10]}
        )
    )
    assert (times.overlaps, times.shares(0, 1)["generation"]) == (True, 0.5)


async def test_a_forks_own_timer_is_named_if_it_fits_the_gap(tmp_path):
    timers = {"gen": 50, "generate_sequences": 45, "second_try": 30, "update_actor": 20, "step": 100}
    row = {"actor/pg_loss": 1, **{f"timing_s/{name}": seconds for name, seconds in timers.items()}}
    write(tmp_path / "a.jsonl", writers.json_lines({"step": step, **row} for step in range(1, 4)))
    async with driving(tmp_path) as app:
        screen = await app.press("9 9")
    assert "unaccounted 30%" in screen
    assert re.search(r"no known phase, which may overlap: timing_s/second_try 30% *\n", screen)


def test_validation_alone_is_no_share_of_anything():
    assert timing(run_of({"eval_reward": [1], "frac_reward_zero_std": [0], "eval_runtime": [9]})).phases == {}


def test_tokens_may_be_a_running_total():
    def speeds(name, tokens):
        metrics = {name: tokens, "step_time": [2] * len(tokens), "timing_s/step": [2] * len(tokens)}
        return set(tokens_a_second(run_of(metrics)).values)

    assert speeds("num_tokens", [100, 200, 300, 400]) == {50}
    assert speeds("num_tokens", [100, 200, 300, 100, 200]) == {50}  # A resumed run counts from 0 again.
    assert speeds("perf/total_num_tokens", [100] * 4) == {50}


def test_time_between_the_timed_steps_is_unaccounted():
    run = run_of({"actor/pg_loss": [1] * 9, "timing_s/gen": [10] * 9, "timing_s/step": [10] * 9})
    steps = run.metrics["timing_s/gen"].steps
    run = replace(run, clock=Series(steps, writers.START + 40.0 * steps))
    assert timing(run).shares(0, 9) == {"unaccounted": 0.75, "generation": 0.25}


@pytest.mark.parametrize(
    ("late_length", "words"), [(400, "completions explain it"), (200, "do not explain it")]
)
def test_a_lasting_rise_is_noted(late_length, words):
    metrics = {"step_time": [10] * 50 + [20] * 50, "completions/mean_length": [200] * 50 + [late_length] * 50}
    [message] = slowdowns(run_of(metrics))
    assert (message.startswith("A step went from 10 s to 20 s"), words in message) == (True, True)


@pytest.mark.parametrize(
    "seconds",
    [[300] + [10] * 99, [10] * 97 + [200, 10, 10], [10] * 40 + [30] * 20 + [10] * 40, [30, 1, 1, 1] * 25],
    ids=["warm-up", "one pause", "recovered", "generates every fourth"],
)
def test_what_is_no_slowdown(seconds):
    assert slowdowns(run_of({"reward": np.ones(100), "step_time": seconds})) == []


async def test_the_page_gives_the_shares_in_one_line(tmp_path, samples):
    async with driving(verl_log(tmp_path, 0, is_inside=False)) as app:
        assert "generation 60% · update 25% · log-probabilities 10% · unaccounted 5%" in await app.press(
            "9 9"
        )
    async with driving(samples / "steps") as app:
        assert "Tokens a second" in await app.press("9 9")


@pytest.mark.parametrize(("rows_since", "seconds"), [(1, 10), (4, 2)])
def test_a_relaunch_keeps_the_old_pace_until_it_shows_its_own(rows_since, seconds):
    times = np.append(10.0 * np.arange(20), 9000 + 2.0 * np.arange(rows_since))
    assert recent_gaps(Series(np.arange(1, len(times) + 1), times), (21,)) == RecentGaps(seconds, seconds)


def test_a_validation_is_shared_among_the_steps_that_its_row_stands_for():
    """Ten rows stand for 100 steps of 10 s, and one validation takes as long as all of them."""
    metrics = {"completions/mean_length": [9] * 10, "step_time": [10] * 10, "eval_runtime": [0] * 9 + [1000]}
    assert timing(run_of(metrics, every=10)).shares(0, 100)["validation"] == pytest.approx(0.5)


def test_ms_swifts_mean_since_launch_is_not_a_steps_time():
    seconds = np.repeat([20, 60], [120, 80])
    mean_so_far = seconds.cumsum() / np.arange(1, 201)
    run = run_of({"reward": [1] * 200, "train_speed(s/it)": mean_so_far, "step_time": seconds})
    assert slowdowns(run)[0].startswith("A step went from 20 s to 60 s")
