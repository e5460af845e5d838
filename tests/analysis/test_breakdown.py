import pytest

from grpotop.analysis.breakdown import breakdown
from tests.support import load, load_one


def test_shares_of_the_gain(samples):
    parts = breakdown(load_one(samples / "triton-kernels"), 0, 206).parts
    assert (parts[0].name, round(parts[0].share, 2)) == ("reward_code_runs", 0.46)
    assert sum(part.share for part in parts) == pytest.approx(1, abs=1e-4)


def test_components_that_do_not_add_up_get_no_shares(samples):
    found = breakdown(load_one(samples / "tiny-grpo"), 0, 40)
    assert "do not add up" in found.remarks[0]
    assert {(part.weight, part.share) for part in found.parts} == {(0.5, None), (1, None), (2, None)}


def test_known_weights_are_shown_where_a_reward_is_sometimes_none(sweep):
    truth, shown = {"format_reward": 1, "unit_test_reward": 0.5, "accuracy_reward": 2}, 0
    for run in load(sweep / "grid"):
        for part in breakdown(run, 0, 60).parts:
            assert part.weight in (None, truth[part.name])
            shown += part.weight is not None
    assert shown >= 36


def test_a_total_that_stays_within_its_noise_is_not_shared_out(samples):
    found = breakdown(load_one(samples / "negotiation"), 0, 60)
    assert "not moved beyond its noise" in found.remarks[0]
    assert {part.share for part in found.parts} == {None}
