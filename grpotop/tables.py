"""The columns of a table, for the commands and the app alike. All widths are in terminal cells."""

import sys
from collections.abc import Callable, Iterable, Sequence
from enum import Enum, auto
from typing import Any, Generic, TypeVar

from msgspec import Struct
from msgspec.structs import replace

# The commands import this module, so it must not import more of Rich: `rich.table` takes 36 ms to load.
from rich.cells import cell_len

from grpotop.formatting import printable

GAP = 2
"""The space between one column's longest text and the next column."""
ESSENTIAL = sys.maxsize
"""The importance of a column that is shown even where it does not fit."""

_Row = TypeVar("_Row")


class Alignment(Enum):
    LEFT = auto()
    RIGHT = auto()


class TableColumn(Struct, Generic[_Row], frozen=True, eq=False):
    """One column of a table, whose rows may be objects of any type."""

    heading: str
    text: Callable[[_Row], str]
    """Returns the text of a row's cell."""
    width: int = 0
    """The width including the gap. `format_table` ignores it, and measures the texts instead."""
    alignment: Alignment = Alignment.LEFT
    importance: int = 0
    """When the table does not fit, the columns with the lowest importance are dropped first."""

    def align(self, text: str) -> str:
        """Pad a text to the column's width."""
        padding = " " * (self.width - cell_len(text))
        if self.alignment is Alignment.RIGHT:
            return padding + text
        return text + padding


_Column = TypeVar("_Column", bound=TableColumn[Any])


def width_for(heading: str, texts: Iterable[str], most: int = sys.maxsize) -> int:
    """Return the width that a column needs for its heading, its texts and the gap, up to `most`."""
    longest = max(map(cell_len, [heading, *texts]))
    return min(longest + GAP, most)


def total_width(columns: Iterable[TableColumn[_Row]]) -> int:
    return sum(column.width for column in columns)


def columns_that_fit(columns: Sequence[_Column], room: int) -> list[_Column]:
    """Choose the columns that fit in `room` cells, and return them in their original order.

    Space goes to the most important columns first, and from left to right among equals. A column that is too
    wide is skipped, and a narrower one after it may still be chosen.
    """
    chosen = set()
    for column in sorted(columns, key=lambda column: -column.importance):
        if column.width <= room or column.importance == ESSENTIAL:
            chosen.add(column)
            room -= column.width
    return [column for column in columns if column in chosen]


def format_table(columns: Sequence[TableColumn[_Row]], rows: Sequence[_Row]) -> str:
    """Lay out a table as plain text that is safe to print. No text is cut, and no column is dropped."""
    aligned_columns = []
    for column in columns:
        heading = printable(column.heading)
        texts = [printable(column.text(row)) for row in rows]
        sized = replace(column, width=width_for(heading, texts))
        aligned_columns.append([sized.align(text) for text in (heading, *texts)])
    lines = ["".join(cells).rstrip() for cells in zip(*aligned_columns, strict=True)]
    return "\n".join(lines)
