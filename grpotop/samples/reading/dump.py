"""Describes where one step's samples are on disk, and reads them."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import Enum, auto
from io import BufferedReader, RawIOBase
from pathlib import Path
from typing import BinaryIO, cast

from grpotop.files import open_regular
from grpotop.parsing import Row
from grpotop.samples.reading.json_dumps import first_line_rows, json_lines_rows, wandb_table_rows
from grpotop.samples.reading.parquet import parquet_completions, parquet_rows
from grpotop.samples.reading.row_batches import RowBatches
from grpotop.samples.reading.rows import completion_of, training_rows

_BUFFER_BYTES = 64 << 10


class DumpKind(Enum):
    JSON_LINES = auto()
    LOGGED_BATCHES = auto()
    """JSON Lines with a whole batch on each line. Only a step's first line holds training samples."""
    PARQUET = auto()
    WANDB_TABLE = auto()


@dataclass(frozen=True)
class Part:
    """A byte range of one file."""

    path: Path
    start: int
    end: int
    version: int
    """Changes when the file is rewritten, so that an equal range with new contents compares unequal."""
    modified_at: float = field(compare=False)
    """The file's modification time. It is not compared, since appending other steps changes it too."""


@dataclass(frozen=True)
class Dump:
    """The location of one step's samples. Two dumps are equal until the samples on disk change."""

    kind: DumpKind
    parts: tuple[Part, ...]
    """A parquet dump has exactly one part, which is its whole file."""
    step_key: str | None = None
    """The field that holds the step in JSON Lines, if one does."""

    @property
    def is_written_at_each_log(self) -> bool:
        """Whether the trainer writes such a dump whenever it logs, even if it has no new training batch."""
        return self.kind is not DumpKind.JSON_LINES

    @property
    def written_at(self) -> float:
        """The latest modification time of its files. The samples may have been written earlier."""
        return max(part.modified_at for part in self.parts)

    def rows(self) -> RowBatches:
        for part in self.parts:
            with open_buffered(part.path) as file:
                yield from self._rows_in(file, part)

    def completions(self) -> Iterator[list[bytes]]:
        """Read only the text of each training sample's completion, in batches of UTF-8."""
        if self.kind is DumpKind.PARQUET:
            with open_buffered(self.parts[0].path) as file:
                yield from parquet_completions(file)
            return
        for rows, _ in self.rows():
            yield _encoded_completions(rows)

    def _rows_in(self, file: BinaryIO, part: Part) -> RowBatches:
        match self.kind:
            case DumpKind.JSON_LINES:
                return json_lines_rows(file, part.start, part.end, self.step_key)
            case DumpKind.LOGGED_BATCHES:
                return first_line_rows(file, part.start, part.end, self.step_key)
            case DumpKind.PARQUET:
                return parquet_rows(file)
            case DumpKind.WANDB_TABLE:
                return wandb_table_rows(file, part.end)


def open_buffered(path: Path) -> BinaryIO:
    """Open a regular file to be read by the line."""
    return BufferedReader(cast(RawIOBase, open_regular(path)), _BUFFER_BYTES)


def _encoded_completions(rows: list[Row]) -> list[bytes]:
    return [completion_of(row).encode(errors="replace") for row in training_rows(rows)]
