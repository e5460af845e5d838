"""When a run last advanced."""

from grpotop.model.run import State
from tests import writers
from tests.support import load_one, write


def test_a_copied_checkpoint_does_not_make_an_old_run_live(tmp_path):
    rows = list(writers.grpo_rows(25))
    write(tmp_path / "checkpoint-20/trainer_state.json", writers.trainer_state(rows[:20]))
    write(tmp_path / "runs/Dec31_12-05-01_node/events.out.tfevents.1.node", writers.tensorboard(rows))
    progress = load_one(tmp_path).progress
    assert (progress.state, progress.updated_at) == (State.QUIET, writers.START + 25)
