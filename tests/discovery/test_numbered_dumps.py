from tests import writers
from tests.support import load, write


def test_numbered_folders_that_have_logs_of_their_own_are_runs(tmp_path):
    for size in (32, 64):
        sample = {"step": 1, "prompt": "q", "completion": "a", "reward": 1}
        write(tmp_path / f"batch_{size}/completions.jsonl", writers.json_lines([sample]))
        write(
            tmp_path / f"batch_{size}/metrics.jsonl", writers.json_lines(writers.grpo_rows(size, seed=size))
        )
    assert sorted(run.progress.step for run in load(tmp_path)) == [32, 64]
