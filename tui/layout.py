"""The layout of the main screen: where its widgets go, which are visible, and what data each one gets."""

from enum import Enum, auto
from functools import partial

from textual.containers import Container, Horizontal, VerticalGroup
from textual.geometry import Size
from textual.widget import Widget

from grpotop.analysis.summary import matching_metrics
from grpotop.tui.bars import KeyHints, ViewTabs
from grpotop.tui.status_lines import StatusLines
from grpotop.tui.view_data import ViewData
from grpotop.tui.view_switcher import ViewSwitcher
from grpotop.tui.views.content.empty import no_runs
from grpotop.widgets.canvas import Canvas
from grpotop.widgets.cells import FRAME_CELLS
from grpotop.widgets.metric_picker import MetricPicker
from grpotop.widgets.panes.pane import Pane
from grpotop.widgets.run_list import RunList

# A terminal with fewer rows than this shows no tab bar and no footer, to leave room for the view.
_MIN_HEIGHT_FOR_BARS = 12
# The terminal widths at which the sidebar shows when the user has turned it on, or has focused the run list.
# In other cases the open view sets the limit.
_MIN_WIDTH_FOR_REQUESTED_SIDEBAR = 60
_MIN_WIDTH_FOR_FOCUSED_RUN_LIST = 70
# The run list may take a third of the terminal's height, and may always be tall enough for two runs.
_RUN_LIST_HEIGHT_DIVISOR = 3
_MIN_RUN_LIST_LIMIT = FRAME_CELLS + 2


class SidebarMode(Enum):
    """Whether the user has shown or hidden the sidebar, or the terminal's width decides."""

    AUTOMATIC = auto()
    SHOWN = auto()
    HIDDEN = auto()


def is_short_terminal(terminal_size: Size) -> bool:
    """Return whether the terminal has too few rows for the tab bar and the footer."""
    return terminal_size.height < _MIN_HEIGHT_FOR_BARS


class DashboardLayout:
    """The status lines at the top, the sidebar beside the tabs and the view, and the footer."""

    def __init__(self, switcher: ViewSwitcher, sidebar_mode: SidebarMode) -> None:
        self.sidebar_mode = sidebar_mode
        self.status = StatusLines()
        self.run_list = RunList()
        self.metric_picker = MetricPicker(lambda: switcher.view.picker_takes_page_keys)
        self._switcher = switcher
        self._tabs = ViewTabs()
        self._hints = KeyHints()
        self._no_runs = Canvas(id="no-runs")
        self._sidebar = Container(self.run_list, self.metric_picker, id="sidebar")
        self._body = Horizontal(self._sidebar, Container(self._tabs, switcher))
        self.footer = VerticalGroup(self._hints)
        """The container of the key hints, and of a prompt while there is one."""
        self._last_arrangement: object = None

    @property
    def widgets(self) -> list[Widget]:
        """Return the screen's children, from the top down."""
        return [self.status, self._no_runs, self._body, self.footer]

    def toggle_sidebar(self) -> None:
        self.sidebar_mode = SidebarMode.HIDDEN if self._sidebar.display else SidebarMode.SHOWN

    def arrange(self, data: ViewData, size: Size, active_pane: Pane, *, has_prompt: bool) -> None:
        """Show the widgets that fit a terminal of this size, and hide the others.

        Visibility is set directly and not through CSS classes, because changing a class restyles every
        widget, which takes as long as drawing a frame.
        """
        has_runs = bool(data.snapshot.runs)
        has_sidebar = self._has_sidebar(size.width, active_pane) and not data.full_screen
        self._body.display = has_runs
        self._no_runs.display = not has_runs
        self._sidebar.display = has_sidebar
        self._tabs.display = not is_short_terminal(size) and not data.full_screen
        self._hints.display = not is_short_terminal(size) and not has_prompt
        run_list_limit = max(_MIN_RUN_LIST_LIMIT, size.height // _RUN_LIST_HEIGHT_DIVISOR)
        self.run_list.styles.height = min(len(data.snapshot.runs) + FRAME_CELLS, run_list_limit)

        # When any of these changes, Textual repaints the whole screen. Invalidating the canvases stops them
        # from first writing their own partial updates, which would be wasted.
        arrangement = (has_runs, has_sidebar, data.full_screen, size, data.palette)
        if arrangement != self._last_arrangement:
            self._last_arrangement = arrangement
            for canvas in self._body.screen.query(Canvas):
                canvas.invalidate()

    def show_data(self, data: ViewData) -> None:
        """Pass the current data to every widget."""
        self.status.show_status(data, with_runs=self._needs_strip_of_runs())
        if not data.snapshot.runs:
            self._no_runs.paint(partial(no_runs(data.snapshot).draw, palette=data.palette))
            self._hints.show_hints()
            return
        view = self._switcher.view
        choices = data.choices
        self._tabs.show_current(self._switcher.page)
        self.run_list.filter_text = choices.run_filter
        self.run_list.show_runs(data.runs_by_key, data.run, choices.marked)
        metrics = matching_metrics(data.run, choices.globs)
        self.metric_picker.is_folded = not choices.unfolds_metrics and not choices.globs
        self.metric_picker.show_metrics(data.run, metrics, data.metric, choices.pins, choices.cursor)
        view.show_data(data)
        self._hints.show_hints(self._switcher.page, view.modes(data))

    def _has_sidebar(self, width: int, active_pane: Pane) -> bool:
        """Decide whether the sidebar is visible in a terminal of this width."""
        if self.sidebar_mode is SidebarMode.HIDDEN:
            return False
        if self.sidebar_mode is SidebarMode.SHOWN:
            return width >= _MIN_WIDTH_FOR_REQUESTED_SIDEBAR
        if active_pane is self.run_list:
            return width >= _MIN_WIDTH_FOR_FOCUSED_RUN_LIST
        min_width = self._switcher.view.MIN_WIDTH_FOR_SIDEBAR
        return min_width is not None and width >= min_width

    def _needs_strip_of_runs(self) -> bool:
        """Return whether no list of runs is on screen, though the user has not hidden it."""
        is_hidden_automatically = self.sidebar_mode is SidebarMode.AUTOMATIC and not self._sidebar.display
        return is_hidden_automatically and not self._switcher.view.LISTS_RUNS
