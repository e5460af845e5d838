from pathlib import Path

import pytest
from msgspec.structs import replace

from grpotop.analysis.checkpoints import last_before, score_checkpoint
from grpotop.analysis.validation import validation_score
from grpotop.model.run import Checkpoint
from tests.support import run_of


def test_the_last_before_a_step_is_of_this_launch_and_has_weights():
    usable = Checkpoint(10, Path("a"))
    others = (
        Checkpoint(20, Path("b"), is_stale=True),
        Checkpoint(30, Path("c"), has_weights=False),
        Checkpoint(40, Path("d")),
    )
    assert last_before(replace(run_of({"reward": [1]}), checkpoints=(usable, *others)), 40) == usable


@pytest.mark.parametrize(("step", "text"), [(10, "0.2"), (15, "~0.3"), (30, "~0.4"), (31, "")])
def test_a_score_is_estimated_only_within_one_interval_of_an_evaluation(step, text):
    run = run_of({"reward": [1] * 4, "eval_reward": [0.2, 0.4]}, every=10)
    assert score_checkpoint(Checkpoint(step, Path("a")), run, validation_score(run)).validation_text == text


@pytest.mark.parametrize(("step", "reward"), [(1, 3), (50, 50), (100, 98), (101, 98), (102, None)])
def test_the_reward_is_the_mean_of_the_rows_around_the_step(step, reward):
    run = run_of({"reward": range(1, 101)})
    assert score_checkpoint(Checkpoint(step, Path("a")), run, None).reward == reward
