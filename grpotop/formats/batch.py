"""Rows turned into numpy columns."""

from __future__ import annotations

import math
import struct
from collections import defaultdict
from collections.abc import Mapping, Sequence, ValuesView
from dataclasses import dataclass
from itertools import starmap

import numpy as np

from grpotop.errors import UnreadableError
from grpotop.formats.limits import MAX_METRICS, MAX_NESTING
from grpotop.model.series import Floats, Ints

Row = dict[str, object]
_Cells = tuple[Ints, Floats]
_PLAIN = frozenset({float, int})
_NON_FINITE = frozenset({"NaN", "Infinity", "-Infinity"})


@dataclass(frozen=True)
class Batch:
    """Consecutive records, in the order in which they were written."""

    steps: Ints
    times: Floats
    """NaN where a record has no time."""
    columns: Mapping[str, _Cells]
    """For each metric, the ascending indices of the records that hold it, and its values."""

    def part(self, start: int, stop: int) -> Batch:
        columns = {}
        for name, (rows, values) in self.columns.items():
            first, last = rows.searchsorted((start, stop))
            if first < last:
                columns[name] = rows[first:last] - start, values[first:last]
        return Batch(self.steps[start:stop], self.times[start:stop], columns)


def check_metric_count(amount: int) -> None:
    if amount > MAX_METRICS:
        raise UnreadableError(f"more than {MAX_METRICS:,} metrics")


def pivot(rows: Sequence[Row], *, lenient: bool) -> dict[str, _Cells]:
    """The numbers in `rows` by name, with nested objects flattened.

    `lenient` also takes quoted numbers and booleans.
    """
    pieces: dict[str, list[_Cells]] = defaultdict(list)

    def gather(indices: Ints, objects: Sequence[Row], prefix: str, depth: int) -> None:
        if depth > MAX_NESTING:
            raise UnreadableError(f"objects nested more than {MAX_NESTING} deep")
        # Rows with the same keys can be transposed without a Python loop over their values.
        shapes: dict[tuple[str, ...], list[int]] = defaultdict(list)
        for position, row in enumerate(objects):
            shapes[tuple(row)].append(position)
        for names, positions in shapes.items():
            check_metric_count(max(len(names), len(pieces)))
            where = indices[positions]
            records = [objects[position].values() for position in positions]
            if (matrix := _as_matrix(records, lenient=lenient)) is not None:
                for name, values in zip(names, matrix.T, strict=True):
                    pieces[prefix + name].append((where, values))
                continue
            cells = zip(*records, strict=True)
            for name, column in zip(names, cells, strict=True):
                types = set(map(type, column))
                if dict in types:
                    inner = [cell if isinstance(cell, dict) else {} for cell in column]
                    gather(where, inner, f"{prefix}{name}/", depth + 1)
                found = _numbers(where, column, plain=types <= _PLAIN, lenient=lenient)
                if len(found[0]):
                    pieces[prefix + name].append(found)

    gather(np.arange(len(rows)), rows, "", 1)
    return {name: _in_row_order(parts) for name, parts in pieces.items()}


def as_number(cell: object, *, lenient: bool = True) -> float | None:
    if isinstance(cell, bool) and not lenient:
        return None
    if isinstance(cell, int | float) or (isinstance(cell, str) and (lenient or cell in _NON_FINITE)):
        try:
            return float(cell)
        except ValueError:
            return None
        except OverflowError:
            return -math.inf if str(cell).startswith("-") else math.inf
    return None


def mean_of(cell: object) -> float | None:
    """Of a list of numbers."""
    numbers = [as_number(item, lenient=False) for item in cell] if isinstance(cell, list) else []
    known = [number for number in numbers if number is not None]
    return sum(known) / len(known) if known and len(known) == len(numbers) else None


def _as_matrix(records: Sequence[ValuesView[object]], *, lenient: bool) -> Floats | None:
    """The quick way, for rows of nothing but numbers."""
    if not lenient and bool in map(type, records[0]):
        return None
    try:
        packed = b"".join(starmap(struct.Struct(f"{len(records[0])}d").pack, records))
    except struct.error:
        return None
    return np.frombuffer(packed).reshape(len(records), len(records[0]))


def _numbers(where: Ints, column: Sequence[object], *, plain: bool, lenient: bool) -> _Cells:
    if plain:
        try:
            return where, np.array(column, np.float64)
        except OverflowError:
            pass
    numbers = [as_number(cell, lenient=lenient) for cell in column]
    present = [value is not None for value in numbers]
    return where[present], np.array([value for value in numbers if value is not None], np.float64)


def _in_row_order(parts: list[_Cells]) -> _Cells:
    if len(parts) == 1:
        return parts[0]
    rows = np.concatenate([rows for rows, _ in parts])
    order = rows.argsort(kind="stable")
    return rows[order], np.concatenate([values for _, values in parts])[order]
