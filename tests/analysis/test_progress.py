import numpy as np
import pytest
from msgspec.structs import replace

from grpotop.analysis.progress import RecentGaps, next_checkpoint, recent_gaps
from grpotop.model.run import Progress
from grpotop.model.series import Series
from tests.support import run_of


@pytest.mark.parametrize(("rows_since", "seconds"), [(1, 10), (4, 2)])
def test_a_relaunch_keeps_the_old_pace_until_it_shows_its_own(rows_since, seconds):
    times = np.append(10.0 * np.arange(20), 9000 + 2.0 * np.arange(rows_since))
    assert recent_gaps(Series(np.arange(1, len(times) + 1), times), (21,)) == RecentGaps(seconds, seconds)


def test_one_long_pause_does_not_decide_the_pace():
    times = np.arange(21.0) + 9000 * (np.arange(21) > 10)
    assert recent_gaps(Series(np.arange(21), times), ()) == RecentGaps(1.95, 9001)


@pytest.mark.parametrize(("interval", "step", "expected"), [(20, 40, 60), (0.25, 30, 50), (500, 30, 100)])
def test_the_next_checkpoint_follows_from_an_interval_or_a_share_of_the_run(interval, step, expected):
    run = run_of({"reward": [1]}, settings={"save_steps": interval})
    assert next_checkpoint(replace(run, progress=Progress(step=step, max_steps=100))) == expected
