"""View 6, fourth page: what does the reward really pay for?"""

from functools import partial

from msgspec.structs import replace
from textual.binding import Binding

from grpotop.collecting import grouped_by
from grpotop.model.audit import Standing
from grpotop.model.sample import StudyRequest
from grpotop.model.series import Ints
from grpotop.model.x_unit import XUnit
from grpotop.tui import timeline
from grpotop.tui.view_data import ViewData
from grpotop.tui.views.base import ZoomableView
from grpotop.tui.views.content.audit_table import (
    AuditRow,
    audit_details,
    audit_line,
    audit_rows,
    audit_title,
    why_no_audit,
)
from grpotop.tui.views.content.distributions import reward_distribution
from grpotop.tui.views.content.sample_filter import SampleFilter
from grpotop.tui.views.list_view import ListAndTextView
from grpotop.widgets.chart.chart import ChartPanel
from grpotop.widgets.chart.spec import Chart, Trace
from grpotop.widgets.key_groups import MOVE, OPENS
from grpotop.widgets.panes.list_pane import Heading, ListContent
from grpotop.widgets.panes.panel_grid import Panel
from grpotop.widgets.panes.text_pane import NO_TEXT, TextContent

_SERIES_COLOUR = 0


class AuditView(ListAndTextView, ZoomableView):
    """One row for each question about the selected run's reward, with its answer charted over the steps."""

    BINDINGS = [Binding("enter", "open", "samples", tooltip=OPENS, group=MOVE)]

    def study_request(self, data: ViewData) -> StudyRequest:
        return replace(super().study_request(data), with_answers=True)

    def cursor_stops(self, data: ViewData) -> Ints:
        return timeline.steps_with_samples(data)

    def rows(self, data: ViewData) -> ListContent:
        rows = audit_rows(data)
        keys: list[str | Heading] = []
        for section in grouped_by(lambda key: rows[key].answer.section, rows):
            heading = rows[section[0]].answer.section
            keys += [Heading(f"  {heading}"), *section] if heading else section
        notable_keys = [key for key, row in rows.items() if row.answer.standing is Standing.NOTABLE]
        return ListContent(
            audit_title(data),
            keys,
            partial(audit_line, rows, data.palette),
            first_highlighted=notable_keys[0] if notable_keys else None,
            subject=data.run.key,
            if_empty=why_no_audit(data),
        )

    def text(self, data: ViewData, key: str | None) -> TextContent:
        row = _row(data, key)
        if row is None:
            return NO_TEXT
        return TextContent(row.answer.question, partial(audit_details, data, row.answer), (data.run.key, key))

    def chart(self, data: ViewData, key: str | None) -> Panel | None:
        """Chart the highlighted answer or, if it has no series, how the rewards are spread."""
        row = _row(data, key)
        if row is None:
            return None
        answer = row.answer
        if not len(answer.series):
            return row.distribution or reward_distribution(data)
        trace = Trace("", answer.series, _SERIES_COLOUR)
        chart = Chart(answer.series_title, (trace,), as_percent=answer.is_share)
        return ChartPanel(chart, replace(data.options, x_unit=XUnit.STEPS, log=False), data.choices.cursor)

    async def action_open(self) -> None:
        row = _row(self.dashboard.data, self.list_pane.highlighted)
        if row is None:
            return
        if row.answer.showing and row.answer.matches.values.any():
            await self.dashboard.open_matches(SampleFilter(showing=row.answer.showing), row.answer.matches)
        elif row.distribution is None:
            self.dashboard.show_toast("No sample shows that.")


def _row(data: ViewData, key: str | None) -> AuditRow | None:
    return audit_rows(data).get(key or "")
