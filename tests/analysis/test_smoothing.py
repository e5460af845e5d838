"""A series is reduced for the screen without losing a spike or lagging behind a trend."""

import numpy as np
import pytest

from grpotop.analysis.smoothing import binned, smoothed, smoothing_width


def test_smoothing_keeps_up_with_a_trend_and_ignores_a_spike():
    x = np.arange(200.0)
    noisy = x / 200 + np.random.default_rng(0).normal(0, 0.05, 200)
    noisy[100] = 30
    assert np.abs(smoothed(x, noisy, smoothing_width(noisy, 1)) - x / 200).max() < 0.08
    assert smoothed(x, x / 200, smoothing_width(x / 200, 1)) == pytest.approx(x / 200)


def test_a_short_line_is_not_smoothed():
    y = np.resize([0.0, 1.0], 10)
    assert smoothed(np.arange(10.0), y, smoothing_width(y, 1)).tolist() == y.tolist()


def test_a_column_keeps_its_extremes_and_an_empty_one_is_left_out():
    bins = binned(np.array([0, 3, 3, 4]), np.array([1.0, 10.0, 1.0, 2.0]))
    assert bins.columns.tolist() == [0, 2]
    assert (bins.low.tolist(), bins.high.tolist(), bins.mean.tolist()) == ([1, 2], [10, 2], [4, 2])


def test_a_fall_at_a_restart_does_not_seem_to_begin_before_it():
    x = np.arange(200.0)
    y = (x < 100) + 0.1 * np.random.default_rng(0).normal(size=200)
    width = smoothing_width(y, 4)
    assert smoothed(x, y, width)[99] < 0.8
    assert smoothed(x, y, width, part_starts=[100])[99:101] == pytest.approx([1, 0], abs=0.12)
