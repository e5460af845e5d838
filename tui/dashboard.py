"""The main screen, which updates the app's state on keys and snapshots. `DashboardLayout` draws it."""

import time
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, cast

from msgspec.structs import replace
from textual.app import ComposeResult
from textual.reactive import var

from grpotop.analysis.merged_runs import successors
from grpotop.formatting import printable
from grpotop.model.run import Run
from grpotop.model.series import Series
from grpotop.model.snapshot import Snapshot
from grpotop.monitor import Demand, Monitor
from grpotop.tui import layout, marks, timeline
from grpotop.tui.bars import ViewTabs
from grpotop.tui.choices import Choices
from grpotop.tui.dashboard_bindings import LEADING_BINDINGS, TRAILING_BINDINGS
from grpotop.tui.layout import DashboardLayout, SidebarMode
from grpotop.tui.pages import METRIC_PAGE, OVERVIEW_PAGE, SAMPLES_PAGE, Page
from grpotop.tui.pictures import save_picture, screenshot_svg
from grpotop.tui.prompt import FilterPrompt, Prompt
from grpotop.tui.run_keys import RunKeys
from grpotop.tui.run_labels import without_hidden_runs
from grpotop.tui.view_data import ViewData
from grpotop.tui.view_switcher import ViewSwitcher
from grpotop.tui.views.base import View, next_in_cycle
from grpotop.widgets.canvas import HasPalette
from grpotop.widgets.metric_picker import MetricPicker
from grpotop.widgets.panes.list_pane import ListPane
from grpotop.widgets.panes.pane import Pane
from grpotop.widgets.run_list import RunList
from grpotop.widgets.textual_internals import QuietFocusScreen

if TYPE_CHECKING:
    from grpotop.tui.views.content.sample_filter import SampleFilter
    from grpotop.tui.views.samples import SamplesView

# While runs are still being discovered, the most relevant run so far is selected automatically. That stops
# after this long, at the first key press, or when loading ends, whichever comes first. Only a key
# press keeps the selection on a run that has logged nothing.
_AUTO_SELECT_SECONDS = 10.0
_TOAST_SECONDS = 3
_AGE_TICK_SECONDS = 1


