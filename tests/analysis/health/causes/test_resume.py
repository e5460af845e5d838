from pathlib import Path

import numpy as np

from grpotop.analysis.relaunches import Relaunch, relaunches
from grpotop.model.run import Checkpoint
from tests import writers
from tests.analysis.health.causes.support import NO_CAUSE, assert_diagnosed, health_of
from tests.analysis.health.synthetic import BASE, NOISE, ROWS, T
from tests.samples.support import studied
from tests.support import write

REWARD = 0.2 + 0.7 * T + 0.03 * NOISE
KL = 0.2 * T


def resumed(folder, after):
    """Write a run that reaches step 210, and is then resumed from step 200 with the rows of `after`."""
    rows = [{"step": step, "reward": REWARD[step - 1], "kl": KL[step - 1]} for step in range(1, 211)]
    rows += [{"step": step, **after(step)} for step in range(201, ROWS)]
    rows = [{name: np.array(value).item() for name, value in row.items()} for row in rows]
    return studied(write(folder / "metrics.jsonl", writers.json_lines(rows)))


def test_a_resume_that_goes_on_where_it_was_is_not_blamed(tmp_path):
    run = resumed(tmp_path, lambda step: {"reward": REWARD[step], "kl": KL[step]})
    assert relaunches(run) == [Relaunch(201, {})]
    assert_diagnosed(run.health, NO_CAUSE)


def test_a_resume_that_starts_afresh_has_lost_its_weights(tmp_path):
    run = resumed(tmp_path, lambda step: {"reward": REWARD[step - 201], "kl": KL[step - 201]})
    assert_diagnosed(run.health, "resume, shown, from step 201.*did not load the trained weights.*KL .* to 0")


def test_a_reset_kl_alone_may_be_a_new_reference(tmp_path):
    run = resumed(tmp_path, lambda step: {"reward": REWARD[step], "kl": KL[step - 201]})
    assert_diagnosed(run.health, "resume, likely.*or made them the reference")


def checkpoints_with(old, new):
    return (Checkpoint(200, Path("checkpoint-200"), settings=old), Checkpoint(300, Path("b"), settings=new))


def test_a_changed_setting_is_quoted_and_takes_the_blame_for_what_began_with_it():
    is_after = np.arange(ROWS) >= 200
    metrics = {"reward": np.where(is_after, 0.05, REWARD), "entropy": np.where(is_after, 4, 0.5)}
    checkpoints = checkpoints_with({"temperature": 1.0}, {"temperature": 2.5})
    health = health_of(metrics, checkpoints=checkpoints)
    assert_diagnosed(health, "resume, likely, from step 201.*changed temperature from 1(.0)? to 2.5")
    assert health.concerns == health.diagnoses


def test_a_change_that_did_no_harm_is_not_blamed():
    checkpoints = checkpoints_with({"temperature": 1.0}, {"temperature": 0.9})
    assert_diagnosed(health_of(BASE, checkpoints=checkpoints), NO_CAUSE)
