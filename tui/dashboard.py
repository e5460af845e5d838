"""The main screen, which turns keys and snapshots into changes of state. `DashboardLayout` draws it."""

import re
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TypeVar, cast

from textual.app import ComposeResult
from textual.binding import Binding
from textual.reactive import var

from grpotop.analysis.events import successors
from grpotop.formatting import printable
from grpotop.model.run import Run
from grpotop.model.series import Series
from grpotop.model.snapshot import Snapshot
from grpotop.monitor import Demand, Monitor
from grpotop.tui import layout, marks, timeline
from grpotop.tui.bars import ViewTabs
from grpotop.tui.choices import Choices
from grpotop.tui.layout import DashboardLayout, SidebarMode
from grpotop.tui.prompt import FilterPrompt, Prompt
from grpotop.tui.view_data import ViewData
from grpotop.tui.view_switcher import ViewSwitcher, forwarded_bindings
from grpotop.tui.views import first_pages
from grpotop.tui.views.base import View
from grpotop.tui.views.content.sample_filter import SampleFilter
from grpotop.tui.views.metric import MetricView
from grpotop.tui.views.overview import Overview
from grpotop.tui.views.samples import SamplesView
from grpotop.widgets.canvas import HasPalette
from grpotop.widgets.key_groups import APP, CHARTS, MOVE, STEPS
from grpotop.widgets.metric_picker import MetricPicker
from grpotop.widgets.panes.list_pane import ListPane
from grpotop.widgets.panes.pane import Pane
from grpotop.widgets.run_list import RunList
from grpotop.widgets.textual_internals import QuietFocusScreen

# These are our own choices. After the first, or at the first key, a new run no longer takes the selection.
_CHOOSING_SECONDS = 10.0
_TOAST_SECONDS = 3
_AGE_TICK_SECONDS = 1
_MOST_NAME_CHARACTERS_IN_FILE_NAME = 80

_Item = TypeVar("_Item")


