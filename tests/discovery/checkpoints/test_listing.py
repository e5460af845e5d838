import os

import pytest

from tests import writers
from tests.checkpoint_folders import marks, save_whole
from tests.support import load_one, write

LAYOUTS = {
    "ms-swift on Megatron": (
        "v0/logging.jsonl",
        "train_speed(s/it) reward",
        {},
        "v0/checkpoint-{}/latest_checkpointed_iteration.txt v0/checkpoint-{}/iter_0000020/__0_0.distcp",
    ),
    "NeMo-RL": (
        "logs/exp_001/metrics.jsonl",
        "gen_kl_error reward",
        {},
        "results/grpo/step_{}/training_info.json results/grpo/step_{}/policy/weights/model/shard.safetensors",
    ),
    "prime-rl": (
        "run/metrics.jsonl",
        "train/agg/all/math/reward/mean",
        {},
        "run/checkpoints/step_{}/trainer/__0_0.distcp run/rollouts/step_{}/rank_0.bin",
    ),
    "open-instruct": (
        "logs/run.jsonl",
        "objective/verifiable_reward",
        {"output_dir": "output/run"},
        "output/run_checkpoints/step_{}/.checkpoint_complete "
        "output/run_checkpoints/step_{}/model.safetensors",
    ),
    "OpenRLHF's weights": (
        "train.jsonl",
        "rollout/reward_mean",
        {},
        "ckpt/checkpoints_ppo_ray/global_step{}_hf/model.safetensors",
    ),
    "OpenRLHF's state": (
        "train.jsonl",
        "rollout/reward_mean",
        {"ckpt_path": "saved"},
        "saved/_actor/global_step{}/mp_rank_00_model_states.pt",
    ),
    "SkyRL": (
        "train.jsonl",
        "reward/avg_raw_reward",
        {"trainer": {"ckpt_path": "saved"}},
        "saved/global_step_{}/policy/model_world_size_1_rank_0.pt",
    ),
    "AReaL": (
        "logs/me/gsm8k/trial0/main.jsonl",
        "ppo_actor/task_reward/avg",
        {},
        "checkpoints/me/gsm8k/trial0/default/epoch0epochstep{0}globalstep{0}/model.safetensors",
    ),
    "ART": (
        "models/agent/history.jsonl",
        "train/reward_std_dev train/reward",
        {},
        "models/agent/checkpoints/{:04}/adapter_model.safetensors",
    ),
}


@pytest.mark.parametrize(("log", "metrics", "settings", "files"), LAYOUTS.values(), ids=LAYOUTS)
def test_each_trainers_checkpoints_are_found(tmp_path, printed_json, log, metrics, settings, files):
    rows = [{"step": step, **dict.fromkeys(metrics.split(), step / 50)} for step in range(45)]
    write(tmp_path / log, writers.json_lines([{"config": settings}, *rows]))
    for step in (20, 40):
        for file in files.split():
            write(tmp_path / file.format(step), b"data")
    [run] = printed_json("checkpoints", tmp_path)["runs"]
    assert [(one["step"], one["weights"], one["marks"]) for one in run["checkpoints"]] == [
        (20, True, []),
        (40, True, ["best"]),
    ]


def test_what_verl_leaves_of_a_checkpoint_and_a_folder_of_other_things_are_not_listed(tmp_path, printed_json):
    write(tmp_path / "metrics.jsonl", writers.json_lines(writers.grpo_rows(30)))
    for file in ("global_step_10/data.pt", "global_step_10/transfer_queue/0.pt", "step_15/plot.png"):
        write(tmp_path / file, b"data")
    write(tmp_path / "global_step_20/actor/model.pt", b"data")
    assert marks(printed_json("checkpoints", tmp_path)["runs"][0]) == {20: ["best"]}


@pytest.mark.parametrize("name", ["global_step_{}", "iter_{:07}"])
def test_a_trainers_note_says_which_are_whole(tmp_path, printed_json, name):
    rows = (
        {
            "step": step,
            "data": {"critic/score/mean": 0.5, "val-core/a/acc/mean@1": a, "val-core/b/acc/mean@1": b},
        }
        for step, a, b in ((10, 0.9, 0.9), (20, 0.2, 0.8), (30, 0.4, 0.2), (40, 1, 1))
    )
    log = write(tmp_path / "project/exp.jsonl", writers.json_lines(rows))
    folder = tmp_path / "checkpoints/project/exp"
    write(folder / name.format(10) / "data.pt", b"")
    for step in (20, 30, 40):
        write(folder / name.format(step) / "actor/weights", b"")
    write(folder / "latest_checkpointed_iteration.txt", b"30")
    [run] = printed_json("checkpoints", log)["runs"]
    assert (marks(run), run["checkpoints"][0]["eval"]) == ({20: ["best"], 30: []}, 0.5)


