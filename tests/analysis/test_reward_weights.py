import numpy as np
import pytest

from grpotop.analysis.reward_weights import reward_weights
from tests.support import load_one, run_of


def test_least_squares_finds_weights_but_none_for_a_dead_component(samples):
    run = load_one(samples / "negotiation")
    weights = reward_weights(run).by_name
    assert weights.pop("successful_no_deal_reward_func") is None
    assert sorted(weights.values()) == pytest.approx([0.001, 0.001, 0.01, 5], rel=1e-3)


@pytest.mark.parametrize(
    ("logged", "expected"), [((3, 0.5), {"a": 3, "b": 0.5, "c": 7}), ((1, 1), {"a": 1, "b": 1, "c": None})]
)
def test_the_settings_weights_are_used_only_if_they_reproduce_the_total(logged, expected):
    a, b = np.random.default_rng(0).random((2, 3))
    metrics = {"reward": logged[0] * a + logged[1] * b, "rewards/a": a, "rewards/b": b, "rewards/c": 0 * a}
    assert reward_weights(run_of(metrics, settings={"reward_weights": (7, 0.5, 3)})).by_name == expected
