"""View 8: which run is better, and what differs?"""

from functools import partial

from msgspec.structs import replace
from textual.binding import Binding

from grpotop.analysis.filters import run_matches
from grpotop.tui.view_data import ViewData
from grpotop.tui.views.base import next_in_cycle
from grpotop.tui.views.content.run_columns import run_columns
from grpotop.tui.views.content.run_details import run_details
from grpotop.tui.views.content.run_table import NAME_HEADING, RunOrder, RunTable
from grpotop.tui.views.list_view import ListAndTextView
from grpotop.widgets.key_groups import LISTS, MARKS_ALL
from grpotop.widgets.panes.list_pane import ListContent
from grpotop.widgets.panes.text_pane import TextContent
from grpotop.widgets.run_list import RunList


class RunsView(ListAndTextView):
    """The table of all runs. A row's key is its run's key."""

    LISTS_RUNS = True
    SHOWS_AGES = True
    BINDINGS = [
        Binding("s", "sort(1)", "sort", tooltip="change the order", group=LISTS),
        Binding("S", "sort(-1)", tooltip="sort runs by the previous column", group=LISTS),
        Binding("a", "mark_all", "mark all", tooltip=MARKS_ALL, group=LISTS),
        Binding("r", "reverse", tooltip="reverse the order", group=LISTS),
    ]

    def __init__(self) -> None:
        super().__init__(RunList())
        self._order = RunOrder()

    @property
    def run_order(self) -> list[str]:
        return self.list_pane.row_keys

    def rows(self, data: ViewData) -> ListContent:
        self.list_pane.filter_text = data.choices.run_filter
        table = RunTable(data, self._order)
        return ListContent(
            "Runs, with their recent values",
            table.sorted_keys(),
            table.row,
            passes=lambda query, key: run_matches(query, data.runs_by_key[key]),
            highlighted=data.run.key,
            subject=self._order,
            columns=table.heading,
        )

    def text(self, data: ViewData, key: str | None) -> TextContent:
        return TextContent(data.run.name, partial(run_details, data), subject=data.run.key)

    def action_mark_all(self) -> None:
        runs = self.dashboard.data.runs_by_key
        self.dashboard.toggle_all_marks([[runs[key]] for key in self.list_pane.row_keys if key in runs])

    def action_sort(self, direction: int) -> None:
        """Sort by the next (1) or the previous (-1) column."""
        column_headings = [column.heading for column in run_columns(self.dashboard.data)]
        headings = list(dict.fromkeys([NAME_HEADING, *column_headings]))
        # The sort column can disappear when the runs or pins change. The table is then sorted by name.
        current = self._order.heading if self._order.heading in headings else NAME_HEADING
        self._order = RunOrder(next_in_cycle(headings, current, direction))
        self.dashboard.redraw()

    def action_reverse(self) -> None:
        self._order = replace(self._order, is_reversed=not self._order.is_reversed)
        self.dashboard.redraw()
