"""The console view's position in a log, and the lines that it must request from the monitor.

Only a page of a few hundred lines is loaded at a time. A move outside that page sets a new request, and the
requested page arrives with a later snapshot.
"""

from pathlib import Path

from msgspec.structs import replace

from grpotop.model.snapshot import ConsolePage, ConsoleRequest, ConsoleRow

# A new page is requested when the highlight is within this many rows of either end of the loaded page.
_ROWS_NEAR_THE_EDGE = 100
# A search starts after its offset, so this offset makes it include the file's first line.
_BEFORE_THE_START = -1


class ConsolePosition:
    """The highlighted line of a console log, and the loaded lines around it."""

    def __init__(self) -> None:
        self.request: ConsoleRequest | None = None
        """What the monitor should read. It is None while no log is open."""
        self.page: ConsolePage | None = None
        self.offset: int | None = None
        """The byte offset of the highlighted line. None follows the end of the file."""
        self.hides_metrics = False
        self._has_moved = False
        self._is_offset_approximate = False
        """Whether `offset` may point into the middle of a line. The next page gives the line's start."""
        self._search_has_wrapped = False

    @property
    def rows(self) -> tuple[ConsoleRow, ...]:
        return self.page.rows if self.page else ()

    @property
    def highlighted_row(self) -> ConsoleRow | None:
        """Return the first loaded row at or after `offset`, or else the last loaded row."""
        if self.offset is not None:
            for row in self.rows:
                if row.offset >= self.offset:
                    return row
        return self.rows[-1] if self.rows else None

    def open(self, path: Path, home_offset: int | None) -> None:
        """Show the log at `path`. Until the user moves in it, the highlight stays at `home_offset`.

        The view calls this on every draw, so the position is kept if the same log is already open.
        """
        if self.request is None or self.request.path != path:
            self.page = None
            self._has_moved = False
        if not self._has_moved:
            self._request_line(path, home_offset)

    def close(self) -> None:
        self.request = None
        self.page = None

    def go_home(self) -> None:
        """Discard the user's moves, so that the next call of `open` returns to its `home_offset`."""
        self._has_moved = False

    def go_to(self, offset: int | None) -> None:
        """Move to the line at an offset, or with None to the end of the file."""
        if self.request:
            self._has_moved = True
            self._request_line(self.request.path, offset)

    def move_to_row(self, index: int) -> None:
        """Highlight a loaded row, and request a new page if the row is near the edge of the loaded one.

        Moving to the file's last line resumes following the end of the file.
        """
        if self.request is None or self.page is None:
            return
        rows_below = len(self.rows) - 1 - index
        if rows_below == 0 and self.page.has_end:
            self.go_to(None)
            return
        self.offset = self.rows[index].offset
        self._has_moved = True
        self._is_offset_approximate = False
        needs_earlier_rows = index < _ROWS_NEAR_THE_EDGE and not self.page.has_start
        needs_later_rows = rows_below < _ROWS_NEAR_THE_EDGE and not self.page.has_end
        was_following_or_searching = self.request.offset is None or self.request.direction != 0
        if needs_earlier_rows or needs_later_rows or was_following_or_searching:
            self.request = ConsoleRequest(self.request.path, self.offset, self.hides_metrics)

    def toggle_metrics(self) -> None:
        self.hides_metrics = not self.hides_metrics
        self.go_to(self.offset)

    def search(self, direction: int, query: str) -> None:
        """Request the next (1) or previous (-1) line that contains `query`. An empty query finds errors."""
        if self.request:
            self.request = ConsoleRequest(
                self.request.path, self.offset, self.hides_metrics, direction, query
            )
            self._has_moved = True
            self._search_has_wrapped = False

    def receive_page(self, page: ConsolePage | None) -> str | None:
        """Store a page from the monitor, unless it answers an outdated request.

        Return a message for the user if the page ends a search that found nothing, and otherwise None.
        """
        if page is None or page.request != self.request:
            return None
        if page.request.direction:
            return self._receive_search_result(page)
        self.page = page
        if self._is_offset_approximate and page.request.offset is not None:
            self.offset = page.offset
        self._is_offset_approximate = False
        return None

    def _receive_search_result(self, page: ConsolePage) -> str | None:
        """Move to the match. If there is none, wrap around once, and after that return a failure message."""
        request = page.request
        if page.offset is not None:
            self.page = page
            self.go_to(page.offset)
            return None
        if not self._search_has_wrapped:
            self._search_has_wrapped = True
            other_end = _BEFORE_THE_START if request.direction > 0 else None
            self.request = replace(request, offset=other_end)
            return None
        self.go_to(self.offset)  # Replace the search request, and stay on the same line.
        if request.query:
            return f"No line has {request.query}."
        return "No line looks like an error."

    def _request_line(self, path: Path, offset: int | None) -> None:
        self.request = ConsoleRequest(path, offset, self.hides_metrics)
        self.offset = offset
        self._is_offset_approximate = True
