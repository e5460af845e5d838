"""Reads the rows of dumps that are JSON Lines, or W&B's tables."""

from collections.abc import Iterator
from typing import BinaryIO

from grpotop.errors import UnreadableError
from grpotop.limits import MAX_DUMP_BYTES, MAX_DUMP_LINE_BYTES
from grpotop.parsing import BOM, Row, parse_json
from grpotop.samples.reading.row_batches import HALF_WRITTEN, TOO_LARGE, RowBatches, rows_from_columns

# A batch of this size takes a few milliseconds to read.
# The value is our own choice.
_BYTES_PER_BATCH = 256 << 10


def json_lines_rows(file: BinaryIO, start: int, end: int, step_key: str | None) -> RowBatches:
    """Yield the rows between two offsets in batches, skipping damaged lines.

    Raise `UnreadableError` if the last line is damaged, since the dump may still be being written.
    """
    rows: list[Row] = []
    size = 0
    is_last_line_valid = False
    for line in _lines_between(file, start, end):
        size += len(line)
        if not line.isspace():
            record = parse_json(line.removeprefix(BOM))
            is_last_line_valid = isinstance(record, dict)
            if isinstance(record, dict):
                rows += _rows_of_record(record, step_key)
        if size >= _BYTES_PER_BATCH:
            yield rows, size
            rows = []
            size = 0
    if not is_last_line_valid:
        raise UnreadableError(HALF_WRITTEN)
    yield rows, size


def first_line_rows(file: BinaryIO, start: int, end: int, step_key: str | None) -> RowBatches:
    """Read only the first of the lines between two offsets."""
    first_line = next(_lines_between(file, start, end), b"")
    return json_lines_rows(file, start, start + len(first_line), step_key)


def wandb_table_rows(file: BinaryIO, size: int) -> RowBatches:
    """Yield all the rows of a W&B table, which is one JSON object, as a single batch."""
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
    """Return the rows of one JSON line, without the step field, which could be mistaken for a reward.

    If the step field is a list, the line holds a whole batch by column and is split into rows.
    """
    if step_key is not None and isinstance(record.pop(step_key, None), list):
        return rows_from_columns(record)
    return [record]
