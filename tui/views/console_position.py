"""Where the console view is in a log, and which lines it must ask the monitor for.

Only some hundreds of lines are loaded at a time. Each move therefore makes a request, and the page that
answers it arrives with a later snapshot.
"""

from dataclasses import replace
from pathlib import Path

from grpotop.model.snapshot import ConsolePage, ConsoleRequest, ConsoleRow

# More lines are asked for when the highlight comes this near to the end of those that are loaded.
_ROWS_NEAR_THE_EDGE = 100
# A search begins after its offset, so one from here also looks at the first line.
_BEFORE_THE_START = -1


class ConsolePosition:
    """The highlighted line of a console log, and the lines round it."""

    def __init__(self) -> None:
        self.request: ConsoleRequest | None = None
        """What the monitor should read. It is None while no log is open."""
        self.page: ConsolePage | None = None
        self.offset: int | None = None
        """Where the highlighted line is in the file. None follows the end of the file."""
        self.hides_metrics = False
        self._has_moved = False
        self._awaits_line = False
        """Whether `offset` may be inside a line, until the answer says where that line starts."""
        self._search_has_wrapped = False

    @property
    def rows(self) -> tuple[ConsoleRow, ...]:
        return self.page.rows if self.page else ()

    @property
    def highlighted_row(self) -> ConsoleRow | None:
        """Return the first loaded row at or after the offset, or else the last."""
        if self.offset is not None:
            for row in self.rows:
                if row.offset >= self.offset:
                    return row
        return self.rows[-1] if self.rows else None

    def open(self, path: Path, home_offset: int | None) -> None:
        """Show a log. Until the user moves in it, the highlight stays at `home_offset`."""
        if self.request is None or self.request.path != path:
            self.page = None
            self._has_moved = False
        if not self._has_moved:
            self._request_line(path, home_offset)

    def close(self) -> None:
        self.request = None
        self.page = None

    def go_home(self) -> None:
        """Forget the user's moves, so that the next `open` puts the highlight back."""
        self._has_moved = False

    def go_to(self, offset: int | None) -> None:
        """Move to the line at an offset, or with None to the end of the file."""
        if self.request:
            self._has_moved = True
            self._request_line(self.request.path, offset)

    def move_to_row(self, index: int) -> None:
        """Move to one of the loaded rows. On the file's last line, follow the file again."""
        if self.request is None or self.page is None:
            return
        rows_below = len(self.rows) - 1 - index
        if rows_below == 0 and self.page.has_end:
            self.go_to(None)
            return
        self.offset = self.rows[index].offset
        self._has_moved = True
        self._awaits_line = False
        needs_earlier_rows = index < _ROWS_NEAR_THE_EDGE and not self.page.has_start
        needs_later_rows = rows_below < _ROWS_NEAR_THE_EDGE and not self.page.has_end
        was_following_or_searching = self.request.offset is None or self.request.direction != 0
        if needs_earlier_rows or needs_later_rows or was_following_or_searching:
            self.request = ConsoleRequest(self.request.path, self.offset, self.hides_metrics)

    def toggle_metrics(self) -> None:
        self.hides_metrics = not self.hides_metrics
        self.go_to(self.offset)

    def search(self, direction: int, query: str) -> None:
        """Look for the next line that has `query`. With an empty one, look for the next error."""
        if self.request:
            self.request = ConsoleRequest(
                self.request.path, self.offset, self.hides_metrics, direction, query
            )
            self._has_moved = True
            self._search_has_wrapped = False

    def take_answer(self, page: ConsolePage | None) -> str | None:
        """Take a page if it answers the present request. Return a message if a search has found nothing."""
        if page is None or page.request != self.request:
            return None
        if page.request.direction:
            return self._take_search_result(page)
        self.page = page
        if self._awaits_line and page.request.offset is not None:
            self.offset = page.offset
        self._awaits_line = False
        return None

    def _take_search_result(self, page: ConsolePage) -> str | None:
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
        self.go_to(self.offset)
        if request.query:
            return f"No line has {request.query}."
        return "No line looks like an error."

    def _request_line(self, path: Path, offset: int | None) -> None:
        self.request = ConsoleRequest(path, offset, self.hides_metrics)
        self.offset = offset
        self._awaits_line = True
