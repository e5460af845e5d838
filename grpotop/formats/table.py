"""CSV and TSV, as programs write them and as people save them."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice

from grpotop.errors import UnreadableError
from grpotop.formats.base import Log
from grpotop.formats.batch import Row, check_metric_count
from grpotop.formats.dialect import (
    EITHER_WAY,
    NUMBER,
    Dialect,
    bare_number,
    column_key,
    decimal_mark_of,
    decoded,
    is_header,
)
from grpotop.formats.free_rows import FreeRowsReader
from grpotop.formats.layout import layout_of, may_be_step
from grpotop.formats.rows import STEP_KEYS, as_step
from grpotop.formatting import count

_TOTALS = ("total", "totals", "grand total", "sum", "average")
_SAMPLED_ROWS = 2000
_ODD = re.compile(r"[\d#]")  # Unlike n/a, such text stands where a number was meant.


class _Parser:
    """Turns whole lines into rows."""

    def __init__(self, dialect: Dialect) -> None:
        self.keys: list[str] = []
        self.line = self.bad_lines = 0
        self._dialect = dialect
        self._numeric_keys: set[str] = set()

    def rows(self, lines: list[bytes]) -> Iterator[Row]:
        """`line` moves on as far as the records are whole."""
        start = self.line
        for cells, lines_so_far in self.records(lines):
            self.line = start + lines_so_far
            if row := self._row(cells):
                yield row

    def odd_cells(self, row: Row) -> int:
        texts = (cell for key, cell in row.items() if isinstance(cell, str) and key in self._numeric_keys)
        return sum(map(bool, map(_ODD.search, texts)))

    def records(self, lines: list[bytes]) -> Iterator[tuple[list[str], int]]:
        """Each whole record, and the number of lines read so far. A quoted cell may span lines."""
        text = list(map(decoded, lines))
        # Only a record that is still open reaches into the extra line.
        reader = csv.reader([*text, "\n"], delimiter=self._dialect.delimiter, skipinitialspace=True)
        try:
            for cells in reader:
                if reader.line_num <= len(lines):
                    yield cells, reader.line_num
        except csv.Error as error:
            raise UnreadableError(f"line {self.line + 1}: {error}") from None

    def _row(self, cells: list[str]) -> Row | None:
        if not any(cell.strip() for cell in cells):
            return None
        if not self.keys or column_key(cells[0]) == self.keys[0]:  # A resumed job repeats the header.
            if is_header(cells):
                self._take_header(cells)
                return None
            if not self.keys:
                return None
        if any(cell.strip() for cell in cells[len(self.keys) :]):
            if not self._numeric_keys:
                raise UnreadableError(
                    f"line {self.line} has {len(cells)} cells, and the header {len(self.keys)}; "
                    "put numbers with decimal commas in quotes, or semicolons between cells"
                )
            self.bad_lines += 1
            return None
        pairs = zip(self.keys, cells, strict=False)
        row: Row = {key: self._value(key, cell) for key, cell in pairs if key and cell}
        self._numeric_keys.update(key for key, value in row.items() if type(value) is float)
        return row

    def _take_header(self, cells: list[str]) -> None:
        check_metric_count(len(cells))
        self.keys = [column_key(cell) for cell in cells]
        name, times = Counter(filter(None, self.keys)).most_common(1)[0]
        if times > 1 and name not in STEP_KEYS:
            raise UnreadableError(f"line {self.line}: {times} columns are named {name!r}; rename all but one")

    def _value(self, key: str, cell: str) -> object:
        if self._dialect.decimal_mark == "." or "." not in cell:
            try:
                return float(cell)
            except ValueError:
                pass
        text = bare_number(cell)
        if len(text) > 40 or not NUMBER.fullmatch(text):
            return cell.strip()
        mark = decimal_mark_of(text)
        if EITHER_WAY.fullmatch(text):
            mark = self._settle(key, text)
        plain = "".join("." if char == mark else char for char in text if char == mark or char not in ".,")
        return float(plain) / 100 if "%" in cell else float(plain)

    def _settle(self, key: str, text: str) -> str:
        """The decimal mark for a number that reads either way."""
        if self._dialect.decimal_mark:
            return self._dialect.decimal_mark
        if may_be_step(key) and as_step(text.replace(",", ".")) is None:
            return ""
        raise UnreadableError(
            f"line {self.line}: {text} may have a decimal mark or a thousands separator; "
            "save the table with commas between cells and points in numbers"
        )


class TableReader(FreeRowsReader):
    in_any_order = True

    def __init__(self, dialect: Dialect, head: bytes) -> None:
        first_rows: list[Row] = []
        with suppress(UnreadableError):  # Reading will come to it again.
            first_rows.extend(islice(_Parser(dialect).rows(head.splitlines(keepends=True)), _SAMPLED_ROWS))
        super().__init__(layout_of(first_rows))
        self._parser = _Parser(dialect)
        self._odd_cells = 0
        self._open_quote = False

    def feed(self, data: bytes) -> int:
        # A final CR waits, in case it is half of a CRLF.
        lines = data[: max(data.rfind(b"\n"), data.rfind(b"\r", 0, -1)) + 1].splitlines(keepends=True)
        parser, self._open_quote = self._parser, False
        first_line, bad_lines = parser.line, parser.bad_lines
        for row in parser.rows(lines):
            odd_cells = parser.odd_cells(row)
            is_total = str(row.get(parser.keys[0])).lower() in _TOTALS and not self.layout.name_key
            if not is_total and self.take(row):
                self._odd_cells += odd_cells
            else:
                self.skipped += 1
        self.skipped += parser.bad_lines - bad_lines
        self.flush()
        return sum(map(len, lines[: parser.line - first_line]))

    def finish(self, tail: bytes) -> int:
        records = list(self._parser.records((tail + b"\n").splitlines(keepends=True)))
        self._open_quote = not records and tail.count(b"\n") > 1
        if not records or len(records[0][0]) < len(self._parser.keys):
            return 0
        return self.feed(tail + b"\n") - 1

    def snapshot(self) -> Log:
        log = super().snapshot()
        problems = {
            f"skipped {count(self._odd_cells, 'cell')} with text in a column of numbers": self._odd_cells,
            f"a quote on line {self._parser.line + 1} is never closed, and hides the rest": self._open_quote,
        }
        return replace(log, problems=(*log.problems, *(text for text, found in problems.items() if found)))
