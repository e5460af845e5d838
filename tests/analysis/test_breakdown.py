import numpy as np
import pytest

from grpotop.analysis.breakdown import breakdown
from grpotop.analysis.reward_weights import reward_weights
from grpotop.interpret.lengths import Cap, length_cap
from tests.support import load, load_one, run_of


def test_shares_of_the_gain(samples):
    parts = breakdown(load_one(samples / "triton-kernels"), 0, 206).parts
    assert (parts[0].name, round(parts[0].share, 2)) == ("reward_code_runs", 0.46)
    assert sum(part.share for part in parts) == pytest.approx(1, abs=1e-4)


def test_least_squares_finds_weights_but_none_for_a_dead_component(samples):
    run = load_one(samples / "negotiation")
    weights = reward_weights(run).by_name
    assert weights.pop("successful_no_deal_reward_func") is None
    assert sorted(weights.values()) == pytest.approx([0.001, 0.001, 0.01, 5], rel=1e-3)
    found = breakdown(run, 0, 60)
    assert "not moved beyond its noise" in found.remarks[0]
    assert {part.share for part in found.parts} == {None}


def test_components_that_do_not_add_up_get_no_shares(samples):
    found = breakdown(load_one(samples / "tiny-grpo"), 0, 40)
    assert "do not add up" in found.remarks[0]
    assert {(part.weight, part.share) for part in found.parts} == {(0.5, None), (1, None), (2, None)}


@pytest.mark.parametrize(
    ("logged", "expected"), [((3, 0.5), {"a": 3, "b": 0.5, "c": 7}), ((1, 1), {"a": 1, "b": 1, "c": None})]
)
def test_the_settings_weights_are_used_only_if_they_reproduce_the_total(logged, expected):
    a, b = np.random.default_rng(0).random((2, 3))
    metrics = {"reward": logged[0] * a + logged[1] * b, "rewards/a": a, "rewards/b": b, "rewards/c": 0 * a}
    assert reward_weights(run_of(metrics, settings={"reward_weights": (7, 0.5, 3)})).by_name == expected


def test_the_length_cap(samples):
    assert length_cap(load_one(samples / "icrm")) == Cap(1536, inferred=True)
    assert length_cap(load_one(samples / "tiny-grpo")) == Cap(24, inferred=False)
    assert (
        length_cap(run_of({"completions/max_length": [90, 97, 99], "completions/clipped_ratio": [0, 0, 0]}))
        is None
    )


def test_known_weights_are_shown_where_a_reward_is_sometimes_none(sweep):
    truth, shown = {"format_reward": 1, "unit_test_reward": 0.5, "accuracy_reward": 2}, 0
    for run in load(sweep / "grid"):
        for part in breakdown(run, 0, 60).parts:
            assert part.weight in (None, truth[part.name])
            shown += part.weight is not None
    assert shown >= 36
