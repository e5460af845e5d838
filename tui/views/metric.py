"""View 5: the highlighted metric, large, with the pinned ones."""

from grpotop.analysis.summary import matching_metrics
from grpotop.model.series import Ints
from grpotop.tui.charts import metric_chart, present
from grpotop.tui.view_data import ViewData
from grpotop.tui.views.chart_view import ChartView
from grpotop.tui.views.content.footnotes import footnotes
from grpotop.widgets.panels.notice import NoticePanel
from grpotop.widgets.panes.pane import Pane
from grpotop.widgets.panes.panel_grid import Footnote, GridContent

# A glob can match hundreds of metrics, and building all their charts would slow every frame.
_MAX_CHARTS = 48
# The grid limits a banner's height, so this oversized value asks for the tallest banner that fits.
_AS_TALL_AS_FITS = 1000


class MetricView(ChartView):
    MIN_WIDTH_FOR_SIDEBAR = 70
    DRAWS_CONSTANTS = True

    _shown_metric: str | None = None

    @property
    def main_pane(self) -> Pane:
        return self.dashboard.metric_picker

    @property
    def picker_takes_page_keys(self) -> bool:
        return not self.grid.has_more

    def show_data(self, data: ViewData) -> None:
        if data.metric != self._shown_metric:
            self._shown_metric = data.metric
            self.grid.selected = 0
        super().show_data(data)

    def charts(self, data: ViewData) -> GridContent:
        """Chart the selected metric as a large banner, followed by the pinned metrics.

        If globs were given on the command line and no metric is selected yet, chart all their matches.
        """
        choices = data.choices
        if choices.globs and choices.metric is None:
            names = matching_metrics(data.run, choices.globs)[:_MAX_CHARTS]
            return GridContent(present(metric_chart(data, name) for name in names))
        wanted = [data.metric] if data.metric else []
        wanted += [pin for pin in dict.fromkeys(choices.pins) if pin != data.metric]
        panels = present(metric_chart(data, name) for name in wanted if name in data.run.metrics)
        return GridContent(panels, banner_height=_AS_TALL_AS_FITS if len(panels) > 1 else 0)

    def footnotes(self, data: ViewData) -> list[Footnote]:
        findings = [finding for finding in data.run.health.findings if finding.metric == data.metric]
        return footnotes(data, findings)

    def if_no_charts(self, data: ViewData) -> NoticePanel:
        return NoticePanel("No such metric", f"Nothing in this run matches {', '.join(data.choices.globs)}.")

    def cursor_stops(self, data: ViewData) -> Ints:
        if data.metric and not data.compared:
            return data.run.metrics[data.metric].steps
        return data.logged_steps
