"""A filterable list of any length in a box. Only the visible rows are drawn."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass

from msgspec import Struct
from rich.segment import Segment
from textual.events import Click
from textual.message import Message

from grpotop.analysis.filters import matches
from grpotop.widgets.cells import FRAME_CELLS, Line, fitted, framed, highlighted, paragraph, span
from grpotop.widgets.panes.pane import WHEEL_ROWS, Pane

_POINTER = "▸"
# A list with at least this many rows scrolls early, to keep one row visible beyond the highlighted one.
_LEAST_ROWS_FOR_MARGIN = 4


class Heading(Struct, frozen=True):
    """A row that cannot be highlighted."""

    text: str


class ListContent(Struct, frozen=True):
    """What a view puts in a list: the keys of the rows, and how to draw and filter them."""

    title: str
    keys: Sequence[str | Heading] = ()
    draw: Callable[[str, int], Line] = lambda key, width: []
    """A function that takes a row's key and a width, and draws that row."""
    passes: Callable[[str, str], bool] = matches
    """A function that takes the filter's text and a row's key, and returns whether to show that row."""
    highlighted: str | None = None
    """The key to highlight. If it is None, the list keeps its own highlight."""
    first_highlighted: str | None = None
    """The key to highlight if the list has no highlight yet. If it is None, that is the first row."""
    subject: Hashable = None
    """Identifies what is listed, such as a run. When it changes, the highlight is reset and scrolled to."""
    columns: Callable[[int], Line] | None = None
    """A function that draws the titles of the columns, for a width."""
    if_empty: str = ""
    unfiltered_keys: Sequence[str | Heading] | None = None
    """If some rows are folded away, those to show while there is no filter."""


