"""The charts beside a diagnosis or a finding: every series that it quotes, with its onset marked."""

from msgspec.structs import replace

from grpotop.analysis.trend import change
from grpotop.model.diagnosis import Diagnosis
from grpotop.model.finding import Severity
from grpotop.model.health import Concern
from grpotop.model.run import Run
from grpotop.model.terms import Role
from grpotop.tui import timeline
from grpotop.tui.charts import metric_chart
from grpotop.tui.view_data import ViewData
from grpotop.tui.views.content.constants import as_constant
from grpotop.widgets.chart.chart import ChartPanel
from grpotop.widgets.panels.stack import StackedChart, StackPanel
from grpotop.widgets.theme.glyphs import value_text
from grpotop.widgets.theme.metric_styles import style_of


def evidence_charts(data: ViewData, concern: Concern | None) -> StackPanel | None:
    """Chart the evidence for a concern, or the reward if there is none.

    The charts show every step of the selected run only, whatever the zoom and the marked runs are.
    """
    whole_run = replace(data, choices=replace(timeline.following_newest(data.choices), marked={}))
    charts = []
    constants = []
    for metric in _metrics_of(concern, data.run):
        panel = metric_chart(whole_run, metric, _title_of(metric, data.run))
        if panel is None:
            continue
        panel = _with_onset(panel, concern)
        constant = as_constant(replace(panel.chart, onsets=()))
        if constant:
            constants.append(f"At every step: {constant.text}")
        else:
            charts.append(StackedChart(panel, _in_words(panel)))
    if not charts:
        return None
    return StackPanel(tuple(charts), tuple(constants))


def _metrics_of(concern: Concern | None, run: Run) -> list[str]:
    """List the metrics that a concern quotes, and then the reward, by which any harm is judged."""
    metrics: list[str] = []
    if isinstance(concern, Diagnosis):
        metrics += concern.metrics
    elif concern:
        metrics.append(concern.metric)
    metrics.append(run.roles.names.get(Role.REWARD, ""))
    return [metric for metric in dict.fromkeys(metrics) if metric in run.metrics]


def _title_of(metric: str, run: Run) -> str:
    for name, component in run.roles.components.items():
        if component == metric:
            return name
    return style_of(run, metric).title


def _with_onset(panel: ChartPanel, concern: Concern | None) -> ChartPanel:
    """Mark where a concern began, in place of the marks of the metric's own findings."""
    onsets: tuple[tuple[int, Severity], ...] = ()
    marked = None
    if isinstance(concern, Diagnosis):
        onsets = ((concern.step, concern.severity),)
    elif concern:
        onsets = ((concern.start_step, concern.severity),)
        marked = (concern.start_step, concern.end_step, concern.severity)
    return replace(panel, chart=replace(panel.chart, onsets=onsets, marked=marked, is_stacked=True))


def _in_words(panel: ChartPanel) -> str:
    """Give a series' early and late levels, as in `KL: 0.001 → 0.5`."""
    chart = panel.chart
    trend = change(chart.traces[0].series)
    if trend is None:
        return f"{chart.title}: no finite values"
    before, after = (value_text(value, as_percent=chart.as_percent) for value in (trend.before, trend.after))
    return f"{chart.title}: {before} → {after}"
