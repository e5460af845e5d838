"""Turns rows into named numpy columns."""

from __future__ import annotations

import struct
from collections import defaultdict
from collections.abc import Mapping, Sequence, ValuesView
from itertools import groupby, starmap
from types import NoneType
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from grpotop.errors import UnreadableError
from grpotop.limits import MAX_METRICS, MAX_NESTING
from grpotop.model.series import Floats, Ints
from grpotop.parsing import Row, as_number
from grpotop.trainers.recognition import MAY_BE_NONE
from grpotop.trainers.record import matches_any

_PLAIN_NUMBER_TYPES = frozenset({float, int})
_MEDIA_TYPE_KEY = "_type"


class MetricCells(NamedTuple):
    """One metric's values in a batch."""

    records: Ints
    """The positions of the records that hold it, in ascending order."""
    values: Floats


class Batch(Struct, frozen=True):
    """Consecutive records, in the order in which they were written."""

    steps: Ints
    times: Floats
    """NaN where a record has no time."""
    columns: Mapping[str, MetricCells]

    def part(self, start: int, stop: int) -> Batch:
        """Return the records from position `start` up to but not including `stop`."""
        columns = {}
        for name, cells in self.columns.items():
            first, last = cells.records.searchsorted((start, stop))
            if first < last:
                columns[name] = MetricCells(cells.records[first:last] - start, cells.values[first:last])
        return Batch(self.steps[start:stop], self.times[start:stop], columns)


def check_metric_count(amount: int) -> None:
    if amount > MAX_METRICS:
        raise UnreadableError(f"more than {MAX_METRICS:,} metrics")


def to_columns(rows: Sequence[Row], *, lenient: bool) -> dict[str, MetricCells]:
    """Gather the numbers in `rows` by name. A number in a nested object is named `outer/inner`.

    `lenient` also takes quoted numbers and booleans. A reward component that is None in every row gets no
    cells, but keeps its name.
    """
    gatherer = _ColumnGatherer(lenient=lenient)
    gatherer.add(np.arange(len(rows)), rows, prefix="", depth=1)
    return {name: _in_record_order(pieces) for name, pieces in gatherer.pieces.items()}


class _ColumnGatherer:
    """Collects each metric's values in pieces, one for each set of keys that its rows have."""

    def __init__(self, *, lenient: bool) -> None:
        self.pieces: dict[str, list[MetricCells]] = defaultdict(list)
        self._lenient = lenient

    def add(self, records: Ints, rows: Sequence[Row], prefix: str, depth: int) -> None:
        """Collect the numbers in `rows`, whose positions in the batch are `records`.

        For nested objects, `prefix` is the path to them, such as `outer/`, and `depth` is their level.
        """
        if depth > MAX_NESTING:
            raise UnreadableError(f"objects nested more than {MAX_NESTING} deep")
        # Rows with the same keys can be transposed without a Python loop over their values.
        positions_by_keys: dict[tuple[str, ...], list[int]] = defaultdict(list)
        cells_by_keys: dict[tuple[str, ...], list[ValuesView[object]]] = defaultdict(list)
        position = 0
        for keys, alike_rows in groupby(rows, key=tuple):
            cells = list(map(dict.values, alike_rows))
            cells_by_keys[keys] += cells
            positions_by_keys[keys] += range(position, position + len(cells))
            position += len(cells)
        for keys, positions in positions_by_keys.items():
            check_metric_count(max(len(keys), len(self.pieces)))
            names = [prefix + key for key in keys]
            self._add_rows_with_same_keys(records[positions], names, cells_by_keys[keys], depth)

    def _add_rows_with_same_keys(
        self, records: Ints, names: list[str], rows: list[ValuesView[object]], depth: int
    ) -> None:
        matrix = self._as_matrix(rows)
        if matrix is not None:
            for name, values in zip(names, matrix.T, strict=True):
                self.pieces[name].append(MetricCells(records, values))
            return
        for name, column in zip(names, zip(*rows, strict=True), strict=True):
            self._add_column(records, name, column, depth)

    def _as_matrix(self, rows: Sequence[ValuesView[object]]) -> Floats | None:
        """Convert rows that hold only numbers to a matrix in one call. Return None if a cell is no number."""
        if not self._lenient and bool in map(type, rows[0]):
            return None
        width = len(rows[0])
        try:
            packed = b"".join(starmap(struct.Struct(f"{width}d").pack, rows))
        except struct.error:
            return None
        return np.frombuffer(packed).reshape(len(rows), width)

    def _add_column(self, records: Ints, name: str, column: Sequence[object], depth: int) -> None:
        """Collect the numbers in one column of mixed cells, including those inside nested objects."""
        types = set(map(type, column))
        if dict in types:
            objects = [_nested_metrics(cell) for cell in column]
            self.add(records, objects, f"{name}/", depth + 1)
        if types <= _PLAIN_NUMBER_TYPES:
            try:
                values = np.array(column, np.float64)
            except OverflowError:
                pass  # `as_number` makes an infinity of a huge integer.
            else:
                self.pieces[name].append(MetricCells(records, values))
                return
        if types == {NoneType} and matches_any(name, MAY_BE_NONE):
            self.pieces[name].append(MetricCells(records[:0], np.empty(0)))
            return
        numbers = [as_number(cell, lenient=self._lenient) for cell in column]
        is_number = [number is not None for number in numbers]
        if any(is_number):
            self.pieces[name].append(
                MetricCells(records[is_number], np.array(numbers, np.float64)[is_number])
            )


def _nested_metrics(cell: object) -> Row:
    """Return a cell if it is an object, unless it describes one of a tracker's tables or images."""
    if isinstance(cell, dict) and _MEDIA_TYPE_KEY not in cell:
        return cell
    return {}


def _in_record_order(pieces: list[MetricCells]) -> MetricCells:
    """Join the pieces of one metric, sorted by the positions of their records."""
    if len(pieces) == 1:
        return pieces[0]
    records = np.concatenate([piece.records for piece in pieces])
    values = np.concatenate([piece.values for piece in pieces])
    order = records.argsort(kind="stable")
    return MetricCells(records[order], values[order])
