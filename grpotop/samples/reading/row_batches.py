"""Types and helpers shared by the dump readers, each of which yields rows in batches."""

from collections.abc import Iterator, Mapping

from grpotop.limits import MAX_DUMP_BYTES
from grpotop.parsing import Row

TOO_LARGE = f"larger than {MAX_DUMP_BYTES >> 20} MB"
HALF_WRITTEN = "the file is half written or damaged"

RowBatches = Iterator[tuple[list[Row], int]]
"""Each item is some rows, and their size in bytes once unpacked."""


def rows_from_columns(columns: Mapping[str, object]) -> list[Row]:
    """Convert `{"a": [1, 2]}` to `[{"a": 1}, {"a": 2}]`. Values that are not lists are left out."""
    lists = {name: cells for name, cells in columns.items() if isinstance(cells, list)}
    return [dict(zip(lists, cells, strict=True)) for cells in zip(*lists.values(), strict=False)]
