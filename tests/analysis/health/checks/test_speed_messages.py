import numpy as np
import pytest

from grpotop.analysis.health import examine
from grpotop.model.finding import Kind
from tests.analysis.timed_runs import verl_log
from tests.support import load_one, run_of


def slowdowns(run):
    return [one.message for one in examine(run).findings if one.kind is Kind.SLOWDOWN]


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


def test_ms_swifts_mean_since_launch_is_not_a_steps_time():
    seconds = np.repeat([20, 60], [120, 80])
    mean_so_far = seconds.cumsum() / np.arange(1, 201)
    run = run_of({"reward": [1] * 200, "train_speed(s/it)": mean_so_far, "step_time": seconds})
    assert slowdowns(run)[0].startswith("A step went from 20 s to 60 s")


@pytest.mark.parametrize("is_inside", [False, True])
def test_a_costly_validation_is_noted_whether_or_not_the_steps_timer_has_it(tmp_path, is_inside):
    run = load_one(verl_log(tmp_path, 1000, is_inside=is_inside))
    assert slowdowns(run) == [
        "Validation took 25% of the run's time. At step 30 it took 16m, as long as 10 steps"
    ]
