"""A chart in its box: the title with its value, the legend, the axes and the cursor."""

from dataclasses import dataclass
from itertools import groupby, pairwise

import numpy as np
from rich.segment import Segment
from rich.style import Style

from grpotop.analysis.trend import change
from grpotop.formatting import number, percent
from grpotop.memo import remembered
from grpotop.model.series import Series
from grpotop.widgets.cells import Line, framed, shortened, span, spread, width_of
from grpotop.widgets.chart.axes import x_ticks
from grpotop.widgets.chart.plot import Plot, cached_plot
from grpotop.widgets.chart.raster import DOTS_ACROSS
from grpotop.widgets.chart.spec import Chart, ChartOptions, Trace
from grpotop.widgets.theme.glyphs import NOT_LOGGED, SEVERITY, value_text
from grpotop.widgets.theme.palette import Palette

_VALUE_CELLS = 10  # Kept free in a legend, so that the plot stays put while the cursor moves.


@dataclass(frozen=True)
class ChartPanel:
    chart: Chart
    options: ChartOptions
    cursor: int | None = None

    def draw(self, width: int, height: int, palette: Palette, *, active: bool = False) -> list[Line]:
        legend = self._legend(width - 2, height - 2, palette)
        title = self._title(width, palette)
        plot = self._plot(width, height - len(legend), palette)
        if not plot:
            return framed(legend, (width, height), palette, title, active=active)
        cursor_cell = None if self.cursor is None else plot.axis.cell_of(plot.axis.x_of(self.cursor))
        rows = self._rows(plot, cursor_cell, palette)
        corner = self._corner(plot, width - 6 - width_of(title), palette)
        bottom = self._x_axis(plot, cursor_cell, palette, active=active)
        return framed(
            [*legend, *rows], (width, height), palette, title, corner=corner, bottom=bottom, active=active
        )

    def step_at(self, x: int, width: int, height: int, palette: Palette) -> int | None:
        """The step under the cell `x` from the box's left edge."""
        plot = self._plot(width, height - len(self._legend(width - 2, height - 2, palette)), palette)
        if not plot:
            return None
        cell = min(max(0, x - 1 - plot.margin), plot.width - 1)
        return round(float(plot.axis.steps_at(np.array([cell * DOTS_ACROSS + 0.5]))[0]))

    def _plot(self, width: int, height: int, palette: Palette) -> Plot | None:
        return (
            cached_plot(self.chart, self.options, width - 2, height - 2, palette)
            if width > 7 and height > 2
            else None
        )

    def _value(self, trace: Trace) -> str:
        value = trace.series.at(self.cursor)
        if value == 0 and trace.zero_means:
            return trace.zero_means
        return value_text(value, as_percent=self.chart.as_percent, missing=NOT_LOGGED)

    def _title(self, width: int, palette: Palette) -> Line:
        chart, first = self.chart, self.chart.traces[0]
        after: Line = []
        if chart.has_lead:
            arrow = _arrow(first.series, self.options) if self.cursor is None and chart.shows_trend else ""
            after.append(
                span(
                    f" {self._value(first)} {arrow}".rstrip(),
                    palette.ink(palette.line(first.colour), bold=True),
                )
            )
        if not chart.has_legend:
            after += self._values_of_all(width - 4 - len(chart.title), palette)
        if chart.onsets:
            worst = max(severity for _, severity in chart.onsets)
            after.append(Segment(f" {SEVERITY[worst]}", palette.ink(palette.of_severity(worst))))
        return [span(shortened(chart.title, width - 4 - width_of(after)), palette.strong), *after]

    def _values_of_all(self, room: int, palette: Palette) -> Line:
        """Where they all fit."""
        for digits in (3, 2):
            line = []
            for trace in self.chart.traces:
                value = trace.series.at(self.cursor)
                text = (
                    value_text(None)
                    if value is None
                    else (percent if self.chart.as_percent else number)(value, digits)
                )
                line.append(Segment(f" {trace.tag} {text}", palette.ink(palette.line(trace.colour))))
            if width_of(line) <= room:
                return line
        return []

    def _corner(self, plot: Plot, room: int, palette: Palette) -> Line:
        texts = []
        if self.chart.level:
            texts += [self.chart.level.label, self.chart.level.short_label]
        if plot.peak:
            step, value = plot.peak
            peak = f"peak {percent(value) if self.chart.as_percent else number(value, 3)}"
            texts += [f"{peak} at {step}", peak]
        return [span(text, palette.quiet) for text in texts if len(text) <= room][:1]

    def _legend(self, width: int, height: int, palette: Palette) -> list[Line]:
        """Rows above the plot, so that it never covers data."""
        traces = self.chart.traces
        if not self.chart.has_legend or (len(traces) == 1 and self.chart.has_lead):
            return []
        most_rows = max(1, height // 3)
        rows: list[Line] = []
        for label_cells in (40, 16, 8, 0):
            rows, used = [[]], 0
            for trace in traces:
                label = shortened(trace.label, min(label_cells, width - 4 - _VALUE_CELLS))
                label = f" {label}" if label else ""
                cells = 3 + len(label) + _VALUE_CELLS
                if used and used + cells > width:
                    rows, used = [*rows, []], 0
                ink = palette.line(trace.colour)
                rows[-1] += [
                    Segment(
                        f" {'◆' if trace.as_points and (label or not trace.tag) else trace.tag}",
                        palette.ink(ink, bold=True),
                    ),
                    span(label, palette.quiet),
                    span(f" {self._value(trace)}", palette.ink(ink)),
                    Segment(" ", palette.plain),
                ]
                used += cells
            if len(rows) <= most_rows:
                break
        if left_out := sum(map(len, rows[most_rows:])) // 4:
            more = [Segment(f"+{left_out} more", palette.quiet)]
            rows[most_rows - 1] = spread(rows[most_rows - 1], more, width, palette.plain)
        return rows[:most_rows]

    def _rows(self, plot: Plot, cursor_cell: int | None, palette: Palette) -> list[Line]:
        codes = plot.codes
        inks = plot.inks
        papers = plot.papers
        colours = [*plot.colours, palette.highlight, palette.text]
        if cursor_cell is not None:
            codes, inks, papers = codes.copy(), inks.copy(), papers.copy()
            blank = np.isin(codes[:, cursor_cell], (ord(" "), ord("▀"), ord("▄")))
            codes[blank, cursor_cell], inks[blank, cursor_cell] = ord("│"), len(colours) - 1
            papers[:, cursor_cell] = len(colours) - 2 if palette.shades else 0
        labels = {plot.row_of(value): label for value, label in plot.scale.ticks}
        text = codes.astype("<u4").tobytes().decode("utf-32-le")
        looks = (inks * len(colours) + papers).ravel()
        changes = np.diff(looks, prepend=-1) != 0
        changes[:: plot.width] = True
        styles = {
            look: palette.ink(colours[look // len(colours)], on=colours[look % len(colours)])
            for look in set(looks[changes].tolist())
        }
        rows = [
            [Segment(f"{labels.get(row, '')} ".rjust(plot.margin)[: plot.margin], palette.quiet)]
            for row in range(plot.height)
        ]
        bounds = pairwise([*np.flatnonzero(changes).tolist(), len(text)])
        for (start, end), look in zip(bounds, looks[changes].tolist(), strict=True):
            rows[start // plot.width].append(Segment(text[start:end], styles[look]))
        if len(self.chart.traces) > 1:
            for row, trace in plot.tags.items():
                rows[row].append(Segment(trace.tag, palette.ink(palette.line(trace.colour))))
        return self._with_remark(rows, plot, palette)

    def _with_remark(self, rows: list[Line], plot: Plot, palette: Palette) -> list[Line]:
        if plot.is_empty:
            rows[(plot.height - 1) // 2] = [
                Segment("no values in these steps".center(plot.width + plot.margin), palette.quiet)
            ]
        return rows

    def _x_axis(self, plot: Plot, cursor_cell: int | None, palette: Palette, *, active: bool) -> Line:
        """The box's lower edge, with ticks, marks and the cursor's step written into it."""
        edge = ("━", palette.ink(palette.accent)) if active else ("─", palette.ink(palette.border))
        cells: list[tuple[str, Style]] = [edge] * (plot.margin + plot.width)

        def write(cell: int | None, label: str, style: Style) -> None:
            if cell is not None and len(label) <= len(cells):
                start = min(max(0, plot.margin + cell - len(label) // 2), len(cells) - len(label))
                if all(other is edge for other in cells[start : start + len(label)]):
                    cells[start : start + len(label)] = [(character, style) for character in label]

        axis = plot.axis
        write(cursor_cell, f" {self.cursor} ", palette.ink(palette.text, bold=True, reverse=True))
        for step, severity in self.chart.onsets:
            write(
                axis.cell_of(axis.x_of(step)), SEVERITY[severity], palette.ink(palette.of_severity(severity))
            )
        for step in self.chart.restarts:
            write(axis.cell_of(axis.x_of(step)), "↻", palette.strong)
        saved = {axis.cell_of(axis.x_of(step)) for step in self.chart.checkpoints}
        for x, label in x_ticks(axis.first, axis.last, plot.width, as_time=axis.clock is not None):
            tick = axis.cell_of(x)
            if tick is None or tick not in saved:
                write(tick, f" {label} ", palette.quiet)
            elif tick + len(label) + 2 <= plot.width:
                write(tick + (len(label) + 2) // 2, f"┴{label} ", palette.ink(palette.accent))
            else:
                write(tick - (len(label) + 1) // 2, f" {label}┴", palette.ink(palette.accent))
        for step in self.chart.checkpoints:
            write(axis.cell_of(axis.x_of(step)), "┴", palette.ink(palette.accent))
        if self.chart.marked:
            first, last, severity = self.chart.marked
            steps = axis.steps_at(np.arange(plot.width + 1, dtype=np.float64) * DOTS_ACROSS)
            mark = ("━", palette.ink(palette.of_severity(severity)))
            for cell in (plot.margin + np.flatnonzero((steps[1:] >= first) & (steps[:-1] <= last))).tolist():
                cells[cell] = mark if cells[cell] is edge else cells[cell]
        return [
            Segment("".join(cell[0] for cell in run), style)
            for style, run in groupby(cells, lambda cell: cell[1])
        ]


@remembered
def _arrow(series: Series, options: ChartOptions) -> str:
    moved = change(series.between(options.first_step, options.last_step))
    return moved.arrow if moved else ""
