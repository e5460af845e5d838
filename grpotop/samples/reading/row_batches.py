"""What the readers of all kinds of dump have in common. Each yields a few rows at a time."""

from collections.abc import Iterator, Mapping

from grpotop.limits import MAX_DUMP_BYTES
from grpotop.parsing import Row

TOO_LARGE = f"larger than {MAX_DUMP_BYTES >> 20} MB"
HALF_WRITTEN = "the file is half written or damaged"

RowBatches = Iterator[tuple[list[Row], int]]
"""Each item is some rows, and their size in bytes once unpacked."""


def rows_from_columns(columns: Mapping[str, object]) -> list[Row]:
    """Turn lists of cells by name into rows. Whatever is not a list is left out."""
    lists = {name: cells for name, cells in columns.items() if isinstance(cells, list)}
    return [dict(zip(lists, cells, strict=True)) for cells in zip(*lists.values(), strict=False)]
