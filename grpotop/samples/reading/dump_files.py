"""The rows in the files that trainers dump their completions in, a few at a time."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO

import numpy as np

from grpotop.errors import UnreadableError
from grpotop.interpret.sample_fields import COMPLETION_KEYS
from grpotop.limits import MAX_DUMP_BYTES, MAX_DUMP_LINE_BYTES
from grpotop.parsing import BOM, Row, parse_json
from grpotop.samples.reading.masking import masked_bytes
from grpotop.samples.reading.rows import completion_of

TOO_LARGE = f"larger than {MAX_DUMP_BYTES >> 20} MB"
_HALF_WRITTEN = "the file is half written or damaged"
_PARQUET_END = b"PAR1"
# The library's last release for Python 3.10 has no such option, and always unpacks 1,024 rows.
_PARQUET_OPTIONS = {"batch_size": 128} if sys.version_info >= (3, 11) else {}
_BYTES_A_BATCH = 256 << 10

RowBatches = Iterator[tuple[list[Row], int]]
"""Some rows, and their size in bytes once unpacked."""


def parquet_rows(file: BinaryIO, start: int, end: int) -> RowBatches:
    for batch in _parquet_batches(file):
        with _parquet_errors():
            columns = {name: _cells(batch[name]) for name in batch.schema.names}
        yield _from_columns(columns), batch.nbytes


def parquet_completions(file: BinaryIO) -> Iterator[list[bytes]]:
    """The quick way to the text alone."""
    from arro3.core import DataType

    for batch in _parquet_batches(file):
        name = next((name for name in COMPLETION_KEYS if name in batch.schema.names), None)
        with _parquet_errors():
            if name and (DataType.is_string(batch[name].type) or DataType.is_large_string(batch[name].type)):
                encoded = batch[name].cast(DataType.large_binary()).to_pylist()
                texts = [masked_bytes(text or b"") for text in encoded]
            else:
                cells = _cells(batch[name]) if name else [None] * batch.num_rows
                texts = [completion_of({COMPLETION_KEYS[0]: cell}).encode(errors="replace") for cell in cells]
        yield texts


def wandb_table_rows(file: BinaryIO, start: int, end: int) -> RowBatches:
    if end > MAX_DUMP_BYTES:
        raise UnreadableError(TOO_LARGE)
    match parse_json(file.read(end)):
        case {"columns": list(names), "data": list(rows)}:
            yield (
                [dict(zip(map(str, names), row, strict=False)) for row in rows if isinstance(row, list)],
                end,
            )
        case _:
            raise UnreadableError(_HALF_WRITTEN)


def json_lines_rows(file: BinaryIO, start: int, end: int) -> RowBatches:
    """A line holds one sample, or a whole batch by column."""
    file.seek(start)
    rows: list[Row] = []
    size, found = 0, None
    while start < end and (line := file.readline(min(end - start, MAX_DUMP_LINE_BYTES))):
        start, size = start + len(line), size + len(line)
        if line.strip() and isinstance(found := parse_json(line.removeprefix(BOM)), dict):
            rows += _from_columns(found) if isinstance(found.get("step"), list) else [found]
        if size >= _BYTES_A_BATCH:
            yield rows, size
            rows, size = [], 0
    if not isinstance(found, dict):
        raise UnreadableError(_HALF_WRITTEN)
    yield rows, size


def first_batch_rows(file: BinaryIO, start: int, end: int) -> RowBatches:
    """Read a step's first line alone. Any later one is an evaluation's batch, or a repeat."""
    file.seek(start)
    first_line = file.readline(min(end - start, MAX_DUMP_LINE_BYTES))
    return json_lines_rows(file, start, start + len(first_line))


def _parquet_batches(file: BinaryIO) -> Iterator[Any]:
    from arro3.io import read_parquet  # 34 MB that most runs never need.

    # On a file that is still being written the library panics, and prints that over the screen.
    file.seek(max(0, file.seek(0, os.SEEK_END) - len(_PARQUET_END)))
    if file.read() != _PARQUET_END:
        raise UnreadableError(_HALF_WRITTEN)
    # Once glibc has freed a block this large, it keeps smaller ones for reuse. Otherwise it maps each file's
    # pages afresh, which takes as long as reading them.
    np.empty(16 << 20, np.uint8)
    with _parquet_errors():
        batches = iter(read_parquet(file, **_PARQUET_OPTIONS))
    while True:
        with _parquet_errors():
            batch = next(batches, None)
        if batch is None:
            return
        yield batch


@contextmanager
def _parquet_errors() -> Iterator[None]:
    try:
        yield
    except BaseException as error:
        # The library raises a bare `Exception` for most damage, and a Rust panic for the rest.
        if not isinstance(error, Exception) and type(error).__name__ != "PanicException":
            raise
        raise UnreadableError(_HALF_WRITTEN) from error


def _cells(column: Any) -> list[object]:
    """A message's content may be JSON itself, and then even plain text is in quotes."""
    cells: list[object] = column.to_pylist()
    if cells and isinstance(cells[0], list) and _has_json_content(column.type):
        for messages in cells:
            for message in messages if isinstance(messages, list) else ():
                message["content"] = parse_json(message["content"] or "null")
    return cells


def _has_json_content(list_type: Any) -> bool:
    from arro3.core import DataType

    message = list_type.value_type
    fields = message.fields if message is not None and DataType.is_struct(message) else ()
    return any(one.name == "content" and b"arrow.json" in one.metadata.values() for one in fields)


def _from_columns(columns: dict[str, Any]) -> list[Row]:
    lists = {name: cells for name, cells in columns.items() if isinstance(cells, list)}
    return [dict(zip(lists, cells, strict=True)) for cells in zip(*lists.values(), strict=False)]
