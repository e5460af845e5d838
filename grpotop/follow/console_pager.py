"""Reads a page of a job's console output around one line, and searches the output in either direction."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import BinaryIO

from msgspec import Struct

from grpotop.errors import UnreadableError
from grpotop.files import Stamp, cause, read_at, stamp_of
from grpotop.follow.copies import open_unpacked
from grpotop.follow.on_demand import OnDemand
from grpotop.follow.slices import Work
from grpotop.formats.console.view_rows import ERROR_WORDS, collapsed, console_rows
from grpotop.model.snapshot import ConsolePage, ConsoleRequest, ConsoleRow

# A page holds several screens above and below its line, so that scrolling seldom waits for a read. The sizes
# here are our own choice.
_ROWS_EACH_WAY = 250
_PAGE_BLOCK_BYTES = 64 << 10
_SEARCH_BLOCK_BYTES = 4 << 20
# The redraws of a progress bar collapse into one row, so the limit on rows alone would not bound the reading.
_MAX_BYTES_EACH_WAY = 8 << 20


class _Block(Struct, frozen=True):
    """A run of complete lines, and its byte offset in the file. A line longer than a block is split."""

    start: int
    data: bytes

    @property
    def end(self) -> int:
        return self.start + len(self.data)


class _HalfPage(Struct, frozen=True):
    """The rows on one side of the line that was asked for."""

    rows: list[ConsoleRow]
    reaches_file_edge: bool
    """Whether the rows go all the way to the start of the file, or to its end."""


class ConsolePager(OnDemand[ConsoleRequest, ConsolePage | None]):
    """Keeps `result` at the lines that the console view asks for."""

    def __init__(self) -> None:
        super().__init__(Path("console"), None)
        self._stamp_of_result: Stamp | None = None

    def _update_result(self, request: ConsoleRequest) -> Work[None]:
        """Read the requested page or run the requested search. A read error becomes the page's `trouble`."""
        try:
            with open_unpacked(request.path) as file:
                stamp = stamp_of(file)
                if self._is_result_current(request, stamp):
                    return
                if request.direction:
                    self.result = yield from _search(file, request, stamp.size)
                else:
                    self.result = _page_around(file, request, request.offset, stamp.size)
                self._stamp_of_result = stamp
        except (OSError, UnreadableError) as error:
            self._stamp_of_result = None
            failure = ConsolePage(request, trouble=cause(error))
            if failure != self.result:
                self.result = failure

    def _is_result_current(self, request: ConsoleRequest, stamp: Stamp) -> bool:
        """Tell whether `result` already answers the request.

        A page goes out of date when its file changes. A search, which is a request with a direction, does
        not.
        """
        if self.result is None or self.result.request != request:
            return False
        return bool(request.direction) or stamp == self._stamp_of_result


def _page_around(file: BinaryIO, request: ConsoleRequest, offset: int | None, size: int) -> ConsolePage:
    """Read the rows on both sides of the byte `offset`, or at the end of the file if `offset` is None."""
    anchor = size if offset is None else min(offset, size)
    before = _rows_before(file, anchor, request)
    after = _rows_after(file, anchor, size, request)
    rows = collapsed([*before.rows, *after.rows])
    return ConsolePage(
        request,
        tuple(rows),
        _row_offset_at(rows, anchor),
        size,
        before.reaches_file_edge,
        after.reaches_file_edge,
    )


def _rows_before(file: BinaryIO, anchor: int, request: ConsoleRequest) -> _HalfPage:
    """Read backwards from the byte offset `anchor` until there are enough rows for half a page."""
    rows: list[ConsoleRow] = []
    for block in _blocks_before(file, anchor, _PAGE_BLOCK_BYTES):
        rows = collapsed([*console_rows(block.data, block.start, request.hides_metrics), *rows])
        if len(rows) >= _ROWS_EACH_WAY or anchor - block.start >= _MAX_BYTES_EACH_WAY:
            return _HalfPage(
                rows[-_ROWS_EACH_WAY:], reaches_file_edge=block.start == 0 and len(rows) <= _ROWS_EACH_WAY
            )
    return _HalfPage(rows, reaches_file_edge=True)


