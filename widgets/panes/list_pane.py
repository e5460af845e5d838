"""A list of any length in a box, which can be filtered. Only the rows in sight are drawn."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass

from rich.segment import Segment
from textual.events import Click
from textual.message import Message

from grpotop.analysis.filters import matches
from grpotop.widgets.cells import FRAME_CELLS, Line, fitted, framed, highlighted, paragraph, span
from grpotop.widgets.panes.pane import WHEEL_ROWS, Pane

_POINTER = "▸"
# Our own choice. A list with this much room keeps a row in sight beyond the highlighted one.
_LEAST_ROOM_FOR_MARGIN = 4


@dataclass(frozen=True)
class Heading:
    """A row that cannot be highlighted."""

    text: str


@dataclass(frozen=True)
class ListContent:
    """What a view puts in a list: the keys of the rows, and how to draw and filter them."""

    title: str
    keys: Sequence[str | Heading] = ()
    draw: Callable[[str, int], Line] = lambda key, width: []
    """A function that draws the row with a key, for a width."""
    passes: Callable[[str, str], bool] = matches
    """A function that tells whether a filter's text lets the row with a key through."""
    highlighted: str | None = None
    """The key to highlight. If it is None, the list keeps its own highlight."""
    subject: Hashable = None
    """What the rows are about. The highlight and the scroll position last as long as this stays the same."""
    columns: Callable[[int], Line] | None = None
    """A function that draws the titles of the columns, for a width."""
    if_empty: str = ""


