"""CSV and TSV, as programs write them and as people save them."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, lru_cache
from importlib.machinery import ModuleSpec
from importlib.util import find_spec, module_from_spec
from itertools import islice
from typing import Any, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from grpotop.errors import UnreadableError
from grpotop.formats.base import Reader
from grpotop.formats.spreadsheet_numbers import (
    NO_DECIMAL_MARK,
    bare_number,
    decimal_mark_of,
    is_ambiguous,
    number_value,
)
from grpotop.formatting import count
from grpotop.interpret.batch import check_metric_count
from grpotop.interpret.chart_export import ChartExport, is_chart_export
from grpotop.interpret.is_a_run import is_header_of_a_log
from grpotop.interpret.launches import RowOrder
from grpotop.interpret.row_sorter import RowSorter
from grpotop.interpret.vocabulary import STEP_KEYS, TIME_KEYS, from_table_heading, may_be_step
from grpotop.limits import MAX_RECORD_BYTES
from grpotop.model.log import Format, Log
from grpotop.parsing import Row, as_step
from grpotop.trainers.record import Names

_DELIMITERS = "\t;,|"
_NAMES_OF_TOTALS = ("total", "totals", "grand total", "sum", "average")
# Text such as `0.5x` or `#DIV/0!` is a number that went wrong, whereas `n/a` is a deliberate gap.
_BAD_NUMBER = re.compile(r"[\d#]")
# The header must be within the first 12 lines, and one of the 5 rows under it must have two numbers. The
# columns' meanings are learned from the first rows. All three limits are our own choice.
_MOST_TITLE_LINES = 12
_MOST_ROWS_BEFORE_NUMBERS = 5
_FIRST_ROWS = 2000


class Dialect(Struct, frozen=True):
    delimiter: str
    decimal_mark: str | None
    """Either "." or ",", or None if the start of the file does not show which."""


class TableReader(Reader):
    format = Format("table", file_names=r".*\.[ct]sv", precision=4, rounded=True)
    head_decides_schema = True
    interpreter: RowSorter | ChartExport

    def __init__(self, head: bytes, extra_settings: Names) -> None:
        dialect = _dialect_of(head)
        assert dialect, "only a head that was recognised is read"
        first_rows: list[Row] = []
        head_parser = _RowParser(dialect)
        with suppress(UnreadableError):  # `feed` will reach the same line, and report the error then.
            first_rows.extend(islice(head_parser.rows(head.splitlines(keepends=True)), _FIRST_ROWS))
        self._may_have_totals = True
        if is_chart_export(head_parser.keys):
            self.interpreter = ChartExport(self.format, head_parser.keys, first_rows)
        else:
            self.interpreter = RowSorter(self.format, first_rows, extra_settings, order=RowOrder.ANY)
            self._may_have_totals = not self.interpreter.schema.long_table  # There, "total" names a metric.
        self._parser = _RowParser(dialect)
        self._bad_number_count = 0
        self._has_unclosed_quote = False

    @staticmethod
    def recognises(head: bytes) -> bool:
        return _dialect_of(head) is not None

    def feed(self, data: bytes) -> int:
        # A CR at the very end is left for the next call, because it may be the first half of a CRLF.
        end = max(data.rfind(b"\n"), data.rfind(b"\r", 0, -1)) + 1
        lines = data[:end].splitlines(keepends=True)
        self._has_unclosed_quote = False
        lines_before = self._parser.lines_read
        bad_lines_before = self._parser.bad_lines
        for row in self._parser.rows(lines):
            self._add_row(row)
        self.interpreter.skipped += self._parser.bad_lines - bad_lines_before
        return sum(map(len, lines[: self._parser.lines_read - lines_before]))

    def finish(self, tail: bytes) -> int:
        """Read a last row that has no line end, if it has all its cells. Also detect an unclosed quote."""
        records = list(self._parser.records((tail + b"\n").splitlines(keepends=True)))
        self._has_unclosed_quote = not records and tail.count(b"\n") > 1
        if not records or len(records[0].cells) < len(self._parser.keys):
            return 0
        return self.feed(tail + b"\n") - 1  # The added line feed is not in the file.

    def logs(self) -> tuple[Log, ...]:
        problems = []
        if self._bad_number_count:
            problems.append(
                f"skipped {count(self._bad_number_count, 'cell')} with text in a column of numbers"
            )
        if self._has_unclosed_quote:
            problems.append(
                f"a quote on line {self._parser.lines_read + 1} is never closed, and hides the rest"
            )
        return tuple(replace(log, problems=(*log.problems, *problems)) for log in super().logs())

    def _add_row(self, row: Row) -> None:
        """Pass a row to the interpreter, or count it as skipped if it is a spreadsheet's "Total" row."""
        bad_number_count = self._parser.count_bad_numbers(row)
        first_cell = str(row.get(self._parser.keys[0])).lower()
        is_total = first_cell in _NAMES_OF_TOTALS and self._may_have_totals
        if not is_total and self.interpreter.add_row(row):
            self._bad_number_count += bad_number_count
        else:
            self.interpreter.skipped += 1


