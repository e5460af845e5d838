"""Noise is measured as it was made, and differences are counted in its standard errors."""

import numpy as np
import pytest

from grpotop.analysis.noise import (
    compare,
    correlated_noise_so_far,
    curve_noise,
    luck_factors,
    noise,
    noise_so_far,
    score_noise,
    slope_scores,
)

NORMAL = np.random.default_rng(0).normal(size=5000)


@pytest.mark.parametrize("estimate", [noise, curve_noise])
def test_a_trend_is_not_taken_for_noise(estimate):
    assert estimate(np.linspace(0, 50, 5000) + 0.3 * NORMAL) == pytest.approx(0.3, rel=0.05)


def test_the_noise_so_far_is_the_noise_of_the_rows_up_to_there():
    values = NORMAL[:50]
    assert noise_so_far(values) == pytest.approx([noise(values[:rows]) for rows in range(1, 51)])


def test_noise_is_widened_only_where_neighbours_move_together():
    assert correlated_noise_so_far(NORMAL)[-1] == pytest.approx(1, rel=0.1)
    carried_over = np.convolve(NORMAL, 0.5 ** np.arange(20))[:5000]
    # Its long means vary as much as those of independent rows with a deviation of 1 / (1 - 0.5).
    assert correlated_noise_so_far(carried_over)[-1] == pytest.approx(2, rel=0.1)


def test_one_real_jump_in_scores_is_not_noise():
    assert score_noise(np.repeat([0.2, 0.8], 5)) < 0.01
    assert score_noise(np.array([0.2, 0.8])) == np.inf


def test_two_stretches_are_compared_in_standard_errors():
    assert compare(np.zeros(8), np.ones(8), row_noise=1) == pytest.approx(2)
    assert compare(np.ones(8), np.zeros(8), row_noise=0.5) == pytest.approx(-4, rel=1e-4)


def test_rounding_is_no_change_even_where_there_is_no_other_noise():
    values = np.repeat([0.1, float(np.float32(0.1))], 5000)
    assert abs(compare(values[:5000], values[5000:], noise(values))) < 1
    assert abs(slope_scores(values)[-1]) < 1


def test_a_slope_is_scored_as_by_least_squares():
    rows = np.arange(200)
    values = 0.004 * rows + NORMAL[:200]
    slope_error = noise(values) / np.sqrt(np.sum((rows - rows.mean()) ** 2))
    assert slope_scores(values)[-1] == pytest.approx(np.polyfit(rows, values, 1)[0] / slope_error, rel=1e-4)


def test_margins_widen_only_in_long_runs():
    assert luck_factors(100_000)[[0, 1000, -1]] == pytest.approx([1, 1, 1.29], abs=0.01)
