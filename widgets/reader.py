"""Wrapped text in a box that scrolls."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass

from rich.segment import Segment
from textual.events import MouseScrollDown, MouseScrollUp

from grpotop.widgets.canvas import Canvas
from grpotop.widgets.cells import Line, framed, span


@dataclass(frozen=True)
class Article:
    title: str
    lines: Callable[[int], list[Line]]
    """Lays the text out for a width."""
    subject: Hashable = None
    """The scroll position is kept for as long as this stays the same."""


class Reader(Canvas):
    def __init__(self, *, id: str) -> None:
        super().__init__(id=id)
        self._article = Article("", lambda width: [])
        self._active = False
        self._top = 0

    def show(self, article: Article, *, active: bool) -> None:
        if article.subject != self._article.subject:
            self._top = 0
        self._article, self._active = article, active
        self.paint(self._draw)

    def move(self, rows: int) -> None:
        self._top += rows
        self.paint(self._draw)

    def on_mouse_scroll_down(self, event: MouseScrollDown) -> None:
        self.move(3)

    def on_mouse_scroll_up(self, event: MouseScrollUp) -> None:
        self.move(-3)

    def _draw(self, width: int, height: int) -> list[Line]:
        lines, room, palette = self._article.lines(max(1, width - 4)), max(1, height - 2), self.palette
        self._top = max(0, min(self._top, len(lines) - room))
        body = [[Segment(" ", palette.plain), *line] for line in lines[self._top : self._top + room]]
        position = f"{self._top + 1}-{self._top + len(body)} of {len(lines)}"
        corner = [Segment(position, palette.quiet)] if len(lines) > room else []
        title = [span(self._article.title, palette.strong)]
        return framed(body, (width, height), palette, title, corner=corner, active=self._active)
