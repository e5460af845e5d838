"""The base classes of all views, including those with keys for the step cursor and the zoom."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, ClassVar, TypeVar, cast

from textual.binding import Binding
from textual.widget import Widget

from grpotop.model.sample import PATTERN_PREFIX, SampleRequest, StudyRequest
from grpotop.model.series import Ints
from grpotop.model.snapshot import ConsoleRequest
from grpotop.tui import timeline
from grpotop.tui.prompt import StepPrompt
from grpotop.tui.view_data import ViewData
from grpotop.widgets.key_groups import STEPS
from grpotop.widgets.panes.list_pane import ListPane
from grpotop.widgets.panes.pane import Pane
from grpotop.widgets.textual_internals import UnscrolledContainer

if TYPE_CHECKING:
    from grpotop.tui.dashboard import Dashboard

_Option = TypeVar("_Option")


def next_in_cycle(options: Sequence[_Option], current: object, direction: int = 1) -> _Option:
    """Return the option after `current`, or before it if `direction` is -1, wrapping at the ends.

    If `current` is not among the options, return the first option.
    """
    for index, option in enumerate(options):
        if option == current:
            return options[(index + direction) % len(options)]
    return options[0]


class View(UnscrolledContainer):
    """One page of one view. It is mounted when it is first opened, and keeps its state from then on."""

    MIN_WIDTH_FOR_SIDEBAR: ClassVar[int | None] = None
    """The terminal width from which the sidebar shows by default. None if the view has no use for it."""
    LISTS_RUNS: ClassVar[bool] = False
    """Whether the view has its own list of the runs."""
    SHOWS_AGES: ClassVar[bool] = False
    """Whether the view shows the time since runs were updated, and so must be redrawn every second."""

    def __init__(self, *own_panes: Pane, children: Sequence[Widget] = ()) -> None:
        """Stack `own_panes` vertically. For another layout, pass the widgets that hold them as `children`."""
        super().__init__(*(children or own_panes), id=type(self).__name__)
        self._own_panes = own_panes

    @property
    def dashboard(self) -> Dashboard:
        return cast("Dashboard", self.screen)

    @property
    def panes(self) -> list[Pane]:
        """List the panes that Tab cycles through. The first is the default for the focus."""
        return list(self._own_panes)

    @property
    def main_pane(self) -> Pane:
        """Return the pane that has the focus in full screen."""
        return self._own_panes[-1]

    @property
    def main_list(self) -> ListPane:
        """Return the list that `/` filters when no list has the focus."""
        lists = [pane for pane in self.panes if isinstance(pane, ListPane)]
        return lists[0]

    @property
    def run_order(self) -> list[str]:
        """List the keys of the runs in the order in which `[` and `]` go through them."""
        return self.dashboard.run_list.row_keys

    @property
    def picker_takes_page_keys(self) -> bool:
        """Return whether PgUp and PgDn scroll the focused metric picker, as opposed to paging the charts."""
        return True

    def show_data(self, data: ViewData) -> None:
        """Draw the view. The dashboard calls this whenever the data or the user's choices change."""
        raise NotImplementedError

    def sample_request(self, data: ViewData) -> SampleRequest | None:
        """Return the samples that the monitor should read for this view, if any."""
        return None

    def console_request(self) -> ConsoleRequest | None:
        """Return the console lines that the monitor should read for this view, if any."""
        return None

    def study_request(self, data: ViewData) -> StudyRequest:
        """Return what the monitor should compute from the sample dumps.

        By default it counts the pattern that the user typed and the patterns that are pinned.
        """
        patterns = [data.choices.pattern]
        for pin in data.choices.pins:
            if pin.startswith(PATTERN_PREFIX):
                patterns.append(pin.removeprefix(PATTERN_PREFIX))
        distinct_patterns = dict.fromkeys(pattern for pattern in patterns if pattern)
        return StudyRequest(patterns=tuple(distinct_patterns))

    def modes(self, data: ViewData) -> list[str]:
        """List the footer's labels for settings that are not at their default, such as `step 40` or `log`."""
        choices = data.choices
        modes = []
        if choices.cursor is not None:
            modes.append(f"step {choices.cursor}")
        if timeline.is_zoomed(data):
            modes.append(f"zoom {data.options.first_step}-{data.options.last_step}")
        modes += self.own_modes(data)
        if choices.run_filter and not self.LISTS_RUNS:
            modes.append(f"runs /{choices.run_filter}")
        if data.snapshot.left_out_runs:
            modes.append(f"V: {len(data.snapshot.left_out_runs)} hidden")
        if choices.shows_hidden_runs:
            modes.append("V: with hidden runs")
        if choices.cursor is not None or choices.span is not None:
            modes.append("0: reset")
        return modes

    def own_modes(self, data: ViewData) -> list[str]:
        """List the footer's labels for settings that are specific to this view."""
        return []

    def go_back(self) -> bool:
        """Handle Esc within the view, and return True. Return False to leave it to the dashboard."""
        return False

    def send_to_clipboard(self, text: str, description: str) -> None:
        """Copy `text` to the clipboard, and confirm that with a toast that names `description`."""
        # A lone surrogate cannot be encoded as UTF-8, so it is replaced by a question mark.
        self.app.copy_to_clipboard(text.encode(errors="replace").decode())
        self.dashboard.show_toast(f"Sent {description} to the clipboard.")


class SteppedView(View):
    """A view with the keys that move the step cursor."""

    BINDINGS = [
        Binding("left,h", "cursor(-1)", "step", tooltip="move the step cursor", group=STEPS),
        Binding("right,l", "cursor(1)", "step", group=STEPS),
        Binding("shift+left", "cursor(-1, True)", tooltip="move the step cursor faster", group=STEPS),
        Binding("shift+right", "cursor(1, True)", group=STEPS),
        Binding("g", "ask_step", "go to", tooltip="go to a typed step", group=STEPS),
    ]

    def cursor_stops(self, data: ViewData) -> Ints:
        """Return the steps that the arrow keys move the cursor between."""
        return data.logged_steps

    def place_cursor(self, step: int) -> None:
        """Put the cursor on a step, so that the view no longer follows the newest one."""
        self.dashboard.choices = timeline.with_cursor_at(self.dashboard.data, step)

    def action_cursor(self, direction: int, fast: bool = False) -> None:
        data = self.dashboard.data
        self.dashboard.choices = timeline.with_cursor_moved(
            data, self.cursor_stops(data), direction, fast=fast
        )

    async def action_ask_step(self) -> None:
        await self.dashboard.open_prompt(StepPrompt(self._go_to_typed_step))

    def _go_to_typed_step(self, step: int) -> None:
        self.place_cursor(step)
        if self.dashboard.choices.cursor != step:
            self.dashboard.show_toast(f"The nearest step to {step} is {self.dashboard.choices.cursor}.")


class ZoomableView(SteppedView):
    """A view that also has the keys that zoom in and out around the cursor."""

    BINDINGS = [
        Binding(
            "plus,equals_sign", "zoom(0.5)", "zoom", tooltip="zoom in, out around the cursor", group=STEPS
        ),
        Binding("minus", "zoom(2)", "zoom", group=STEPS),
    ]

    def action_zoom(self, factor: float) -> None:
        self.dashboard.choices = timeline.with_zoom(self.dashboard.data, factor)
