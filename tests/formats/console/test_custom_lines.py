"""Consoles with no trainer's own lines: home-made ones, and records of several lines."""

import json
import math

import pytest

from grpotop.model.run import State
from grpotop.model.terms import Role
from tests import writers
from tests.support import append, load_one, points, read, wait_for, watching, write

ROWS = [{"step": step, "loss": -step / 8, "reward": step / 4, "grad_norm": 0.5} for step in range(1, 7)]
REWARDS = [(row["step"], row["reward"]) for row in ROWS]
LINES = {
    "[Step {step}/500] loss={loss} reward_avg={reward} eta=1:02:03": ("reward_avg", 500),
    "[run_a]  {step}/500 | loss={loss} | reward={reward}": ("reward", 500),
    "Epoch:[1/1]({step}/500), Actor Loss: {loss}, Mean Reward: {reward}, LR: 1e-06": ("Mean Reward", 500),
    "step {step} | loss {loss} | reward {reward} | 12.5 tok/s": ("reward", None),
    "2026-01-01 10:00:00,123 - train - INFO - Iter {step}: reward: {reward} (std: 0.1)": ("reward", None),
    "[GRPO] 🚀 Update {step} of 500  time=3.2s reward=tensor({reward}, device='cuda:0')": ("reward", 500),
    "[{step}/500] reward={reward} acc=45.0% tokens=1,234 | sample: step 9 gave a loss: 3.5 of it": (
        "reward",
        500,
    ),
    'INFO:root:{{"step": {step}, "reward": {reward}, "kl": 0.1}}': ("reward", None),
    "Epoch 1/3 | Step {step}/500 | reward {reward} | kl 0.1": ("reward", None),
    "[step 000{step}] rewards=[{reward}, {reward}] loss={loss}": ("rewards", None),
    "Training:  1%|#  | {step}/500 [00:10<01:00,  1.20it/s, loss={loss}, reward={reward}]": ("reward", 500),
    "--- Step {step}/500 ---\n  Loss: {loss}\n  Reward: {reward}\n": ("Reward", 500),
    "INFO - Epoch {step} complete:\nINFO -   Avg Reward: {reward}\nINFO -   Avg KL: 0.1": (
        "Avg Reward",
        None,
    ),
}


@pytest.mark.parametrize("line", LINES)
def test_a_marker_and_pairs(line):
    log = read(writers.home_made(ROWS, line))
    assert (points(log.metrics[LINES[line][0]]), log.settings.get("max_steps")) == (REWARDS, LINES[line][1])


NOISE = [
    "Step 1: cost = 5, price = 7\nStep 2: cost = 6, price = 9\nStep 3: cost = 1, price = 2",
    "Step 1: Total loss = 500\nStep 2: Total loss = 200\nStep 3: Total loss = 20",
    "INFO 01-01 10:00:00 metrics.py:1] Avg prompt throughput: 12.5 tokens/s, Running: 3 reqs",
    "Processed prompts:  50%|#  | 4/8 [00:01<00:01, 3.2it/s, est. speed input: 90.5 toks/s]",
    "step=1 reward=0.25 done=0\nstep=2 reward=0.75 done=0\nstep=3 reward=9.5 done=1",
    "I would guess that at step 99 reward=9.5 and loss=9.5",
]


@pytest.mark.parametrize("noise", NOISE)
def test_engines_models_and_episodes_stay_out(noise):
    assert read(writers.home_made(ROWS, noise)).metrics == {}
    log = read(writers.home_made(ROWS, "[Step {step}/9] loss={loss} reward={reward}\n" + noise))
    assert (set(log.metrics), points(log.metrics["reward"]), log.restarts) == (
        {"loss", "reward"},
        REWARDS,
        (),
    )


def test_one_line_is_not_yet_trusted():
    assert (read(writers.home_made(ROWS[:1])).metrics, read(writers.home_made(ROWS[:2])[:-1]).last_step) == (
        {},
        2,
    )


def test_evaluation_lines_keep_to_themselves():
    log = read(writers.home_made(ROWS) + b"[Eval] step 6: reward=0.125 acc=0.5\n")
    assert (points(log.metrics["reward"]), points(log.metrics["eval_reward"])) == (REWARDS, [(6, 0.125)])


def test_steps_that_start_over_with_each_epoch_add_up():
    text = "".join(
        f"Epoch:[{epoch}/3]({step}/4), Reward: 0.5, KL: 0.1\n" for epoch in (1, 2) for step in range(1, 5)
    )
    log = read(text.encode())
    assert (log.rows.steps.tolist(), log.settings, log.restarts) == (list(range(1, 9)), {"max_steps": 12}, ())


def test_a_trainers_own_rows_replace_a_scripts_lines():
    log = read(
        writers.home_made(ROWS, "step {step}: score=0.5") + writers.trl_console(writers.grpo_rows(3), 9)
    )
    assert ("score" in log.metrics, log.last_step) == (False, 3)


@pytest.mark.parametrize(
    ("trainer", "written", "limit"),
    [
        ("EasyR1", writers.easy_r1_console, None),
        ("NeMo-RL", lambda rows: writers.nemo_rl_console(rows, 4), 16),
        ("AReaL", writers.areal_console, 1160),
        ("SkyRL", writers.sky_rl_console, None),
    ],
)
def test_records_of_several_lines(tmp_path, trainer, written, limit):
    run = load_one(write(tmp_path / "train.log", written(ROWS)))
    assert (run.roles.trainer, points(run.series(Role.REWARD)), run.progress.max_steps) == (
        trainer,
        REWARDS,
        limit,
    )
    assert (run.problems, read(written(ROWS[:1])).last_step) == ((), 1)


