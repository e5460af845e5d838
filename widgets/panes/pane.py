"""The base of every widget that takes the focus."""

import sys

from textual.binding import Binding

from grpotop.widgets.canvas import Canvas
from grpotop.widgets.cells import FRAME_CELLS
from grpotop.widgets.key_groups import MOVE
from grpotop.widgets.textual_internals import QuietFocusWidget

WHEEL_ROWS = 3  # Most terminals scroll this many rows for one notch of the mouse wheel.


class Pane(Canvas, QuietFocusWidget, can_focus=True):
    """A focusable canvas with navigation keys. A subclass implements `action_move`."""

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
        """Move by one row less than the pane shows, so that one row stays in sight."""
        rows = self.size.height - FRAME_CELLS
        self.action_move(direction * max(1, rows - 1))

    def action_jump(self, direction: int) -> None:
        """Move to the first or the last row."""
        self.action_move(direction * sys.maxsize)

    def show_focus(self) -> None:
        self.paint(self._painter)
