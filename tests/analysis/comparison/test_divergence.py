"""Where two runs diverge, and how one stands against the other."""

import numpy as np
import pytest
from msgspec.structs import replace

from grpotop.analysis.comparison.differences import differences, standing_text
from grpotop.analysis.comparison.divergence import divergences
from tests import writers
from tests.support import run_of


def healthy(steps, seed, *, every=1, **changes):
    rows = list(writers.grpo_rows(steps, seed=seed))[every - 1 :: every]
    metrics = {name: np.array([row[name] for row in rows]) for name in writers.without_step(rows[0])}
    changed = {name: change(metrics[name]) for name, change in changes.items()}
    return run_of(metrics | changed, every=every)


def diverged(run, other):
    return [(divergence.metric, divergence.step) for divergence in divergences(run, other)]


@pytest.mark.parametrize("steps", [10, 40, 200, 2000])
def test_seeds_with_no_true_difference_rarely_diverge(steps):
    assert sum(bool(diverged(healthy(steps, seed), healthy(steps, seed + 50))) for seed in range(40)) <= 1


def test_a_schedule_diverges_at_its_first_step_and_a_noisy_metric_where_its_change_began():
    changed = healthy(
        200,
        seed=2,
        learning_rate=lambda rates: np.where(np.arange(200) >= 1, 0.8 * rates, rates),
        entropy=lambda values: values - 0.4 * (np.arange(200) >= 99),
    )
    assert diverged(healthy(500, seed=1), changed) == [("learning_rate", 2), ("entropy", 100)]


def test_runs_that_log_at_different_intervals_are_compared_at_the_same_steps():
    assert diverged(healthy(400, seed=1), healthy(400, seed=2, every=10)) == []


def test_a_metric_that_turns_to_nan_parts_there():
    broken = healthy(50, seed=2, loss=lambda values: np.where(np.arange(50) >= 29, np.nan, values))
    assert diverged(healthy(50, seed=1), broken) == [("loss", 30)]


def test_unknown_settings_are_not_said_to_be_the_same():
    assert "others may differ" in differences(healthy(20, seed=1), healthy(20, seed=2)).settings_remark


def test_a_run_stands_against_the_baseline_at_its_own_step():
    baseline = healthy(2000, seed=1)
    standing = standing_text(healthy(40, seed=2), baseline)
    assert standing.startswith("too noisy to tell")
    assert standing.endswith("at steps 36-40")
    assert standing_text(healthy(40, seed=2, reward=lambda values: values - 0.3), baseline).startswith(
        "behind"
    )
    assert standing_text(healthy(3, seed=2), baseline).startswith("too early to tell")


def test_rewards_with_other_weights_or_validation_sets_get_no_verdict():
    def weighted(*weights):
        return replace(healthy(40, seed=1), settings={"learning_rate": 1e-6, "reward_weights": weights})

    assert "cannot be compared" in standing_text(weighted(2, 1), weighted(1, 1))
    easy, hard = (run_of({f"val-core/{name}/acc/mean@1": [0.5] * 20}) for name in ("gsm8k", "aime"))
    assert standing_text(easy, hard).startswith("it has other validation sets")


def test_a_reward_that_has_gone_nan_is_not_ahead():
    ruined = run_of({"reward": [0.9] * 30 + [np.nan] * 3})
    assert standing_text(ruined, run_of({"reward": [0.1] * 40})) == "its reward is not finite at step 33"


def test_a_few_rows_are_not_said_to_be_alike():
    found = differences(run_of({"reward": [0.1] * 7}), run_of({"reward": [0.9] * 7}))
    assert "too few rows" in found.diverged_heading
