"""Describes the charts of a view as a figure."""

from collections.abc import Sequence

from grpotop.analysis.comparison.labels import labels_of
from grpotop.figure import FigureLine, FigurePanel, FigureSpec
from grpotop.tui.charts import metric_chart, present
from grpotop.tui.view_data import ViewData
from grpotop.tui.views.content.constants import as_constant
from grpotop.widgets.chart.chart import ChartPanel
from grpotop.widgets.chart.ranges import visible_part
from grpotop.widgets.chart.spec import ChartOptions, Trace
from grpotop.widgets.panels.breakdown import BreakdownPanel
from grpotop.widgets.panes.panel_grid import Panel


def figure_of_view(data: ViewData, panels: Sequence[Panel]) -> FigureSpec:
    """Describe the steps in view of each chart. The table of components becomes a chart for each."""
    charts: dict[str, ChartPanel] = {}
    for panel in panels:
        if isinstance(panel, ChartPanel):
            charts[panel.chart.title] = panel
        elif isinstance(panel, BreakdownPanel):
            parts = present(metric_chart(data, part.metric, part.name) for part in panel.breakdown.parts)
            charts.update({part.chart.title: part for part in parts if not as_constant(part.chart)})

    # Beside the baseline's name, the values of a few settings would seem to be the only differences.
    line_labels = labels_of(list(data.runs_by_slot.values()) or [[data.run]], by_name=bool(data.baseline))
    label_of_slot = dict(zip(data.runs_by_slot, line_labels.labels, strict=False))
    return FigureSpec(
        tuple(_figure_panel(data, panel, label_of_slot) for panel in charts.values()),
        line_labels.heading,
        data.options.smoothing,
        data.options.log,
    )


def _figure_panel(data: ViewData, panel: ChartPanel, label_of_slot: dict[int, str]) -> FigurePanel:
    """Label the lines by their runs. In a chart of one run, further lines are labelled by their metrics."""
    chart, options = panel.chart, panel.options
    has_line_for_each_slot = data.compared and not chart.has_legend
    lines = []
    for index, trace in enumerate(chart.traces):
        if has_line_for_each_slot:
            lines.append(_figure_line(trace, options, label_of_slot[trace.colour], trace.colour))
        else:
            label = data.run.name if index == 0 and chart.has_lead else trace.label
            lines.append(_figure_line(trace, options, label, index))
    if chart.baseline and data.baseline:
        lines.append(_figure_line(chart.baseline, options, f"baseline: {data.baseline.name}", None))
    return FigurePanel(chart.title, tuple(lines), chart.as_percent, options.x_unit)


def _figure_line(trace: Trace, options: ChartOptions, label: str, style: int | None) -> FigureLine:
    band = None
    if trace.band:
        lowest, highest = (edge.between(options.first_step, options.last_step) for edge in trace.band)
        band = (lowest, highest)
    return FigureLine(
        label,
        visible_part(trace, options),
        style,
        band,
        trace.clock,
        is_raw=trace.is_raw or trace.as_points,
        restarts=trace.restarts,
    )
