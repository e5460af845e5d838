"""Wrapped text in a box that scrolls."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass

from rich.segment import Segment
from rich.style import Style
from textual.message import Message

from grpotop.widgets.cells import FRAME_CELLS, Line, framed, span
from grpotop.widgets.panes.pane import WHEEL_ROWS, Pane

_TEXT_MARGIN = 2  # There is a space on each side of the text.


@dataclass(frozen=True)
class TextContent:
    """What a view puts in a text pane."""

    title: str
    lines: Callable[[int], list[Line]]
    """A function that lays the text out for a width."""
    subject: Hashable = None
    """What the text is about. The scroll position is kept for as long as this stays the same."""
    scroll_to: Style | None = None
    """A new subject opens where this style is first used."""


class TextPane(Pane):
    """A box of text that the arrow keys and the wheel scroll."""

    class Scrolled(Message):
        """The user has scrolled the text."""

    def __init__(self) -> None:
        super().__init__()
        self._content = TextContent("", lambda width: [])
        self._top = 0
        self._has_user_scrolled = False

    def show_text(self, content: TextContent) -> None:
        if content.subject != self._content.subject:
            self._top = 0
            self._has_user_scrolled = False
        self._content = content
        self.paint(self._draw)

    def action_move(self, distance: int) -> None:
        self._top += distance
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
            self._top = _top_that_shows(content.scroll_to, lines, room)
        self._top = max(0, min(self._top, len(lines) - room))

        body = [[Segment(" ", palette.plain), *line] for line in lines[self._top : self._top + room]]
        corner = []
        if len(lines) > room:
            corner = [Segment(f"{self._top + 1}-{self._top + len(body)} of {len(lines)}", palette.quiet)]
        title = [span(content.title, palette.strong)]
        return framed(body, (width, height), palette, title, corner=corner, active=self.has_focus)


def _top_that_shows(style: Style, lines: list[Line], room: int) -> int:
    """Return the line to start at, so that the first use of `style` is in sight with some text above it."""
    for y, line in enumerate(lines):
        if any(segment.style is style for segment in line):
            return y - room // 3 if y >= room else 0
    return 0
