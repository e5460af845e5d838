"""A log with a row for each sample is charted by the mean of each step."""

import pytest

from tests import writers
from tests.support import contents, points, read

REWARDS = {1: (1, 0, 0, 0), 2: (1, 1, 0, 0), 3: (1, 1, 1, 0), 4: (1, 1, 1, 0), 5: (1, 1, 1, 1)}
ROWS = [{"step": step, "reward": reward} for step, rewards in REWARDS.items() for reward in rewards]
each_format = pytest.mark.parametrize("written", [writers.json_lines, writers.table])


@each_format
def test_each_step_shows_the_mean_of_its_samples(written):
    log = read(written(ROWS))
    assert points(log.metrics["reward"]) == [(1, 0.25), (2, 0.5), (3, 0.75), (4, 0.75), (5, 1)]
    assert log.restarts == ()
    assert "their mean is shown" in log.problems[0]


@each_format
def test_a_step_that_arrives_in_pieces_has_the_same_mean(written):
    data = written(ROWS)
    assert contents(read(data, range(len(data)))) == contents(read(data))
