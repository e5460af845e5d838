"""The main screen: a header, the sidebar, one view, and a footer."""

import re
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import cast

from textual.actions import parse
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Container, Horizontal, VerticalGroup
from textual.reactive import var
from textual.widgets import ContentSwitcher

from grpotop.analysis.events import successors
from grpotop.analysis.summary import matching_metrics
from grpotop.formatting import printable
from grpotop.model.run import Run
from grpotop.model.series import Series
from grpotop.model.snapshot import Snapshot
from grpotop.monitor import Monitor
from grpotop.tui import marks, timeline
from grpotop.tui.bars import KeyHints, ViewTabs
from grpotop.tui.choices import Choices
from grpotop.tui.key_table import bindings_of
from grpotop.tui.prompt import FilterPrompt, Prompt
from grpotop.tui.status_lines import StatusLines
from grpotop.tui.view_data import ViewData
from grpotop.tui.views import VIEWS, first_pages, next_page, pages_of
from grpotop.tui.views.base import View
from grpotop.tui.views.content.empty import no_runs
from grpotop.tui.views.content.sought import Sought
from grpotop.tui.views.metric import MetricView
from grpotop.tui.views.overview import Overview
from grpotop.tui.views.samples import SamplesView
from grpotop.widgets.canvas import Canvas, HasPalette
from grpotop.widgets.key_groups import APP, CHARTS, MOVE, STEPS
from grpotop.widgets.metric_picker import MetricPicker
from grpotop.widgets.panes.list_pane import ListPane
from grpotop.widgets.panes.pane import Pane
from grpotop.widgets.run_list import RunList
from grpotop.widgets.textual_internals import QuietFocusScreen

# After this long, or at the first key, a run that turns up no longer takes the selection.
_CHOOSING_SECONDS = 10.0
_LEAST_WIDTH_FOR_SIDEBAR, _LEAST_WIDTH_FOR_FOCUSED_SIDEBAR = 60, 70
_LEAST_HEIGHT_FOR_BARS = 12

# The sidebar is not inside the view, so the view's keys are bound here again, to work from there too.
_VIEW_BINDINGS = [
    replace(binding, action=f"in_view({binding.key!r}, {binding.action!r})")
    for binding in dict.fromkeys(binding for view in VIEWS for binding in bindings_of(view))
]


