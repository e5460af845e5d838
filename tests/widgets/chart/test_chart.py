import random

import numpy as np
import pytest

from grpotop.model.series import Series
from grpotop.widgets.cells import width_of
from grpotop.widgets.chart.chart import ChartPanel
from grpotop.widgets.chart.spec import Chart, ChartOptions, Level, Outliers, Trace
from grpotop.widgets.theme.glyphs import sparkline
from grpotop.widgets.theme.palette import Depth, palette_for

AWKWARD_VALUES = [
    [0.0],
    [7.0],
    [np.nan],
    [1.0, np.nan, np.inf, -np.inf],
    [1e300, -1e300, 1e-300],
    [1.7e308, -1.7e308],
    [1e-320, 0.0],
    [1.0, 1 + 1e-15],
    [-3.0, 0.5, 2.0],
]


def series(values):
    return Series(np.arange(1, len(values) + 1), np.array(values, float))


def draw(values, palette, cursor=None, **options):
    chart = Chart("m", (Trace("", series(values), 0),))
    return ChartPanel(chart, ChartOptions(0, len(values), **options), cursor).draw(50, 12, palette)


def text(values, cursor=None, **options):
    lines = draw(values, palette_for("dark", Depth.NONE), cursor, **options)
    return ["".join(segment.text for segment in line) for line in lines]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(4))
def test_any_series_fits_any_size(seed):
    rng = random.Random(seed)
    sizes = [(width, height) for width in range(4, 16) for height in range(2, 7)]
    sizes += [(rng.randint(16, 250), rng.randint(2, 70)) for _ in range(200)]
    for width, height in sizes:
        rows = rng.choice([0, 1, 2, 9, 300])
        clock = series(np.cumsum(rng.choices([0, 1, 900], k=rows)))
        traces = tuple(
            Trace("x", series(rng.choices(rng.choice(AWKWARD_VALUES), k=rows)), index, clock, "a")
            for index in range(rng.randint(1, 3))
        )
        level = rng.choice([None, Level(512, "cap", "cap", True)])
        chart = Chart(
            "title",
            traces,
            as_percent=rng.random() < 0.5,
            has_lead=rng.random() < 0.7,
            has_legend=rng.random() < 0.7,
            level=level,
            restarts=(2,),
        )
        options = ChartOptions(
            rng.choice([0, 5]),
            rng.choice([5, 300]),
            rng.choice([0, 1, 3]),
            *(rng.random() < 0.3 for _ in range(4)),
        )
        panel = ChartPanel(chart, options, rng.choice([None, 1, 99]))
        palette = palette_for("dark", rng.choice(list(Depth)))
        assert [width_of(line) for line in panel.draw(width, height, palette)] == [width] * height
        assert len(sparkline(traces[0].series, width)) == width


def test_a_one_step_spike_in_a_million_is_drawn():
    values = np.ones(1_000_000)
    values[654_321] = 61.9
    lines = text(values)
    assert "peak 61.9 at 654322" in lines[0]
    assert lines[1][6:-1].strip()
    palette = palette_for("dark", Depth.TRUE_COLOUR)
    top_row = draw(values, palette)[1]
    assert palette.shades[0].lower() in {segment.style.bgcolor.name for segment in top_row}


def test_marks_for_what_cannot_be_drawn():
    values = [1, 2] * 20 + [500] + [1, 2] * 20
    assert "⇑" in text(values, outliers=Outliers.CLIPPED)[1]
    assert "×" in text([1, 2, np.nan, 3])[1]
    assert "⇓" in text([1, 0, 100], log=True)[-2]


def test_the_title_has_the_logged_value_and_never_a_smoothed_one():
    values = [0, 1] * 30 + [0.123456]
    assert "m 0.1235" in text(values)[0]
    assert "m 1 " in text(values, cursor=2)[0]
    assert "not logged" in text(values, cursor=0)[0]


@pytest.mark.parametrize("height", [8, 12, 30])
def test_the_letters_in_the_margin_keep_the_order_of_their_lines(height):
    last_values = {"a": 0.97, "b": 0.99, "c": 1.0, "d": 0.01, "e": 0.98, "f": 0.0}
    traces = [Trace("", series([0.5, value]), 0, tag=tag) for tag, value in last_values.items()]
    panel = ChartPanel(Chart("m", tuple(traces)), ChartOptions(1, 2), None)
    rows = [
        "".join(part.text for part in line)
        for line in panel.draw(50, height + 2, palette_for("dark", Depth.NONE))
    ]
    assert "".join(row.strip("│ ")[-1:] for row in rows if row.strip("│ ")[-1:] in last_values) == "cbeadf"
