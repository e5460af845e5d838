import time

import pytest

from grpotop.model.run import State
from tests import writers
from tests.support import load_one, write


def test_the_pace_and_the_eta_come_from_the_rows_times(tmp_path):
    start = time.time() - 300
    rows = ({**row, "time": start + 10 * row["step"], "max_steps": 100} for row in writers.grpo_rows(30))
    progress = load_one(write(tmp_path / "metrics.jsonl", writers.json_lines(rows))).progress
    assert (progress.seconds_per_step, progress.eta_seconds) == pytest.approx((10, 700))


@pytest.mark.parametrize(("last", "state"), [(30, State.QUIET), (99, State.FINISHED)])
def test_wandbs_clean_exit_is_believed_only_near_the_last_step(tmp_path, last, state):
    """verl reports exit code 0 from a destructor, which also runs when it crashes."""
    limit = writers.field(2, b"trainer.total_training_steps") + writers.field(16, b"100")
    rows = [writers.wandb_history({"critic/score/mean": 0.5, "_step": step}) for step in range(1, last + 1)]
    config, clean_exit = writers.field(5, writers.field(1, limit)), writers.field(18, b"")
    path = write(tmp_path / "run.wandb", writers.wandb_blocks([config, *rows, clean_exit]), age_seconds=9000)
    assert load_one(path).progress.state is state


@pytest.mark.parametrize(("mode", "limit"), [("separate_async", 30), ("sync", 120)])
def test_verls_limit_counts_steps_and_not_updates(tmp_path, mode, limit):
    config = {
        "actor_rollout_ref": {"actor": {"optim": {"total_training_steps": 120}}},
        "trainer": {
            "use_v1": True,
            "v1": {"trainer_mode": mode, "separate_async": {"parameter_sync_step": 4}},
        },
    }
    rows = [{"config": config}, *({"step": step, "critic/score/mean": 0.5} for step in (1, 2))]
    assert load_one(write(tmp_path / "log.jsonl", writers.json_lines(rows))).progress.max_steps == limit
