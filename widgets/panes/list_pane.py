"""A list of any length in a box, which can be filtered. Only the rows in sight are drawn."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass

from rich.segment import Segment
from textual.events import Click
from textual.message import Message

from grpotop.analysis.filters import matches
from grpotop.widgets.cells import Line, fitted, framed, highlighted, paragraph, span
from grpotop.widgets.panes.pane import WHEEL_ROWS, Pane


@dataclass(frozen=True)
class Heading:
    """A row that cannot be highlighted."""

    text: str


@dataclass(frozen=True)
class Rows:
    title: str
    keys: Sequence[str | Heading] = ()
    draw: Callable[[str, int], Line] = lambda key, width: []
    """Draws the row with a key, for a width."""
    passes: Callable[[str, str], bool] = matches
    """Whether a filter lets the row with a key through."""
    highlighted: str | None = None
    """If None, the list keeps its own highlight, for as long as `subject` stays the same."""
    subject: Hashable = None
    columns: Callable[[int], Line] | None = None
    if_empty: str = ""


class ListPane(Pane):
    @dataclass
    class Highlighted(Message):
        """The user has moved the highlight."""

        pane: "ListPane"
        key: str

    @dataclass
    class Filtered(Message):
        """It carries the text, as a redraw may set the pane's back before this arrives."""

        pane: "ListPane"
        text: str

    def __init__(self) -> None:
        super().__init__()
        self.filter_text = ""
        self.highlighted: str | None = None
        self.shown_keys: Sequence[str | Heading] = ()
        self._rows = Rows("")
        self._top = 0
        self._followed: tuple[str | None, int] | None = None

    @property
    def row_keys(self) -> list[str]:
        """Those that pass the filter, without the headings."""
        return [key for key in self.shown_keys if isinstance(key, str)]

    def show_rows(self, rows: Rows) -> None:
        # Rows that arrive above the window must not push it down.
        anchor = self.shown_keys[self._top] if 0 < self._top < len(self.shown_keys) else None
        kept = self.highlighted if rows.subject == self._rows.subject else None
        if rows.subject != self._rows.subject:
            anchor = self._followed = None
        self._rows, self.shown_keys = rows, _filtered(rows, self.filter_text)
        if anchor and anchor in self.shown_keys:
            self._top = self.shown_keys.index(anchor)
        if rows.highlighted is not None:
            self.highlighted = rows.highlighted
        else:
            self.highlighted = kept if kept in self.shown_keys else next(iter(self.row_keys), None)
        self.paint(self._draw)

    def apply_filter(self, text: str) -> None:
        """Also moves the highlight to the best match. A name typed in full beats those that contain it."""
        self.filter_text = text
        self.show_rows(self._rows)
        self.post_message(self.Filtered(self, text))
        if text and (keys := self.row_keys):
            self._highlight(next((key for key in keys if key.lower() == text.lower()), keys[0]))

    def action_move(self, distance: int) -> None:
        if keys := self.row_keys:
            index = keys.index(self.highlighted) + distance if self.highlighted in keys else 0
            self._highlight(keys[min(max(0, index), len(keys) - 1)])

    def on_click(self, event: Click) -> None:
        row = event.y - (2 if self._rows.columns else 1)
        if 0 <= row < len(self.shown_keys) - self._top and isinstance(
            key := self.shown_keys[self._top + row], str
        ):
            self._highlight(key)

    def on_mouse_scroll_down(self) -> None:
        self._top += WHEEL_ROWS
        self.paint(self._draw)

    def on_mouse_scroll_up(self) -> None:
        self._top -= WHEEL_ROWS
        self.paint(self._draw)

    def _highlight(self, key: str) -> None:
        """Whoever shows the rows does so again in answer, along with all else that follows from it."""
        self.highlighted = key
        self.post_message(self.Highlighted(self, key))

    def _draw(self, width: int, height: int) -> list[Line]:
        rows, palette, inner = self._rows, self.palette, width - 3
        body = [[Segment(" ", palette.plain), *rows.columns(inner)]] if rows.columns else []
        room = max(1, height - 2 - len(body))
        self._keep_highlight_in_view(room)
        for key in self.shown_keys[self._top : self._top + room]:
            if isinstance(key, Heading):
                body.append([span(f" {key.text}", palette.ink(palette.muted, bold=True))])
            elif key == self.highlighted:
                row = fitted(rows.draw(key, inner), inner, palette.plain)
                line = [Segment("▸", palette.ink(palette.accent)), *row]
                body.append(highlighted(line, palette, active=self.has_focus))
            else:
                body.append([Segment(" ", palette.plain), *rows.draw(key, inner)])
        if not self.shown_keys:
            body = paragraph(
                "Nothing matches." if rows.keys else rows.if_empty, inner, palette.quiet, indent=1
            )
        out_of_sight = {"↑": self._top, "↓": len(self.shown_keys) - self._top - room}
        hidden = " ".join(f"{arrow}{amount}" for arrow, amount in out_of_sight.items() if amount > 0)
        title = f"{rows.title} /{self.filter_text}" if self.filter_text else rows.title
        corner = [Segment(hidden, palette.quiet)] if hidden else []
        return framed(
            body,
            (width, height),
            palette,
            [span(title, palette.strong)],
            corner=corner,
            active=self.has_focus,
        )

    def _keep_highlight_in_view(self, room: int) -> None:
        """Only when it moves. Otherwise the window is left where the wheel put it."""
        keys = self.shown_keys
        if self._followed != (self.highlighted, room) and self.highlighted in keys:
            index, margin = keys.index(self.highlighted), 1 if room > 3 else 0
            if not self._top - room <= index <= self._top + 2 * room:  # After a leap, show both sides.
                self._top = index - room // 2
            self._top = min(max(self._top, index + margin + 1 - room), index - margin)
        self._followed = self.highlighted, room
        self._top = max(0, min(self._top, len(keys) - room))


def _filtered(rows: Rows, query: str) -> Sequence[str | Heading]:
    """A heading stays only if a row under it does."""
    if not query:
        return rows.keys
    kept: list[str | Heading] = []
    heading = None
    for key in rows.keys:
        if isinstance(key, Heading):
            heading = key
        elif rows.passes(query, key):
            kept += [heading, key] if heading else [key]
            heading = None
    return kept
