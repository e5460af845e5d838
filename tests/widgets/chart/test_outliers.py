"""A spike is left off the scale, but a lasting or unfinished change never is."""

import numpy as np
import pytest

from grpotop.widgets.chart.outliers import without_flattening_spikes


@pytest.mark.parametrize(
    ("raised", "is_left_off"),
    [(slice(80, 81), True), (slice(0, 2), True), (slice(80, 88), False), (slice(199, 200), False)],
)
def test_only_a_brief_spike_that_has_ended_is_left_off(raised, is_left_off):
    values = np.random.default_rng(0).normal(1, 0.1, 200)
    values[raised] = 50
    assert (without_flattening_spikes(values).max() < 50) == is_left_off


def test_the_rare_values_of_an_otherwise_constant_series_stay():
    values = np.zeros(200)
    values[[30, 90]] = 0.25
    assert without_flattening_spikes(values).max() == 0.25
