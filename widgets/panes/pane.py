"""A canvas that takes the focus, and that the arrow keys move through."""

import sys

from textual import on
from textual.binding import Binding
from textual.events import Blur, Focus, Hide

from grpotop.widgets.canvas import Canvas
from grpotop.widgets.key_groups import MOVE

WHEEL_ROWS = 3


class Pane(Canvas, can_focus=True):
    BINDINGS = [
        Binding("up,k", "move(-1)", "move", tooltip="move in the focused list", group=MOVE),
        Binding("down,j", "move(1)", "move", group=MOVE),
        Binding("pageup", "page(-1)", tooltip="page through charts, a list or text", group=MOVE),
        Binding("pagedown", "page(1)", group=MOVE),
        Binding("home", "jump(-1)", tooltip="first, last in the focused list", group=MOVE),
        Binding("end", "jump(1)", group=MOVE),
    ]

    def action_move(self, distance: int) -> None:
        raise NotImplementedError

    def action_page(self, direction: int) -> None:
        self.action_move(direction * max(1, self.size.height - 3))

    def action_jump(self, direction: int) -> None:
        self.action_move(direction * sys.maxsize)

    @on(Focus)
    @on(Blur)
    def _note_focus(self, event: Focus | Blur) -> None:
        """Textual would send the whole pane again, where only its frame changes."""
        event.prevent_default()
        self.has_focus = isinstance(event, Focus)

    def watch_has_focus(self, has_focus: bool) -> None:
        self.paint(self._painter)

    def on_hide(self, event: Hide) -> None:
        """Textual would take the focus away. But in a narrow terminal, keys move in a list that is hidden."""
        event.prevent_default()
