"""What a chart's axes cover: the steps or times across, and the values up."""

from dataclasses import dataclass, replace

import numpy as np

from grpotop.model.series import Floats, Ints, Series
from grpotop.widgets.chart.axes import LARGEST, Scale, linear_scale, log_scale
from grpotop.widgets.chart.raster import DOTS_ACROSS
from grpotop.widgets.chart.spec import Chart, ChartOptions, Trace

_UNIT_SCALE = Scale(0, 1, ticks=((0, "min"), (1, "max")))


@dataclass(frozen=True)
class XAxis:
    """From steps to dot columns and back, directly or by way of a clock."""

    first: float
    last: float
    dots: int
    clock: Series | None = None

    def x_of(self, step: float) -> float:
        return float(np.interp(step, self.clock.steps, self.clock.values)) if self.clock else step

    def cell_of(self, x: float) -> int | None:
        if not self.first <= x <= self.last:
            return None
        return int((x - self.first) / (self.last - self.first) * (self.dots - 1) + 0.5) // DOTS_ACROSS

    def steps_at(self, dots: Floats) -> Floats:
        x = self.first + dots / (self.dots - 1) * (self.last - self.first)
        if not self.clock:
            return x
        ends = self.clock.first_step - 1, self.clock.last_step + 1
        return np.interp(x, self.clock.values, self.clock.steps, *ends)

    def edges(self, series: Series) -> Ints:
        """The index in `series` at which each dot column begins, and then where the last one ends."""
        borders = self.steps_at(np.linspace(-0.5, self.dots - 0.5, self.dots + 1))
        # Whole-number borders spare numpy from converting every step to a float.
        return series.steps.searchsorted(np.ceil(borders).astype(np.int64))


def visible_part(trace: Trace, options: ChartOptions) -> Series:
    series = trace.series.between(options.first_step, options.last_step)
    return series[series.values != 0] if trace.zero_means and not series.values.all() else series


def x_axis(chart: Chart, trace: Trace, options: ChartOptions, width: int) -> XAxis:
    dots = width * DOTS_ACROSS
    if not (options.by_time and all(len(other.clock) > 1 for other in chart.traces)):
        return XAxis(options.first_step, max(options.last_step, options.first_step + 1), dots)
    limits = [
        np.interp((options.first_step, options.last_step), other.clock.steps, other.clock.values)
        for other in chart.traces
    ]
    first, last = float(np.min(limits)), float(np.max(limits))
    return XAxis(first, max(last, first + 1), dots, trace.clock)


def _limits(series: Series, options: ChartOptions) -> tuple[float, float] | None:
    values = series.finite().values
    values = values[values > 0] if options.log else values
    if not len(values):
        return None
    if options.clip_outliers and len(values) > 4:
        ordered = np.sort(values[:: len(values) // 4096 + 1])
        low, high = ordered[[len(ordered) // 20, -1 - max(1, len(ordered) // 20)]] / 4
        values = values[(values / 4 >= low - (high - low)) & (values / 4 <= high + (high - low))]
    return float(values.min()), float(values.max())


def own_scale(series: Series, options: ChartOptions) -> Scale:
    low, high = _limits(series, replace(options, log=False)) or (0.0, 1.0)
    rounded = linear_scale(low, high, 2)
    return Scale(low, high) if 0.1 * (rounded.high - rounded.low) < high - low < LARGEST else rounded


def shared_scale(chart: Chart, visible: list[Series], options: ChartOptions, height: int) -> Scale:
    if options.normalised:
        return _UNIT_SCALE
    limits = [limit for series in visible for limit in _limits(series, options) or ()]
    if options.log and not limits:
        return shared_scale(chart, visible, replace(options, log=False), height)
    if chart.level and chart.level.always_in_view:
        limits.append(chart.level.value)
    make = log_scale if options.log else linear_scale
    return make(min(limits, default=0), max(limits, default=0), height, as_percent=chart.as_percent)
