import math
import os
import re
import shutil

import pytest

from grpotop.analysis.validation import trend_text, validation_score
from grpotop.cli import main
from tests import writers
from tests.driver import driving
from tests.support import load_one, run_of, write


def marks(run):
    return {one["step"]: one["marks"] for one in run["checkpoints"]}


def save(folder, rows, steps):
    for step in steps:
        write(folder / f"checkpoint-{step}/trainer_state.json", writers.trainer_state(rows[:step]))


def save_whole(folder, rows, step, *, age_seconds=0, weights=("model.safetensors",)):
    history = [row for row in rows if row["step"] <= step]
    checkpoint = folder / f"checkpoint-{step}"
    write(checkpoint / "trainer_state.json", writers.trainer_state(history), age_seconds=age_seconds)
    for name in ("optimizer.pt", "training_args.bin", *weights):
        write(checkpoint / name, b"data", age_seconds=age_seconds)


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
    assert ((code, name), "hacking_suspect began" in said) == (expected, True)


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


def test_one_that_is_far_older_than_the_launch_has_lasted_is_of_an_earlier_one(tmp_path, printed_json):
    rows = ({**row, "step_time": 10} for row in writers.grpo_rows(17))
    write(tmp_path / "metrics.jsonl", writers.json_lines(rows))
    for step, age_seconds in ((10, 90_000), (15, 0)):
        write(tmp_path / f"global_step_{step}/actor/model.pt", b"data", age_seconds=age_seconds)
    [run] = printed_json("checkpoints", tmp_path)["runs"]
    assert [one["stale"] for one in run["checkpoints"]] == [True, False]


def test_one_from_a_collapse_that_has_passed_is_not_the_best(tmp_path, best):
    rows = [{**row, "reward": 0} if 110 < row["step"] < 190 else row for row in writers.grpo_rows(300)]
    rows = validated(rows, {100: 0.9, 200: 0.9, 300: 0.6})
    for step in (150, 300):
        save_whole(tmp_path, rows, step)
    assert best(tmp_path)[:2] == (0, "checkpoint-300")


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


@pytest.mark.parametrize(("pause_seconds", "step", "guess"), [(300, 200, "a copy"), (9000, 50, "a relaunch")])
def test_a_slow_copy_is_told_from_a_relaunch_by_its_pace(tmp_path, pause_seconds, step, guess):
    rows = list(writers.grpo_rows(200))
    for saved, age_seconds in ((100, 600), (150, 300), (200, 0), (50, -pause_seconds)):
        save_whole(tmp_path, rows, saved, age_seconds=90_000 + age_seconds)
    run = load_one(tmp_path)
    assert (run.progress.step, guess in run.problems[0]) == (step, True)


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


def test_the_best_that_is_whole_and_still_exists(sweep, tmp_path, capfd):
    run = shutil.copytree(sweep / "twelve-checkpoints", tmp_path / "run")
    for folder in run.glob("checkpoint-*"):
        write(folder / "model.safetensors", b"weights")
    assert (main(["checkpoints", str(run), "--best"]), *capfd.readouterr()) == (
        0,
        f"{run}/checkpoint-100\n",
        "",
    )
    shutil.rmtree(run / "checkpoint-100")
    write(run / "checkpoint-130/model.safetensors", b"")
    write(run / "checkpoint-140/trainer_state.json", b'{"log_history": [{"st')
    main(["checkpoints", str(run)])
    text = capfd.readouterr().out
    assert "checkpoint-60 is the best" in text
    assert "ties with step 80. Step 100 scored 1.125 in validation, but is not on disk" in text
    assert not re.search("checkpoint-1[034]0", text)


def test_the_last_sound_one_is_marked_and_advised(tmp_path, printed_json):
    rows = [
        {**row, "loss": math.nan, "reward": 9} if row["step"] > 45 else row for row in writers.grpo_rows(60)
    ]
    save(tmp_path, rows, (20, 40, 60))
    [run] = printed_json("checkpoints", tmp_path)["runs"]
    assert (marks(run), run["best_by"]) == ({20: [], 40: ["best", "last_sound"], 60: []}, "reward")
    assert "Resume from checkpoint-40" in printed_json("check", tmp_path)["runs"][0]["findings"][0]["advice"]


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


def test_one_of_an_earlier_launch_gets_no_score(tmp_path, printed_json):
    rows = [{**row, "time": writers.START + 10**7} for row in writers.grpo_rows(60)]
    write(tmp_path / "metrics.jsonl", writers.json_lines(rows))
    write(tmp_path / "global_step_50/actor/weights", b"")
    write(tmp_path / "global_step_20/actor/weights", b"")
    os.utime(tmp_path / "global_step_50", (writers.START,) * 2)
    os.utime(tmp_path / "global_step_20", (writers.START + 10**7,) * 2)
    assert marks(printed_json("checkpoints", tmp_path)["runs"][0]) == {20: ["best"], 50: []}


def test_best_never_guesses_among_runs_or_from_nothing(sweep, tmp_path, capfd):
    write(tmp_path / "metrics.jsonl", writers.json_lines(writers.grpo_rows(5)))
    for path, cause in ((sweep / "grid", "takes one run"), (tmp_path, "No checkpoint")):
        code, (out, err) = main(["checkpoints", str(path), "--best"]), capfd.readouterr()
        assert (code, out, cause in err) == (2, "", True)


async def test_the_page_opens_on_the_best_and_copies_its_path(sweep):
    async with driving(sweep / "twelve-checkpoints") as app:
        await app.press("2 2")
        screen = await app.until(lambda: "▸checkpoint-100" in app.screen and "checkpoint-10 " in app.screen)
        assert re.search(r"eval_reward +0.5625 +1.125 +100 +0.9375 +rose", screen)
        assert (screen.count("◆"), screen.count("┴") > 8) == (12, True)
        await app.press("c")
        assert app.app.clipboard == str(sweep / "twelve-checkpoints/checkpoint-100")


async def test_the_overview_says_which_sets_it_shows(tmp_path):
    def log(name, **scores):
        data = {f"val-core/{key}/acc/mean@1": score for key, score in scores.items()}
        rows = ({"step": step, "data": {"critic/score/mean": step / 9, **data}} for step in range(1, 4))
        write(tmp_path / f"{name}.jsonl", writers.json_lines(rows))

    log("a", math=0.25, code=0.75)
    log("b", math=0.125)
    async with driving(tmp_path) as app:
        assert "eval: mean of 2 sets 0.5" in app.screen
        assert "eval: math a 0.25 b 0.125" in await app.press("8 a 1")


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


def test_only_guessed_scores_of_one_kind_are_averaged():
    scores = {"val/math_acc": [0.25], "val/code_acc": [0.75], "val/text/test_score": [9]}
    score = validation_score(run_of({"reward": [1], **scores}))
    assert (score.label, score.series.at(1)) == ("mean of 2 sets", 0.5)


@pytest.mark.parametrize(
    ("scores", "trend"),
    [([1.7] * 4 + [1], "too few to tell"), ([1.7] * 6 + [1], "fell"), ([1, 1.1] * 4, "within noise")],
)
def test_a_jump_among_few_evaluations_is_not_called_noise(scores, trend):
    assert trend_text(run_of({"eval_reward": scores}).metrics["eval_reward"]) == trend
