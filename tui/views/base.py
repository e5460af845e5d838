"""What every view is, and the keys of those that follow the step cursor."""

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
    """Return the option after `current`, going round. If that is not an option, return the first."""
    for index, option in enumerate(options):
        if option == current:
            return options[(index + direction) % len(options)]
    return options[0]


class View(UnscrolledContainer):
    """One page of one view. It is mounted when it is first opened, and keeps its state from then on."""

    KEY: ClassVar[str]
    TAB: ClassVar[str]
    """The tab's title. Only a view's first page needs one."""
    PAGE: ClassVar[str]
    """Its name beside the tabs, and for `--view`."""
    SIDEBAR_WIDTH: ClassVar[int | None] = 140
    """The least width of terminal at which the sidebar shows unasked. None where the view lists the runs."""
    SHOWS_AGES: ClassVar[bool] = False
    """Whether it must be drawn again as time passes."""

    def __init__(self, *own_panes: Pane, children: Sequence[Widget] = ()) -> None:
        """Stack the panes. A view that lays them out otherwise gives the `children` that hold them."""
        super().__init__(*(children or own_panes), id=f"{self.PAGE}-view")
        self._own_panes = own_panes

    @property
    def dashboard(self) -> Dashboard:
        return cast("Dashboard", self.screen)

    @property
    def panes(self) -> list[Pane]:
        """List the panes that Tab goes round. The first gets the focus when the view opens."""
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
    def picker_pages(self) -> bool:
        """Tell whether the page keys move through the metric picker while it has the focus."""
        return True

    def show_data(self, data: ViewData) -> None:
        """Draw the view. The dashboard calls this whenever the data or the user's choices change."""
        raise NotImplementedError

    def sample_request(self, data: ViewData) -> SampleRequest | None:
        """Say which samples the monitor should read for this view."""
        return None

    def console_request(self) -> ConsoleRequest | None:
        """Say which lines of a console the monitor should read for this view."""
        return None

    def study_request(self, data: ViewData) -> StudyRequest:
        """Say what the monitor should work out from the dumps: by default, the typed and pinned patterns."""
        patterns = [data.choices.pattern]
        for pin in data.choices.pins:
            if pin.startswith(PATTERN_PREFIX):
                patterns.append(pin.removeprefix(PATTERN_PREFIX))
        distinct_patterns = dict.fromkeys(pattern for pattern in patterns if pattern)
        return StudyRequest(patterns=tuple(distinct_patterns))

    def modes(self, data: ViewData) -> list[str]:
        """List, for the footer, every way in which the view differs from how it opens."""
        choices = data.choices
        modes = []
        if choices.cursor is not None:
            modes.append(f"step {choices.cursor}")
        if timeline.is_zoomed(data):
            modes.append(f"zoom {data.options.first_step}-{data.options.last_step}")
        modes += self.own_modes(data)
        if choices.run_filter and self.SIDEBAR_WIDTH is not None:
            modes.append(f"runs /{choices.run_filter}")
        if choices.cursor is not None or choices.span is not None:
            modes.append("0: reset")
        return modes

    def own_modes(self, data: ViewData) -> list[str]:
        """List the modes that only this view has."""
        return []

    def step_back(self) -> bool:
        """Answer Esc, and say whether there was anything here to go back from."""
        return False

    def send_to_clipboard(self, text: str, description: str) -> None:
        """Copy a text, and tell the user. A lone surrogate cannot be sent, and becomes a question mark."""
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
        """Return the steps at which the cursor can stand."""
        return data.logged_steps

    def park(self, step: int) -> None:
        """Put the cursor on a step, so that the view no longer follows the newest one."""
        self.dashboard.choices = timeline.with_cursor_at(self.dashboard.data, step)

    def action_cursor(self, direction: int, fast: bool = False) -> None:
        data = self.dashboard.data
        self.dashboard.choices = timeline.with_cursor_moved(
            data, self.cursor_stops(data), direction, fast=fast
        )

    async def action_ask_step(self) -> None:
        await self.dashboard.ask(StepPrompt(self._go_to_typed_step))

    def _go_to_typed_step(self, step: int) -> None:
        self.park(step)
        if self.dashboard.choices.cursor != step:
            self.dashboard.show_toast(f"The nearest step to {step} is {self.dashboard.choices.cursor}.")


class ZoomedView(SteppedView):
    """A view that can also zoom in on the steps round the cursor."""

    BINDINGS = [
        Binding(
            "plus,equals_sign", "zoom(0.5)", "zoom", tooltip="zoom in, out around the cursor", group=STEPS
        ),
        Binding("minus", "zoom(2)", "zoom", group=STEPS),
    ]

    def action_zoom(self, factor: float) -> None:
        self.dashboard.choices = timeline.with_zoom(self.dashboard.data, factor)
