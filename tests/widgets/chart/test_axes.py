from grpotop.model.x_unit import XUnit
from grpotop.widgets.chart.axes import linear_scale, log_scale, x_ticks


def labels(ticks):
    return list(ticks.values())


def test_ticks_are_round():
    assert labels(linear_scale(0.013, 0.58, 8, as_percent=True).ticks) == ["0%", "20%", "40%", "60%"]
    assert labels(linear_scale(0, 1e-6, 4).ticks) == ["0", "5e-7", "1e-6"]
    assert labels(x_ticks(0, 3, 200, XUnit.STEPS)) == ["0", "1", "2", "3"]


def test_a_log_scale_has_a_tick_at_each_decade():
    assert labels(log_scale(0.01, 20, 10).ticks) == ["0.01", "0.1", "1", "10"]
