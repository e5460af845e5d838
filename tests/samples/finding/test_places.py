"""Where dumps may lie, in relation to a run's logs."""

import pytest

from tests import writers
from tests.samples.support import dumps, page_of, studied
from tests.support import load_one, write


def test_verls_rollout_dumps_are_found_and_validation_is_not(tmp_path):
    write(tmp_path / "exp.jsonl", writers.json_lines([{"step": 3, "data": {"critic/score/mean": 0.5}}]))
    for folder in ("rollouts", "val_data"):
        row = {"input": "q", "output": folder, "gts": 4, "score": 1, "step": 3}
        write(tmp_path / folder / "3.jsonl", writers.json_lines([row]))
    [sample] = page_of(load_one(tmp_path)).samples
    assert (sample.prompt, sample.completion, sample.ground_truth) == ("q", "rollouts", "4")
    assert sample.rewards == {"score": 1}


@pytest.mark.parametrize("settings", [{"trainer": {"rollout_data_dir": "rollouts"}}, {}])
def test_dumps_in_the_folder_that_verl_was_started_in_are_its_own(tmp_path, settings):
    rows = [{"step": step, "data": {"critic/score/mean": step / 20}} for step in range(1, 21)]
    write(tmp_path / "logs/project/experiment.jsonl", writers.json_lines([{"config": settings}, *rows]))
    dumps(tmp_path / "rollouts", lambda *_: {})
    run = studied(tmp_path)
    assert (run.roles.trainer, len(run.samples.steps)) == ("verl", 20)
