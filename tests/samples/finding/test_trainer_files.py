"""The files that a trainer's record names."""

import shutil

from grpotop.samples.page_loader import PageLoader
from tests import writers
from tests.samples.support import page_of
from tests.support import append, load_one, write


def test_wandbs_tables_serve_where_there_is_no_parquet(trl_runs):
    page = page_of(load_one(trl_runs / "a_full"), 5)
    assert (page.step, len(page.samples), page.path.suffix) == (5, 8, ".json")
    assert list(page.samples[0].rewards) == ["format_reward", "unit_test_reward", "accuracy_reward"]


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


def test_an_evaluations_batch_is_not_among_ms_swifts_samples(tmp_path, printed_json):
    def batch(step, prompt):
        return {
            "step": [str(step)] * 4,
            "prompt": [prompt] * 4,
            "completion": list("abcd"),
            "Tags": [1, 0] * 2,
        }

    rows = [*({**row, "train_speed(s/it)": 1} for row in writers.grpo_rows(2)), {"step": 3, "eval_reward": 1}]
    write(tmp_path / "logging.jsonl", writers.json_lines(rows))
    batches = [batch(1, "train"), batch(2, "train"), batch(2, "held out"), batch(3, "held out")]
    write(tmp_path / "completions.jsonl", writers.json_lines(batches))
    [run] = printed_json("samples", tmp_path)["runs"]
    assert [(one["step"], one["prompt"]) for one in run["samples"]] == [(1, "train")] * 4 + [(2, "train")] * 4


def test_only_the_detected_trainers_files_are_looked_for(samples, tmp_path):
    shutil.copytree(samples / "tiny-grpo/completions", tmp_path / "completions")
    write(tmp_path / "metrics.jsonl", writers.json_lines([{"step": 3, "data": {"critic/score/mean": 0.5}}]))
    row = {"input": "q", "output": "verl's own", "score": 1}
    write(tmp_path / "rollouts/3.jsonl", writers.json_lines([row]))
    [sample] = page_of(load_one(tmp_path)).samples
    assert sample.completion == "verl's own"
