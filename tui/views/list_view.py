"""The base of the views that are a list, above the text and the chart of its highlighted row."""

from textual.containers import Container

from grpotop.tui.view_data import ViewData
from grpotop.tui.views.base import View
from grpotop.widgets.panes.list_pane import ListPane, Rows
from grpotop.widgets.panes.panel_grid import GridContent, Panel, PanelGrid
from grpotop.widgets.panes.text_pane import TextContent, TextPane

_LEAST_CHART_HEIGHT, _LEAST_SHARED_WIDTH = 7, 76


class ListAndTextView(View):
    def __init__(self, list_pane: ListPane | None = None) -> None:
        self.list_pane, self.text_pane, self.grid = list_pane or ListPane(), TextPane(), PanelGrid()
        self.grid.can_focus = False
        self._details = Container(self.text_pane, self.grid, classes="details")
        super().__init__(self.list_pane, self.text_pane, children=(self.list_pane, self._details))

    def rows(self, data: ViewData) -> Rows:
        raise NotImplementedError

    def text(self, data: ViewData, key: str | None) -> TextContent:
        """What to show under the list while the row with `key` is highlighted."""
        raise NotImplementedError

    def chart(self, data: ViewData, key: str | None) -> Panel | None:
        """What to draw beside that text, where there is room."""
        return None

    def show_data(self, data: ViewData) -> None:
        rows = self.rows(data)
        self.list_pane.show_rows(rows)
        self.text_pane.show_text(self.text(data, self.list_pane.highlighted))
        # A low terminal has room for the list or its text, and shows whichever has the focus.
        is_low, is_reading = self.dashboard.is_low, self.screen.focused is self.text_pane
        self.list_pane.display = not data.full_screen and not (is_low and is_reading)
        self._details.display = data.full_screen or is_reading or not is_low
        width, height = self.app.size
        wanted = max(3, len(self.list_pane.shown_keys) + (1 if rows.columns else 0)) + 2
        list_height = min(wanted, max(5, (height - 3) // 2))
        self.list_pane.styles.height = list_height if self._details.display else "1fr"
        has_room = width >= _LEAST_SHARED_WIDTH and height - 3 - list_height >= _LEAST_CHART_HEIGHT
        chart = self.chart(data, self.list_pane.highlighted) if has_room and not data.full_screen else None
        self.grid.display = chart is not None
        if chart:
            self.grid.show_panels(GridContent((chart,)), alone=True)

    def step_back(self) -> bool:
        if self.screen.focused is not self.text_pane:
            return False
        self.dashboard.focus_pane(self.list_pane)
        return True
