import json
import re
from statistics import mean, stdev

import pytest

from grpotop.cli import main
from grpotop.config import config_path
from tests import writers
from tests.support import write


def test_compare_agrees_with_an_independent_computation(sweep, printed_json):
    means = {}
    for path in sweep.glob("grid/*/checkpoint-60/trainer_state.json"):
        rate, beta = map(float, re.match(r"lr(.*)_beta(.*)_seed", path.parents[1].name).groups())
        rows = json.loads(path.read_bytes())["log_history"]
        rewards = [row["reward"] for row in rows if "reward" in row and row["step"] >= 55]
        means.setdefault((rate, beta), []).append(mean(rewards))
    groups = {
        tuple(one["settings"].values()): one for one in printed_json("compare", sweep / "grid")["groups"]
    }
    assert list(groups) == sorted(means, key=lambda key: -mean(means[key]))
    for key, group in groups.items():
        assert (group["mean"], group["spread"]) == pytest.approx((mean(means[key]), stdev(means[key])))
        assert (group["first_step"], group["step"], len(group["runs"])) == (55, 60, 3)
    assert (groups[0.002, 0]["within_noise"], groups[0.0001, 0.04]["within_noise"]) == (True, False)


def test_runs_with_no_reward_are_ranked_by_validation_or_named(tmp_path, capfd):
    def compared(name, **metrics):
        write(
            tmp_path / f"{name}.jsonl", writers.json_lines({"step": step, **metrics} for step in range(1, 10))
        )
        assert main(["compare", str(tmp_path)]) == 0
        return capfd.readouterr().out

    assert "By eval at step 9" in compared("a", loss=1, val_accuracy=0.5)
    text = compared("b", loss=1, episode_reward=0.5)
    assert "The measure is episode_reward, guessed from its name." in text
    assert "a (no reward was recognised)" in text


def test_the_users_own_settings_are_read_and_a_secret_is_not(tmp_path, printed_json, capfd):
    for name, rank in (("a", 8), ("b", 16)):
        header = {
            "grpotop": 1,
            "settings": {"learning_rate": 1, "my": {"rank": rank}, "dataset": f"s3://me:pw@{name}"},
        }
        write(tmp_path / name / "grpotop.jsonl", writers.json_lines([header, *writers.grpo_rows(5)]))
    write(config_path(), b'settings = ["my.rank"]')
    assert {"my.rank": 8, "dataset": "s3://me:***@a"} in [
        one["settings"] for one in printed_json("compare", tmp_path)["groups"]
    ]
    write(config_path(), b'settings = ["hub_token"]')
    assert (main(["compare", str(tmp_path)]), "credential" in capfd.readouterr().err) == (2, True)


def test_two_runs_get_their_differences_in_the_order_given(sweep, printed_json):
    paths = [sweep / "grid" / f"lr{rate}_beta0.04_seed1" for rate in ("0.002", "0.0001")]
    found = printed_json("compare", "--json", *paths)["differences"]
    assert found["settings"] == {"learning_rate": [0.002, 0.0001]}
    assert found["parted"][0] == {"metric": "learning_rate", "step": 1}
