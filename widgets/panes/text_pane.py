"""Wrapped text in a box that scrolls."""

from collections.abc import Callable, Hashable

from msgspec import Struct
from rich.segment import Segment
from rich.style import Style
from textual.message import Message

from grpotop.widgets.cells import FRAME_CELLS, Line, framed, span
from grpotop.widgets.panes.pane import WHEEL_ROWS, Pane

_TEXT_MARGIN = 2  # There is a space on each side of the text.


class TextContent(Struct, frozen=True):
    """What a view puts in a text pane."""

    title: str
    lines: Callable[[int], list[Line]]
    """A function that lays the text out for a width."""
    subject: Hashable = None
    """Identifies what is shown, such as a sample. The scroll position is reset when it changes."""
    scroll_to: Style | None = None
    """Until the user scrolls, the pane scrolls to the first text in this style, such as a search match."""


NO_TEXT = TextContent("", lambda width: [])


class TextPane(Pane):
    """A box of text that the arrow keys and the wheel scroll."""

    class Scrolled(Message):
        """The user has scrolled the text."""

    def __init__(self) -> None:
        super().__init__()
        self._content = NO_TEXT
        self._top_line = 0
        self._has_user_scrolled = False

    def show_text(self, content: TextContent) -> None:
        if content.subject != self._content.subject:
            self._top_line = 0
            self._has_user_scrolled = False
        self._content = content
        self.paint(self._draw)

    def action_move(self, distance: int) -> None:
        self._top_line += distance
        self._has_user_scrolled = True
        self.paint(self._draw)
        self.post_message(self.Scrolled())

    def on_mouse_scroll_down(self) -> None:
        self.action_move(WHEEL_ROWS)

    def on_mouse_scroll_up(self) -> None:
        self.action_move(-WHEEL_ROWS)

    def _draw(self, width: int, height: int) -> list[Line]:
        content = self._content
        palette = self.palette
        lines = content.lines(max(1, width - FRAME_CELLS - _TEXT_MARGIN))
        room = max(1, height - FRAME_CELLS)
        if content.scroll_to and not self._has_user_scrolled:
            self._top_line = _top_line_to_reveal(content.scroll_to, lines, room)
        self._top_line = max(0, min(self._top_line, len(lines) - room))

        body = [
            [Segment(" ", palette.plain), *line] for line in lines[self._top_line : self._top_line + room]
        ]
        corner = []
        if len(lines) > room:
            corner = [
                Segment(f"{self._top_line + 1}-{self._top_line + len(body)} of {len(lines)}", palette.quiet)
            ]
        title = [span(content.title, palette.strong)]
        return framed(body, (width, height), palette, title, corner=corner, active=self.has_focus)


def _top_line_to_reveal(style: Style, lines: list[Line], room: int) -> int:
    """Return the top line that makes the first text in `style` visible.

    If that text is below the first page, it is placed a third of the way down the pane.
    """
    for y, line in enumerate(lines):
        if any(segment.style is style for segment in line):
            return y - room // 3 if y >= room else 0
    return 0
