"""The base class of views that show a list, with text and a chart for the highlighted row below it."""

from collections.abc import Hashable

from textual.containers import Container

from grpotop.tui.view_data import ViewData
from grpotop.tui.views.base import View
from grpotop.widgets.cells import FRAME_CELLS, paragraph
from grpotop.widgets.panes.list_pane import ListContent, ListPane
from grpotop.widgets.panes.panel_grid import GridContent, Panel, PanelGrid
from grpotop.widgets.panes.text_pane import TextContent, TextPane
from grpotop.widgets.theme.palette import Palette

# The header, the tabs and the footer take a line each.
_BARS_HEIGHT = 3
# The list has room for this many rows even when it is shorter, so that it can say why it is empty.
_MIN_LIST_ROWS = 3
# With less room than this, a chart beside the text would be unreadable, so it is left out.
_MIN_CHART_HEIGHT = 7
_MIN_WIDTH_FOR_CHART = 76


def plain_text(title: str, text: str, palette: Palette, subject: Hashable = None) -> TextContent:
    """Make the content of a text pane from unstyled text."""
    return TextContent(title, lambda width: paragraph(text, width, palette.plain), subject)


class ListAndTextView(View):
    """A list above the details of its highlighted row. Subclasses implement `rows`, `text` and `chart`."""

    LIST_SHARE = 1 / 2
    """The most of the view's height that the list may take."""

    def __init__(self, list_pane: ListPane | None = None) -> None:
        self.list_pane = list_pane or ListPane()
        self.text_pane = TextPane()
        self.grid = PanelGrid()
        self.grid.can_focus = False
        self._details = Container(self.text_pane, self.grid, classes="details")
        super().__init__(self.list_pane, self.text_pane, children=(self.list_pane, self._details))

    def rows(self, data: ViewData) -> ListContent:
        """Return the rows of the list."""
        raise NotImplementedError

    def text(self, data: ViewData, key: str | None) -> TextContent:
        """Return the text to show under the list while the row with `key` is highlighted."""
        raise NotImplementedError

    def chart(self, data: ViewData, key: str | None) -> Panel | None:
        """Return the chart to draw beside the text, if any. This is called only when a chart fits."""
        return None

    def list_share(self, data: ViewData) -> float:
        """Return the most of the view's height that the list may take just now."""
        return self.LIST_SHARE

    def show_data(self, data: ViewData) -> None:
        rows = self.rows(data)
        self.list_pane.show_rows(rows)
        self.text_pane.show_text(self.text(data, self.list_pane.highlighted))
        list_height = self._list_height(rows, self.list_share(data))
        self._lay_out_panes(list_height, full_screen=data.full_screen)
        chart = None
        if not data.full_screen and self._has_room_for_chart(list_height):
            chart = self.chart(data, self.list_pane.highlighted)
        self.grid.display = chart is not None
        if chart:
            self.grid.show_panels(GridContent((chart,)), alone=True)

    def go_back(self) -> bool:
        """Move the focus from the text back to the list."""
        if self.screen.focused is not self.text_pane:
            return False
        self.dashboard.focus_pane(self.list_pane)
        return True

    def _list_height(self, rows: ListContent, share: float) -> int:
        """Return the height that shows all the rows, but at most `share` of the view."""
        wanted = len(self.list_pane.shown_keys) + FRAME_CELLS
        if rows.columns:
            wanted += 1
        most = int((self.app.size.height - _BARS_HEIGHT) * share)
        return max(_MIN_LIST_ROWS + FRAME_CELLS, min(wanted, most))

    def _lay_out_panes(self, list_height: int, *, full_screen: bool) -> None:
        """Set the visibility and the height of the list and the details.

        Full screen shows only the details. A short terminal shows only whichever has the focus.
        """
        is_short_terminal = self.dashboard.is_short_terminal
        is_text_focused = self.screen.focused is self.text_pane
        shows_only_details = full_screen or (is_short_terminal and is_text_focused)
        shows_only_list = is_short_terminal and not shows_only_details
        self.list_pane.display = not shows_only_details
        self._details.display = not shows_only_list
        self.list_pane.styles.height = "1fr" if shows_only_list else list_height

    def _has_room_for_chart(self, list_height: int) -> bool:
        width, height = self.app.size
        return width >= _MIN_WIDTH_FOR_CHART and height - _BARS_HEIGHT - list_height >= _MIN_CHART_HEIGHT