class ListPane(Pane):
    """A list with one highlighted row. It reports the user's moves, and its owner then shows it again."""

    @dataclass
    class Highlighted(Message):
        """The user has moved the highlight."""

        pane: "ListPane"
        key: str

    @dataclass
    class Filtered(Message):
        """The user has changed the filter. A redraw may reset the pane's own text before this arrives."""

        pane: "ListPane"
        text: str

    def __init__(self) -> None:
        super().__init__()
        self.filter_text = ""
        self.highlighted: str | None = None
        self.shown_keys: Sequence[str | Heading] = ()
        """The keys and the headings that pass the filter."""
        self._rows = ListContent("")
        self._top = 0
        """The index in `shown_keys` of the first row in sight."""
        self._scrolled_for: tuple[str | None, int] | None = None
        """The highlight and the number of rows for which the scroll position was last adjusted."""

    @property
    def row_keys(self) -> list[str]:
        """Return the keys that pass the filter, without the headings."""
        return [key for key in self.shown_keys if isinstance(key, str)]

    def show_rows(self, rows: ListContent) -> None:
        shown_keys = _filtered(rows, self.filter_text)
        if rows.subject == self._rows.subject:
            self._keep_top_row(shown_keys)
        else:
            self.highlighted = None
            self._scrolled_for = None
        self._rows = rows
        self.shown_keys = shown_keys
        if rows.highlighted is not None:
            self.highlighted = rows.highlighted
        elif self.highlighted not in shown_keys:
            self.highlighted = next(iter(self.row_keys), None)
        self.paint(self._draw)

    def apply_filter(self, text: str) -> None:
        """Filter the rows and highlight the best match. A name typed in full beats those that contain it."""
        self.filter_text = text
        self.show_rows(self._rows)
        self.post_message(self.Filtered(self, text))
        keys = self.row_keys
        if text and keys:
            exact_matches = [key for key in keys if key.lower() == text.lower()]
            self._highlight(exact_matches[0] if exact_matches else keys[0])

    def action_move(self, distance: int) -> None:
        keys = self.row_keys
        if not keys:
            return
        index = 0
        if self.highlighted in keys:
            index = keys.index(self.highlighted) + distance
        self._highlight(keys[min(max(0, index), len(keys) - 1)])

    def on_click(self, event: Click) -> None:
        first_row_y = 2 if self._rows.columns else 1  # The frame comes first, and then any column titles.
        index = self._top + event.y - first_row_y
        if not self._top <= index < len(self.shown_keys):
            return
        key = self.shown_keys[index]
        if isinstance(key, str):
            self._highlight(key)

    def on_mouse_scroll_down(self) -> None:
        self._top += WHEEL_ROWS
        self.paint(self._draw)

    def on_mouse_scroll_up(self) -> None:
        self._top -= WHEEL_ROWS
        self.paint(self._draw)

    def _highlight(self, key: str) -> None:
        """Move the highlight and say so. The owner redraws the list, with all else that follows from it."""
        self.highlighted = key
        self.post_message(self.Highlighted(self, key))

    def _keep_top_row(self, new_keys: Sequence[str | Heading]) -> None:
        """Keep the same row at the top of a scrolled list, so that rows that arrive above it move nothing."""
        if not 0 < self._top < len(self.shown_keys):
            return
        top_key = self.shown_keys[self._top]
        if top_key and top_key in new_keys:
            self._top = new_keys.index(top_key)

    def _draw(self, width: int, height: int) -> list[Line]:
        rows = self._rows
        palette = self.palette
        row_width = width - FRAME_CELLS - len(_POINTER)
        body = []
        if rows.columns:
            body.append([Segment(" ", palette.plain), *rows.columns(row_width)])
        room = max(1, height - FRAME_CELLS - len(body))
        self._adjust_scroll(room)
        body += [self._draw_row(key, row_width) for key in self.shown_keys[self._top : self._top + room]]
        if not self.shown_keys:
            text = "Nothing matches." if rows.keys else rows.if_empty
            body = paragraph(text, row_width, palette.quiet, indent=1)

        title = rows.title
        if self.filter_text:
            title += f" /{self.filter_text}"
        corner = self._counts_out_of_sight(room)
        return framed(
            body,
            (width, height),
            palette,
            [span(title, palette.strong)],
            corner=corner,
            active=self.has_focus,
        )

    def _draw_row(self, key: str | Heading, width: int) -> Line:
        palette = self.palette
        if isinstance(key, Heading):
            return [span(f" {key.text}", palette.ink(palette.muted, bold=True))]
        row = self._rows.draw(key, width)
        if key != self.highlighted:
            return [Segment(" ", palette.plain), *row]
        line = [Segment(_POINTER, palette.ink(palette.accent)), *fitted(row, width, palette.plain)]
        return highlighted(line, palette, active=self.has_focus)

    def _counts_out_of_sight(self, room: int) -> Line:
        """Say how many rows lie above and below those in sight, as in `↑3 ↓12`."""
        rows_below = len(self.shown_keys) - self._top - room
        counts = []
        if self._top > 0:
            counts.append(f"↑{self._top}")
        if rows_below > 0:
            counts.append(f"↓{rows_below}")
        return [Segment(" ".join(counts), self.palette.quiet)] if counts else []

    def _adjust_scroll(self, room: int) -> None:
        """Bring the highlight into sight if it has moved. Otherwise the list stays where the wheel put it."""
        keys = self.shown_keys
        has_moved = self._scrolled_for != (self.highlighted, room)
        if has_moved and self.highlighted in keys:
            self._top = _top_that_shows(keys.index(self.highlighted), self._top, room)
        self._scrolled_for = (self.highlighted, room)
        self._top = max(0, min(self._top, len(keys) - room))


def _top_that_shows(index: int, top: int, room: int) -> int:
    """Return the first row to show, moved as little from `top` as brings the row at `index` into sight."""
    is_within_a_page = top - room <= index <= top + 2 * room
    if not is_within_a_page:  # After a leap, the rows on both sides are shown.
        top = index - room // 2
    margin = 1 if room >= _LEAST_ROOM_FOR_MARGIN else 0
    earliest_top = index + margin + 1 - room
    latest_top = index - margin
    return min(max(top, earliest_top), latest_top)


def _filtered(rows: ListContent, query: str) -> Sequence[str | Heading]:
    """Return the keys that pass a filter. A heading stays only if a row under it does."""
    if not query:
        return rows.keys
    kept: list[str | Heading] = []
    waiting_heading = None
    for key in rows.keys:
        if isinstance(key, Heading):
            waiting_heading = key
        elif rows.passes(query, key):
            if waiting_heading:
                kept.append(waiting_heading)
                waiting_heading = None
            kept.append(key)
    return kept
