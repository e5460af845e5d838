"""Reads a job's output round one line, and searches it, a block at a time in either direction."""

from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from grpotop.errors import UnreadableError
from grpotop.files import Stamp, cause, open_regular, read_at, stamp_of
from grpotop.formats.console.view_rows import ERROR_WORDS, collapsed, console_rows
from grpotop.model.snapshot import ConsolePage, ConsoleRequest, ConsoleRow

_BLOCK_BYTES, _SEARCH_BLOCK_BYTES = 64 << 10, 4 << 20
_ROWS_EACH_WAY = 250
_MOST_BYTES_EACH_WAY = 8 << 20


class Console:
    """A front end's thread sets `request`."""

    path = Path("console")

    def __init__(self) -> None:
        self.request: ConsoleRequest | None = None
        self.result: ConsolePage | None = None
        self._served: tuple[ConsoleRequest, Stamp] | None = None
        self._searching: ConsoleRequest | None = None
        self._searched_to = 0

    def poll(self) -> bool:
        request = self.request
        if not request:
            return False
        try:
            with open_regular(request.path) as file:
                stamp = stamp_of(file)
                if request.direction:
                    return self._search(file, request, stamp.size)
                if self._served != (request, stamp):
                    self._served, self._searching = (request, stamp), None
                    self.result = _page(file, request, request.offset, stamp.size)
        except (OSError, UnreadableError) as error:
            failed = ConsolePage(request, trouble=cause(error))
            self._served = None
            if failed != self.result:
                self.result = failed
        return False

    def _search(self, file: BinaryIO, request: ConsoleRequest, size: int) -> bool:
        if self.result and self.result.request == request:
            return False
        forward, origin = request.direction > 0, size if request.offset is None else request.offset
        if request != self._searching:
            self._searching, self._served, self._searched_to = request, None, max(0, origin)
        start, data = _block(file, self._searched_to, _SEARCH_BLOCK_BYTES, size, forward=forward)
        self._searched_to = start + len(data) if forward else start
        for row in _hits(data, start, request):
            if row.offset != origin:
                self.result = _page(file, request, row.offset, size)
                return False
        if data:
            return True
        self.result = ConsolePage(request, size=size)
        return False


def _page(file: BinaryIO, request: ConsoleRequest, offset: int | None, size: int) -> ConsolePage:
    start = end = size if offset is None else min(offset, size)
    anchor = start
    before: list[ConsoleRow] = []
    after: list[ConsoleRow] = []
    while start and len(before) < _ROWS_EACH_WAY and anchor - start < _MOST_BYTES_EACH_WAY:
        start, data = _block(file, start, _BLOCK_BYTES, size, forward=False)
        before = collapsed([*console_rows(data, start, request.hides_metrics), *before])
        if not data:
            break
    while end < size and len(after) < _ROWS_EACH_WAY and end - anchor < _MOST_BYTES_EACH_WAY:
        _, data = _block(file, end, _BLOCK_BYTES, size, forward=True)
        after = collapsed([*after, *console_rows(data, end, request.hides_metrics)])
        end += len(data) or size
    rows = collapsed([*before[-_ROWS_EACH_WAY:], *after[:_ROWS_EACH_WAY]])
    found = next((row.offset for row in rows if row.offset >= anchor), rows[-1].offset if rows else 0)
    has_start = not start and len(before) <= _ROWS_EACH_WAY
    has_end = end >= size and len(after) <= _ROWS_EACH_WAY
    return ConsolePage(request, tuple(rows), found, size, has_start, has_end)


def _block(file: BinaryIO, edge: int, length: int, size: int, *, forward: bool) -> tuple[int, bytes]:
    """Whole lines after or before `edge`, and their offset. A line longer than the block is cut up."""
    if forward:
        data = read_at(file, edge, min(length, max(0, size - edge)))
        whole = max(data.rfind(b"\n"), data.rfind(b"\r")) + 1
        return edge, data[:whole] if whole and edge + len(data) < size else data
    start = max(0, edge - length)
    data = read_at(file, start, edge - start)
    ends = [found + 1 for mark in (b"\n", b"\r") if (found := data.find(mark, 0, len(data) - 1)) >= 0]
    cut = min(ends, default=0) if start else 0
    return start + cut, data[cut:]


def _hits(data: bytes, start: int, request: ConsoleRequest) -> Iterator[ConsoleRow]:
    """Bytes are searched first, which is fast. A hit then has to show in the line, so a mask hides it."""
    query, lowered = request.query.lower(), data.lower()
    words = (
        {query.encode(errors="replace"), request.query.encode(errors="replace").lower()}
        if query
        else ERROR_WORDS
    )
    starts = set()
    for word in words:
        end = 0
        while (found := lowered.find(word, end)) >= 0:
            line_start = lowered.rfind(b"\n", 0, found) + 1
            end = lowered.find(b"\n", found) + 1 or len(data)
            starts.add((line_start, end))
    for line_start, end in sorted(starts, reverse=request.direction < 0):
        rows = console_rows(data[line_start:end], start + line_start, request.hides_metrics)
        yield from (
            row
            for row in rows[:: request.direction]
            if (query in row.text.lower() if query else row.is_error)
        )
