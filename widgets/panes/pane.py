"""A canvas that takes the focus, and that the arrow keys move through."""

import sys

from textual.binding import Binding

from grpotop.widgets.canvas import Canvas
from grpotop.widgets.key_groups import MOVE
from grpotop.widgets.textual_internals import QuietFocusWidget

WHEEL_ROWS = 3


class Pane(Canvas, QuietFocusWidget, can_focus=True):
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

    def show_focus(self) -> None:
        self.paint(self._painter)
