"""A list of any length in a box. Only the rows in sight are drawn."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from rich.segment import Segment
from textual.events import Click, MouseScrollDown, MouseScrollUp
from textual.message import Message

from grpotop.widgets.canvas import Canvas
from grpotop.widgets.cells import Line, fitted, framed, highlighted, paragraph, span


@dataclass(frozen=True)
class Heading:
    """A row that cannot be highlighted."""

    text: str


@dataclass(frozen=True)
class Rows:
    title: str
    keys: Sequence[str | Heading]
    draw: Callable[[str, int], Line]
    """Draws the row with a key, for a width."""
    highlighted: str | None = None
    columns: Callable[[int], Line] | None = None
    if_empty: str = ""

    @property
    def choices(self) -> list[str]:
        return [key for key in self.keys if isinstance(key, str)]


class Listing(Canvas):
    @dataclass
    class Picked(Message):
        listing: "Listing"
        key: str

    def __init__(self, *, id: str) -> None:
        super().__init__(id=id)
        self.rows = Rows("", (), lambda key, width: [])
        self._active = False
        self._top = 0
        self._followed: tuple[str | None, int] | None = None

    def show(self, rows: Rows, *, active: bool) -> None:
        # Rows that arrive above the window must not push it down.
        anchor = self.rows.keys[self._top] if 0 < self._top < len(self.rows.keys) else None
        if anchor and rows.keys is not self.rows.keys and anchor in rows.keys:
            self._top = rows.keys.index(anchor)
        self.rows, self._active = rows, active
        self.paint(self._draw)

    def on_click(self, event: Click) -> None:
        row = event.y - 1 - bool(self.rows.columns)
        key = self.rows.keys[self._top + row] if 0 <= row < len(self.rows.keys) - self._top else None
        if isinstance(key, str):
            self.post_message(self.Picked(self, key))

    def on_mouse_scroll_down(self, event: MouseScrollDown) -> None:
        self._top += 3
        self.paint(self._draw)

    def on_mouse_scroll_up(self, event: MouseScrollUp) -> None:
        self._top -= 3
        self.paint(self._draw)

    def _draw(self, width: int, height: int) -> list[Line]:
        rows, palette, inner = self.rows, self.palette, width - 3
        body = [[Segment(" ", palette.plain), *rows.columns(inner)]] if rows.columns else []
        room = max(1, height - 2 - len(body))
        self._scroll(room)
        for key in rows.keys[self._top : self._top + room]:
            if isinstance(key, Heading):
                body.append([span(f" {key.text}", palette.ink(palette.muted, bold=True))])
            elif key == rows.highlighted:
                line = [
                    Segment("▸", palette.ink(palette.accent)),
                    *fitted(rows.draw(key, inner), inner, palette.plain),
                ]
                body.append(highlighted(line, palette, active=self._active))
            else:
                body.append([Segment(" ", palette.plain), *rows.draw(key, inner)])
        if not rows.keys:
            body = paragraph(rows.if_empty, inner, palette.quiet, indent=1)
        below = len(rows.keys) - self._top - room
        hidden = " ".join([f"↑{self._top}"] * (self._top > 0) + [f"↓{below}"] * (below > 0))
        title, corner = [span(rows.title, palette.strong)], [Segment(hidden, palette.quiet)] if hidden else []
        return framed(body, (width, height), palette, title, corner=corner, active=self._active)

    def _scroll(self, room: int) -> None:
        """Bring the highlight into view when it moves, and otherwise leave the window alone."""
        rows = self.rows
        if self._followed != (rows.highlighted, room) and rows.highlighted in rows.keys:
            index, margin = rows.keys.index(rows.highlighted), int(room > 3)
            self._top = min(max(self._top, index + margin + 1 - room), index - margin)
        self._followed = rows.highlighted, room
        self._top = max(0, min(self._top, len(rows.keys) - room))