class _CsvRecord(NamedTuple):
    cells: list[str]
    last_line: int
    """The number of the record's last line, counted from 1 within the lines being parsed."""


class _RowParser:
    """Turns complete lines into rows, keyed by the latest header."""

    def __init__(self, dialect: Dialect) -> None:
        self.keys: list[str] = []
        self.lines_read = 0
        self.bad_lines = 0
        self._dialect = dialect
        self._keys_with_numbers: set[str] = set()

    def rows(self, lines: list[bytes]) -> Iterator[Row]:
        """Yield the rows in `lines`, and advance `lines_read` past each complete record."""
        lines_before = self.lines_read
        for cells, last_line in self.records(lines):
            self.lines_read = lines_before + last_line
            if row := self._parse_row(cells):
                yield row

    def records(self, lines: list[bytes]) -> Iterator[_CsvRecord]:
        """Split `lines` into CSV records. A last record with an unclosed quote is left out."""
        # An extra blank line is appended. Only a record with an unclosed quote extends into it.
        reader = _csv_reader([*map(_decoded, lines), "\n"], self._dialect.delimiter)
        try:
            for cells in reader:
                if reader.line_num <= len(lines):
                    yield _CsvRecord(cells, reader.line_num)
        except _csv().Error as error:
            raise UnreadableError(f"line {self.lines_read + 1}: {error}") from None

    def count_bad_numbers(self, row: Row) -> int:
        """Count the cells of a row that have a malformed number in a column of numbers."""
        texts = (
            cell for key, cell in row.items() if isinstance(cell, str) and key in self._keys_with_numbers
        )
        return sum(1 for text in texts if _BAD_NUMBER.search(text))

    def _parse_row(self, cells: list[str]) -> Row | None:
        """Parse one record.

        Return None for a blank line, a title, a header, or a line with too many cells.
        """
        if _are_blank(cells):
            return None
        # A title may come before the header, and a resumed job repeats the header.
        may_be_header = not self.keys or _column_key(cells[0]) == self.keys[0]
        if may_be_header and _is_header(cells):
            self._set_header(cells)
            return None
        if not self.keys:
            return None
        if not _are_blank(cells[len(self.keys) :]):
            self._reject_surplus_cells(len(cells))
            return None
        pairs = zip(self.keys, cells, strict=False)
        row = {key: self._parse_cell(key, cell) for key, cell in pairs if key and cell}
        self._keys_with_numbers.update(key for key, value in row.items() if type(value) is float)
        return row

    def _set_header(self, cells: list[str]) -> None:
        """Use `cells` as the column names. Refuse the table if two metrics have the same name."""
        check_metric_count(len(cells))
        self.keys = [_column_key(cell) for cell in cells]
        name, times = Counter(filter(None, self.keys)).most_common(1)[0]
        if times > 1 and name not in STEP_KEYS:
            raise UnreadableError(
                f"line {self.lines_read}: {times} columns are named {name!r}; rename all but one"
            )

    def _reject_surplus_cells(self, cell_count: int) -> None:
        """Count a line with too many cells as bad, or refuse the table if no row of numbers has been read.

        Surplus cells from the first row on suggest unquoted decimal commas, which would corrupt every row.
        """
        if not self._keys_with_numbers:
            raise UnreadableError(
                f"line {self.lines_read} has {cell_count} cells, and the header {len(self.keys)}; "
                "put numbers with decimal commas in quotes, or semicolons between cells"
            )
        self.bad_lines += 1

    def _parse_cell(self, key: str, cell: str) -> object:
        """Return a cell's number, or its stripped text if it is not a number."""
        # Fast path, for when a point cannot be a thousands separator.
        if self._dialect.decimal_mark == "." or "." not in cell:
            try:
                return float(cell)
            except ValueError:
                pass
        number = bare_number(cell)
        if number is None:
            return cell.strip()
        mark = self._resolve_decimal_mark(key, number) if is_ambiguous(number) else decimal_mark_of(number)
        value = number_value(number, mark)
        return value / 100 if "%" in cell else value

    def _resolve_decimal_mark(self, key: str, number: str) -> str:
        """Return the decimal mark of a number that reads two ways, such as 1,234, or refuse the table."""
        if self._dialect.decimal_mark:
            return self._dialect.decimal_mark
        # A step is an integer, so the step 1,234 can only be 1234. But the step 1,000 stays ambiguous: it is
        # also how a spreadsheet writes step 1 with three decimals.
        is_integer_either_way = as_step(number.replace(",", ".")) is not None
        if may_be_step(key) and not is_integer_either_way:
            return NO_DECIMAL_MARK
        raise UnreadableError(
            f"line {self.lines_read}: {number} may have a decimal mark or a thousands separator; "
            "save the table with commas between cells and points in numbers"
        )


