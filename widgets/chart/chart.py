"""A chart in its box: the title with its value, the legend, the plot and the x axis."""

import numpy as np
from msgspec import Struct
from rich.segment import Segment

from grpotop.analysis.trend import change
from grpotop.formatting import number, percent
from grpotop.memo import remembered
from grpotop.model.series import Series
from grpotop.widgets.cells import FRAME_CELLS, Line, framed, shortened, span, width_of
from grpotop.widgets.chart.bottom_edge import bottom_edge
from grpotop.widgets.chart.legend import trace_legend
from grpotop.widgets.chart.plot import Plot, cached_plot
from grpotop.widgets.chart.raster import DOTS_ACROSS
from grpotop.widgets.chart.spec import Chart, ChartOptions, Trace
from grpotop.widgets.theme.glyphs import NO_VALUE, SEVERITY, value_text
from grpotop.widgets.theme.palette import Palette

# A title or a corner note has a space on each side.
_TEXT_MARGIN = 2
# A narrower plot would be unreadable, so it is not drawn.
_LEAST_PLOT_WIDTH = 6
# A legend takes at most a third of the rows.
_ROWS_PER_LEGEND_ROW = 3
# The title tries each of these precisions for the compared runs' values, and omits them if none fits.
_COMPARED_DIGITS = (3, 2)
_PEAK_DIGITS = 3


class ChartPanel(Struct, frozen=True):
    """A chart with its display options, and the step of the cursor if there is one."""

    chart: Chart
    options: ChartOptions
    cursor: int | None = None

    def draw(self, width: int, height: int, palette: Palette, *, active: bool = False) -> list[Line]:
        """Draw the chart in a box of this size. If the box is too small for a plot, the plot is left out."""
        title_room = width - FRAME_CELLS - _TEXT_MARGIN
        title = self._title(title_room, palette)
        legend = self._legend(width, height, palette)
        plot = self._plot(width, height - len(legend), palette)
        if not plot:
            return framed(legend, (width, height), palette, title, active=active)

        cursor_cell = None if self.cursor is None else plot.axis.cell_of_step(self.cursor)
        body = [*legend, *plot.lines(cursor_cell)]
        corner = self._corner_note(plot, title_room - width_of(title) - _TEXT_MARGIN, palette)
        bottom = bottom_edge(self.chart, plot, self.cursor, palette, active=active)
        return framed(body, (width, height), palette, title, corner=corner, bottom=bottom, active=active)

    def step_at(self, x: int, width: int, height: int, palette: Palette) -> int | None:
        """Return the step that is `x` cells from the box's left edge, or None if the box has no plot."""
        legend = self._legend(width, height, palette)
        plot = self._plot(width, height - len(legend), palette)
        if not plot:
            return None
        plot_left = 1 + plot.margin  # The box's border takes one cell.
        cell = min(max(0, x - plot_left), plot.width - 1)
        middle_of_cell = cell * DOTS_ACROSS + 0.5
        [step] = plot.axis.steps_at(np.array([middle_of_cell]))
        return round(float(step))

    def _plot(self, width: int, height: int, palette: Palette) -> Plot | None:
        """Return the plot for a box of this size, or None if the box has no room for one."""
        plot_width = width - FRAME_CELLS
        plot_height = height - FRAME_CELLS
        if plot_width < _LEAST_PLOT_WIDTH or plot_height < 1:
            return None
        return cached_plot(self.chart, self.options, plot_width, plot_height, palette)

    def _legend(self, width: int, height: int, palette: Palette) -> list[Line]:
        """Draw the legend for a box of this size. It has rows of its own, so that it never covers data."""
        traces = self.chart.traces
        is_only_value_in_title = len(traces) == 1 and self.chart.has_lead
        if not self.chart.has_legend or is_only_value_in_title:
            return []
        values = [self._value_text(trace) for trace in traces]
        most_rows = max(1, (height - FRAME_CELLS) // _ROWS_PER_LEGEND_ROW)
        return trace_legend(traces, values, width - FRAME_CELLS, most_rows, palette)

    def _title(self, room: int, palette: Palette) -> Line:
        """Draw the chart's name, followed by its values and the mark of its worst finding."""
        chart = self.chart
        details: Line = []
        if chart.has_lead:
            details.append(self._lead_value(palette))
        if not chart.has_legend:
            details += self._compared_values(room - len(chart.title), palette)
        if chart.onsets:
            worst = max(severity for _, severity in chart.onsets)
            details.append(Segment(f" {SEVERITY[worst]}", palette.ink(palette.of_severity(worst))))
        name = shortened(chart.title, room - width_of(details))
        return [span(name, palette.strong), *details]

    def _lead_value(self, palette: Palette) -> Segment:
        """Draw the first trace's value, and an arrow for its trend while the cursor is off."""
        lead = self.chart.traces[0]
        text = f" {self._value_text(lead)}"
        if self.cursor is None and self.chart.shows_trend:
            text += f" {_trend_arrow(lead.series, self.options)}"
        return span(text.rstrip(), palette.ink(palette.line(lead.colour), bold=True))

    def _compared_values(self, room: int, palette: Palette) -> Line:
        """Draw the tag and the value of every trace at one step, or nothing if they do not all fit.

        With no cursor, that step is the last that all the traces have reached.
        """
        last_steps = {trace.series.last_step for trace in self.chart.traces if len(trace.series)}
        step_note = []
        values = [trace.series.at(self.cursor) for trace in self.chart.traces]
        if self.cursor is None and len(last_steps) > 1:
            step_note = [Segment(f" at {min(last_steps)}:", palette.quiet)]
            values = [trace.series.before(min(last_steps) + 1).latest for trace in self.chart.traces]

        format_value = percent if self.chart.as_percent else number
        for digits in _COMPARED_DIGITS:
            line = list(step_note)
            for trace, value in zip(self.chart.traces, values, strict=True):
                text = NO_VALUE if value is None else format_value(value, digits)
                line.append(Segment(f" {trace.tag} {text}", palette.ink(palette.line(trace.colour))))
            if width_of(line) <= room:
                return line
        return []

    def _value_text(self, trace: Trace) -> str:
        """Write a trace's logged value at the cursor, or its latest value if there is no cursor."""
        value = trace.series.at(self.cursor)
        if value == 0 and trace.zero_means:
            return trace.zero_means
        return value_text(value, as_percent=self.chart.as_percent, missing="not logged")

    def _corner_note(self, plot: Plot, room: int, palette: Palette) -> Line:
        """Draw the note for the top right corner: the level, the peak or another, whichever first fits."""
        notes = []
        if self.chart.level:
            notes += [self.chart.level.label, self.chart.level.short_label]
        if plot.peak:
            value = plot.peak.value
            text = percent(value) if self.chart.as_percent else number(value, _PEAK_DIGITS)
            notes += [f"peak {text} at {plot.peak.step}", f"peak {text}"]
        if self.chart.corner_note:
            notes.append(self.chart.corner_note)
        for note in notes:
            if len(note) <= room:
                return [span(note, palette.quiet)]
        return []


@remembered
def _trend_arrow(series: Series, options: ChartOptions) -> str:
    trend = change(series.between(options.first_step, options.last_step))
    return trend.arrow if trend else ""
