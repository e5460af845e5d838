"""Samples in each trainer's shape."""

import pytest

from tests import writers
from tests.samples.support import page_of
from tests.support import append, load_one, write


def home_made(step, reward):
    return {"question": "q", "response": f"a{step}", "reward": reward, "num_tokens": 7}


def nemo_rl(step, reward):
    return {"content": [["q", f"a{step}"]], "rewards": [reward], "input_lengths": [7], "idx": 0}


def prime_rl(step, reward):
    messages = [{"role": "user", "content": "q"}, {"role": "assistant", "content": f"a{step}"}]
    rewards = {"correct": {"score": reward / 2, "weight": 2}}
    return {"traces": [{"nodes": [{"message": one} for one in messages], "rewards": rewards}]}


@pytest.mark.parametrize(
    ("name", "row_of"),
    [
        ("dumps/step_{}.jsonl", home_made),
        ("step_{}/rollouts.jsonl", home_made),
        ("all.jsonl", lambda step, reward: {**home_made(step, reward), "iteration": step}),
        ("train_data_step{}.jsonl", nemo_rl),
        ("rollouts/step_{}/traces.jsonl", prime_rl),
    ],
)
def test_dumps_alone_are_a_run(tmp_path, name, row_of):
    for step in (1, 2, 10):
        path = tmp_path / name.format(step)
        path.parent.mkdir(parents=True, exist_ok=True)
        append(path, writers.json_lines([row_of(step, 1), row_of(step, 0)]))
    run = load_one(tmp_path)
    page = page_of(run, 2)
    assert (run.progress.step, page.step, page.computed_advantages) == (10, 2, True)
    assert [(one.prompt, one.completion, one.reward) for one in page.samples] == [
        ("q", "a2", 1),
        ("q", "a2", 0),
    ]
    assert [one.advantage for one in page.samples] == pytest.approx([0.707, -0.707], abs=0.001)
    assert not {"num_tokens", "input_lengths", "idx"} & set(page.samples[0].rewards)


def test_tinkers_summaries_have_rewards_and_what_the_environment_logs(tmp_path):
    write(tmp_path / "metrics.jsonl", writers.json_lines([{"step": 4, "env/all/reward/total": 0.5}]))
    turn = {"metrics": {"correct": 1}, "logs": {"response": "four"}}
    row = {"iteration": 4, "group_idx": 0, "traj_idx": 0, "total_reward": 0.9, "steps": [turn]}
    write(tmp_path / "iteration_000004/train_rollout_summaries.jsonl", writers.json_lines([row]))
    [sample] = page_of(load_one(tmp_path)).samples
    assert (sample.reward, sample.rewards["correct"], "four" in sample.completion) == (0.9, 1, True)
