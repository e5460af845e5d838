"""The curves that are derived from samples."""

import pytest

from grpotop.model.terms import Role
from tests import writers
from tests.samples.support import dumps, studied
from tests.support import write


def test_curves_fill_only_the_roles_that_the_log_leaves_empty(tmp_path):
    def sample_of(step, index, prose):
        is_right = index < 8 or index == 9
        return {"acc": int(is_right), "format": 0.5, "reward": is_right + 0.5}

    dumps(tmp_path / "rollouts", sample_of, steps=3)
    rows = ({"step": step, "data": {"critic/score/mean": 0.7}} for step in (1, 2, 3))
    run = studied(write(tmp_path / "exp.jsonl", writers.json_lines(rows)))
    assert run.roles.names[Role.REWARD] == "critic/score/mean"
    assert {name: run.metrics[metric].at(2) for name, metric in run.roles.components.items()} == {
        "acc": 9 / 32,
        "format": 0.5,
    }
    assert [run.series(role).at(2) for role in (Role.ALL_RIGHT, Role.MIXED, Role.ALL_WRONG)] == [
        2 / 8,
        1 / 8,
        5 / 8,
    ]


def test_one_stray_score_does_not_make_all_others_wrong(tmp_path):
    def sample_of(step, index, prose):
        return {"reward": 10 if (step, index) == (3, 0) else int(index % 4 > 0)}

    assert not studied(dumps(tmp_path, sample_of)).metrics["samples/all_wrong"].values.any()


@pytest.mark.parametrize(("answer", "reward", "curve"), [(7, 0.95, "all_wrong"), (8, 0.3, "all_right")])
def test_the_ground_truth_overrules_the_total(tmp_path, answer, reward, curve):
    def sample_of(step, index, prose):
        return {"output": f"<answer>{answer}</answer>", "ground_truth": "8", "reward": reward}

    assert studied(dumps(tmp_path, sample_of, steps=3)).metrics[f"samples/{curve}"].values.tolist() == [1] * 3
