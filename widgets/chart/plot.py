"""What is drawn inside a chart's axes: a smoothed line for each trace, over a band of the raw extremes.

Rows, cells, columns and heights are defined in `cell_grid.py`. The thresholds were chosen by eye.
"""

import math
from functools import lru_cache

import numpy as np
from msgspec import Struct
from msgspec.structs import replace
from rich.segment import Segment

from grpotop.analysis.smoothing import Bins, binned, smoothed, smoothing_width, usual_gap
from grpotop.analysis.trend import tame
from grpotop.model.series import Floats, Ints, Mask, Series, median
from grpotop.widgets.cells import Line
from grpotop.widgets.chart.axes import OVERSHOOT, Scale
from grpotop.widgets.chart.cell_grid import CellGrid
from grpotop.widgets.chart.margin_letters import LineEnd, traces_by_row
from grpotop.widgets.chart.marks import EdgeMarker, Mark
from grpotop.widgets.chart.ranges import XAxis, own_scale, shared_scale, visible_part, x_axis
from grpotop.widgets.chart.raster import DOTS_ACROSS
from grpotop.widgets.chart.spec import Chart, ChartOptions, Trace
from grpotop.widgets.theme.palette import Palette

# The labels of the y axis get at least this many cells, so that the charts of a column mostly line up.
_LEAST_LABEL_CELLS = 4
# Stacked charts all leave room for a label such as `2.5e-10`, so that their steps line up.
_STACKED_LABEL_CELLS = 7
# A height within this of an edge of the scale still counts as on the scale.
_EDGE_TOLERANCE = 0.001
# When the scale is fitted to the smoothed lines, raw values often fall outside it. Before smoothing, they are
# clipped to this many plot heights beyond the edge, so that they still influence the line.
_SMOOTHING_OVERSHOOT = 2
# Raw values must be more than this many dots from the line to get a band, or a dot of their own.
_LEAST_DOTS_FOR_BAND = 2
_LEAST_DOTS_FOR_EXTREME = 4
# For a trace other than the lead, a raw value is drawn only if it is a spike. Its distance from the line must
# exceed both this many times the median distance, and the plot's height over the divisor.
_SPIKE_TIMES_USUAL = 8
_SPIKE_HEIGHT_DIVISOR = 2.5
# The highest value is labelled as a peak if it is this fraction of the plot's height above the 90th
# percentile of the dot columns. With fewer columns than the minimum, no peak is labelled.
_LEAST_PEAK_HEIGHT = 0.5
_FEWEST_COLUMNS_FOR_PEAK = 9
# If the palette has no shades, a seed band's edges are dotted, with one dot every this many columns.
_DOTTED_EDGE_STRIDE = 4


class Peak(Struct, frozen=True):
    """A spike that is far higher than the rest of its series."""

    step: int
    value: float


