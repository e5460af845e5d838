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
    """Draw the x axis, with the cursor's step, findings, restarts, tick labels and checkpoints.

    A label never overwrites an earlier one, so they are written in order of importance.
    """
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
    """The horizontal line under a plot. Labels can be written into the cells that have no label yet."""

    def __init__(self, plot: Plot, rule: Segment) -> None:
        self._plot = plot
        self._rule = rule
        self._cells = [rule] * (plot.margin + plot.width)

    def write_at_step(self, step: int, label: str, style: Style) -> None:
        cell = self._plot.axis.cell_of_step(step)
        if cell is not None:
            self.write(cell, label, style)

    def write(self, cell: int, label: str, style: Style) -> None:
        """Centre a label on a cell of the plot, or skip it if it would overlap another label."""
        if len(label) > len(self._cells):
            return
        centred_start = self._plot.margin + cell - len(label) // 2
        start = min(max(0, centred_start), len(self._cells) - len(label))
        end = start + len(label)
        is_free = all(existing is self._rule for existing in self._cells[start:end])
        if is_free:
            self._cells[start:end] = [Segment(character, style) for character in label]

    def write_starting_at(self, cell: int, label: str, style: Style) -> None:
        """Write a label as `write` does, but with its first character on the cell."""
        self.write(cell + len(label) // 2, label, style)

    def underline(self, first_step: int, last_step: int, style: Style) -> None:
        """Draw a heavy line between two steps, in the cells that have no label."""
        plot = self._plot
        steps_at_cell_borders = plot.axis.steps_at(np.arange(plot.width + 1, dtype=np.float64) * DOTS_ACROSS)
        is_between = (steps_at_cell_borders[1:] >= first_step) & (steps_at_cell_borders[:-1] <= last_step)
        for cell in np.flatnonzero(is_between).tolist():
            self.write(cell, "━", style)

    def line(self) -> Line:
        """Return the edge as a line, merging neighbouring cells that have the same style."""
        line = []
        for style, cells in groupby(self._cells, attrgetter("style")):
            line.append(Segment("".join([cell.text for cell in cells]), style))
        return line


def _write_ticks(edge: _Edge, chart: Chart, plot: Plot, palette: Palette) -> None:
    """Write the tick labels.

    Where a tick and a checkpoint share a cell, the checkpoint's symbol keeps the cell. The label goes to its
    right, as in `┴200`, or to its left if there is no room.
    """
    axis = plot.axis
    checkpoint_cells = {axis.cell_of_step(step) for step in chart.checkpoints}
    for x, label in x_ticks(axis.first, axis.last, plot.width, axis.unit).items():
        cell = axis.cell_of(x)
        if cell is None:
            continue
        label_cells = len(label) + 2  # A space or the checkpoint's symbol is on each side.
        if cell not in checkpoint_cells:
            edge.write(cell, f" {label} ", palette.quiet)
        elif cell + label_cells <= plot.width:
            edge.write_starting_at(cell, f"{_CHECKPOINT}{label} ", palette.ink(palette.accent))
        else:
            first_cell = cell - label_cells + 1
            edge.write_starting_at(first_cell, f" {label}{_CHECKPOINT}", palette.ink(palette.accent))