class Dashboard(QuietFocusScreen, inherit_bindings=False):
    """The state that all views share, and the keys and methods that change it."""

    AUTO_FOCUS = ""
    BINDINGS = [*LEADING_BINDINGS, *TRAILING_BINDINGS]

    choices = var(Choices(), init=False)
    full_screen = var(False, init=False)

    def __init__(
        self, monitor: Monitor, choices: Choices, first_page: Page | None, clock: Callable[[], float]
    ) -> None:
        super().__init__()
        self.monitor = monitor
        self.snapshot = monitor.snapshot
        self.set_reactive(Dashboard.choices, choices)
        self._clock = clock
        self._switcher = ViewSwitcher(first_page or OVERVIEW_PAGE)
        self._layout = DashboardLayout(
            self._switcher, SidebarMode.HIDDEN if first_page else SidebarMode.AUTOMATIC
        )
        self.run_list = self._layout.run_list
        self.metric_picker = self._layout.metric_picker
        self._prompt: Prompt | None = None
        self._active_pane: Pane = self.metric_picker
        """The focused pane, or the pane that regains the focus when a prompt or full screen ends."""
        self._auto_select_deadline = time.monotonic() + _AUTO_SELECT_SECONDS
        self._is_redraw_pending = False
        self._bind_keys()

    @property
    def page(self) -> Page:
        return self._switcher.page

    @property
    def view(self) -> View:
        return self._switcher.view

    @property
    def data(self) -> ViewData:
        palette = cast(HasPalette, self.app).palette
        return ViewData(self.snapshot, self.choices, palette, self._clock(), self.full_screen)

    @property
    def is_short_terminal(self) -> bool:
        return layout.is_short_terminal(self.app.size)

    def compose(self) -> ComposeResult:
        yield from self._layout.widgets

    def on_mount(self) -> None:
        self.focus_pane(self.view.panes[0])
        self.show_snapshot(self.snapshot)
        self._draw()
        self.watch(self.app, "theme", self.redraw, init=False)
        self.set_interval(_AGE_TICK_SECONDS, self._refresh_ages)

    # Snapshots and drawing

    def show_snapshot(self, snapshot: Snapshot) -> None:
        """Replace the current snapshot and redraw, keeping the selected run and the focus if possible."""
        self.monitor.start_loading_missing_baseline()
        if not self.choices.shows_hidden_runs:
            snapshot = without_hidden_runs(snapshot)
        new_keys = successors(self.snapshot, snapshot)
        if new_keys:
            self.choices = self.choices.with_new_run_keys(new_keys)
        self.snapshot = snapshot
        is_search_over = snapshot.settled or time.monotonic() > self._auto_select_deadline
        if is_search_over and self.data.run.metrics:
            self.lock_selection()
        if snapshot.runs:
            self.set_focus(self.focused or self._active_pane, scroll_visible=False)
        else:
            # With no runs every pane is hidden, so nothing can have the focus or be searched.
            self.set_focus(None, scroll_visible=False)
            if self._prompt:
                self.post_message(Prompt.Closed())
        self.redraw()

    def redraw(self) -> None:
        """Schedule a redraw. Several calls while one message is handled result in a single draw."""
        if not self._is_redraw_pending:
            self._is_redraw_pending = True
            self.call_later(self._draw_if_pending)

    def _draw_if_pending(self) -> None:
        if self._is_redraw_pending:
            self._draw()

    def _draw(self) -> None:
        """Draw immediately, and request the data that the view needs from the monitor.

        The monitor is paused until the frame has been sent, so that its threads do not slow the drawing.
        """
        self._is_redraw_pending = False
        self.monitor.pause()
        data = self.data
        self._layout.arrange(data, self.app.size, self._active_pane, has_prompt=self._prompt is not None)
        self._layout.show_data(data)
        # The view's requests depend on state that `show_data` updates, so they must be collected afterwards.
        if data.snapshot.runs:
            self.monitor.ask(self._demand(data))
        self.call_after_refresh(self.monitor.resume)

    def _demand(self, data: ViewData) -> Demand:
        """Collect what the monitor should load for the runs on screen and the open view."""
        runs_by_key = {run.key: run for run in (data.run, *data.shown_runs)}
        return Demand(
            runs_on_screen=tuple(runs_by_key.values()),
            study=self.view.study_request(data),
            samples=self.view.sample_request(data),
            console=self.view.console_request(),
        )

    def _refresh_ages(self) -> None:
        """Redraw the widgets that show the time since a run's last update, which grows without new data."""
        if self.view.SHOWS_AGES:
            self.redraw()
        else:
            self._layout.status.show_header(self.data)

    def watch_choices(self) -> None:
        self.redraw()

    def on_resize(self) -> None:
        self.redraw()

    # The selected run and metric, marks and pins

    def lock_selection(self) -> None:
        """End the automatic selection of runs, so that a more relevant run cannot replace the current one."""
        self._auto_select_deadline = 0
        if self.snapshot.runs:
            self.choices = replace(self.choices, run_key=self.data.run.key)

    def select_run(self, key: str) -> None:
        self.choices = timeline.with_run_selected(self.data, key)

    async def select_metric(self, metric: str) -> None:
        """Select a metric of the current run, and open the metric view on it."""
        self.choices = replace(self.choices, metric=metric, metric_role=self.data.run.roles.role_of(metric))
        await self.open_view(METRIC_PAGE)

    def set_marks(self, marked: marks.Marks) -> None:
        self.choices = replace(self.choices, marked=marked)

    def toggle_all_marks(self, run_groups: Sequence[Sequence[Run]]) -> None:
        """Mark each group of runs as one chart line, or clear the marks if exactly these are marked."""
        marked = marks.all_toggled(self.choices.marked, run_groups)
        self.set_marks(marked)
        if not marked:
            return
        # The selected run is always drawn, so an unmarked selection would add an unwanted line.
        if self.data.run.key not in marked:
            first_marked_run = run_groups[0][0]
            self.select_run(first_marked_run.key)
        if len(run_groups) > marks.MAX_LINES:
            self.show_toast(
                f"Marked the first {marks.MAX_LINES} of {len(run_groups)}. Sort or filter to choose others."
            )

    def toggle_pin(self, metric: str) -> None:
        self.choices = self.choices.with_pin_toggled(metric)
        is_pinned = metric in self.choices.pins
        self.monitor.saver.save_change(
            lambda state: state.with_pin(metric, pinned=is_pinned), self.show_toast
        )

    def action_toggle_baseline(self) -> None:
        RunKeys(self).toggle_baseline()

    async def action_rename_run(self) -> None:
        await RunKeys(self).rename_run()

    async def action_write_note(self) -> None:
        await RunKeys(self).write_note()

    def action_toggle_hiding(self) -> None:
        RunKeys(self).toggle_hiding()

    def action_toggle_hidden_runs(self) -> None:
        RunKeys(self).toggle_hidden_runs()

    def action_next_run(self, direction: int) -> None:
        keys = self.view.run_order
        if keys:
            self.select_run(next_in_cycle(keys, self.data.run.key, direction))

    def action_mark_run(self) -> None:
        self.set_marks(marks.toggled(self.choices.marked, [self.data.run]))

    def action_follow(self) -> None:
        self.choices = timeline.following_newest(self.choices)

    async def on_list_pane_highlighted(self, message: ListPane.Highlighted) -> None:
        if isinstance(message.pane, RunList):
            self.select_run(message.key)
        elif isinstance(message.pane, MetricPicker):
            await self.select_metric(message.key)
        self.redraw()

    def on_list_pane_filtered(self, message: ListPane.Filtered) -> None:
        if isinstance(message.pane, RunList):
            self.choices = replace(self.choices, run_filter=message.text)
        self.redraw()

    # Views

    async def open_view(self, page: Page) -> None:
        """Switch to `page` and leave full screen. The focus stays on its pane if the new page has it too."""
        if page is self.page:
            return
        self.full_screen = False
        await self._switcher.open(page)
        self._bind_keys()
        if not self._prompt:
            panes = self.view.panes
            self.focus_pane(self._active_pane if self._active_pane in panes else panes[0])
        self._draw()

    def _bind_keys(self) -> None:
        self.replace_bindings([*LEADING_BINDINGS, *self._switcher.forwarded_bindings(), *TRAILING_BINDINGS])

    async def open_matches(self, sample_filter: "SampleFilter", shares: Series) -> None:
        """Open the samples view with a filter. `shares` is the fraction of matching samples at each step."""
        await self.open_view(SAMPLES_PAGE)
        cast("SamplesView", self.view).show_only(sample_filter, shares)

    async def action_view(self, key: str) -> None:
        self.app.clear_notifications()  # An alert would cover the page that explains it.
        await self.open_view(self._switcher.page_for_key(key))

    async def on_view_tabs_clicked(self, message: ViewTabs.Clicked) -> None:
        await self.open_view(message.page)

    async def action_open_run(self) -> None:
        await self.open_view(OVERVIEW_PAGE)
        self.focus_pane(self.metric_picker)

    async def action_open_metric(self) -> None:
        """Open the selected metric in the metric view or, if that view is open, toggle full screen."""
        metric = self.data.metric
        if self.page is METRIC_PAGE:
            self.action_full_screen()
        elif metric:
            await self.select_metric(metric)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        """Tell Textual whether an action is enabled. All are disabled during a prompt or with no runs."""
        if self._prompt or not self.snapshot.runs:
            return False
        if action == "in_view":
            return self._switcher.is_enabled(str(parameters[0]))
        return True

    async def action_in_view(self, action: str) -> None:
        await self.app.run_action(action, self.view)

    async def action_back(self) -> None:
        """Handle Esc by undoing one thing. The branches run from the most local state to the most global."""
        choices = self.choices
        if self.full_screen:
            self.full_screen = False
        elif self.view.go_back():
            return
        elif self._list_to_filter.filter_text:
            self._list_to_filter.apply_filter("")
        elif self.page is not OVERVIEW_PAGE:
            await self.open_view(self._switcher.previous_page)
            # Opening a page records the page that was left. Reset that, or Esc would alternate between the
            # two.
            self._switcher.previous_page = OVERVIEW_PAGE
        elif choices.run_filter:
            self.run_list.apply_filter("")
        elif choices.cursor is not None or choices.span is not None:
            self.action_follow()
        else:
            self.set_marks({})
            self.focus_pane(self.metric_picker)

    # The focus, the full screen and the sidebar

    def focus_pane(self, pane: Pane) -> None:
        self._active_pane = pane
        self.set_focus(pane, scroll_visible=False)

    def _restore_focus(self) -> None:
        pane = self.view.main_pane if self.full_screen else self._active_pane
        self.set_focus(pane, scroll_visible=False)

    def watch_focused(self) -> None:
        if isinstance(self.focused, Pane) and not self.full_screen:
            self._active_pane = self.focused
        self.redraw()

    def watch_full_screen(self) -> None:
        self._restore_focus()
        self.redraw()

    def action_next_pane(self, direction: int) -> None:
        """Focus the next or the previous pane. Reaching the run list reveals a hidden sidebar."""
        panes = self.view.panes
        self.full_screen = False
        self.focus_pane(next_in_cycle(panes, self._active_pane, direction))
        if self._active_pane is self.run_list and self._layout.sidebar_mode is SidebarMode.HIDDEN:
            self._layout.sidebar_mode = SidebarMode.AUTOMATIC

    def action_full_screen(self) -> None:
        self.full_screen = not self.full_screen

    def action_sidebar(self) -> None:
        self._layout.toggle_sidebar()
        self.full_screen = False
        self.redraw()

    # Prompts, toasts and pictures

    async def open_prompt(self, prompt: Prompt) -> None:
        """Show a prompt in place of the footer, and give it the focus until it closes."""
        self._prompt = prompt
        self.redraw()
        await self._layout.footer.mount(prompt)
        self.set_focus(prompt.field, scroll_visible=False)

    async def on_prompt_closed(self) -> None:
        prompt = self._prompt
        self._prompt = None
        if self.snapshot.runs:
            self._restore_focus()
        if prompt:
            await prompt.remove()
        self.redraw()

    async def action_find(self) -> None:
        await self.open_prompt(FilterPrompt(self._list_to_filter))

    @property
    def _list_to_filter(self) -> ListPane:
        """Return the list that `/` and Esc act on: the active pane if it is a list, else the main list."""
        return self._active_pane if isinstance(self._active_pane, ListPane) else self.view.main_list

    def show_toast(self, text: str) -> None:
        """Show a short message in a toast. Any thread may call this."""
        self.notify(printable(text), markup=False, timeout=_TOAST_SECONDS)

    def action_save_picture(self) -> None:
        save_picture(self, ".svg", screenshot_svg(self.app).encode)