class Dashboard(QuietFocusScreen, inherit_bindings=False):
    """The state that all views share, and the keys and methods that change it."""

    AUTO_FOCUS = ""
    BINDINGS = [
        Binding("left_square_bracket", "next_run(-1)", "run", tooltip="previous, next run", group=MOVE),
        Binding("right_square_bracket", "next_run(1)", "run", group=MOVE),
        *(
            Binding(view.KEY, f"view('{view.KEY}')", tooltip="change view; again, turn its page", group=MOVE)
            for view in first_pages()
        ),
        *forwarded_bindings(),
        Binding(
            "slash", "find", "find", tooltip="filter the list; search samples or the console", group=MOVE
        ),
        Binding("tab", "next_pane(1)", "pane", tooltip="focus the next, previous pane", group=MOVE),
        Binding("shift+tab", "next_pane(-1)", group=MOVE),
        Binding("0", "follow", tooltip="reset, and follow the newest step", group=STEPS),
        Binding("f", "full_screen", "full", tooltip="one chart, or the text, full screen", group=CHARTS),
        Binding("b", "sidebar", tooltip="show or hide the sidebar", group=APP),
        Binding("p", "save_picture", tooltip="save the screen as an SVG, in this folder", group=APP),
        Binding("escape", "back", tooltip="back: one level at a time", group=APP),
    ]

    choices = var(Choices(), init=False)
    full_screen = var(False, init=False)

    def __init__(
        self, monitor: Monitor, choices: Choices, first_view: type[View] | None, clock: Callable[[], float]
    ) -> None:
        super().__init__()
        self.monitor = monitor
        self.snapshot = monitor.snapshot
        self.set_reactive(Dashboard.choices, choices)
        self._clock = clock
        self._switcher = ViewSwitcher(first_view or Overview)
        self._layout = DashboardLayout(
            self._switcher, SidebarMode.HIDDEN if first_view else SidebarMode.AUTOMATIC
        )
        self.run_list = self._layout.run_list
        self.metric_picker = self._layout.metric_picker
        self._prompt: Prompt | None = None
        self._active_pane: Pane = self.metric_picker
        """The pane that has the focus, or that gets it back from a prompt or a full screen."""
        self._choosing_ends_at = time.monotonic() + _CHOOSING_SECONDS
        self._is_draw_due = False

    @property
    def view(self) -> View:
        return self._switcher.view

    @property
    def data(self) -> ViewData:
        palette = cast(HasPalette, self.app).palette
        return ViewData(self.snapshot, self.choices, palette, self._clock(), self.full_screen)

    @property
    def is_low(self) -> bool:
        return layout.is_low(self.app.size)

    def compose(self) -> ComposeResult:
        yield from self._layout.widgets

    def on_mount(self) -> None:
        self.focus_pane(self.view.panes[0])
        self.take_snapshot(self.snapshot)
        self._draw()
        self.watch(self.app, "theme", self.redraw, init=False)
        self.set_interval(_AGE_TICK_SECONDS, self._show_ages)

    # Snapshots and drawing

    def take_snapshot(self, snapshot: Snapshot) -> None:
        """Show a new snapshot, and keep the selection and the focus where they were if that can be done."""
        new_keys = successors(self.snapshot, snapshot)
        if new_keys:
            self.choices = self.choices.with_new_run_keys(new_keys)
        self.snapshot = snapshot
        if snapshot.settled or time.monotonic() > self._choosing_ends_at:
            self.keep_selection()
        if snapshot.runs:
            self.set_focus(self.focused or self._active_pane, scroll_visible=False)
        else:
            self.set_focus(None, scroll_visible=False)
            if self._prompt:
                self.post_message(Prompt.Closed())
        self.redraw()

    def redraw(self) -> None:
        """Draw soon. However many things change in answer to one message, they are drawn once."""
        if not self._is_draw_due:
            self._is_draw_due = True
            self.call_later(self._draw_if_due)

    def _draw_if_due(self) -> None:
        if self._is_draw_due:
            self._draw()

    def _draw(self) -> None:
        """Draw now, and tell the monitor what is on screen. It is paused until the frame has been sent."""
        self._is_draw_due = False
        self.monitor.pause()
        data = self.data
        self._layout.arrange(data, self.app.size, self._active_pane, has_prompt=self._prompt is not None)
        self._layout.show_data(data)
        if data.snapshot.runs:  # The view knows what it wants only once it has drawn.
            self.monitor.ask(self._demand(data))
        self.call_after_refresh(self.monitor.resume)

    def _demand(self, data: ViewData) -> Demand:
        runs_by_key = {run.key: run for run in (data.run, *data.shown_runs)}
        return Demand(
            runs_on_screen=tuple(runs_by_key.values()),
            study=self.view.study_request(data),
            samples=self.view.sample_request(data),
            console=self.view.console_request(),
        )

    def _show_ages(self) -> None:
        """Draw again whatever shows an age, since those grow though nothing arrives."""
        if self.view.SHOWS_AGES:
            self.redraw()
        else:
            self._layout.status.show_header(self.data)

    def watch_choices(self) -> None:
        self.redraw()

    def on_resize(self) -> None:
        self.redraw()

    # The selected run and metric, marks and pins

    def keep_selection(self) -> None:
        """Stop a more relevant run from taking the selection from now on."""
        self._choosing_ends_at = 0
        if self.snapshot.runs:
            self.choices = replace(self.choices, run_key=self.data.run.key)

    def select_run(self, key: str) -> None:
        self.choices = timeline.with_run_selected(self.data, key)

    async def select_metric(self, metric: str) -> None:
        self.choices = replace(self.choices, metric=metric, metric_role=self.data.run.roles.role_of(metric))
        await self.open_view(MetricView)

    def mark(self, marked: marks.Marks) -> None:
        self.choices = replace(self.choices, marked=marked)

    def mark_all(self, lines: Sequence[Sequence[Run]]) -> None:
        """Mark just these lines, each given as its runs, or none if they are what is marked already."""
        marked = marks.all_toggled(self.choices.marked, lines)
        self.mark(marked)
        if not marked:
            return
        if self.data.run.key not in marked:  # The selected run would be drawn with them.
            self.select_run(lines[0][0].key)
        if len(lines) > marks.MOST_LINES:
            self.show_toast(
                f"Marked the first {marks.MOST_LINES} of {len(lines)}. Sort or filter to choose others."
            )

    def toggle_pin(self, metric: str) -> None:
        self.choices = self.choices.with_pin_toggled(metric)
        self.monitor.saver.save_pin(metric, pinned=metric in self.choices.pins)

    def action_next_run(self, direction: int) -> None:
        keys = self.view.run_order
        if keys:
            self.select_run(_neighbour(keys, self.data.run.key, direction))

    def action_mark_run(self) -> None:
        self.mark(marks.toggled(self.choices.marked, [self.data.run]))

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

    async def open_view(self, page: type[View]) -> None:
        if isinstance(self.view, page):
            return
        self.full_screen = False
        await self._switcher.open(page)
        if not self._prompt:
            panes = self.view.panes
            self.focus_pane(self._active_pane if self._active_pane in panes else panes[0])
        self._draw()

    async def open_matches(self, sample_filter: SampleFilter, shares: Series) -> None:
        """Open the samples view on the completions that match what is sought."""
        await self.open_view(SamplesView)
        if isinstance(self.view, SamplesView):
            self.view.show_only(sample_filter, shares)

    async def action_view(self, key: str) -> None:
        await self.open_view(self._switcher.page_for_key(key))

    async def on_view_tabs_clicked(self, message: ViewTabs.Clicked) -> None:
        await self.open_view(message.page)

    async def action_open_run(self) -> None:
        await self.open_view(Overview)
        self.focus_pane(self.metric_picker)

    async def action_open_metric(self) -> None:
        metric = self.data.metric
        if isinstance(self.view, MetricView):
            self.action_full_screen()
        elif metric:
            await self.select_metric(metric)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        """Tell Textual whether a key works now. None does under a prompt, or while there are no runs."""
        if self._prompt or not self.snapshot.runs:
            return False
        if action == "in_view":
            key, view_action = parameters
            return self._switcher.accepts(str(key), str(view_action))
        return True

    async def action_in_view(self, key: str, action: str) -> None:
        """Run an action of the open view. The key is there for `check_action`."""
        await self.app.run_action(action, self.view)

    async def action_back(self) -> None:
        """Undo the innermost thing that the user has opened, narrowed or marked."""
        choices = self.choices
        if self.full_screen:
            self.full_screen = False
        elif self.view.step_back():
            return
        elif self._list_to_filter.filter_text:
            self._list_to_filter.apply_filter("")
        elif not isinstance(self.view, Overview):
            await self.open_view(self._switcher.previous_page)
            self._switcher.previous_page = Overview  # Otherwise Esc would go to and fro between two pages.
        elif choices.run_filter:
            self.run_list.apply_filter("")
        elif choices.cursor is not None or choices.span is not None:
            self.action_follow()
        else:
            self.mark({})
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
        panes = self.view.panes
        self.full_screen = False
        self.focus_pane(_neighbour(panes, self._active_pane, direction))
        if self._active_pane is self.run_list and self._layout.sidebar_mode is SidebarMode.HIDDEN:
            self._layout.sidebar_mode = SidebarMode.AUTOMATIC

    def action_full_screen(self) -> None:
        self.full_screen = not self.full_screen

    def action_sidebar(self) -> None:
        self._layout.toggle_sidebar()
        self.full_screen = False
        self.redraw()

    # Prompts, toasts and pictures

    async def ask(self, prompt: Prompt) -> None:
        """Put a prompt in the footer's place, and give it the keys until it closes."""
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
        await self.ask(FilterPrompt(self._list_to_filter))

    @property
    def _list_to_filter(self) -> ListPane:
        return self._active_pane if isinstance(self._active_pane, ListPane) else self.view.main_list

    def show_toast(self, text: str) -> None:
        """Show a short message in a toast. Any thread may call this."""
        self.notify(printable(text), markup=False, timeout=_TOAST_SECONDS)

    def picture(self) -> str:
        """Return the screen as an SVG."""
        return self.app.export_screenshot(title="grpotop")

    def action_save_picture(self) -> None:
        run_name = self.data.run.name[:_MOST_NAME_CHARACTERS_IN_FILE_NAME]
        file_stem = re.sub(r"[^\w.-]+", "-", f"grpotop-{run_name}-{self.view.PAGE}")
        self.monitor.saver.save_picture(file_stem, self.picture(), self.show_toast)


def _neighbour(items: Sequence[_Item], current: _Item, direction: int) -> _Item:
    """Return the item before or after `current`, going round at the ends, or the first if it is not there."""
    if current not in items:
        return items[0]
    return items[(items.index(current) + direction) % len(items)]
