import pytest

from grpotop.model.series import EMPTY
from grpotop.tui.views.content.trend_list import ShareChange, TrendRow
from grpotop.tui.views.content.trend_table import TrendTable
from grpotop.widgets.theme.palette import Depth, palette_for

PALETTE = palette_for("dark", Depth.TRUE_COLOUR, False)


def sparkline_style(before, after):
    trend = TrendRow("Your patterns", "/wait", ShareChange(EMPTY, before, after), "wait", None)
    _, sparkline, *_ = TrendTable({"wait": trend}, (), PALETTE).row("wait", 100)
    return sparkline.style


@pytest.mark.parametrize(("before", "after"), [(None, None), (None, 0.5), (0.5, None)])
def test_a_trend_of_unknown_direction_is_coloured_as_neither_rising_nor_falling(before, after):
    rising = sparkline_style(0.1, 0.9)
    falling = sparkline_style(0.9, 0.1)
    assert rising != falling
    assert sparkline_style(before, after) not in (rising, falling)
