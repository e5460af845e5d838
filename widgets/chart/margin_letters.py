"""Places the letters that name a chart's lines in its right margin."""

from collections.abc import Sequence

from msgspec import Struct

from grpotop.widgets.chart.spec import Trace


class LineEnd(Struct, frozen=True):
    """Where a trace's line meets the right edge of the chart."""

    trace: Trace
    height: float
    row: int


def traces_by_row(ends: Sequence[LineEnd], row_count: int) -> dict[int, Trace]:
    """Give each line's letter a row of its own near the line's end, keeping the lines' order from the top.

    If there are more lines than rows, the first of `ends` get the letters.
    """
    from_top = sorted(ends[:row_count], key=lambda end: -end.height)
    traces = {}
    first_free_row = 0
    for index, end in enumerate(from_top):
        letters_below = len(from_top) - 1 - index
        last_possible_row = row_count - 1 - letters_below
        row = min(max(end.row, first_free_row), last_possible_row)
        traces[row] = end.trace
        first_free_row = row + 1
    return traces
