import pytest
from msgspec.structs import replace

from grpotop.analysis.timing import timing, tokens_a_second
from grpotop.model.series import Series
from tests import writers
from tests.analysis.timed_runs import verl_log
from tests.support import load_one, run_of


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


def test_phases_that_run_at_once_are_said_to():
    times = timing(
        run_of(
            {"actor/pg_loss": [1], "timing_s/gen": [9], "timing_s/update_actor": [9], "timing_s/step": [10]}
        )
    )
    assert (times.overlaps, times.shares(0, 1)["generation"]) == (True, 0.5)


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


def test_a_validation_is_shared_among_the_steps_that_its_row_stands_for():
    """Ten rows stand for 100 steps of 10 s, and one validation takes as long as all of them."""
    metrics = {"completions/mean_length": [9] * 10, "step_time": [10] * 10, "eval_runtime": [0] * 9 + [1000]}
    assert timing(run_of(metrics, every=10)).shares(0, 100)["validation"] == pytest.approx(0.5)
