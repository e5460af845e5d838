import pytest

from grpotop.analysis.summary import outcome_text
from grpotop.model.ending import Cause
from grpotop.model.run import State
from tests import writers
from tests.support import load_one, read, write

SUMMARY = "{'train_runtime': 60.0, 'train_steps_per_second': 0.1, 'train_loss': 0.76, 'epoch': 1.0}\n"
FINISHED = writers.trl_console(writers.grpo_rows(8), 8).decode() + SUMMARY


def crash(function="train"):
    return (
        'Traceback (most recent call last):\n  File "/job/train.py", line 9, in <module>\n'
        f'  File "/venv/site-packages/trl/trainer/grpo_trainer.py", line 7, in {function}\nKeyError: 1\n'
    )


def run_after_first_stage(folder, text):
    return load_one(write(folder / "train.log", (FINISHED + text).encode()))


@pytest.mark.parametrize(
    "second_stage",
    [
        writers.bar(0, 500) + crash(),
        writers.bar(0, 8) + writers.bar(2, 8) + crash(),
        "  Total optimization steps = 500\n" + crash(),
        "{'actor_rollout_ref': {'rollout': {'n': 8}}}\n" + crash(),
        crash("__init__"),
    ],
)
def test_a_stage_that_dies_before_its_first_row_is_not_hidden_by_a_finished_one(tmp_path, second_stage):
    run = run_after_first_stage(tmp_path, second_stage)
    assert (run.progress.state, run.ending.cause) == (State.DIED, Cause.EXCEPTION)
    assert [launch.has_rows for launch in run.launches] == [True, False]
    assert outcome_text(run) == "died before its first step: " + run.ending.summary


@pytest.mark.parametrize(
    "afterwards",
    [
        crash("push_to_hub"),
        writers.bar(0, 50) + writers.bar(50, 50) + "\n" + crash("push_to_hub"),
        "\rWriting shards: 50%|#| 1/2 [00:01<00:01, 1.0it/s]" + crash("save_model"),
    ],
)
def test_a_crash_in_tidying_up_leaves_a_run_finished(tmp_path, afterwards):
    run = run_after_first_stage(tmp_path, afterwards)
    assert (run.progress.state, run.ending) == (State.FINISHED, None)


def test_an_error_at_the_first_stages_exit_is_not_the_seconds(tmp_path):
    assert run_after_first_stage(tmp_path, crash("push_to_hub") + writers.bar(0, 500) + "\n").ending is None


def test_a_stage_that_has_logged_a_row_is_an_ordinary_launch():
    log = read(FINISHED.encode() + writers.trl_console(writers.grpo_rows(3, seed=5), 500))
    assert ([launch.has_rows for launch in log.launches], log.last_step) == ([True, True], 3)


def test_another_trainers_phrases_mean_nothing_once_the_trainer_is_known():
    log = read(
        writers.verl_console(writers.grpo_rows(3)) + b"Training completes!\nTotal optimization steps = 3\n"
    )
    assert (log.finished, log.settings) == (False, {})
