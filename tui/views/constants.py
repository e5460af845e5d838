"""A series that never changes gets a few words, and gives its room to charts that move."""

from dataclasses import replace

from grpotop.memo import remembered
from grpotop.model.series import Series
from grpotop.widgets.chart.chart import ChartPanel
from grpotop.widgets.chart.spec import Chart
from grpotop.widgets.panes.panel_grid import Constant, GridContent
from grpotop.widgets.theme.glyphs import SEVERITY, value_text

_LEAST_POINTS = 5


def without_constants(content: GridContent) -> GridContent:
    """The first chart stays, whatever it shows."""
    kept = 2 if content.banner_height else 1
    panels, constants = list(content.panels[:kept]), []
    for panel in content.panels[kept:]:
        if isinstance(panel, ChartPanel) and (constant := _constant(panel.chart)):
            constants.append(constant)
        else:
            panels.append(panel)
    return replace(content, panels=tuple(panels), constants=tuple(constants))


def _constant(chart: Chart) -> Constant | None:
    all_series = [series for trace in chart.traces for series in trace.band or [trace.series]]
    value, *others = set(map(_only_value, all_series))
    if value is None or others:
        return None
    text = (chart.traces[0].zero_means if value == 0 else "") or value_text(
        value, as_percent=chart.as_percent
    )
    severity = max((severity for _, severity in chart.onsets), default=None)
    remark = (
        chart.if_all_zero if value == 0 else "the cap" if chart.level and value == chart.level.value else ""
    )
    return Constant(
        f"{chart.title} {text}" + (f" {SEVERITY[severity]}" if severity else ""), remark, severity
    )


@remembered
def _only_value(series: Series) -> float | None:
    is_constant = len(series) >= _LEAST_POINTS and (series.values == series.values[0]).all()
    return float(series.values[0]) if is_constant else None