@lru_cache(maxsize=1)  # The same head is examined to recognise the file, and again to read it.
def _dialect_of(head: bytes) -> Dialect | None:
    """Work out how a table is written. Return None if `head` is not the start of a table of metrics."""
    lines = [line for line in _decoded(head).splitlines(keepends=True) if line.strip(",; \t\r\n")]
    for index, line in enumerate(lines[:_MOST_TITLE_LINES]):
        if "%|" in line or "': " in line:  # It is a progress bar, or a printed dict.
            continue
        for delimiter in _DELIMITERS:
            if delimiter not in line or not _is_header(next(_csv_reader([line.strip("\r\n")], delimiter))):
                continue
            if dialect := _dialect_of_body(lines[index + 1 :], delimiter):
                return dialect
    return None


def _dialect_of_body(lines: list[str], delimiter: str) -> Dialect | None:
    """Find the decimal mark that the lines under a header use.

    Return None if the lines are not valid CSV, or if none of the first rows has at least two numbers.
    """
    try:
        numbers_by_row = [
            list(filter(None, map(bare_number, cells))) for cells in _csv_reader(lines, delimiter)
        ]
    except _csv().Error:
        return None
    if numbers_by_row and all(len(numbers) < 2 for numbers in numbers_by_row[:_MOST_ROWS_BEFORE_NUMBERS]):
        return None

    marks: set[str] = set()
    for numbers in numbers_by_row:
        marks.update(decimal_mark_of(number) for number in numbers if not is_ambiguous(number))
    marks.discard(NO_DECIMAL_MARK)
    if len(marks) == 1:
        return Dialect(delimiter, marks.pop())
    if not marks and delimiter == ",":
        return Dialect(delimiter, ".")
    return Dialect(delimiter, None)


def _is_header(cells: list[str]) -> bool:
    return is_chart_export(cells) or is_header_of_a_log({_column_key(cell) for cell in cells} - {""})


def _column_key(heading: str) -> str:
    """Return a column's name. Headings of steps and times are normalised: `Global Step` is `global_step`."""
    name = from_table_heading(heading.strip())
    plain_name = name.lower().replace(" ", "_")
    if plain_name in STEP_KEYS or plain_name in TIME_KEYS:
        return plain_name
    return name


def _are_blank(cells: list[str]) -> bool:
    return not any(map(str.strip, cells))


def _decoded(data: bytes) -> str:
    return data.decode("utf-8-sig", "replace").replace("\0", "?")  # Python 3.10's csv refuses NUL.


def _csv_reader(lines: list[str], delimiter: str) -> Any:
    return _csv().reader(lines, delimiter=delimiter, skipinitialspace=True)


@cache
def _csv() -> Any:
    """Load a private copy of Python's CSV parser, with room for a long cell such as a completion.

    The limit belongs to the module, so raising that of `csv` itself would raise it for the whole process.
    """
    spec = find_spec("_csv")
    assert isinstance(spec, ModuleSpec) and spec.loader
    module = module_from_spec(spec)
    spec.loader.exec_module(module)
    module.field_size_limit(MAX_RECORD_BYTES)
    return module
