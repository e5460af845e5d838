"""The verdicts behind a chart's arrow and a table's trend."""

import numpy as np
import pytest

from grpotop.analysis.trend import change, is_flat, recent_mean, shows_rise_so_far
from grpotop.model.series import Series

NORMAL = np.random.default_rng(0).normal(size=200)
RAMP = np.linspace(0, 1, 200)


def series_of(values):
    return Series(np.arange(len(values)), np.array(values, float))


@pytest.mark.parametrize(
    ("values", "arrow"),
    [(RAMP + 0.1 * NORMAL, "↑"), (-RAMP, "↓"), (0.1 * RAMP + NORMAL, ""), ([1, 2, 3], "")],
)
def test_an_arrow_needs_a_move_beyond_noise(values, arrow):
    assert change(series_of(values)).arrow == arrow


def test_the_checks_see_the_rise_that_a_title_showed_at_each_row():
    values = np.sin(6 * RAMP) + 0.3 * NORMAL
    titles = [change(series_of(values[:rows])).is_rise for rows in range(1, len(values) + 1)]
    assert set(titles) == {False, True}
    assert shows_rise_so_far(values).tolist() == titles


def test_a_series_is_flat_only_where_its_noise_could_not_hide_a_move():
    assert is_flat(series_of(1 + 0.01 * NORMAL))
    assert not is_flat(series_of(np.resize([0, 2], 200)))


def test_a_recent_mean_does_not_hide_a_last_value_that_is_not_finite():
    assert recent_mean(series_of([0, 0, 1, 2, 3])) == 2
    assert recent_mean(series_of([0, 1, 2, np.inf])) == np.inf
