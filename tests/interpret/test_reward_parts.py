"""Series that add up to the reward are its components."""

import numpy as np

from tests.support import run_of

SOLVED, TIDY, OTHER = np.random.default_rng(0).random((3, 60))


def test_a_weighted_sum_is_found_in_rounded_values_whatever_the_names():
    metrics = {"reward": SOLVED + 0.1 * TIDY, "solved": SOLVED, "tidy": TIDY, "other": OTHER}
    run = run_of({name: values.round(4) for name, values in metrics.items()})
    assert set(run.roles.components) == run.roles.guessed == {"solved", "tidy"}


def test_a_copy_of_the_reward_and_series_that_only_go_with_it_are_no_components():
    reward = SOLVED + TIDY + 0.2 * OTHER
    assert (
        run_of({"reward": reward, "in_percent": 100 * reward, "a": SOLVED, "b": TIDY}).roles.components == {}
    )


def test_a_baseline_and_an_advantage_are_no_components():
    assert run_of({"reward": SOLVED + TIDY, "baseline": SOLVED, "mean_adv": TIDY}).roles.components == {}
