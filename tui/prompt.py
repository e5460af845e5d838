"""The one-line questions that take the footer's place."""

from collections.abc import Callable

from textual.binding import Binding
from textual.containers import Horizontal
from textual.message import Message
from textual.widgets import Input, Label

from grpotop.widgets.panes.list_pane import ListPane


class Prompt(Horizontal):
    BINDINGS = [Binding("escape", "cancel")]

    class Closed(Message):
        pass

    def __init__(self, question: str, field: Input) -> None:
        super().__init__(
            Label(f" {question}: ", id="question"), field, Label("Enter accept  Esc cancel ", id="keys")
        )
        self.field = field
        field.cursor_blink = False  # It would be redrawn twice a second, over any link.

    def on_input_submitted(self) -> None:
        self.post_message(self.Closed())

    def action_cancel(self) -> None:
        self.post_message(self.Closed())


class StepPrompt(Prompt):
    def __init__(self, go_to: Callable[[int], None]) -> None:
        super().__init__("Go to step", Input(restrict="[0-9]*", max_length=15, compact=True))
        self._go_to = go_to

    def on_input_submitted(self) -> None:
        if self.field.value:
            self._go_to(int(self.field.value))


class SearchPrompt(Prompt):
    def __init__(self, search: Callable[[str], None], question: str = "Find") -> None:
        super().__init__(question, Input(compact=True))
        self._search = search

    def on_input_submitted(self) -> None:
        self._search(self.field.value)


class FilterPrompt(Prompt):
    """Filters a list as the user types."""

    BINDINGS = [Binding("up", "move(-1)"), Binding("down", "move(1)")]

    def __init__(self, pane: ListPane) -> None:
        super().__init__("Find", Input(compact=True))
        self._pane = pane

    def on_input_changed(self, message: Input.Changed) -> None:
        self._pane.apply_filter(message.value.strip())

    def action_move(self, distance: int) -> None:
        self._pane.action_move(distance)

    def action_cancel(self) -> None:
        self._pane.apply_filter("")
        super().action_cancel()
