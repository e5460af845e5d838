"""Wrapped text in a box that scrolls."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass

from rich.segment import Segment
from rich.style import Style
from textual.message import Message

from grpotop.widgets.cells import Line, framed, span
from grpotop.widgets.panes.pane import WHEEL_ROWS, Pane


@dataclass(frozen=True)
class TextContent:
    title: str
    lines: Callable[[int], list[Line]]
    """Lays the text out for a width."""
    subject: Hashable = None
    """The scroll position is kept for as long as this stays the same."""
    sought: Style | None = None
    """A new subject opens where this style is first used."""


class TextPane(Pane):
    class Scrolled(Message):
        pass

    def __init__(self) -> None:
        super().__init__()
        self._content = TextContent("", lambda width: [])
        self._top, self._is_new = 0, False

    def show_text(self, content: TextContent) -> None:
        if content.subject != self._content.subject:
            self._top, self._is_new = 0, True
        self._content = content
        self.paint(self._draw)

    def action_move(self, distance: int) -> None:
        self._top, self._is_new = self._top + distance, False
        self.paint(self._draw)
        self.post_message(self.Scrolled())

    def on_mouse_scroll_down(self) -> None:
        self.action_move(WHEEL_ROWS)

    def on_mouse_scroll_up(self) -> None:
        self.action_move(-WHEEL_ROWS)

    def _draw(self, width: int, height: int) -> list[Line]:
        lines, room, palette = self._content.lines(max(1, width - 4)), max(1, height - 2), self.palette
        if self._is_new and (sought := self._content.sought):
            found = next((y for y, line in enumerate(lines) if any(one.style is sought for one in line)), 0)
            self._top = found - room // 3 if found >= room else 0
        self._top = max(0, min(self._top, len(lines) - room))
        body = [[Segment(" ", palette.plain), *line] for line in lines[self._top : self._top + room]]
        position = f"{self._top + 1}-{self._top + len(body)} of {len(lines)}"
        corner = [Segment(position, palette.quiet)] if len(lines) > room else []
        title = [span(self._content.title, palette.strong)]
        return framed(body, (width, height), palette, title, corner=corner, active=self.has_focus)
