"""View 7: what is going wrong, what is not, and what could not be checked."""

from dataclasses import dataclass, replace
from functools import partial

from textual.binding import Binding

from grpotop.analysis.filters import matches
from grpotop.model.finding import Finding, Kind
from grpotop.model.run import Run
from grpotop.model.series import Series
from grpotop.samples.text import SIGNALS
from grpotop.tui import timeline
from grpotop.tui.charts import metric_chart, reward_charts
from grpotop.tui.view_data import ViewData
from grpotop.tui.views.console import ConsoleView
from grpotop.tui.views.content.health_text import finding_row, health_details, why_no_findings
from grpotop.tui.views.content.sample_filter import SampleFilter
from grpotop.tui.views.list_view import ListAndTextView
from grpotop.tui.views.time import TimeView
from grpotop.widgets.key_groups import MOVE, OPENS
from grpotop.widgets.panes.list_pane import ListContent
from grpotop.widgets.panes.panel_grid import Panel
from grpotop.widgets.panes.text_pane import TextContent


@dataclass(frozen=True)
class _ExampleSamples:
    """A filter for the samples that illustrate a finding, and the fraction that match at each step."""

    sample_filter: SampleFilter
    shares: Series


class HealthView(ListAndTextView):
    """The selected run's findings. A row's key is its finding's kind and metric."""

    KEY = "7"
    TAB = "Health"
    PAGE = "health"
    BINDINGS = [Binding("enter", "open", "open", tooltip=OPENS, group=MOVE)]

    def rows(self, data: ViewData) -> ListContent:
        findings = _findings_by_key(data.run)
        return ListContent(
            "Findings",
            list(findings),
            lambda key, width: finding_row(findings[key], data.palette, width),
            passes=lambda query, key: matches(query, f"{key} {findings[key].message}"),
            subject=data.run.key,
            if_empty=why_no_findings(data.run.health),
        )

    def text(self, data: ViewData, key: str | None) -> TextContent:
        finding = _finding(data.run, key)
        title = finding.kind.value if finding else "Checks"
        lines = partial(health_details, data.run, finding, data.palette)
        return TextContent(title, lines, subject=(data.run.key, key))

    def chart(self, data: ViewData, key: str | None) -> Panel | None:
        """Chart the finding's metric with its steps highlighted, or the reward if there is no such metric.

        The chart shows every step of the selected run only, ignoring the zoom and the marked runs.
        """
        finding = _finding(data.run, key)
        whole_run = replace(data, choices=replace(timeline.following_newest(data.choices), marked={}))
        if finding is None or not finding.metric:
            reward, _ = reward_charts(whole_run)
            return reward
        panel = metric_chart(whole_run, finding.metric)
        if panel is None:
            return None
        marked_steps = (finding.start_step, finding.end_step, finding.severity)
        return replace(panel, chart=replace(panel.chart, marked=marked_steps))

    async def action_open(self) -> None:
        """Open the view that best shows the highlighted finding."""
        finding = _finding(self.dashboard.data.run, self.list_pane.highlighted)
        if finding is None:
            return
        if finding.kind is Kind.SLOWDOWN:
            await self.dashboard.open_view(TimeView)
        # A finding with no metric is about the job itself, such as its death.
        elif not finding.metric:
            await self.dashboard.open_view(ConsoleView)
        else:
            await self._open_samples_or_metric(finding)

    async def _open_samples_or_metric(self, finding: Finding) -> None:
        """Open the samples that illustrate a finding, or else its metric at the step where it began."""
        dashboard = self.dashboard
        dashboard.choices = timeline.following_newest(dashboard.choices)
        samples = _example_samples(finding, dashboard.data.run)
        if samples:
            await dashboard.open_matches(samples.sample_filter, samples.shares)
        else:
            dashboard.choices = timeline.with_cursor_at(dashboard.data, finding.start_step)
            await dashboard.select_metric(finding.metric)


def _findings_by_key(run: Run) -> dict[str, Finding]:
    return {f"{finding.kind.value} {finding.metric}": finding for finding in run.health.findings}


def _finding(run: Run, key: str | None) -> Finding | None:
    return None if key is None else _findings_by_key(run).get(key)


def _example_samples(finding: Finding, run: Run) -> _ExampleSamples | None:
    """Find the samples that illustrate a finding, if it is about a phrase or about degenerate text."""
    summary = run.samples
    if summary is None:
        return None
    for phrase in summary.trends.phrases:
        if phrase.pattern == finding.pattern:
            return _ExampleSamples(SampleFilter(phrase.pattern, phrase=phrase.text), phrase.shares)
    role = run.roles.role_of(finding.metric)
    if role in SIGNALS and role in summary.roles:
        sample_filter = SampleFilter(signal=role)
        return _ExampleSamples(
            sample_filter, sample_filter.shares(run).between(finding.start_step, finding.end_step)
        )
    return None