def test_one_that_is_far_older_than_the_launch_has_lasted_is_of_an_earlier_one(tmp_path, printed_json):
    rows = ({**row, "step_time": 10} for row in writers.grpo_rows(17))
    write(tmp_path / "metrics.jsonl", writers.json_lines(rows))
    for step, age_seconds in ((10, 90_000), (15, 0)):
        write(tmp_path / f"global_step_{step}/actor/model.pt", b"data", age_seconds=age_seconds)
    [run] = printed_json("checkpoints", tmp_path)["runs"]
    assert [one["stale"] for one in run["checkpoints"]] == [True, False]


def test_a_checkpoint_with_another_history_is_of_an_earlier_launch(tmp_path, printed_json):
    for step in (50, 100):
        save_whole(tmp_path, list(writers.grpo_rows(100, seed=1)), step, age_seconds=9000 - step)
    for step in (40, 80):
        save_whole(tmp_path, list(writers.grpo_rows(80, seed=2)), step)
    [run] = printed_json("checkpoints", tmp_path)["runs"]
    assert {one["step"]: one["stale"] for one in run["checkpoints"]} == {
        40: False,
        50: True,
        80: False,
        100: True,
    }


def test_with_no_history_the_order_of_saving_shows_an_earlier_launch(tmp_path, printed_json):
    write(tmp_path / "metrics.jsonl", writers.json_lines(writers.grpo_rows(80)))
    for step, age_seconds in ((40, 900), (50, 90_000), (80, 0)):
        write(tmp_path / f"global_step_{step}/actor/model.pt", b"data", age_seconds=age_seconds)
    [run] = printed_json("checkpoints", tmp_path)["runs"]
    assert [one["step"] for one in run["checkpoints"] if one["stale"]] == [50]


def test_one_of_an_earlier_launch_gets_no_score(tmp_path, printed_json):
    rows = [{**row, "time": writers.START + 10**7} for row in writers.grpo_rows(60)]
    write(tmp_path / "metrics.jsonl", writers.json_lines(rows))
    write(tmp_path / "global_step_50/actor/weights", b"")
    write(tmp_path / "global_step_20/actor/weights", b"")
    os.utime(tmp_path / "global_step_50", (writers.START,) * 2)
    os.utime(tmp_path / "global_step_20", (writers.START + 10**7,) * 2)
    assert marks(printed_json("checkpoints", tmp_path)["runs"][0]) == {20: ["best"], 50: []}


@pytest.mark.parametrize(("pause_seconds", "step", "guess"), [(300, 200, "a copy"), (9000, 50, "a relaunch")])
def test_a_slow_copy_is_told_from_a_relaunch_by_its_pace(tmp_path, pause_seconds, step, guess):
    rows = list(writers.grpo_rows(200))
    for saved, age_seconds in ((100, 600), (150, 300), (200, 0), (50, -pause_seconds)):
        save_whole(tmp_path, rows, saved, age_seconds=90_000 + age_seconds)
    run = load_one(tmp_path)
    assert (run.progress.step, guess in run.problems[0]) == (step, True)


def test_another_runs_checkpoints_are_not_offered(tmp_path, printed_json):
    for name in ("mine", "theirs"):
        write(tmp_path / f"{name}.jsonl", writers.json_lines(writers.grpo_rows(30)))
    write(tmp_path / "checkpoints/project/theirs/global_step_20/actor/weights", b"")
    assert marks(printed_json("checkpoints", tmp_path / "mine.jsonl")["runs"][0]) == {}
    assert marks(printed_json("checkpoints", tmp_path / "theirs.jsonl")["runs"][0]) == {20: ["best"]}


@pytest.mark.parametrize(("latest", "listed"), [(20, [20]), (90, [])])
def test_a_lone_folder_is_taken_unless_it_got_further_than_the_run(tmp_path, printed_json, latest, listed):
    write(tmp_path / "train.jsonl", writers.json_lines(writers.grpo_rows(30)))
    folder = tmp_path / "checkpoints/project/experiment"
    write(folder / "global_step_20/actor/weights", b"")
    write(folder / "latest_checkpointed_iteration.txt", b"%d" % latest)
    assert list(marks(printed_json("checkpoints", tmp_path / "train.jsonl")["runs"][0])) == listed
