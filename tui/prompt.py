"""One-line input prompts, which replace the footer while they are open."""

from collections.abc import Callable

from textual.binding import Binding
from textual.containers import Horizontal
from textual.message import Message
from textual.widgets import Input, Label

from grpotop.formatting import printable
from grpotop.widgets.panes.list_pane import ListPane

# A float holds any integer of up to 15 digits exactly.
_MAX_STEP_DIGITS = 15


class Prompt(Horizontal):
    """A question and an input field.

    Textual calls the message handlers of every class in the hierarchy. A subclass's `on_input_submitted`
    therefore need not call `super()` to close the prompt.
    """

    BINDINGS = [Binding("escape", "cancel")]

    class Closed(Message):
        """The user has answered or cancelled, so the prompt can be removed."""

    def __init__(self, question: str, field: Input) -> None:
        question_label = Label(f" {question}: ", id="question")
        keys_label = Label("Enter accept  Esc cancel ", id="keys")
        super().__init__(question_label, field, keys_label)
        self.field = field
        # A blinking cursor would send output twice a second, even over a slow connection.
        field.cursor_blink = False

    def on_input_submitted(self) -> None:
        self.post_message(self.Closed())

    def action_cancel(self) -> None:
        self.post_message(self.Closed())


class StepPrompt(Prompt):
    """A prompt for the number of a step."""

    def __init__(self, go_to: Callable[[int], None]) -> None:
        super().__init__("Go to step", Input(restrict="[0-9]*", max_length=_MAX_STEP_DIGITS, compact=True))
        self._go_to = go_to

    def on_input_submitted(self) -> None:
        if self.field.value:
            self._go_to(int(self.field.value))


class SearchPrompt(Prompt):
    """A prompt for text, which is searched for when the user presses Enter."""

    def __init__(self, search: Callable[[str], None], question: str = "Find") -> None:
        super().__init__(question, Input(compact=True))
        self._search = search

    def on_input_submitted(self) -> None:
        self._search(self.field.value)


class TextPrompt(Prompt):
    """A prompt for editing a text, which is saved when the user presses Enter."""

    def __init__(self, question: str, text: str, most_characters: int, save: Callable[[str], None]) -> None:
        super().__init__(question, Input(printable(text), max_length=most_characters, compact=True))
        self._save = save

    def on_input_submitted(self) -> None:
        self._save(self.field.value)


class FilterPrompt(Prompt):
    """A prompt that filters a list as the user types."""

    BINDINGS = [Binding("up", "move(-1)"), Binding("down", "move(1)")]

    def __init__(self, pane: ListPane) -> None:
        super().__init__("Find", Input(compact=True))
        self._pane = pane

    def on_input_changed(self, message: Input.Changed) -> None:
        self._pane.apply_filter(message.value.strip())

    def on_input_submitted(self) -> None:
        self._pane.post_message(ListPane.FilterAccepted(self.field.value.strip()))

    def action_move(self, distance: int) -> None:
        self._pane.action_move(distance)

    def action_cancel(self) -> None:
        self._pane.apply_filter("")
        super().action_cancel()
