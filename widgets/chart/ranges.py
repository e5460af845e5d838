"""Chooses the range of each axis of a chart: steps or time on the x axis, and values on the y axis."""

from collections.abc import Iterator

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from grpotop.analysis.smoothing import binned, smoothed, smoothing_width
from grpotop.analysis.trend import tame
from grpotop.model.series import Floats, Ints, Series, distinct
from grpotop.model.x_unit import XUnit
from grpotop.widgets.chart.axes import LARGEST, Scale, linear_scale, log_scale
from grpotop.widgets.chart.outliers import without_flattening_spikes, without_outliers
from grpotop.widgets.chart.raster import DOTS_ACROSS
from grpotop.widgets.chart.spec import Chart, ChartOptions, Outliers, Trace

_NORMALISED_SCALE = Scale(0, 1, {0: "min", 1: "max"})

# A normalised line is treated as constant if it fills less than this share of a round scale.
_LEAST_SHARE_TO_STRETCH = 0.1


class XAxis(Struct, frozen=True):
    """A horizontal axis, which maps steps to dot columns and back.

    An `x` is a position on it: a step, or the seconds or tokens so far if the axis has a clock.
    """

    first: float
    last: float
    dots: int
    clock: Series | None = None
    unit: XUnit = XUnit.STEPS

    def cell_of_step(self, step: float) -> int | None:
        """Return the cell in which a step lies, or None if it is out of view."""
        if not self.clock:
            return self.cell_of(step)
        return self.cell_of(float(np.interp(step, self.clock.steps, self.clock.values)))

    def cell_of(self, x: float) -> int | None:
        """Return the cell in which a position lies, or None if it is out of view."""
        if not self.first <= x <= self.last:
            return None
        share = (x - self.first) / (self.last - self.first)
        nearest_dot = int(share * (self.dots - 1) + 0.5)
        return nearest_dot // DOTS_ACROSS

    def steps_at(self, dots: Floats) -> Floats:
        """Return the step at each dot column. A time outside the clock's range gives a step outside it."""
        x = self.first + dots / (self.dots - 1) * (self.last - self.first)
        clock = self.clock
        if not clock:
            return x
        return np.interp(x, clock.values, clock.steps, left=clock.first_step - 1, right=clock.last_step + 1)

    def edges(self, series: Series) -> Ints:
        """Return the indices that split `series` into dot columns. Column `i` is `edges[i]:edges[i + 1]`."""
        borders = self.steps_at(np.linspace(-0.5, self.dots - 0.5, self.dots + 1))
        # With integer borders, numpy does not have to convert every step to a float.
        return series.steps.searchsorted(np.ceil(borders).astype(np.int64))


def x_axis(chart: Chart, trace: Trace, options: ChartOptions, width: int) -> XAxis:
    """Make the horizontal axis of one trace.

    The axis shows time or tokens if the user asked for that and every trace has a clock, and otherwise steps.
    All traces share the same limits, but each maps its steps to them with its own clock.
    """
    dots = width * DOTS_ACROSS
    clocks = [other.clock for other in chart.traces]
    if options.x_unit is XUnit.STEPS or any(len(clock) < 2 for clock in clocks):
        return XAxis(options.first_step, max(options.last_step, options.first_step + 1), dots)
    end_steps = (options.first_step, options.last_step)
    end_times = [np.interp(end_steps, clock.steps, clock.values) for clock in clocks]
    first = float(np.min(end_times))
    last = float(np.max(end_times))
    return XAxis(first, max(last, first + 1), dots, trace.clock, options.x_unit)


def visible_part(trace: Trace, options: ChartOptions) -> Series:
    """Return the points of a trace that are in view, without any zeros that stand for "no value"."""
    series = trace.series.between(options.first_step, options.last_step)
    if trace.zero_means and not series.values.all():
        return series[series.values != 0]
    return series


def own_scale(series: Series, options: ChartOptions) -> Scale:
    """Make the scale for one line of a normalised chart. The line fills the height unless it is flat."""
    low, high = _extremes(series, replace(options, log=False)) or [0.0, 1.0]
    round_scale = linear_scale(low, high, rows=2)
    least_spread = _LEAST_SHARE_TO_STRETCH * (round_scale.high - round_scale.low)
    if least_spread < high - low < LARGEST:
        return Scale(low, high, ticks={})
    return round_scale


def shared_scale(chart: Chart, options: ChartOptions, width: int, height: int) -> Scale:
    """Make the y scale that all of a chart's traces share, and that the axis labels show."""
    if options.normalised:
        return _NORMALISED_SCALE
    # A share cannot be far off the scale, and its rare values are often all that there is to see.
    if chart.as_percent and options.outliers is Outliers.AUTO:
        options = replace(options, outliers=Outliers.SHOWN)
    all_series = list(_series_to_fit(chart, options, width))
    extremes = _extremes_of_all(all_series, options)
    make_scale = log_scale if options.log else linear_scale
    if options.log and not extremes:  # No value is above 0, so fall back to a linear scale.
        extremes = _extremes_of_all(all_series, replace(options, log=False))
        make_scale = linear_scale
    if chart.level and chart.level.always_in_view:
        extremes.append(chart.level.value)
    return make_scale(min(extremes, default=0), max(extremes, default=0), height, as_percent=chart.as_percent)


def _series_to_fit(chart: Chart, options: ChartOptions, width: int) -> Iterator[Series]:
    """Yield each series that must fit on the scale: raw values if those are drawn, or else smoothed ones."""
    for trace in chart.traces:
        parts = [visible_part(trace, options)]
        parts += [edge.between(options.first_step, options.last_step) for edge in trace.band or ()]
        shows_every_value = chart.has_lead or trace.is_raw or trace.as_points
        for series in parts:
            yield series if shows_every_value else _estimate_smoothed_line(series, options, width)
    if chart.baseline:
        yield _estimate_smoothed_line(visible_part(chart.baseline, options), options, width)


def _estimate_smoothed_line(series: Series, options: ChartOptions, width: int) -> Series:
    """Estimate the values of a series' smoothed line.

    The real line is smoothed in heights on the scale, but the scale is chosen from this estimate. So the
    values are temporarily rescaled to run from 0 to 1.
    """
    series = series.finite()
    if options.log or not len(series):
        return series
    edges = distinct(np.linspace(0, len(series), max(2, DOTS_ACROSS * width)).astype(np.int64))
    means = binned(edges, tame(series.values)).mean
    low = means.min()
    spread = np.ptp(means) or 1.0
    heights = (means - low) / spread
    heights = smoothed(
        np.arange(len(means), dtype=float), heights, smoothing_width(heights, options.smoothing)
    )
    return Series(series.steps[edges[:-1]], low + spread * heights)


def _extremes_of_all(all_series: list[Series], options: ChartOptions) -> list[float]:
    extremes = []
    for series in all_series:
        extremes += _extremes(series, options)
    return extremes


def _extremes(series: Series, options: ChartOptions) -> list[float]:
    """Return the lowest and the highest drawable value, or an empty list if no value can be drawn."""
    values = series.finite().values
    if options.log:
        values = values[values > 0]
    if not len(values):
        return []
    if options.outliers is Outliers.CLIPPED:
        values = without_outliers(values)
    elif options.outliers is Outliers.AUTO and not options.log:
        values = without_flattening_spikes(values)
    return [float(values.min()), float(values.max())]
