"""View 6, second page: what changed in the completions?"""

from functools import partial

from msgspec.structs import replace
from textual.binding import Binding

from grpotop.collecting import grouped_by
from grpotop.errors import UsageError
from grpotop.model.sample import PATTERN_PREFIX, StudyRequest
from grpotop.model.x_unit import XUnit
from grpotop.samples.patterns import compiled
from grpotop.tui import timeline
from grpotop.tui.prompt import SearchPrompt
from grpotop.tui.view_data import ViewData
from grpotop.tui.views.base import ZoomableView
from grpotop.tui.views.content.trend_list import TrendRow, trend_rows
from grpotop.tui.views.content.trend_table import TrendTable, trend_details, trends_title, why_no_trends
from grpotop.tui.views.list_view import ListAndTextView
from grpotop.widgets.chart.chart import ChartPanel
from grpotop.widgets.chart.spec import Chart, Trace
from grpotop.widgets.key_groups import LISTS, MOVE, OPENS
from grpotop.widgets.panes.list_pane import Heading, ListContent
from grpotop.widgets.panes.panel_grid import Panel
from grpotop.widgets.panes.text_pane import TextContent

_SHARE_COLOUR = 4


class TrendsView(ListAndTextView, ZoomableView):
    """The patterns and phrases whose share of the completions has changed."""

    BINDINGS = [
        Binding("slash", "ask_pattern", "pattern", tooltip="on trends, chart a pattern's share", group=LISTS),
        Binding("enter", "open", "samples", tooltip=OPENS, group=MOVE),
        Binding("space", "pin", "pin", tooltip="pin the metric", group=MOVE),
    ]

    _has_new_pattern = False
    """Whether the highlight has yet to move to the pattern that was just typed."""

    def study_request(self, data: ViewData) -> StudyRequest:
        """Also ask for the trends within the visible steps, if the user has zoomed in."""
        request = super().study_request(data)
        if timeline.is_zoomed(data):
            return replace(request, steps=(data.options.first_step, data.options.last_step))
        return request

    def rows(self, data: ViewData) -> ListContent:
        trends = self._trends(data)
        table = TrendTable(trends, data.choices.pins, data.palette)
        highlighted = PATTERN_PREFIX + data.choices.pattern if self._has_new_pattern else None
        self._has_new_pattern = False
        return ListContent(
            trends_title(data),
            _keys_by_section(trends),
            table.row,
            highlighted=highlighted,
            subject=data.run.key,
            columns=table.heading,
            if_empty=why_no_trends(data),
        )

    def text(self, data: ViewData, key: str | None) -> TextContent:
        trend = self._trend(data, key)
        title = trend.label if trend else ""
        return TextContent(title, partial(trend_details, data, trend), subject=(data.run.key, key))

    def chart(self, data: ViewData, key: str | None) -> Panel | None:
        trend = self._trend(data, key)
        if trend is None or not len(trend.change.shares):
            return None
        chart = Chart(trend.label, (Trace("", trend.change.shares, _SHARE_COLOUR),), as_percent=True)
        return ChartPanel(chart, replace(data.options, x_unit=XUnit.STEPS, log=False), data.choices.cursor)

    def go_back(self) -> bool:
        """Move the focus from the text to the list, or else clear the typed pattern."""
        if super().go_back():
            return True
        choices = self.dashboard.choices
        self.dashboard.choices = replace(choices, pattern="")
        return bool(choices.pattern)

    async def action_ask_pattern(self) -> None:
        await self.dashboard.open_prompt(SearchPrompt(self._set_pattern, "Regular expression"))

    async def action_open(self) -> None:
        trend = self._trend(self.dashboard.data, self.list_pane.highlighted)
        if trend and trend.sample_filter:
            await self.dashboard.open_matches(trend.sample_filter, trend.change.shares)

    def action_pin(self) -> None:
        trend = self._trend(self.dashboard.data, self.list_pane.highlighted)
        if trend:
            self.dashboard.toggle_pin(trend.metric)

    def _set_pattern(self, pattern: str) -> None:
        """Store a typed regular expression so that it is counted, or show a toast if it is invalid."""
        try:
            compiled(pattern)
        except UsageError as error:
            self.dashboard.show_toast(str(error))
            return
        self._has_new_pattern = bool(pattern)
        self.dashboard.choices = replace(self.dashboard.choices, pattern=pattern)

    def _trends(self, data: ViewData) -> dict[str, TrendRow]:
        return trend_rows(data, self.study_request(data).patterns)

    def _trend(self, data: ViewData, key: str | None) -> TrendRow | None:
        return None if key is None else self._trends(data).get(key)


def _keys_by_section(trends: dict[str, TrendRow]) -> list[str | Heading]:
    """List the rows' keys, with a heading before each section."""
    keys: list[str | Heading] = []
    for section in grouped_by(lambda key: trends[key].section, trends):
        keys += [Heading(trends[section[0]].section), *section]
    return keys