def _rows_after(file: BinaryIO, anchor: int, size: int, request: ConsoleRequest) -> _HalfPage:
    """Read forwards from the byte offset `anchor` until there are enough rows for half a page."""
    rows: list[ConsoleRow] = []
    for block in _blocks_after(file, anchor, size, _PAGE_BLOCK_BYTES):
        rows = collapsed([*rows, *console_rows(block.data, block.start, request.hides_metrics)])
        if len(rows) >= _ROWS_EACH_WAY or block.end - anchor >= _MAX_BYTES_EACH_WAY:
            return _HalfPage(
                rows[:_ROWS_EACH_WAY], reaches_file_edge=block.end == size and len(rows) <= _ROWS_EACH_WAY
            )
    return _HalfPage(rows, reaches_file_edge=True)


def _row_offset_at(rows: list[ConsoleRow], anchor: int) -> int:
    """Return the offset of the first row at or after `anchor`, or else that of the last row."""
    for row in rows:
        if row.offset >= anchor:
            return row.offset
    return rows[-1].offset if rows else 0


def _blocks_before(file: BinaryIO, end: int, block_bytes: int) -> Iterator[_Block]:
    """Yield the blocks from `end` back to the start of the file."""
    while end > 0:
        start = max(0, end - block_bytes)
        data = read_at(file, start, end - start)
        if not data:  # The file has been truncated since its size was read.
            return
        partial_line_bytes = _first_line_length(data) if start > 0 else 0
        block = _Block(start + partial_line_bytes, data[partial_line_bytes:])
        yield block
        end = block.start


def _first_line_length(data: bytes) -> int:
    """Measure the first line of `data`, with its line break. Return 0 if no other line follows it."""
    breaks = [data.find(line_break, 0, len(data) - 1) for line_break in (b"\n", b"\r")]
    return min((index + 1 for index in breaks if index >= 0), default=0)


def _blocks_after(file: BinaryIO, start: int, size: int, block_bytes: int) -> Iterator[_Block]:
    """Yield the blocks from `start` on to the end of the file."""
    while start < size:
        data = read_at(file, start, min(block_bytes, size - start))
        if not data:  # The file has been truncated since its size was read.
            return
        last_break = max(data.rfind(b"\n"), data.rfind(b"\r"))
        is_last_block = start + len(data) == size
        if last_break >= 0 and not is_last_block:
            data = data[: last_break + 1]
        yield _Block(start, data)
        start += len(data)


def _search(file: BinaryIO, request: ConsoleRequest, size: int) -> Work[ConsolePage]:
    """Search from the request's offset in its direction, and return the page around the first match.

    The row at the starting offset is skipped. If nothing matches, the page has no rows and no offset.
    """
    origin = size if request.offset is None else request.offset
    if request.direction > 0:
        blocks = _blocks_after(file, max(0, origin), size, _SEARCH_BLOCK_BYTES)
    else:
        blocks = _blocks_before(file, origin, _SEARCH_BLOCK_BYTES)
    for block in blocks:
        for row in _matching_rows(block, request):
            if row.offset != origin:
                return _page_around(file, request, row.offset, size)
        yield
    return ConsolePage(request, size=size)


def _matching_rows(block: _Block, request: ConsoleRequest) -> Iterator[ConsoleRow]:
    """Yield the rows that contain the query, or the error rows if there is no query, in search order.

    The raw bytes are searched first, which is fast. A match counts only if it also appears in the row as
    displayed, so a search cannot find an API key that has been masked.
    """
    query = request.query.lower()
    lines = _lines_with(block, _words_to_find(request.query))
    for line in lines[:: request.direction]:
        rows = console_rows(line.data, line.start, request.hides_metrics)
        for row in rows[:: request.direction]:
            is_match = query in row.text.lower() if query else row.is_error
            if is_match:
                yield row


def _words_to_find(query: str) -> Iterable[bytes]:
    """List the byte strings to look for in a lower-cased block.

    `bytes.lower` changes only ASCII letters, so "Échec" is looked for both as "échec" and as "Échec".
    """
    if not query:
        return ERROR_WORDS
    return {query.lower().encode(errors="replace"), query.encode(errors="replace").lower()}


def _lines_with(block: _Block, words: Iterable[bytes]) -> list[_Block]:
    """List the lines of a block that have any of the words, in the order of the file."""
    lowered = block.data.lower()
    ends_by_start = {}
    for word in words:
        found_at = lowered.find(word)
        while found_at >= 0:
            start = lowered.rfind(b"\n", 0, found_at) + 1
            line_break = lowered.find(b"\n", found_at)
            end = line_break + 1 if line_break >= 0 else len(lowered)
            ends_by_start[start] = end
            found_at = lowered.find(word, end)
    return [
        _Block(block.start + start, block.data[start:end]) for start, end in sorted(ends_by_start.items())
    ]
