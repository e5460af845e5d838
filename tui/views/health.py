"""View 7: what is going wrong, why, and what could not be checked."""

from functools import partial

from msgspec import Struct
from textual.binding import Binding

from grpotop.analysis.filters import matches
from grpotop.model.diagnosis import Diagnosis
from grpotop.model.finding import Kind
from grpotop.model.run import Run
from grpotop.model.series import Series
from grpotop.samples.degenerate_text import SIGNALS
from grpotop.tui import timeline
from grpotop.tui.pages import CONSOLE_PAGE, TIME_PAGE
from grpotop.tui.view_data import ViewData
from grpotop.tui.views.content.evidence_charts import evidence_charts
from grpotop.tui.views.content.health_text import (
    HealthRow,
    details_title,
    health_details,
    health_rows,
    row_line,
)
from grpotop.tui.views.content.sample_filter import SampleFilter
from grpotop.tui.views.list_view import ListAndTextView
from grpotop.widgets.key_groups import MOVE, OPENS
from grpotop.widgets.panes.list_pane import ListContent
from grpotop.widgets.panes.panel_grid import Panel
from grpotop.widgets.panes.text_pane import TextContent


class _Symptom(Struct, frozen=True):
    """Where a diagnosis or a finding can be seen."""

    metric: str
    start_step: int
    end_step: int
    pattern: str


class _ExampleSamples(Struct, frozen=True):
    """A filter for the samples that illustrate a finding, and the fraction that match at each step."""

    sample_filter: SampleFilter
    shares: Series


class HealthView(ListAndTextView):
    """The selected run's diagnoses and findings, with the evidence for the highlighted one."""

    BINDINGS = [Binding("enter", "open", "open", tooltip=OPENS, group=MOVE)]
    LIST_SHARE = 1 / 3

    def rows(self, data: ViewData) -> ListContent:
        health = data.run.health
        rows = health_rows(health)
        return ListContent(
            "Diagnoses and findings" if health.diagnoses else "Findings",
            list(rows),
            lambda key, width: row_line(rows[key], health, data.palette, width),
            passes=lambda query, key: matches(query, f"{key} {_searchable_text(rows[key])}"),
            # Evidence that is read later can put a new row first, and the highlight then goes to it.
            subject=(data.run.key, next(iter(rows), None)),
            if_empty="Checking…",
        )

    def text(self, data: ViewData, key: str | None) -> TextContent:
        row = _row(data.run, key)
        lines = partial(health_details, data.run, row, data.palette)
        return TextContent(details_title(row), lines, subject=(data.run.key, key))

    def chart(self, data: ViewData, key: str | None) -> Panel | None:
        return evidence_charts(data, _row(data.run, key).concern)

    async def action_open(self) -> None:
        """Open the view that best shows the highlighted diagnosis or finding."""
        concern = _row(self.dashboard.data.run, self.list_pane.highlighted).concern
        if concern is None:
            return
        if isinstance(concern, Diagnosis):
            metric = concern.metrics[0] if concern.metrics else ""
            symptom = _Symptom(metric, concern.step, self.dashboard.data.run.extent[1], concern.pattern)
        else:
            symptom = _Symptom(concern.metric, concern.start_step, concern.end_step, concern.pattern)

        if concern.name == Kind.SLOWDOWN.value:
            await self.dashboard.open_view(TIME_PAGE)
        elif not symptom.metric:  # It is about the job itself, such as its death.
            await self.dashboard.open_view(CONSOLE_PAGE)
        else:
            await self._open_samples_or_metric(symptom)

    async def _open_samples_or_metric(self, symptom: _Symptom) -> None:
        """Open the samples that illustrate a symptom, or else its metric at the step where it began."""
        dashboard = self.dashboard
        dashboard.choices = timeline.following_newest(dashboard.choices)
        samples = _example_samples(symptom, dashboard.data.run)
        if samples:
            await dashboard.open_matches(samples.sample_filter, samples.shares)
        else:
            dashboard.choices = timeline.with_cursor_at(dashboard.data, symptom.start_step)
            await dashboard.select_metric(symptom.metric)


def _row(run: Run, key: str | None) -> HealthRow:
    return health_rows(run.health).get(key or "", HealthRow())


def _searchable_text(row: HealthRow) -> str:
    return f"{row.concern.title} {row.concern.message}" if row.concern else ""


def _example_samples(symptom: _Symptom, run: Run) -> _ExampleSamples | None:
    """Find the samples that illustrate a symptom, if it is about a phrase or about degenerate text."""
    summary = run.samples
    if summary is None:
        return None
    for phrase in summary.trends.phrases:
        if phrase.pattern == symptom.pattern:
            return _ExampleSamples(SampleFilter(phrase.pattern, phrase=phrase.text), phrase.shares)
    role = run.roles.role_of(symptom.metric)
    if role in SIGNALS and role in summary.roles:
        sample_filter = SampleFilter(signal=role)
        return _ExampleSamples(
            sample_filter, sample_filter.shares(run).between(symptom.start_step, symptom.end_step)
        )
    return None