class ListPane(Pane):
    """A list with one highlighted row.

    When the user moves the highlight, the pane posts a message but does not redraw. The view that owns it
    responds by calling `show_rows` again.
    """

    @dataclass
    class Highlighted(Message):
        """The user has moved the highlight."""

        pane: "ListPane"
        key: str

    @dataclass
    class Filtered(Message):
        """The user has changed the filter.

        The message carries the text, because a redraw may reset `filter_text` before it is handled.
        """

        pane: "ListPane"
        text: str

    @dataclass
    class FilterAccepted(Message):
        """The user has finished typing the filter."""

        text: str

    def __init__(self) -> None:
        super().__init__()
        self.filter_text = ""
        self.highlighted: str | None = None
        self.shown_keys: Sequence[str | Heading] = ()
        """The keys and the headings that pass the filter."""
        self._rows = ListContent("")
        self._top_row = 0
        """The index in `shown_keys` of the first visible row."""
        self._last_scrolled_state: tuple[str | None, int] | None = None
        """The highlight and the number of rows for which the scroll position was last adjusted."""

    @property
    def row_keys(self) -> list[str]:
        """Return the keys that pass the filter, without the headings."""
        return [key for key in self.shown_keys if isinstance(key, str)]

    def show_rows(self, rows: ListContent) -> None:
        """Replace the list's content and redraw it. The scroll position is kept for the same subject."""
        shown_keys = _filtered(rows, self.filter_text)
        if rows.subject == self._rows.subject:
            self._anchor_scroll(shown_keys)
        else:
            self.highlighted = None
            self._last_scrolled_state = None
        self._rows = rows
        self.shown_keys = shown_keys
        if rows.highlighted is not None:
            self.highlighted = rows.highlighted
        elif self.highlighted not in shown_keys:
            self.highlighted = next(iter(self.row_keys), None)
            if rows.first_highlighted in shown_keys:
                self.highlighted = rows.first_highlighted
        self.paint(self._draw)

    def apply_filter(self, text: str) -> None:
        """Filter the rows, and highlight the row whose key equals the text, or else the first match."""
        self.filter_text = text
        self.show_rows(self._rows)
        self.post_message(self.Filtered(self, text))
        keys = self.row_keys
        if text and keys:
            exact_matches = [key for key in keys if key.lower() == text.lower()]
            self._move_highlight(exact_matches[0] if exact_matches else keys[0])

    def action_move(self, distance: int) -> None:
        keys = self.row_keys
        if not keys:
            return
        index = 0
        if self.highlighted in keys:
            index = keys.index(self.highlighted) + distance
        self._move_highlight(keys[min(max(0, index), len(keys) - 1)])

    def on_click(self, event: Click) -> None:
        first_row_y = 2 if self._rows.columns else 1  # The frame comes first, and then any column titles.
        index = self._top_row + event.y - first_row_y
        if not self._top_row <= index < len(self.shown_keys):
            return
        key = self.shown_keys[index]
        if isinstance(key, str):
            self._move_highlight(key)

    def on_mouse_scroll_down(self) -> None:
        self._top_row += WHEEL_ROWS
        self.paint(self._draw)

    def on_mouse_scroll_up(self) -> None:
        self._top_row -= WHEEL_ROWS
        self.paint(self._draw)

    def _move_highlight(self, key: str) -> None:
        """Set the highlighted row and post `Highlighted`. The owning view then redraws the list."""
        self.highlighted = key
        self.post_message(self.Highlighted(self, key))

    def _anchor_scroll(self, new_keys: Sequence[str | Heading]) -> None:
        """Keep the same row at the top of a scrolled list, even if `new_keys` has new rows above it."""
        if not 0 < self._top_row < len(self.shown_keys):
            return
        top_key = self.shown_keys[self._top_row]
        if top_key and top_key in new_keys:
            self._top_row = new_keys.index(top_key)

    def _draw(self, width: int, height: int) -> list[Line]:
        """Draw the box with the column titles and the visible rows, after adjusting the scroll position."""
        rows = self._rows
        palette = self.palette
        row_width = width - FRAME_CELLS - len(_POINTER)
        body = []
        if rows.columns:
            body.append([Segment(" ", palette.plain), *rows.columns(row_width)])
        room = max(1, height - FRAME_CELLS - len(body))
        self._adjust_scroll(room)
        body += [
            self._draw_row(key, row_width) for key in self.shown_keys[self._top_row : self._top_row + room]
        ]
        if not self.shown_keys:
            text = "Nothing matches." if rows.keys else rows.if_empty
            body = paragraph(text, row_width, palette.quiet, indent=1)

        title = rows.title
        if self.filter_text:
            title += f" /{self.filter_text}"
        corner = self._hidden_row_counts(room)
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

    def _hidden_row_counts(self, room: int) -> Line:
        """Draw the number of rows above and below the visible ones, as in `↑3 ↓12`."""
        rows_below = len(self.shown_keys) - self._top_row - room
        counts = []
        if self._top_row > 0:
            counts.append(f"↑{self._top_row}")
        if rows_below > 0:
            counts.append(f"↓{rows_below}")
        return [Segment(" ".join(counts), self.palette.quiet)] if counts else []

    def _adjust_scroll(self, room: int) -> None:
        """Scroll to the highlighted row if the highlight or the height has changed since the last draw.

        Otherwise the list stays where the mouse wheel left it.
        """
        keys = self.shown_keys
        has_moved = self._last_scrolled_state != (self.highlighted, room)
        if has_moved and self.highlighted in keys:
            self._top_row = _top_row_to_reveal(keys.index(self.highlighted), self._top_row, room)
        self._last_scrolled_state = (self.highlighted, room)
        self._top_row = max(0, min(self._top_row, len(keys) - room))


def _top_row_to_reveal(index: int, top: int, room: int) -> int:
    """Return the top row that makes row `index` visible, scrolling as little as possible from `top`."""
    is_within_a_page = top - room <= index <= top + 2 * room
    if not is_within_a_page:  # After a long jump, centre the row.
        top = index - room // 2
    margin = 1 if room >= _LEAST_ROWS_FOR_MARGIN else 0
    earliest_top = index + margin + 1 - room
    latest_top = index - margin
    return min(max(top, earliest_top), latest_top)


def _filtered(rows: ListContent, query: str) -> Sequence[str | Heading]:
    if query:
        return with_their_headings(rows.keys, lambda key: rows.passes(query, key))
    return rows.unfiltered_keys or rows.keys


def with_their_headings(keys: Sequence[str | Heading], is_kept: Callable[[str], bool]) -> list[str | Heading]:
    """Return some of the keys. A heading stays only if a row under it does."""
    kept: list[str | Heading] = []
    pending_heading = None
    for key in keys:
        if isinstance(key, Heading):
            pending_heading = key
        elif is_kept(key):
            if pending_heading:
                kept.append(pending_heading)
                pending_heading = None
            kept.append(key)
    return kept
