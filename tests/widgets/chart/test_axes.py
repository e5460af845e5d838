import pytest
from hypothesis import given
from hypothesis import strategies as st

from grpotop.model.x_unit import XUnit
from grpotop.widgets.chart.axes import linear_scale, log_scale, x_ticks


def labels(ticks):
    return list(ticks.values())


def test_ticks_are_round():
    assert labels(linear_scale(0.013, 0.58, 8, as_percent=True).ticks) == ["0%", "20%", "40%", "60%"]
    assert labels(linear_scale(0, 1e-6, 5).ticks) == ["0", "5e-7", "1e-6"]
    assert labels(x_ticks(0, 3, 200, XUnit.STEPS)) == ["0", "1", "2", "3"]


def test_a_log_scale_has_a_tick_at_each_decade():
    assert labels(log_scale(0.01, 20, 11).ticks) == ["0.01", "0.1", "1", "10"]


@given(low=st.floats(-1e6, 1e6), span=st.floats(0, 1e6), rows=st.integers(1, 60))
def test_a_scale_holds_its_values_and_has_each_label_in_the_middle_of_a_row(low, span, rows):
    scale = linear_scale(low, low + span, rows)
    assert -1e-6 <= scale.height_of(low) <= scale.height_of(low + span) <= 1 + 1e-6
    assert len(set(labels(scale.ticks))) == len(scale.ticks)
    for value in scale.ticks:
        assert scale.height_of(value) * rows % 1 == pytest.approx(0.5, abs=1e-4)
