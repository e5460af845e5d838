"""Reads parquet dumps. The arro3 library takes 34 MB, so it is imported only when a dump is read."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO

from grpotop.errors import UnreadableError
from grpotop.interpret.sample_fields import COMPLETION_KEYS
from grpotop.parsing import parse_json
from grpotop.samples.reading.masking import masked_bytes
from grpotop.samples.reading.row_batches import HALF_WRITTEN, RowBatches, rows_from_columns
from grpotop.samples.reading.transcripts import plain_text

# A complete parquet file ends with these bytes.
_MAGIC_BYTES = b"PAR1"
# The library's last release for Python 3.10 has no such option, and always unpacks 1,024 rows.
_READ_OPTIONS = {"batch_size": 128} if sys.version_info >= (3, 11) else {}


def parquet_rows(file: BinaryIO) -> RowBatches:
    for batch in _batches(file):
        with _damage_as_unreadable():
            columns = {name: _cells(batch[name]) for name in batch.schema.names}
        yield rows_from_columns(columns), batch.nbytes


def parquet_completions(file: BinaryIO) -> Iterator[list[bytes]]:
    """Read only the completions, as UTF-8, which is much quicker than reading the rows."""
    for batch in _batches(file):
        with _damage_as_unreadable():
            texts = _completions_in(batch)
        yield texts


def _completions_in(batch: Any) -> list[bytes]:
    """Return the completions of one Arrow batch as UTF-8. They are empty if it has no such column."""
    from arro3.core import DataType

    names = [name for name in COMPLETION_KEYS if name in batch.schema.names]
    if not names:
        return [b"" for _ in range(batch.num_rows)]
    column = batch[names[0]]
    if DataType.is_string(column.type) or DataType.is_large_string(column.type):
        encoded = column.cast(DataType.large_binary()).to_pylist()  # This spares decoding each text.
        return [masked_bytes(text or b"") for text in encoded]
    return [plain_text(cell).encode(errors="replace") for cell in _cells(column)]


def _batches(file: BinaryIO) -> Iterator[Any]:
    """Yield a file's Arrow record batches. Raise `UnreadableError` if it is incomplete or damaged."""
    from arro3.io import read_parquet

    # On a file that is still being written the library panics, and prints that over the screen.
    if not _ends_with_magic_bytes(file):
        raise UnreadableError(HALF_WRITTEN)
    with _damage_as_unreadable():
        batches = iter(read_parquet(file, **_READ_OPTIONS))
    while True:
        with _damage_as_unreadable():
            batch = next(batches, None)
        if batch is None:
            return
        yield batch


def _ends_with_magic_bytes(file: BinaryIO) -> bool:
    size = file.seek(0, os.SEEK_END)
    file.seek(max(0, size - len(_MAGIC_BYTES)))
    return file.read() == _MAGIC_BYTES


@contextmanager
def _damage_as_unreadable() -> Iterator[None]:
    """Convert arro3's errors, which are bare `Exception`s or Rust panics, to `UnreadableError`."""
    try:
        yield
    except BaseException as error:
        is_panic = type(error).__name__ == "PanicException"  # Its class cannot be imported.
        if isinstance(error, Exception) or is_panic:
            raise UnreadableError(HALF_WRITTEN) from error
        raise


def _cells(column: Any) -> list[object]:
    """Convert a column to Python's values. Where the content of messages is stored as JSON, parse it."""
    cells: list[object] = column.to_pylist()
    is_list_column = bool(cells) and isinstance(cells[0], list)
    if not is_list_column or not _has_json_content(column.type):
        return cells
    for messages in cells:
        if isinstance(messages, list):
            for message in messages:
                message["content"] = parse_json(message["content"] or "null")
    return cells


def _has_json_content(list_type: Any) -> bool:
    """Tell whether a type is a list of messages whose `content` is marked as JSON."""
    from arro3.core import DataType

    message_type = list_type.value_type
    if message_type is None or not DataType.is_struct(message_type):
        return False
    for field in message_type.fields:
        if field.name == "content":
            return b"arrow.json" in field.metadata.values()
    return False