class Dashboard(QuietFocusScreen, inherit_bindings=False):
    AUTO_FOCUS = ""
    BINDINGS = [
        Binding("left_square_bracket", "next_run(-1)", "run", tooltip="previous, next run", group=MOVE),
        Binding("right_square_bracket", "next_run(1)", "run", group=MOVE),
        *(
            Binding(view.KEY, f"view('{view.KEY}')", tooltip="change view; again, turn its page", group=MOVE)
            for view in first_pages()
        ),
        *_VIEW_BINDINGS,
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
        self.monitor, self.snapshot, self._clock = monitor, monitor.snapshot, clock
        self.set_reactive(Dashboard.choices, choices)
        self.view = (first_view or Overview)()
        self.run_list, self.metric_picker = RunList(), MetricPicker(lambda: self.view.picker_pages)
        self._status, self._tabs, self._hints = StatusLines(), ViewTabs(), KeyHints()
        self._footer = VerticalGroup(self._hints)
        self._no_runs = Canvas(id="no-runs")
        self._switcher = ContentSwitcher(self.view, initial=self.view.id)
        self._sidebar = Container(self.run_list, self.metric_picker, id="sidebar")
        self._body = Horizontal(self._sidebar, Container(self._tabs, self._switcher))
        self._views = {type(self.view): self.view}
        self._last_pages: dict[str, type[View]] = {}
        self._came_from: type[View] = Overview
        self._wants_sidebar = False if first_view else None
        self._prompt: Prompt | None = None
        self._pane: Pane = self.metric_picker
        """Has the focus, or gets it back from a prompt or a full screen."""
        self._choose_until = time.monotonic() + _CHOOSING_SECONDS
        self._draw_is_due = False
        self._drawn_layout: object = None

    @property
    def data(self) -> ViewData:
        palette = cast(HasPalette, self.app).palette
        return ViewData(self.snapshot, self.choices, palette, self._clock(), self.full_screen)

    @property
    def is_low(self) -> bool:
        return self.app.size.height < _LEAST_HEIGHT_FOR_BARS

    def compose(self) -> ComposeResult:
        yield self._status
        yield self._no_runs
        yield self._body
        yield self._footer

    def on_mount(self) -> None:
        self.focus_pane(self.view.panes[0])
        self.take_snapshot(self.snapshot)
        self._draw()
        self.watch(self.app, "theme", self.redraw, init=False)
        self.set_interval(1, self._tick)

    def take_snapshot(self, snapshot: Snapshot) -> None:
        if heirs := successors(self.snapshot, snapshot):
            marked = {heirs.get(key, key): slot for key, slot in self.choices.marked.items()}
            selected = self.choices.run_key
            self.choices = replace(self.choices, run_key=heirs.get(selected or "", selected), marked=marked)
        self.snapshot = snapshot
        if snapshot.settled or time.monotonic() > self._choose_until:
            self.keep_selection()
        self.set_focus(self.focused or self._pane if snapshot.runs else None, scroll_visible=False)
        if self._prompt and not snapshot.runs:
            self.post_message(Prompt.Closed())
        self.redraw()

    def keep_selection(self) -> None:
        """From now on, a more relevant run no longer takes the selection."""
        self._choose_until = 0
        if self.snapshot.runs:
            self.choices = replace(self.choices, run_key=self.data.run.key)

    def select_run(self, key: str) -> None:
        data = self.data
        after = replace(data, choices=replace(self.choices, run_key=key))
        self.choices = timeline.carried_over(after, was_zoomed=timeline.is_zoomed(data))

    async def select_metric(self, metric: str) -> None:
        self.choices = replace(self.choices, metric=metric, metric_role=self.data.run.roles.role_of(metric))
        await self.open_view(MetricView)

    async def open_matches(self, sought: Sought, shares: Series) -> None:
        await self.open_view(SamplesView)
        if isinstance(self.view, SamplesView):
            self.view.seek(sought, shares)

    async def open_view(self, page: type[View]) -> None:
        if isinstance(self.view, page):
            return
        self.full_screen = False
        if page not in self._views:
            self._views[page] = page()
            await self._switcher.add_content(self._views[page])
        self._came_from, self.view = type(self.view), self._views[page]
        self._switcher.current = self.view.id
        self._last_pages[page.KEY] = page
        if not self._prompt:
            self.focus_pane(self._pane if self._pane in self.view.panes else self.view.panes[0])
        self._draw()

    def mark(self, marked: marks.Marks) -> None:
        self.choices = replace(self.choices, marked=marked)

    def mark_all(self, lines: Sequence[Sequence[Run]]) -> None:
        self.mark(marks.all_toggled(self.choices.marked, lines))
        if self.choices.marked and self.data.run.key not in self.choices.marked:
            self.select_run(lines[0][0].key)  # It would be drawn with them.
        if self.choices.marked and len(lines) > marks.MOST_LINES:
            self.tell(
                f"Marked the first {marks.MOST_LINES} of {len(lines)}. Sort or filter to choose others."
            )

    def toggle_pin(self, metric: str) -> None:
        pinned = metric not in self.choices.pins
        others = tuple(pin for pin in self.choices.pins if pin != metric)
        self.choices = replace(self.choices, pins=(*others, metric) if pinned else others)
        self.monitor.saver.save_pin(metric, pinned=pinned)

    def focus_pane(self, pane: Pane) -> None:
        self._pane = pane
        self.set_focus(pane, scroll_visible=False)

    async def ask(self, prompt: Prompt) -> None:
        self._prompt = prompt
        self.redraw()
        await self._footer.mount(prompt)
        self.set_focus(prompt.field, scroll_visible=False)

    def tell(self, text: str) -> None:
        """Any thread may call this."""
        self.notify(printable(text), markup=False, timeout=3)

    def redraw(self) -> None:
        """However many things change in answer to one message, they are drawn once."""
        if not self._draw_is_due:
            self._draw_is_due = True
            self.call_later(self._draw_if_due)

    def watch_choices(self) -> None:
        self.redraw()

    def watch_full_screen(self, full_screen: bool) -> None:
        self.set_focus(self.view.main_pane if full_screen else self._pane, scroll_visible=False)
        self.redraw()

    def on_resize(self) -> None:
        self.redraw()

    def watch_focused(self) -> None:
        if isinstance(self.focused, Pane) and not self.full_screen:
            self._pane = self.focused
        self.redraw()

    async def on_prompt_closed(self) -> None:
        prompt, self._prompt = self._prompt, None
        if self.snapshot.runs:
            self.watch_full_screen(self.full_screen)
        if prompt:
            await prompt.remove()
        self.redraw()

    async def on_view_tabs_clicked(self, message: ViewTabs.Clicked) -> None:
        await self.open_view(message.page)

    def on_list_pane_filtered(self, message: ListPane.Filtered) -> None:
        if isinstance(message.pane, RunList):
            self.choices = replace(self.choices, run_filter=message.text)
        self.redraw()

    async def on_list_pane_highlighted(self, message: ListPane.Highlighted) -> None:
        if isinstance(message.pane, RunList):
            self.select_run(message.key)
        elif isinstance(message.pane, MetricPicker):
            await self.select_metric(message.key)
        self.redraw()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        if self._prompt or not self.snapshot.runs:
            return False
        if action != "in_view":
            return True
        is_bound = any(
            (binding.key, binding.action) == parameters for binding in bindings_of(type(self.view))
        )
        return is_bound and self.view.check_action(*parse(str(parameters[1]))[1:])

    async def action_in_view(self, key: str, action: str) -> None:
        await self.app.run_action(action, self.view)

    async def action_view(self, key: str) -> None:
        if key == self.view.KEY:
            await self.open_view(next_page(type(self.view)))
        else:
            await self.open_view(self._last_pages.get(key, pages_of(key)[0]))

    def action_next_run(self, direction: int) -> None:
        keys, selected = self.view.run_order, self.data.run.key
        if keys:
            self.select_run(keys[(keys.index(selected) + direction) % len(keys) if selected in keys else 0])

    def action_next_pane(self, direction: int) -> None:
        self.full_screen, panes = False, self.view.panes
        self.focus_pane(
            panes[(panes.index(self._pane) + direction) % len(panes) if self._pane in panes else 0]
        )
        if self._pane is self.run_list and self._wants_sidebar is False:
            self._wants_sidebar = None

    async def action_find(self) -> None:
        await self.ask(FilterPrompt(self._filtered_list))

    def action_mark_run(self) -> None:
        self.mark(marks.toggled(self.choices.marked, [self.data.run]))

    def action_save_picture(self) -> None:
        stem = re.sub(r"[^\w.-]+", "-", f"grpotop-{self.data.run.name[:80]}-{self.view.PAGE}")
        self.monitor.saver.save_picture(stem, self.app.export_screenshot(title="grpotop"), self.tell)

    async def action_open_run(self) -> None:
        await self.open_view(Overview)
        self.focus_pane(self.metric_picker)

    async def action_open_metric(self) -> None:
        if isinstance(self.view, MetricView):
            self.action_full_screen()
        elif metric := self.data.metric:
            await self.select_metric(metric)

    def action_follow(self) -> None:
        self.choices = timeline.following(self.choices)

    def action_full_screen(self) -> None:
        self.full_screen = not self.full_screen

    def action_sidebar(self) -> None:
        self._wants_sidebar, self.full_screen = not self._sidebar.display, False
        self.redraw()

    async def action_back(self) -> None:
        choices = self.choices
        if self.full_screen:
            self.full_screen = False
        elif self.view.step_back():
            return
        elif self._filtered_list.filter_text:
            self._filtered_list.apply_filter("")
        elif not isinstance(self.view, Overview):
            await self.open_view(self._came_from)
            self._came_from = Overview
        elif choices.run_filter:
            self.run_list.apply_filter("")
        elif choices.cursor is not None or choices.span is not None:
            self.action_follow()
        else:
            self.choices = replace(choices, marked={})
            self.focus_pane(self.metric_picker)

    @property
    def _filtered_list(self) -> ListPane:
        return self._pane if isinstance(self._pane, ListPane) else self.view.main_list

    def _has_sidebar(self, width: int) -> bool:
        if self._wants_sidebar is not None:
            return self._wants_sidebar and width >= _LEAST_WIDTH_FOR_SIDEBAR
        if self._pane is self.run_list:
            return width >= _LEAST_WIDTH_FOR_FOCUSED_SIDEBAR
        return self.view.SIDEBAR_WIDTH is not None and width >= self.view.SIDEBAR_WIDTH

    def _draw_if_due(self) -> None:
        if self._draw_is_due:
            self._draw()

    def _draw(self) -> None:
        self._draw_is_due = False
        self.monitor.pause()
        data = self.data
        has_sidebar = self._has_sidebar(self.app.size.width) and not self.full_screen
        misses_run_list = (
            not has_sidebar and self._wants_sidebar is None and self.view.SIDEBAR_WIDTH is not None
        )
        self._lay_out(data, has_sidebar=has_sidebar)
        self._status.show_status(data, with_runs=misses_run_list)
        if data.snapshot.runs:
            self._draw_body(data)
            self._hints.show_hints(type(self.view), self.view.modes(data))
        else:
            self._no_runs.paint(partial(no_runs(data.snapshot).draw, palette=data.palette))
            self._hints.show_hints()
        self.call_after_refresh(self.monitor.resume)

    def _lay_out(self, data: ViewData, *, has_sidebar: bool) -> None:
        """Not by CSS classes: each change of one restyles every widget, which takes as long as a frame."""
        self._body.display, self._no_runs.display = bool(data.snapshot.runs), not data.snapshot.runs
        self._sidebar.display = has_sidebar
        self._tabs.display = not self.is_low and not self.full_screen
        self._hints.display = not self.is_low and not self._prompt
        self.run_list.styles.height = min(len(data.snapshot.runs) + 2, max(4, self.app.size.height // 3))
        layout = self._body.display, has_sidebar, self.full_screen, self.app.size, data.palette
        if layout != self._drawn_layout:
            self._drawn_layout = layout
            for canvas in self.query(Canvas):
                canvas.invalidate()

    def _draw_body(self, data: ViewData) -> None:
        run, choices = data.run, data.choices
        self.monitor.show_runs(list(dict.fromkeys(one.key for one in (run, *data.shown_runs))))
        self.monitor.request_study(self.view.study_request(data))
        self._tabs.show_current(type(self.view))
        self.run_list.filter_text = choices.run_filter
        self.run_list.show_runs(data.runs_by_key, run, choices.marked)
        metrics = matching_metrics(run, choices.globs)
        self.metric_picker.show_metrics(run, metrics, data.metric, choices.pins, choices.cursor)
        self.view.show_data(data)
        self.monitor.request_samples(run, self.view.sample_request(data))

    def _tick(self) -> None:
        """Ages grow though nothing arrives."""
        if self.view.SHOWS_AGES:
            self.redraw()
        else:
            self._status.show_header(self.data)
