"""JSON objects that follow one another over any number of lines, in a list or with nothing round them."""

import json
import re
from dataclasses import replace

from grpotop.formats.base import Log
from grpotop.formats.batch import Row
from grpotop.formats.free_rows import FreeRowsReader
from grpotop.formats.layout import layout_of
from grpotop.formats.rows import parse_json

CUT_SHORT = "the file is cut short"
_LIST = re.compile(rb'(?:\xef\xbb\xbf)?\s*\[(?=\s*\{\s*")')
_SEQUENCE = re.compile(rb"(?:\xef\xbb\xbf)?\s*(?=\{\s*\n.*?\n\},?\s*\{)", re.DOTALL)
_SEPARATOR = re.compile(r"[\s,]*")
_NEXT_ROW = re.compile(r"\}(?=\s*,\s*\{|\r?\n\{)")
_LAST_ROW, _CLOSING_BYTES = re.compile(rb"\}\s*\]"), 4096
_DECODER = json.JSONDecoder()


def rows_start(head: bytes) -> int | None:
    match = _LIST.match(head) or _SEQUENCE.match(head)
    return match.end() if match else None


def whole_rows(data: bytes) -> tuple[list[object], int]:
    """The rows at the start of `data`, with None for a damaged one, and the bytes that they take."""
    # Most chunks are whole rows up to their last brace, or to the end of the list, and parse in one call.
    last_row = _LAST_ROW.search(data, max(0, len(data) - _CLOSING_BYTES))
    end = (last_row.start() if last_row else data.rfind(b"}")) + 1
    rows = parse_json(b"[" + data[:end].lstrip(b", \t\r\n") + b"]")
    return (rows, end) if isinstance(rows, list) else _row_by_row(data)


def _row_by_row(data: bytes) -> tuple[list[object], int]:
    text = data.decode(errors="surrogateescape")
    rows: list[object] = []
    end = 0
    while (gap := _SEPARATOR.match(text, end)) and text[gap.end() : gap.end() + 1] not in ("", "]"):
        try:
            row, row_end = _DECODER.raw_decode(text, gap.end())
        except (ValueError, RecursionError) as error:
            # A row that is damaged, unlike one that is merely cut, has another row after it.
            following = _NEXT_ROW.search(text, getattr(error, "pos", gap.end()))
            if not following or str(error).startswith("Unterminated"):
                break
            row, row_end = None, following.end()
        if text[row_end - 1] != "}" and row_end == len(text):
            break
        rows.append(row)
        end = row_end
    return rows, len(text[:end].encode(errors="surrogateescape"))


class JsonListReader(FreeRowsReader):
    record = "row"

    def __init__(self, first_rows: list[Row]) -> None:
        super().__init__(layout_of(first_rows))
        self._closed = False

    def begin(self, head: bytes, end: bytes) -> int:
        last_brace = end.rstrip().removesuffix(b"]").rstrip(b", \t\r\n").endswith(b"}")
        self._closed = last_brace and (end.rstrip().endswith(b"]") or not _LIST.match(head))
        return rows_start(head) or 0

    @property
    def whole(self) -> bool:
        return self._closed

    def feed(self, data: bytes) -> int:
        rows, end = whole_rows(data)
        for row in rows:
            if isinstance(row, dict):
                self.take_or_count(row)
            else:
                self.skipped += 1
        self.flush()
        return end

    def snapshot(self) -> Log:
        log = super().snapshot()
        return log if self._closed else replace(log, problems=(*log.problems, CUT_SHORT))
