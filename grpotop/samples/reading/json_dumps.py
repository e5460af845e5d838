"""Reads the rows of dumps that are JSON Lines, or W&B's tables."""

from collections.abc import Iterator
from typing import BinaryIO

from grpotop.errors import UnreadableError
from grpotop.limits import MAX_DUMP_BYTES, MAX_DUMP_LINE_BYTES
from grpotop.parsing import BOM, Row, parse_json
from grpotop.samples.reading.row_batches import HALF_WRITTEN, TOO_LARGE, RowBatches, rows_from_columns

_BYTES_A_BATCH = 256 << 10  # A few milliseconds of work. Our own choice.


def json_lines_rows(file: BinaryIO, start: int, end: int, step_key: str | None) -> RowBatches:
    """Read the lines between two offsets. A damaged line is skipped, unless it is the last."""
    rows: list[Row] = []
    size = 0
    ends_whole = False
    for line in _lines_between(file, start, end):
        size += len(line)
        if not line.isspace():
            record = parse_json(line.removeprefix(BOM))
            ends_whole = isinstance(record, dict)
            if isinstance(record, dict):
                rows += _rows_of_record(record, step_key)
        if size >= _BYTES_A_BATCH:
            yield rows, size
            rows = []
            size = 0
    if not ends_whole:
        raise UnreadableError(HALF_WRITTEN)
    yield rows, size


def first_line_rows(file: BinaryIO, start: int, end: int, step_key: str | None) -> RowBatches:
    """Read only the first of the lines between two offsets."""
    first_line = next(_lines_between(file, start, end), b"")
    return json_lines_rows(file, start, start + len(first_line), step_key)


def wandb_table_rows(file: BinaryIO, size: int) -> RowBatches:
    if size > MAX_DUMP_BYTES:
        raise UnreadableError(TOO_LARGE)
    match parse_json(file.read(size)):
        case {"columns": list(columns), "data": list(data)}:
            names = [str(column) for column in columns]
            rows = [dict(zip(names, cells, strict=False)) for cells in data if isinstance(cells, list)]
            yield rows, size
        case _:
            raise UnreadableError(HALF_WRITTEN)


def _lines_between(file: BinaryIO, start: int, end: int) -> Iterator[bytes]:
    file.seek(start)
    bytes_left = end - start
    while bytes_left > 0:
        line = file.readline(min(bytes_left, MAX_DUMP_LINE_BYTES))
        if not line:
            return
        bytes_left -= len(line)
        yield line


def _rows_of_record(record: Row, step_key: str | None) -> list[Row]:
    """Split a line that holds a whole batch by column. The step is removed, lest it be taken for a reward."""
    if step_key is not None and isinstance(record.pop(step_key, None), list):
        return rows_from_columns(record)
    return [record]
