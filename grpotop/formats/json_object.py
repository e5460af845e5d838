"""A JSON object that holds lists of rows, or a list for each metric."""

import re
from collections import defaultdict
from collections.abc import Iterator

from grpotop.formats.base import DocumentReader, is_one_json_object
from grpotop.formats.json_lines import first_objects
from grpotop.formats.json_list import JSON_FILE_NAMES
from grpotop.interpret.documents import NestedTable, logs_of_tables
from grpotop.interpret.is_a_run import holds_metrics
from grpotop.limits import MAX_RUNS
from grpotop.model.log import Format, Log
from grpotop.parsing import Row, as_number, as_step

_TRAINING_FIELD = re.compile(rb'(?:step|reward|loss|iter|epoch|score|acc)[^"\n]{0,60}"\s*:', re.IGNORECASE)
_LIST_OR_ROWS_BY_STEP = re.compile(rb'"\s*:\s*\[\s*"?[-\d\[{nN]|"\d+"\s*:\s*\{')
_DEEPEST_TABLE = 3


class JsonObjectReader(DocumentReader):
    format = Format("JSON", file_names=JSON_FILE_NAMES, precision=5)

    @staticmethod
    def recognises(head: bytes) -> bool:
        if not is_one_json_object(head):
            return False
        if not _TRAINING_FIELD.search(head) or not _LIST_OR_ROWS_BY_STEP.search(head):
            return False
        # A JSON Lines file with only one row is also one object, and may contain a list. It is told apart by
        # its line end, and by having metrics at its top level.
        is_json_lines = head.endswith(b"\n") and any(map(holds_metrics, first_objects(head)))
        return not is_json_lines

    def logs_in(self, document: Row) -> tuple[Log, ...]:
        tables = list(_tables_in(document, path=()))[:MAX_RUNS]
        return logs_of_tables(self.format, document, tables, self.extra_settings)


def _tables_in(section: Row, path: tuple[str, ...]) -> Iterator[NestedTable]:
    """Yield every table in one object of the document, and in the objects nested inside it.

    A table may be rows keyed by step, a list of rows, lists of step and value pairs, or lists of numbers.
    `path` is the keys that lead to `section`.
    """
    if rows := _rows_keyed_by_step(section):
        yield NestedTable(path, rows)
        return

    plain_lists: dict[str, list[object]] = {}
    points: list[Row] = []
    for key, value in section.items():
        if isinstance(value, dict) and len(path) < _DEEPEST_TABLE:
            yield from _tables_in(value, (*path, key))
        if not isinstance(value, list) or not value:
            continue
        if pairs := _step_value_pairs(key, value):
            points += pairs
        elif all(isinstance(item, dict) for item in value):
            yield NestedTable((*path, key), value)
        else:
            plain_lists[key] = value

    if points:
        yield NestedTable(path, sorted(points, key=lambda point: as_step(point["step"]) or 0))
    yield from _tables_of_columns(plain_lists, path)


def _rows_keyed_by_step(section: Row) -> list[Row]:
    """Return the rows of an object such as `{"1": {...}, "2": {...}}`, or [] if it has another form."""
    rows: list[Row] = []
    for key, row in section.items():
        if as_step(key) is None or not isinstance(row, dict):
            return []
        rows.append({"step": key, **row})
    return rows


def _step_value_pairs(name: str, items: list[object]) -> list[Row]:
    """Return the rows of a metric's list of points, or [] if the list has another form.

    Each point is either `[1, 0.5]` or `{"step": 1, "value": 0.5}`, and no step may repeat.
    """
    value_by_step: dict[int, object] = {}
    for item in items:
        if isinstance(item, dict) and "value" in item:
            item = [item.get("step"), item["value"]]
        if not isinstance(item, list) or len(item) != 2:
            return []
        step, value = item
        if type(step) is not int or step in value_by_step:
            return []
        value_by_step[step] = value
    return [{"step": step, name: value} for step, value in value_by_step.items()]


def _tables_of_columns(lists: dict[str, list[object]], path: tuple[str, ...]) -> Iterator[NestedTable]:
    """Group lists of numbers by their length, and yield each group as the columns of one table."""
    columns_by_length: dict[int, dict[str, list[object]]] = defaultdict(dict)
    for name, cells in lists.items():
        if any(as_number(cell) is not None for cell in cells):
            columns_by_length[len(cells)][name] = cells
    for columns in columns_by_length.values():
        yield NestedTable(path, _RowsOfColumns(columns))


class _RowsOfColumns:
    """The rows of some lists of equal length. Each is made on demand, as all would take far more memory."""

    def __init__(self, columns: dict[str, list[object]]) -> None:
        self._columns = columns

    def __iter__(self) -> Iterator[Row]:
        for cells in zip(*self._columns.values(), strict=True):
            yield dict(zip(self._columns, cells, strict=True))
