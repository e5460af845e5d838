"""Which launch a checkpoint is of. `tests/samples/finding` asks the same of dumps."""

from grpotop.discovery.checkpoints.listing import checkpoints_of
from tests import writers
from tests.checkpoint_folders import save_whole
from tests.support import load_one, write


def staleness(path):
    checkpoints = checkpoints_of(load_one(path), ())
    return {str(checkpoint.path.relative_to(path)): checkpoint.is_stale for checkpoint in checkpoints}


def test_a_resumed_job_keeps_the_checkpoints_of_its_first_folder(tmp_path):
    def launch(name, rows, saves):
        rows = [{**row, "train_speed(s/it)": 1} for row in rows]
        write(tmp_path / name / "logging.jsonl", writers.json_lines(rows))
        for step in saves:
            write(tmp_path / name / f"checkpoint-{step}/latest_checkpointed_iteration.txt", b"1")

    launch("v0-20260101-100000", writers.grpo_rows(47), saves=(20, 30, 40))
    launch("v1-20260101-110000", writers.grpo_rows(45, 21, seed=1), saves=(40,))
    assert staleness(tmp_path) == {
        "v0-20260101-100000/checkpoint-20": False,
        "v0-20260101-100000/checkpoint-30": True,
        "v1-20260101-110000/checkpoint-40": False,
    }


def test_a_checkpoint_that_a_resume_has_not_reached_again_is_stale(tmp_path):
    first_launch = list(writers.grpo_rows(45))
    save_whole(tmp_path, first_launch, 20, age_seconds=20)
    write(tmp_path / "checkpoint-40/latest_checkpointed_iteration.txt", b"40")
    write(tmp_path / "logging.jsonl", writers.json_lines([*first_launch, *writers.grpo_rows(30, 21, seed=1)]))
    assert staleness(tmp_path) == {"checkpoint-20": False, "checkpoint-40": True}
