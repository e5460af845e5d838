"""The lower edge of a chart's box, which is also its x axis."""

from itertools import groupby
from operator import attrgetter

import numpy as np
from rich.segment import Segment
from rich.style import Style

from grpotop.widgets.cells import Line
from grpotop.widgets.chart.axes import x_ticks
from grpotop.widgets.chart.plot import Plot
from grpotop.widgets.chart.raster import DOTS_ACROSS
from grpotop.widgets.chart.spec import Chart
from grpotop.widgets.theme.glyphs import SEVERITY
from grpotop.widgets.theme.palette import Palette

_CHECKPOINT = "┴"
_RESTART = "↻"


def bottom_edge(chart: Chart, plot: Plot, cursor: int | None, palette: Palette, *, active: bool) -> Line:
    """Draw the edge with the cursor's step, marks and ticks in it. What is written first keeps its place."""
    if active:
        edge = _Edge(plot, Segment("━", palette.ink(palette.accent)))
    else:
        edge = _Edge(plot, Segment("─", palette.ink(palette.border)))

    if cursor is not None:
        edge.write_at_step(cursor, f" {cursor} ", palette.ink(palette.text, bold=True, reverse=True))
    for step, severity in chart.onsets:
        edge.write_at_step(step, SEVERITY[severity], palette.ink(palette.of_severity(severity)))
    for step in chart.restarts:
        edge.write_at_step(step, _RESTART, palette.strong)
    _write_ticks(edge, chart, plot, palette)
    for step in chart.checkpoints:
        edge.write_at_step(step, _CHECKPOINT, palette.ink(palette.accent))
    if chart.marked:
        first_step, last_step, severity = chart.marked
        edge.underline(first_step, last_step, palette.ink(palette.of_severity(severity)))
    return edge.line()


class _Edge:
    """A rule under a plot, into whose free cells labels are written."""

    def __init__(self, plot: Plot, rule: Segment) -> None:
        self._plot = plot
        self._rule = rule
        self._cells = [rule] * (plot.margin + plot.width)

    def write_at_step(self, step: int, label: str, style: Style) -> None:
        cell = self._plot.axis.cell_of_step(step)
        if cell is not None:
            self.write(cell, label, style)

    def write(self, cell: int, label: str, style: Style) -> None:
        """Centre a label on a cell of the plot, unless it would cover another label."""
        if len(label) > len(self._cells):
            return
        centred_start = self._plot.margin + cell - len(label) // 2
        start = min(max(0, centred_start), len(self._cells) - len(label))
        end = start + len(label)
        if all(other is self._rule for other in self._cells[start:end]):
            self._cells[start:end] = [Segment(character, style) for character in label]

    def underline(self, first_step: int, last_step: int, style: Style) -> None:
        """Make the rule heavy in the free cells between two steps."""
        plot = self._plot
        borders = plot.axis.steps_at(np.arange(plot.width + 1, dtype=np.float64) * DOTS_ACROSS)
        is_between = (borders[1:] >= first_step) & (borders[:-1] <= last_step)
        for cell in np.flatnonzero(is_between).tolist():
            self.write(cell, "━", style)

    def line(self) -> Line:
        """Return the cells, joined wherever they have the same style."""
        line = []
        for style, cells in groupby(self._cells, attrgetter("style")):
            line.append(Segment("".join([cell.text for cell in cells]), style))
        return line


def _write_ticks(edge: _Edge, chart: Chart, plot: Plot, palette: Palette) -> None:
    """Write the ticks' labels. One that falls on a checkpoint moves aside, and keeps the mark beside it."""
    axis = plot.axis
    checkpoint_cells = {axis.cell_of_step(step) for step in chart.checkpoints}
    for x, label in x_ticks(axis.first, axis.last, plot.width, as_time=axis.clock is not None).items():
        cell = axis.cell_of(x)
        if cell is None:
            continue
        label_cells = len(label) + 2
        if cell not in checkpoint_cells:
            edge.write(cell, f" {label} ", palette.quiet)
        elif cell + label_cells <= plot.width:
            edge.write(cell + label_cells // 2, f"{_CHECKPOINT}{label} ", palette.ink(palette.accent))
        else:
            edge.write(cell - (label_cells - 1) // 2, f" {label}{_CHECKPOINT}", palette.ink(palette.accent))
