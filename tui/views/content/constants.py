"""Replaces the charts of constant series with short notes, to leave more room for the other charts."""

from msgspec.structs import replace

from grpotop.analysis.trend import constant_value
from grpotop.widgets.chart.chart import ChartPanel
from grpotop.widgets.chart.spec import Chart
from grpotop.widgets.panes.panel_grid import ConstantNote, GridContent
from grpotop.widgets.theme.glyphs import SEVERITY, value_text


def without_constants(content: GridContent) -> GridContent:
    """Replace the charts of constant series with notes. The banner and the first chart are always kept."""
    always_kept = 2 if content.banner_height else 1
    panels = list(content.panels[:always_kept])
    constants = []
    for panel in content.panels[always_kept:]:
        constant = as_constant(panel.chart) if isinstance(panel, ChartPanel) else None
        if constant:
            constants.append(constant)
        else:
            panels.append(panel)
    return replace(content, panels=tuple(panels), constants=tuple(constants))


def as_constant(chart: Chart) -> ConstantNote | None:
    """Return a note that replaces the chart if all its lines have the same constant value, or else None."""
    value = _constant_value_of_chart(chart)
    if value is None:
        return None
    text = f"{chart.title} {_constant_text(chart, value)}"
    severity = max((severity for _, severity in chart.onsets), default=None)
    if severity:
        text += f" {SEVERITY[severity]}"
    return ConstantNote(text, _meaning(chart, value), severity)


def _constant_text(chart: Chart, value: float) -> str:
    zero_means = chart.traces[0].zero_means
    if value == 0 and zero_means:
        return zero_means
    return value_text(value, as_percent=chart.as_percent)


def _meaning(chart: Chart, value: float) -> str:
    """Explain a special constant value, which is zero or the length cap. Return "" for any other."""
    if value == 0:
        return chart.if_all_zero
    if chart.level and value == chart.level.value:
        return "the cap"
    return ""


def _constant_value_of_chart(chart: Chart) -> float | None:
    """Return the constant value that all the chart's lines and bands share, or None if there is none."""
    values: set[float | None] = set()
    for trace in (*chart.traces, *filter(None, [chart.baseline])):
        values.update(map(constant_value, trace.band or [trace.series]))
    return values.pop() if len(values) == 1 else None
