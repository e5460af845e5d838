"""A chart's data as a grid of cells: a smoothed braille line over a band of the raw extremes."""

from collections.abc import Iterator
from functools import lru_cache

import numpy as np

from grpotop.analysis.smoothing import Bins, binned, smoothed
from grpotop.analysis.trend import tame
from grpotop.model.series import Floats, Ints, Mask, Series
from grpotop.widgets.chart.axes import Scale
from grpotop.widgets.chart.ranges import XAxis, own_scale, shared_scale, visible_part, x_axis
from grpotop.widgets.chart.raster import BRAILLE, DOTS_ACROSS, DOTS_DOWN, braille
from grpotop.widgets.chart.spec import Chart, ChartOptions, Trace
from grpotop.widgets.theme.palette import Palette

_LABEL_CELLS = 4  # The least that y labels get, so that the charts of a column mostly line up.
_LEVELS = "⣀⠤⠒⠉"


class Plot:
    """`codes` holds each cell's character, `inks` its colour and `papers` its background."""

    def __init__(
        self, chart: Chart, options: ChartOptions, width: int, height: int, palette: Palette
    ) -> None:
        self.height, self._options, self._palette = height, options, palette
        visible = [visible_part(trace, options) for trace in chart.traces]
        self.is_empty = not any(map(len, visible))
        self.scale = shared_scale(chart, list(_to_fit(chart, width, options)), options, height)
        self._shows_every_value = chart.has_lead
        self.margin = max([_LABEL_CELLS, *(len(label) for _, label in self.scale.ticks)]) + 1
        if self.margin > width // 2:
            self.margin = 0
        self.width = max(1, width - self.margin - (len(chart.traces) > 1))
        self.axis = x_axis(chart, chart.traces[0], options, self.width)
        self.colours = [palette.background, palette.line(chart.traces[0].colour)]
        self.codes = np.full((height, self.width), ord(" "), np.int64)
        self.inks = np.ones((height, self.width), np.int64)
        self.papers = np.zeros((height, self.width), np.int64)
        self.tags: dict[int, Trace] = {}
        """The trace to name in the right margin of each row."""
        self.peak: tuple[int, float] | None = None
        """The step and value of a spike that towers over the rest."""
        self._marks: list[tuple[Ints | int, Ints, str, str]] = []
        for trace in reversed(chart.traces):
            self._draw_seeds(trace, x_axis(chart, trace, options, self.width))
        for index in reversed(range(len(visible))):  # The first trace is drawn last, and so lies on top.
            trace = chart.traces[index]
            axis = x_axis(chart, trace, options, self.width)
            self._draw(trace, visible[index], axis, banded=chart.has_lead and index == 0)
        self._draw_guides(chart)
        for rows, cells, glyph, colour in self._marks:
            self.codes[rows, cells], self.inks[rows, cells] = ord(glyph), self._index(colour)

    def row_of(self, value: float) -> int:
        return int(self._rows(self.scale.heights(np.array([value], float)))[0])

    def _draw(self, trace: Trace, series: Series, axis: XAxis, *, banded: bool) -> None:
        colour, finite = self._palette.line(trace.colour), series.finite()
        broken = np.empty(0, np.int64)
        if len(finite) < len(series):
            broken = np.flatnonzero(np.diff(axis.edges(series[~np.isfinite(series.values)])))
            self._marks.append((0, broken // DOTS_ACROSS, "×", self._palette.critical))
        edges = axis.edges(finite)
        if edges[0] == edges[-1]:
            return
        bins = binned(edges, finite.values)
        scale = own_scale(finite, self._options) if self._options.normalised else self.scale
        low, high, mean = scale.heights(bins.low), scale.heights(bins.high), scale.heights(bins.mean)
        cells = bins.columns // DOTS_ACROSS
        above, below = high > 1.001, low < -0.001
        if not self._shows_every_value and not self._options.log:  # Then only a spike is worth a mark.
            above &= tame(bins.high) > self.scale.high + (self.scale.high - self.scale.low)
            below &= tame(bins.low) < self.scale.low - (self.scale.high - self.scale.low)
        self._marks.append((0, cells[above], "▲", colour))
        self._marks.append((self.height - 1, cells[below], "▼", colour))
        if trace.as_points or len(mean) == 1:
            self._marks.append((self._rows(mean), cells, "◆" if trace.as_points else "●", colour))
            return
        line = mean if trace.is_raw else self._smoothed(bins, scale)
        if trace.is_raw and len(mean) <= self.width // 2:
            self._marks.append((self._rows(mean), cells, "◆", colour))
        self._show_extremes(bins, low, high, line, trace, banded=banded)
        self._dots(bins.columns, line, _joins(bins.columns, broken), colour)
        if banded and len(line) > 8 and high.max() - np.sort(high)[-len(high) // 10] > 0.5:
            top = int(finite.values.argmax())
            self.peak = int(finite.steps[top]), float(finite.values[top])
        if trace.tag:
            self._tag(trace, int(self._rows(line[-1:])[0]), int(cells[-1]) + 1)

    def _smoothed(self, bins: Bins, scale: Scale) -> Floats:
        """Values that are off the scale still pull the line their way."""
        heights = scale.heights(bins.mean, overshoot=0.01 if self._shows_every_value else 2)
        return smoothed(bins.columns.astype(float), heights, self._options.smoothing).clip(-0.01, 1.01)

    def _draw_seeds(self, trace: Trace, axis: XAxis) -> None:
        """The band's edges are smoothed as its line is. Without shades, they are dotted."""
        if not trace.band or self._options.normalised:
            return
        edges_of_band = []
        for whole in trace.band:
            series = whole.between(self._options.first_step, self._options.last_step).finite()
            edges = axis.edges(series)
            if edges[0] == edges[-1]:
                return
            bins = binned(edges, series.values)
            edges_of_band.append(
                self.scale.heights(bins.mean) if trace.is_raw else self._smoothed(bins, self.scale)
            )
        if self._palette.shades:
            self._shade(bins, edges_of_band[0], edges_of_band[1], self._palette.seed_shades, trace.colour)
            return
        columns = np.arange(bins.columns[0], bins.columns[-1] + 1, 4)
        for edge in edges_of_band:
            self._dots(columns, np.interp(columns, bins.columns, edge), 0 * columns, self._palette.muted)

    def _show_extremes(
        self, bins: Bins, low: Floats, high: Floats, line: Floats, trace: Trace, *, banded: bool
    ) -> None:
        dots_high = self.height * DOTS_DOWN
        strays = np.maximum(high - line, line - low) * dots_high
        if banded and self._palette.shades:
            if strays.max() > 2:
                self._shade(
                    bins, np.minimum(low, line), np.maximum(high, line), self._palette.shades, trace.colour
                )
            return
        if trace.band:
            return
        # Beside other lines, only a spike that towers over the rest is worth its clutter.
        least_dots = 4 if banded else max(8 * float(np.median(strays)), dots_high / 2.5)
        colour = self._palette.muted if banded else self._palette.line(trace.colour)
        for extreme, reach in ((low, line - low), (high, high - line)):
            far = (
                _furthest_in_each_cell(bins.columns // DOTS_ACROSS, reach)
                & (np.abs(extreme - 0.5) <= 0.501)
                & (reach * dots_high > least_dots)
            )
            self._dots(bins.columns[far], extreme[far], np.zeros(far.sum(), np.int64), colour)

    def _tag(self, trace: Trace, row: int, cell: int) -> None:
        """Name a line where it ends, or in the margin if it runs to the edge."""
        if cell < self.width:
            self._marks.append((row, np.array([cell]), trace.tag, self._palette.line(trace.colour)))
        elif free := [other for other in range(self.height) if other not in self.tags]:
            self.tags[min(free, key=lambda other: abs(other - row))] = trace

    def _shade(self, bins: Bins, low: Floats, high: Floats, shades: tuple[str, ...], colour: int) -> None:
        """Whole cells get a background, and half blocks give the edges twice the resolution."""
        columns = np.arange(self.width * DOTS_ACROSS)
        lows = np.interp(columns, bins.columns, low, np.inf, np.inf).reshape(-1, DOTS_ACROSS).min(axis=1)
        highs = np.interp(columns, bins.columns, high, -np.inf, -np.inf).reshape(-1, DOTS_ACROSS).max(axis=1)
        halves = np.arange(2 * self.height)[::-1, None]
        lowest = np.minimum(np.floor(lows * len(halves)), len(halves) - 1)
        inside = (halves >= lowest) & (halves <= np.maximum(highs * len(halves), 0)) & np.isfinite(lows)
        upper, lower = inside[0::2], inside[1::2]
        shade = self._index(shades[colour % len(shades)])
        self.papers[upper & lower] = shade
        edge = (upper ^ lower) & (self.codes == ord(" "))
        self.codes[edge], self.inks[edge] = np.where(upper, ord("▀"), ord("▄"))[edge], shade

    def _dots(self, columns: Ints, heights: Floats, joined: Ints, colour: str) -> None:
        ys = (heights * self.height * DOTS_DOWN).astype(np.int64)
        dots = braille(columns, ys, joined, self.width, self.height)
        drawn = dots > 0
        halved = drawn & ((self.codes == ord("▀")) | (self.codes == ord("▄")))
        self.papers[halved] = self.inks[halved]
        # A cell has one colour. Where lines share cells they take turns, so that none hides another.
        shared = drawn & (self.codes > BRAILLE) & (self.inks != self._index(self._palette.muted))
        self.inks[drawn & ~(shared & (np.arange(self.width) % 2 == 1))] = self._index(colour)
        self.codes[drawn] = (np.where(shared, self.codes, BRAILLE) | dots)[drawn]

    def _draw_guides(self, chart: Chart) -> None:
        guides = np.zeros_like(self.codes)
        level = chart.level.value if chart.level and not self._options.normalised else None
        if level is not None and 0 <= self.scale.heights(np.array([level], float))[0] <= 1.001:
            # In dots, at the very height at which a line that lies on it is drawn.
            dots = self.height * DOTS_DOWN
            dot = min(int(self.scale.heights(np.array([level], float))[0] * dots), dots - 1)
            guides[self.row_of(level), ::2] = ord(_LEVELS[dot % DOTS_DOWN])
        for step in chart.restarts:
            if (cell := self.axis.cell_of(self.axis.x_of(step))) is not None:
                guides[:, cell] = ord("┊")
        free = (guides > 0) & (self.codes < BRAILLE)
        self.codes[free], self.inks[free] = guides[free], self._index(self._palette.muted)

    def _rows(self, heights: Floats) -> Ints:
        rows: Ints = self.height - 1 - (heights * self.height).astype(np.int64).clip(0, self.height - 1)
        return rows

    def _index(self, colour: str) -> int:
        if colour not in self.colours:
            self.colours.append(colour)
        return self.colours.index(colour)


cached_plot = lru_cache(maxsize=16)(Plot)


def _to_fit(chart: Chart, width: int, options: ChartOptions) -> Iterator[Series]:
    """The values that the scale must have room for."""
    for trace in chart.traces:
        edges = (edge.between(options.first_step, options.last_step) for edge in trace.band or ())
        is_whole = chart.has_lead or trace.is_raw or trace.as_points
        for series in (visible_part(trace, options), *edges):
            yield series if is_whole else _as_drawn(series, width, options)


def _as_drawn(series: Series, width: int, options: ChartOptions) -> Series:
    """About the values that its line goes through. Lines without a band of extremes need room for no more."""
    series = series.finite()
    if options.log or not len(series):
        return series
    edges = np.unique(np.linspace(0, len(series), max(2, DOTS_ACROSS * width)).astype(np.int64))
    means = binned(edges, tame(series.values)).mean
    low, spread = means.min(), np.ptp(means) or 1.0
    line = smoothed(np.arange(len(means), dtype=float), (means - low) / spread, options.smoothing)
    return Series(series.steps[edges[:-1]], low + spread * line)


def _joins(columns: Ints, broken: Ints) -> Ints:
    """1 where a point joins the one before, and 0 across a column with no finite value."""
    gaps_so_far = np.setdiff1d(broken, columns).searchsorted(columns) if len(broken) else 0 * columns
    joins: Ints = (np.diff(gaps_so_far, prepend=0) == 0).astype(np.int64)
    return joins


def _furthest_in_each_cell(cells: Ints, reach: Floats) -> Mask:
    outdone_by_next = (cells[:-1] == cells[1:]) & (reach[:-1] < reach[1:])
    outdone_by_previous = (cells[:-1] == cells[1:]) & ~outdone_by_next
    furthest: Mask = ~(np.append(outdone_by_next, False) | np.append(False, outdone_by_previous))
    return furthest
