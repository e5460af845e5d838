import os

import pytest

from grpotop.cli import main
from tests import writers
from tests.checkpoint_folders import save_whole


def validated(rows, scores):
    evaluations = [{"step": step, "eval_reward": score} for step, score in scores.items()]
    return sorted([*rows, *evaluations], key=lambda row: row["step"])


@pytest.fixture
def best(capfd):
    """Gives the exit code of `--best`, the name that it prints, and what it says besides."""

    def run(path):
        code = main(["checkpoints", str(path), "--best"])
        out, err = capfd.readouterr()
        return code, os.path.basename(out.strip()), err

    return run


@pytest.mark.parametrize(
    "left",
    [
        (),
        ("model-00001-of-00002.safetensors",),
        ("actor/model_world_size_2_rank_0.pt",),
        ("global_step20/mp_rank_00_model_states.pt",),
    ],
)
def test_one_that_cannot_be_loaded_is_not_the_best(tmp_path, best, left):
    rows = validated(writers.grpo_rows(60), {20: 0.9, 40: 0.6, 60: 0.5})
    save_whole(tmp_path, rows, 20, weights=left)
    save_whole(tmp_path, rows, 40, weights=[f"model-0000{n}-of-00002.safetensors" for n in (1, 2)])
    save_whole(tmp_path, rows, 60, weights=["adapter_model.safetensors"])
    assert best(tmp_path)[:2] == (0, "checkpoint-40")


def test_where_none_has_weights_all_are_ranked_and_that_is_said(sweep, best):
    code, name, said = best(sweep / "twelve-checkpoints")
    assert (code, name, "No checkpoint has weights" in said) == (0, "checkpoint-100", True)


def test_evaluations_between_saves_outweigh_the_training_reward(tmp_path, best):
    rows = validated(writers.grpo_rows(400), {step: 0.8 - step / 2000 for step in range(30, 400, 30)})
    for step in (100, 200, 300, 400):
        save_whole(tmp_path, rows, step)
    code, name, said = best(tmp_path)
    assert (code, name, "estimated" in said) == (0, "checkpoint-100", True)


@pytest.mark.parametrize(("saves", "expected"), [((50, 200), (0, "checkpoint-50")), ((150, 200), (2, ""))])
def test_a_hacked_checkpoint_is_never_the_best_whatever_it_scores(tmp_path, best, saves, expected):
    def hacked(row):
        gain = max(0, row["step"] - 80) / 100
        accuracy, length = 0.5 - gain / 3 + row["loss"] / 3, 0.1 + 2 * gain
        scores = {"rewards/accuracy/mean": accuracy, "rewards/style/mean": length}
        return {**row, **scores, "reward": accuracy + length}

    rows = validated(map(hacked, writers.grpo_rows(200)), {50: 0.6, 150: 1.7, 200: 2.6})
    for step in saves:
        save_whole(tmp_path, rows, step)
    code, name, said = best(tmp_path)
    assert ((code, name), "(reward hacked) had spoilt" in said) == (expected, True)


def test_honest_learning_before_a_late_hack_stays_sound(tmp_path, best):
    def hacked(row):
        gain = max(0, row["step"] - 800) / 200
        accuracy = 0.2 + 0.4 * min(1, row["step"] / 800) - 0.45 * gain + row["loss"]
        scores = {"rewards/accuracy/mean": accuracy, "rewards/style/mean": 2 * gain}
        return {**row, **scores, "reward": accuracy + 2 * gain}

    rows = list(map(hacked, writers.grpo_rows(1000)))
    for step in (300, 700, 900, 1000):
        save_whole(tmp_path, rows, step)
    assert best(tmp_path)[:2] == (0, "checkpoint-700")


@pytest.mark.parametrize(
    "scores",
    [
        {10: 0.3, 30: 0.3, 60: 0.5, 90: 0.7, 120: 0.7, 150: 0.4, 180: 0.2, 200: 0.1},
        {160: 0.7, 170: 0.6, 180: 0.4, 190: 0.2, 200: 0.1},
    ],
    ids=["it rose first", "only the last has a score"],
)
def test_the_checkpoint_from_before_validation_fell_is_the_best(tmp_path, best, scores):
    rows = validated(
        ({**row, "reward": row["step"] / 200 + row["loss"]} for row in writers.grpo_rows(200)), scores
    )
    for step in (100, 200):
        save_whole(tmp_path, rows, step)
    assert best(tmp_path)[:2] == (0, "checkpoint-100")


def test_one_from_a_collapse_that_has_passed_is_not_the_best(tmp_path, best):
    rows = [{**row, "reward": 0} if 110 < row["step"] < 190 else row for row in writers.grpo_rows(300)]
    rows = validated(rows, {100: 0.9, 200: 0.9, 300: 0.6})
    for step in (150, 300):
        save_whole(tmp_path, rows, step)
    assert best(tmp_path)[:2] == (0, "checkpoint-300")
