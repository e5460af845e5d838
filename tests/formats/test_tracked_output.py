"""SwanLab's files, and the endings that trackers record. The files are from the real writers."""

import math

import pytest

from grpotop.model.ending import Cause
from grpotop.model.run import State
from tests.conftest import unpack
from tests.support import contents, load_one, read


@pytest.fixture
def trackers(tmp_path):
    return unpack("trackers", tmp_path)


@pytest.mark.parametrize("version", ["0.7", "0.10"])
def test_swanlab_gives_values_a_name_and_settings(trackers, version):
    run = load_one(trackers / f"swanlab-{version}")
    assert (run.name, run.metrics["reward"].at(12), run.progress.max_steps) == ("tiny", 0.6, 50)
    assert math.isnan(run.metrics["loss"].at(7))
    assert (run.settings["learning_rate"], "hub_token" in run.settings) == (1e-6, False)


@pytest.mark.parametrize("version", ["0.7", "0.10"])
def test_swanlabs_file_may_arrive_in_pieces(trackers, version):
    data = next(trackers.glob(f"swanlab-{version}/**/*.swanlab")).read_bytes()
    assert contents(read(data, cuts=range(1, len(data), 97))) == contents(read(data))


@pytest.mark.parametrize(
    ("folder", "state", "cause", "evidence"),
    [
        ("wandb-crash", State.DIED, Cause.EXCEPTION, "ValueError: row 411 is too long"),
        ("swanlab-0.10", State.DIED, Cause.EXCEPTION, "ValueError: row 411 is too long"),
        ("wandb-interrupt", State.ENDED, Cause.CANCELLED, "KeyboardInterrupt"),
        ("wandb-exit", State.DIED, Cause.UNKNOWN, "W&B recorded the exit code 3"),
    ],
)
def test_a_tracker_alone_shows_how_its_job_ended(trackers, folder, state, cause, evidence):
    run = load_one(trackers / folder)
    assert (run.progress.state, run.ending.cause, run.ending.evidence) == (state, cause, evidence)
