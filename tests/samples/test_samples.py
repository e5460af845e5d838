"""Finding and reading one step's samples, in each trainer's shape."""

import shutil

import pytest

from grpotop.follow.on_demand import RunRequest
from grpotop.model.sample import SampleRequest
from grpotop.samples.page_loader import PageLoader
from tests import writers
from tests.support import append, load_one, write


def page_of(run, step=None, source=None):
    [page] = (source or PageLoader()).answer_now(RunRequest(run.key, SampleRequest((step,)), run, ()))
    return page


def test_wandbs_tables_serve_where_there_is_no_parquet(trl_runs):
    page = page_of(load_one(trl_runs / "a_full"), 5)
    assert (page.step, len(page.samples), page.path.suffix) == (5, 8, ".json")
    assert list(page.samples[0].rewards) == ["format_reward", "unit_test_reward", "accuracy_reward"]


def test_a_half_written_file_is_tried_again(samples, tmp_path):
    shutil.copytree(samples / "tiny-grpo", tmp_path / "run")
    run, source = load_one(tmp_path), PageLoader()
    path = tmp_path / "run/completions/completions_00040.parquet"
    whole = path.read_bytes()
    for damaged in (whole[:500], whole[:500] + whole[-8:]):
        path.write_bytes(damaged)
        page = page_of(run, None, source)
        assert (page.step, "step 40: the file is half written" in page.trouble) == (39, True)
    path.write_bytes(whole)
    assert page_of(run, None, source).step == 40


def test_a_half_written_file_prints_nothing_over_the_screen(samples, tmp_path, capfd):
    shutil.copytree(samples / "tiny-grpo", tmp_path / "run")
    path = tmp_path / "run/completions/completions_00040.parquet"
    path.write_bytes(path.read_bytes()[:500])
    assert (page_of(load_one(tmp_path), None, PageLoader()).step, capfd.readouterr().err) == (39, "")


def test_swifts_batches_are_followed(tmp_path):
    def batch(step):
        columns = {
            "prompt": ["p", "p"],
            "completion": ["a", "b"],
            "Format": [1, 0],
            "advantages": [0.7, -0.7],
        }
        return writers.json_lines([{"step": [str(step)] * 2, **columns}])

    run = load_one(write(tmp_path / "logging.jsonl", writers.json_lines(writers.grpo_rows(9))))
    path, source = write(tmp_path / "completions.jsonl", batch(0) + batch(5) + batch(10)[:30]), PageLoader()
    page = page_of(run, 4, source)
    assert (page.step, page.samples[1].rewards, page.samples[1].advantage) == (5, {"Format": 0}, -0.7)
    append(path, batch(10)[30:])
    assert page_of(run, None, source).step == 10
    path.write_bytes(batch(1) * 9 + batch(2))  # A relaunch, into the same file.
    assert page_of(run, None, source).step == 2


def test_verls_rollout_dumps_are_found_and_validation_is_not(tmp_path):
    write(tmp_path / "exp.jsonl", writers.json_lines([{"step": 3, "data": {"critic/score/mean": 0.5}}]))
    for folder in ("rollouts", "val_data"):
        row = {"input": "q", "output": folder, "gts": 4, "score": 1, "step": 3}
        write(tmp_path / folder / "3.jsonl", writers.json_lines([row]))
    [sample] = page_of(load_one(tmp_path)).samples
    assert (sample.prompt, sample.completion, sample.ground_truth) == ("q", "rollouts", "4")
    assert sample.rewards == {"score": 1}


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


def test_reasoning_and_tool_calls_read_as_turns(tmp_path):
    call = {"type": "function", "function": {"name": "add", "arguments": '{"a": 2}'}}
    completion = [
        {"role": "assistant", "reasoning_content": "I need a tool.", "content": "", "tool_calls": [call]},
        {"role": "tool", "name": "add", "content": "4"},
        {"role": "assistant", "content": "It is 4."},
    ]
    row = {"step": 1, "prompt": "system\nBe brief.\nuser\n2+2?", "completion": completion, "reward": 1}
    [sample] = page_of(load_one(write(tmp_path / "dump.jsonl", writers.json_lines([row])))).samples
    assert [turn.text for turn in sample.completion_turns] == ["I need a tool.", "add(a=2)", "4", "It is 4."]


def test_a_relaunch_hides_the_later_steps_of_the_old_one(tmp_path):
    def dump(step, text, age_seconds):
        row = {"input": "q", "output": text, "score": 1, "step": step}
        write(tmp_path / f"rollouts/{step}.jsonl", writers.json_lines([row]), age_seconds=age_seconds)

    write(tmp_path / "metrics.jsonl", writers.json_lines(writers.grpo_rows(2)))
    for step in range(1, 9):
        dump(step, *(("new", 0) if step <= 2 else ("old", 3600)))
    page = page_of(load_one(tmp_path))
    assert (page.step, page.samples[0].completion) == (2, "new")