def test_nested_names_and_sections():
    metrics = read(writers.easy_r1_console(ROWS)).metrics
    assert set(metrics) == {"actor/grad_norm", "actor/kl_loss", "reward/overall", "timing_s/step"}
    assert math.isnan(metrics["actor/kl_loss"].at(1))
    metrics = read(writers.nemo_rl_console(ROWS)).metrics
    assert (metrics["validation/Accuracy"].at(6), metrics["timing/generation"].at(6)) == (0.3047, 32.82)


def test_lines_are_followed_live_to_a_crash(tmp_path):
    path = write(tmp_path / "train.log", writers.home_made(ROWS[:3]))
    crash = b'Traceback (most recent call last):\n  File "train.py", line 1, in <module>\nKeyError: 1\n'
    with watching(tmp_path) as monitor:
        append(path, crash + writers.home_made(ROWS[3:]))
        wait_for(lambda: monitor.snapshot.runs[0].progress.step == 6)
        assert monitor.snapshot.runs[0].ending is None
        append(path, crash)
        wait_for(lambda: monitor.snapshot.runs[0].progress.state is State.DIED)


def test_a_bar_that_is_labelled_with_a_fraction():
    line = "[1/2] Training:  1%|#  | {step}/500 [00:10<01:00,  1.20it/s, loss={loss}, reward={reward}]\n"
    assert points(read("".join(line.format(**row) for row in ROWS).encode()).metrics["reward"]) == REWARDS


def test_percentages_and_fractions_become_shares():
    text = "".join(f"[Step {step}/9] reward=0.5 accuracy=45% solved=3/8\n" for step in (1, 2, 3))
    log = read(text.encode())
    assert (log.metrics["accuracy"].at(3), log.metrics["solved"].at(3)) == (0.45, 0.375)


def test_a_mean_reward_that_recurs_with_no_step_is_counted():
    lines = [f"2026-03-02 10:00:00.1 | INFO | rl:run:8 - avg_reward: 0.{n}, avg_len: 61\n" for n in (1, 2, 3)]
    log = read("".join(lines).encode())
    assert (points(log.metrics["avg_reward"]), log.steps_inferred) == ([(1, 0.1), (2, 0.2), (3, 0.3)], True)


def test_such_lines_take_the_steps_of_lines_that_come_just_as_often():
    log = read(
        "".join(f"mean reward: 0.{n}\nTrain step {5 * n} loss: 0.{n}1\n" for n in (1, 2, 3, 4)).encode()
    )
    assert (points(log.metrics["mean reward"])[-1], log.steps_inferred) == ((20, 0.4), False)


def test_the_rewards_of_single_samples_are_no_rows():
    assert not read(b"reward: 1.0, answer: 42\n" * 30).metrics


JSON_ROWS = [{"epoch": 1, "kl": 0.1, "parts": {"format": row["reward"]}, **row} for row in ROWS]


def indented(rows, **options):
    return "".join(json.dumps(row, indent=2, **options) + "\n" for row in rows)


@pytest.mark.parametrize(
    "text",
    [
        indented(JSON_ROWS),
        indented(JSON_ROWS, sort_keys=True),
        indented(JSON_ROWS, sort_keys=True).replace("\n", "\r\n"),
        "".join(f"INFO metrics: {indented([row], sort_keys=True)}other output\n" for row in JSON_ROWS),
        "".join(f"[rank0]: {line}\n" for line in indented(JSON_ROWS, sort_keys=True).splitlines()),
        "".join(f"[rank0]: {line}\n[rank1]: {line}\n" for line in indented(JSON_ROWS).splitlines()),
        "".join(f"INFO metrics {json.dumps(row, sort_keys=True)}\n" for row in JSON_ROWS),
        "```json\n" + indented([{"global_step": 6, "log_history": JSON_ROWS}], sort_keys=True) + "```\n",
    ],
    ids=[
        "step in the middle",
        "step last",
        "CRLF",
        "after a label",
        "with prefixes",
        "two ranks",
        "one line",
        "a pasted state",
    ],
)
def test_the_step_of_printed_json_may_be_any_member(text):
    data = f"Starting\n{text}".encode()
    for cuts in ((), range(0, len(data), 7)):
        metrics = read(data, cuts).metrics
        assert points(metrics["reward"]) == points(metrics["parts/format"]) == REWARDS


def test_indented_json_with_no_step_belongs_to_the_header_above_it():
    text = "".join(f"Step {row['step']}/9\n" + indented([writers.without_step(row)]) for row in JSON_ROWS)
    assert points(read(text.encode()).metrics["reward"]) == REWARDS


def test_damaged_json_gives_no_value_to_another_step():
    text = indented(ROWS, sort_keys=True).replace('"reward": 0.75,', '"reward": 0.75 oops')
    assert points(read(f"Starting\n{text}".encode()).metrics["reward"]) == REWARDS[:2] + REWARDS[3:]


def test_the_step_of_printed_json_may_start_over_in_each_epoch():
    rows = [{"reward": 0.5, "step": step, "epoch": epoch} for epoch in (1, 2) for step in (1, 2, 3)]
    assert read(f"Starting\n{indented(rows)}".encode()).metrics["reward"].steps.tolist() == [1, 2, 3, 4, 5, 6]


def test_indented_json_with_no_step_and_no_header_is_counted():
    data = ("Starting\n" + indented({"avg_reward": row["reward"]} for row in ROWS)).encode()
    for cuts in ((), range(0, len(data), 7)):
        assert points(read(data, cuts).metrics["avg_reward"]) == REWARDS
