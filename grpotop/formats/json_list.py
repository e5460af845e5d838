"""A JSON list of objects, or a sequence of indented objects with no brackets around them."""

import json
import re
from typing import NamedTuple

from grpotop.formats.base import Reader
from grpotop.interpret.is_a_run import are_rows_of_a_log
from grpotop.interpret.log_builder import with_problem
from grpotop.interpret.row_sorter import RowSorter
from grpotop.interpret.schema import FIRST_ROWS
from grpotop.model.log import Format, Log
from grpotop.parsing import Row, parse_json
from grpotop.trainers.record import Names

CUT_SHORT = "the file is cut short"
JSON_FILE_NAMES = r".*(?:metric|log|history|train|stats|reward|curve).*\.json"

_LIST_OPENING = re.compile(rb'(?:\xef\xbb\xbf)?\s*\[(?=\s*\{\s*")')
_SEQUENCE_OPENING = re.compile(rb"(?:\xef\xbb\xbf)?\s*(?=\{\s*\n.*?\n\},?\s*\{)", re.DOTALL)
_ROW_START = re.compile(r"[\s,]*(?=[^\s,\]])")
_END_BEFORE_NEXT_ROW = re.compile(r"\}(?=\s*,\s*\{|\r?\n\{)")
_END_OF_LIST = re.compile(rb"\}\s*\]")
_CLOSING_BYTES = 4096
_DECODER = json.JSONDecoder()


class JsonListReader(Reader):
    format = Format("JSON", file_names=JSON_FILE_NAMES, precision=5)
    head_decides_schema = True
    interpreter: RowSorter

    def __init__(self, head: bytes, extra_settings: Names) -> None:
        self.interpreter = RowSorter(self.format, _first_rows(head), extra_settings, record_word="row")
        self._is_complete = False

    @staticmethod
    def recognises(head: bytes) -> bool:
        return are_rows_of_a_log(_first_rows(head))

    def begin(self, head: bytes, end: bytes) -> int:
        """Check whether the file ends properly, and return the offset of its first row."""
        end = end.rstrip()
        ends_with_row = end.removesuffix(b"]").rstrip(b", \t\r\n").endswith(b"}")
        is_unclosed_list = bool(_LIST_OPENING.match(head)) and not end.endswith(b"]")
        self._is_complete = ends_with_row and not is_unclosed_list
        return _first_row_offset(head) or 0

    @property
    def is_whole(self) -> bool:
        return self._is_complete

    def feed(self, data: bytes) -> int:
        parsed = whole_rows(data)
        for row in parsed.rows:
            if isinstance(row, dict):
                self.interpreter.add_object(row)
            else:
                self.interpreter.skipped += 1
        return parsed.size

    def logs(self) -> tuple[Log, ...]:
        if self._is_complete:
            return super().logs()
        return tuple(with_problem(log, CUT_SHORT) for log in super().logs())


def _first_row_offset(head: bytes) -> int | None:
    opening = _LIST_OPENING.match(head) or _SEQUENCE_OPENING.match(head)
    return opening.end() if opening else None


def _first_rows(head: bytes) -> list[Row]:
    start = _first_row_offset(head)
    if start is None:
        return []
    return [row for row in whole_rows(head[start:]).rows[:FIRST_ROWS] if isinstance(row, dict)]


class ParsedRows(NamedTuple):
    rows: list[object]
    """The parsed rows, with None for each damaged one."""
    size: int
    """The number of bytes that the rows take up."""


def whole_rows(data: bytes) -> ParsedRows:
    """Parse the complete rows at the start of `data`, which begins between two rows of a list."""
    # Fast path: cut the data after its last brace, or at the end of the list, and parse it as one list. That
    # fails if a row is damaged, or if the last brace is inside an incomplete row.
    end_of_list = _END_OF_LIST.search(data, max(0, len(data) - _CLOSING_BYTES))
    last_brace = end_of_list.start() if end_of_list else data.rfind(b"}")
    rows = parse_json(b"[" + data[: last_brace + 1].lstrip(b", \t\r\n") + b"]")
    if isinstance(rows, list):
        return ParsedRows(rows, last_brace + 1)
    return _parse_one_by_one(data)


def _parse_one_by_one(data: bytes) -> ParsedRows:
    """Parse rows one at a time, up to the first incomplete one. This is slower, but survives damage."""
    text = data.decode(errors="surrogateescape")
    rows: list[object] = []
    position = 0
    while start := _ROW_START.match(text, position):
        parsed = _parse_row(text, start.end())
        if parsed is None:
            break
        row, position = parsed
        rows.append(row)
    return ParsedRows(rows, len(text[:position].encode(errors="surrogateescape")))


def _parse_row(text: str, start: int) -> tuple[object, int] | None:
    """Return the row at `start` and the index of its end, or None if the row is not complete yet.

    A damaged row is returned as None together with its end, so that parsing can go on after it.
    """
    try:
        row, end = _DECODER.raw_decode(text, start)
    except (ValueError, RecursionError) as error:
        # If another row follows the error, this row is damaged, and not just incomplete. That does not hold
        # for an unterminated string, whose own text may look like the start of a row.
        damaged_end = _END_BEFORE_NEXT_ROW.search(text, getattr(error, "pos", start))
        if not damaged_end or str(error).startswith("Unterminated"):
            return None
        return None, damaged_end.end()
    may_be_cut_number = end == len(text) and not text.endswith("}")
    if may_be_cut_number:
        return None
    return row, end