class Plot:
    """A chart's data, drawn at one size. The cursor is added later, so that moving it costs little."""

    def __init__(
        self, chart: Chart, options: ChartOptions, width: int, height: int, palette: Palette
    ) -> None:
        chart = _with_at_most_bands(chart, palette.most_seed_bands)
        self._chart = chart
        self._options = options
        self._palette = palette
        self._scale = shared_scale(chart, options, width, height)
        self.margin = _label_margin(self._scale, width, is_stacked=chart.is_stacked)
        """The cells at the left that hold the labels of the y axis."""
        tag_cells = 1 if len(chart.traces) > 1 else 0
        self.width = max(1, width - self.margin - tag_cells)
        self.axis = self._axis_of(chart.traces[0])
        self.peak: Peak | None = None
        self._grid = CellGrid(self.width, height, palette, palette.line(chart.traces[0].colour))
        self._is_empty = True
        self._marks: list[Mark] = []
        self._line_ends: list[LineEnd] = []
        """The lines that reach the right edge, in the order of the chart's traces."""
        self._shared_smoothing = self._smoothing_in_columns()
        self._draw()

    def lines(self, cursor_cell: int | None) -> list[Line]:
        """Return the rows, with the y axis labels on the left and the traces' letters on the right."""
        palette = self._palette
        grid = self._grid
        if cursor_cell is not None:
            grid = grid.with_cursor(cursor_cell)
        labels_by_row = {
            grid.row_at(self._scale.height_of(value)): text for value, text in self._scale.ticks.items()
        }

        lines = []
        for row, segments in enumerate(grid.lines()):
            label = f"{labels_by_row.get(row, '')} ".rjust(self.margin)[: self.margin]
            lines.append([Segment(label, palette.quiet), *segments])
        if len(self._chart.traces) > 1:
            for row, trace in traces_by_row(self._line_ends, grid.height).items():
                lines[row].append(Segment(trace.tag, palette.ink(palette.line(trace.colour))))
        if self._is_empty:
            remark = "no values in these steps".center(self.margin + self.width)
            lines[(grid.height - 1) // 2] = [Segment(remark, palette.quiet)]
        return lines

    def _draw(self) -> None:
        """Draw from the back to the front, so that the first trace and then the marks lie on top."""
        traces = self._chart.traces
        for trace in reversed(traces):
            self._draw_seed_band(trace)
        if self._chart.baseline:
            self._draw_baseline(self._chart.baseline)
        for index in reversed(range(len(traces))):
            self._draw_trace(traces[index], is_lead=self._chart.has_lead and index == 0)
        guide_steps = list(self._chart.restarts)
        if self._chart.is_stacked:
            guide_steps += [step for step, _ in self._chart.onsets]
        guide_cells = [self.axis.cell_of_step(step) for step in guide_steps]
        self._grid.draw_guides(self._level_height(), [cell for cell in guide_cells if cell is not None])
        for mark in self._marks:
            self._grid.put(mark.rows, mark.cells, mark.symbol, mark.colour)

    def _axis_of(self, trace: Trace) -> XAxis:
        return x_axis(self._chart, trace, self._options, self.width)

    def _level_height(self) -> float | None:
        """Return the height of the chart's level, or None if it has none in view."""
        if not self._chart.level or self._options.normalised:
            return None
        height = self._scale.height_of(self._chart.level.value)
        return height if 0 <= height <= 1 + _EDGE_TOLERANCE else None

    def _smoothing_in_columns(self) -> float | None:
        """Choose one width of smoothing for all the runs in a chart, so that their lines can be compared.

        It is the widest that any of them needs. Return None for a chart of one run.
        """
        chart = self._chart
        if chart.has_legend and not chart.baseline:
            return None
        widths = [0.0]
        for trace in filter(None, (*chart.traces, chart.baseline)):
            finite = visible_part(trace, self._options).finite()
            bins = _bin(finite, self._axis_of(trace))
            if bins is not None and not trace.is_raw:
                heights = self._scale_of(finite).heights(bins.mean, _SMOOTHING_OVERSHOOT)
                widths.append(smoothing_width(heights, self._options.smoothing) * usual_gap(bins.columns))
        return max(widths)

    def _scale_of(self, finite: Series) -> Scale:
        return own_scale(finite, self._options) if self._options.normalised else self._scale

    def _draw_baseline(self, trace: Trace) -> None:
        """Draw the baseline's line, with no band and no marks. The other lines are drawn over it."""
        finite = visible_part(trace, self._options).finite()
        bins = _bin(finite, self._axis_of(trace))
        if bins is not None:
            line = self._line_heights(trace, bins, self._scale_of(finite))
            self._grid.draw_line(bins.columns, line, np.ones(len(line), bool), self._palette.muted)

    def _draw_seed_band(self, trace: Trace) -> None:
        """Draw the band from a trace's lowest seed to its highest, smoothed in the same way as its line."""
        if not trace.band or self._options.normalised:
            return
        axis = self._axis_of(trace)
        band_edges = []
        for series in trace.band:
            bins = _bin(series.between(self._options.first_step, self._options.last_step).finite(), axis)
            if bins is None:
                return
            columns = bins.columns
            band_edges.append(self._line_heights(trace, bins, self._scale))

        if self._palette.shades:
            low, high = band_edges
            self._grid.shade(columns, low, high, self._palette.shade(trace.colour))
            return
        dotted_columns = np.arange(columns[0], columns[-1] + 1, _DOTTED_EDGE_STRIDE)
        for edge in band_edges:
            self._grid.draw_dots(
                dotted_columns, np.interp(dotted_columns, columns, edge), self._palette.muted
            )

    def _draw_trace(self, trace: Trace, *, is_lead: bool) -> None:
        """Draw one trace: its line or points, its raw extremes, and marks for values that cannot be drawn.

        The marks are queued in `_marks` and drawn last. For the lead trace, this also sets `peak`.
        """
        series = visible_part(trace, self._options)
        if len(series):
            self._is_empty = False
        axis = self._axis_of(trace)
        non_finite_columns = _columns_not_finite(series, axis)
        if len(non_finite_columns):
            self._marks.append(Mark(0, non_finite_columns // DOTS_ACROSS, "×", self._palette.critical))

        finite = series.finite()
        bins = _bin(finite, axis)
        if bins is None:
            return
        scale = self._scale_of(finite)
        heights = Bins(
            bins.columns, scale.heights(bins.low), scale.heights(bins.high), scale.heights(bins.mean)
        )
        colour = self._palette.line(trace.colour)
        self._mark_off_scale(bins, heights, colour, is_lead=is_lead)
        if trace.as_points or len(bins.columns) == 1:
            self._mark_points(heights, "◆" if trace.as_points else "●", colour)
            return
        has_room_for_points = len(bins.columns) <= self.width // 2
        if trace.is_raw and has_room_for_points:
            self._mark_points(heights, "◆", colour)

        line = self._line_heights(trace, bins, scale)
        self._draw_extremes(trace, heights, line, is_lead=is_lead)
        self._grid.draw_line(
            bins.columns, line, _joined_to_previous(bins.columns, non_finite_columns), colour
        )
        if is_lead:
            self.peak = _outstanding_peak(finite, heights.high)
        if trace.tag:
            cell_after_line = int(bins.columns[-1]) // DOTS_ACROSS + 1
            self._tag_line_end(trace, line[-1], cell_after_line)

    def _line_heights(self, trace: Trace, bins: Bins, scale: Scale) -> Floats:
        """Return the height of a trace's line in each dot column, smoothed unless the trace is raw."""
        if trace.is_raw:
            return scale.heights(bins.mean)
        overshoot = OVERSHOOT if self._chart.has_lead else _SMOOTHING_OVERSHOOT
        heights = scale.heights(bins.mean, overshoot)
        if self._shared_smoothing is None:
            width = smoothing_width(heights, self._options.smoothing)
        else:
            width = self._shared_smoothing / usual_gap(bins.columns)
        line = smoothed(bins.columns.astype(float), heights, width, self._first_bins_of_launches(trace, bins))
        return line.clip(-OVERSHOOT, 1 + OVERSHOOT)

    def _first_bins_of_launches(self, trace: Trace, bins: Bins) -> Ints:
        """Find the bins at which a trace's later launches begin."""
        if not trace.restarts:
            return np.empty(0, np.int64)
        first_rows = trace.series.steps.searchsorted(trace.restarts)
        first_columns = self._axis_of(trace).edges(trace.series).searchsorted(first_rows, "right") - 1
        return bins.columns.searchsorted(first_columns)

    def _mark_points(self, heights: Bins, symbol: str, colour: str) -> None:
        rows = self._grid.rows_at(heights.mean)
        self._marks.append(Mark(rows, heights.columns // DOTS_ACROSS, symbol, colour))

    def _mark_off_scale(self, bins: Bins, heights: Bins, colour: str, *, is_lead: bool) -> None:
        """Put an arrow at the top or the bottom of each cell column that has a value off the scale."""
        is_above = heights.high > 1 + _EDGE_TOLERANCE
        is_below = heights.low < -_EDGE_TOLERANCE
        is_scale_fitted_to_lines = not self._chart.has_lead and not self._options.log
        if is_scale_fitted_to_lines:
            # Ordinary noise falls outside such a scale, so mark only values that are a full span beyond it.
            scale_span = self._scale.high - self._scale.low
            is_above &= tame(bins.high) > self._scale.high + scale_span
            is_below &= tame(bins.low) < self._scale.low - scale_span
        cells = bins.columns // DOTS_ACROSS
        marker = EdgeMarker(
            self.width, self._grid.height, colour, self._chart.as_percent, writes_value=is_lead
        )
        self._marks += marker.above(cells[is_above], bins.high[is_above])
        self._marks += marker.below(cells[is_below], bins.low[is_below])

    def _draw_extremes(self, trace: Trace, heights: Bins, line: Floats, *, is_lead: bool) -> None:
        """Show how far the raw values are from the smoothed line.

        The chart's main trace (`is_lead`) gets a shaded band from its lowest to its highest raw values, or
        muted dots if the palette has no shades. Other traces get dots only at their spikes. `heights` and
        `line` run from 0 at the bottom of the plot to 1 at its top.
        """
        palette = self._palette
        dots_high = self._grid.dots_high
        deviation_dots = np.maximum(heights.high - line, line - heights.low) * dots_high
        if is_lead and palette.shades:
            if deviation_dots.max() > _LEAST_DOTS_FOR_BAND:
                low = np.minimum(heights.low, line)
                high = np.maximum(heights.high, line)
                self._grid.shade(heights.columns, low, high, palette.shade(trace.colour))
            return
        if trace.band:
            return  # This trace is a mean of several seeds, and their band already shows its spread.
        if is_lead:
            self._draw_extreme_dots(heights, line, _LEAST_DOTS_FOR_EXTREME, palette.muted)
            return

        # A spike is far beyond the usual deviation, and also a good part of the plot's height.
        usual_dots = median(deviation_dots)
        spike_dots = max(_SPIKE_TIMES_USUAL * usual_dots, dots_high / _SPIKE_HEIGHT_DIVISOR)
        self._draw_extreme_dots(heights, line, spike_dots, palette.line(trace.colour))

    def _draw_extreme_dots(self, heights: Bins, line: Floats, least_dots: float, colour: str) -> None:
        """Draw a dot at each cell's lowest and highest value, if that is over `least_dots` from the line."""
        cells = heights.columns // DOTS_ACROSS
        for extreme, distance in ((heights.low, line - heights.low), (heights.high, heights.high - line)):
            is_on_scale = (extreme >= -_EDGE_TOLERANCE) & (extreme <= 1 + _EDGE_TOLERANCE)
            is_far = distance * self._grid.dots_high > least_dots
            is_drawn = is_on_scale & is_far & _furthest_in_each_cell(cells, distance)
            self._grid.draw_dots(heights.columns[is_drawn], extreme[is_drawn], colour)

    def _tag_line_end(self, trace: Trace, height: float, cell: int) -> None:
        """Put a trace's letter after the end of its line, or in the margin if the line reaches the edge."""
        row = self._grid.row_at(height)
        if cell < self.width:
            self._marks.append(Mark(row, cell, trace.tag, self._palette.line(trace.colour)))
        else:
            self._line_ends.insert(0, LineEnd(trace, height, row))  # The last trace is drawn first.


cached_plot = lru_cache(maxsize=16)(Plot)


def _with_at_most_bands(chart: Chart, most_bands: int) -> Chart:
    """Keep only the selected group's band of seeds, if there are too many bands to tell apart."""
    if sum(trace.band is not None for trace in chart.traces) <= most_bands:
        return chart
    traces = tuple(trace if trace.is_selected else replace(trace, band=None) for trace in chart.traces)
    return replace(chart, traces=traces)


def _label_margin(scale: Scale, width: int, *, is_stacked: bool) -> int:
    """Return the cells for the labels of the y axis and a space, or 0 if they would crowd out the plot."""
    least_cells = _STACKED_LABEL_CELLS if is_stacked else _LEAST_LABEL_CELLS
    margin = max([least_cells, *map(len, scale.ticks.values())]) + 1
    return margin if margin <= width // 2 else 0


def _bin(finite: Series, axis: XAxis) -> Bins | None:
    """Reduce a series to the minimum, maximum and mean of each dot column, or None if no point is in view."""
    edges = axis.edges(finite)
    if edges[0] == edges[-1]:
        return None
    return binned(edges, finite.values)


def _columns_not_finite(series: Series, axis: XAxis) -> Ints:
    """Return the dot columns that hold a NaN or an infinity."""
    if len(series.finite()) == len(series):
        return np.empty(0, np.int64)
    not_finite = series[~np.isfinite(series.values)]
    return np.flatnonzero(np.diff(axis.edges(not_finite)))


def _joined_to_previous(columns: Ints, non_finite_columns: Ints) -> Mask:
    """Return whether each column's point is connected to the previous point.

    The line is broken where a column between the two has only NaN or infinite values.
    """
    if not len(non_finite_columns):
        return np.ones(len(columns), bool)
    gaps = np.setdiff1d(non_finite_columns, columns)
    gaps_so_far = gaps.searchsorted(columns)
    joins: Mask = np.diff(gaps_so_far, prepend=0) == 0
    return joins


def _outstanding_peak(series: Series, column_tops: Floats) -> Peak | None:
    """Return the series' highest point if it is far above the rest, and otherwise None.

    `column_tops` is the height of the highest value in each dot column.
    """
    if len(column_tops) < _FEWEST_COLUMNS_FOR_PEAK:
        return None
    percentile_90 = np.sort(column_tops)[-math.ceil(len(column_tops) / 10)]
    is_off_scale = column_tops.max() > 1 + _EDGE_TOLERANCE
    if is_off_scale or column_tops.max() - percentile_90 > _LEAST_PEAK_HEIGHT:
        index = int(series.values.argmax())
        return Peak(int(series.steps[index]), float(series.values[index]))
    return None


def _furthest_in_each_cell(cells: Ints, distance: Floats) -> Mask:
    """Return a mask that selects one dot column in each cell: the one with the greater `distance`."""
    shares_with_next = cells[:-1] == cells[1:]
    next_is_further = distance[:-1] < distance[1:]
    is_furthest = np.ones(len(cells), bool)
    is_furthest[:-1] &= ~(shares_with_next & next_is_further)
    is_furthest[1:] &= ~(shares_with_next & ~next_is_further)
    return is_furthest
