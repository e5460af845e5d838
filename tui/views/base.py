"""What every view is, and the keys of those that follow the step cursor."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, ClassVar, cast

from textual.binding import Binding
from textual.widget import Widget

from grpotop.model.sample import PATTERN_PREFIX, SampleRequest, StudyRequest
from grpotop.model.series import Ints
from grpotop.tui import timeline
from grpotop.tui.prompt import StepPrompt
from grpotop.tui.view_data import ViewData
from grpotop.widgets.key_groups import STEPS
from grpotop.widgets.panes.list_pane import ListPane
from grpotop.widgets.panes.pane import Pane
from grpotop.widgets.textual_internals import UnscrolledContainer

if TYPE_CHECKING:
    from grpotop.tui.dashboard import Dashboard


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
        """`children` hold the panes, where those are not simply one above the other."""
        super().__init__(*(children or own_panes), id=f"{self.PAGE}-view")
        self._own_panes = own_panes

    @property
    def dashboard(self) -> Dashboard:
        return cast("Dashboard", self.screen)

    @property
    def panes(self) -> list[Pane]:
        """What Tab goes round. The first gets the focus when the view opens."""
        return list(self._own_panes)

    @property
    def main_pane(self) -> Pane:
        """What has the focus in full screen."""
        return self._own_panes[-1]

    @property
    def main_list(self) -> ListPane:
        """What `/` filters when no list has the focus."""
        return next(pane for pane in self.panes if isinstance(pane, ListPane))

    @property
    def run_order(self) -> list[str]:
        """The keys of the runs, as `[` and `]` go through them."""
        return self.dashboard.run_list.row_keys

    @property
    def picker_pages(self) -> bool:
        """Whether the page keys move through the metric picker while it has the focus."""
        return True

    def show_data(self, data: ViewData) -> None:
        raise NotImplementedError

    def sample_request(self, data: ViewData) -> SampleRequest | None:
        """The samples that it wants to show."""
        return None

    def study_request(self, data: ViewData) -> StudyRequest:
        """What it wants from the dumps of the runs on screen."""
        pinned = [
            pin.removeprefix(PATTERN_PREFIX) for pin in data.choices.pins if pin.startswith(PATTERN_PREFIX)
        ]
        return StudyRequest(patterns=tuple(dict.fromkeys(filter(None, (data.choices.pattern, *pinned)))))

    def modes(self, data: ViewData) -> list[str]:
        """For the footer: every way in which the view differs from how it opens."""
        choices, modes = data.choices, []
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
        return []

    def step_back(self) -> bool:
        """Answer Esc, and say whether there was anything here to go back from."""
        return False


class SteppedView(View):
    BINDINGS = [
        Binding("left,h", "cursor(-1)", "step", tooltip="move the step cursor", group=STEPS),
        Binding("right,l", "cursor(1)", "step", group=STEPS),
        Binding("shift+left", "cursor(-1, True)", tooltip="move the step cursor faster", group=STEPS),
        Binding("shift+right", "cursor(1, True)", group=STEPS),
        Binding("g", "ask_step", "go to", tooltip="go to a typed step", group=STEPS),
    ]

    def cursor_stops(self, data: ViewData) -> Ints:
        return data.logged_steps

    def park(self, step: int) -> None:
        self.dashboard.choices = timeline.parked(self.dashboard.data, step)

    def action_cursor(self, direction: int, fast: bool = False) -> None:
        data = self.dashboard.data
        self.dashboard.choices = timeline.moved(data, self.cursor_stops(data), direction, fast=fast)

    async def action_ask_step(self) -> None:
        await self.dashboard.ask(StepPrompt(self._go_to))

    def _go_to(self, step: int) -> None:
        self.park(step)
        if self.dashboard.choices.cursor != step:
            self.dashboard.tell(f"The nearest step to {step} is {self.dashboard.choices.cursor}.")


class ZoomedView(SteppedView):
    BINDINGS = [
        Binding(
            "plus,equals_sign", "zoom(0.5)", "zoom", tooltip="zoom in, out around the cursor", group=STEPS
        ),
        Binding("minus", "zoom(2)", "zoom", group=STEPS),
    ]

    def action_zoom(self, factor: float) -> None:
        self.dashboard.choices = timeline.zoomed(self.dashboard.data, factor)
