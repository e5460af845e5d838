"""Decodes the records in W&B's files."""

from collections.abc import Iterable
from typing import Any

from google.protobuf.message import DecodeError
from msgspec import Struct

from grpotop.formats.binary.protos import message_class
from grpotop.parsing import Row, parse_json

_ITEM = {"key": (1, "bytes"), "path": (2, "[bytes]"), "json": (16, "bytes")}
_Record = message_class(
    Record={
        "history": (2, "Items"),
        "config": (5, "Items"),
        "output": (13, "Output"),
        "run": (17, "Run"),
        "exit": (18, "Exit"),
    },
    Output={"text": (3, "bytes")},
    Items={"items": (1, "[Item]")},
    Item=_ITEM,
    Run={"config": (4, "Items"), "name": (8, "bytes")},
    Exit={"code": (1, "int64")},
)
# The same bytes with a history's items declared as one message. Protobuf merges them, and so
# yields all keys and all values as lists, with no Python loop over the items. The other fields are declared
# only to see whether a record has any of them.
_MergedRecord = message_class(
    Record={
        "history": (2, "History"),
        "config": (5, "bytes"),
        "output": (13, "bytes"),
        "run": (17, "bytes"),
        "exit": (18, "bytes"),
    },
    History={"items": (1, "Items"), "step": (2, "Step")},
    Items={"keys": (1, "[bytes]"), "paths": (2, "[bytes]"), "jsons": (16, "[bytes]")},
    Step={"number": (1, "int64")},
)


class HistoryRecord(Struct, frozen=True):
    row: Row
    tracker_step: int


class RunRecord(Struct, frozen=True):
    """Any record other than a history row. The fields that a record lacks are empty or None."""

    config: Row
    name: str
    exit_code: int | None
    output: bytes
    """A piece of what the job printed."""


UNUSED_RECORD = RunRecord(config={}, name="", exit_code=None, output=b"")
"""Stands for the summaries and other bookkeeping, which are two of every three records."""


class _DecodedNames(dict[bytes, str]):
    """Decodes each name once. Equal names are then one object, which makes them quick to look up."""

    def __missing__(self, raw_name: bytes) -> str:
        return self.setdefault(raw_name, raw_name.decode(errors="replace"))


class RecordDecoder:
    """Decodes the records of one file."""

    def __init__(self) -> None:
        self._names = _DecodedNames()
        self._empty_rows_by_size: dict[int, Row] = {}
        """The sorted keys of the latest row of each size, with no values."""

    def decode(self, payload: bytes) -> HistoryRecord | RunRecord | None:
        """Decode one record, or return None if it is damaged."""
        try:
            merged = _MergedRecord.FromString(payload)
            if merged.HasField("history"):
                history = merged.history
                row = self._flat_row(history.items) or _nested_row(_Record.FromString(payload).history.items)
                return HistoryRecord(row, history.step.number)
            if not merged.ListFields():
                return UNUSED_RECORD
            record = _Record.FromString(payload)
        except DecodeError:
            return None
        return RunRecord(
            config=_nested_row(record.config.items or record.run.config.items),
            name=record.run.name.decode(errors="replace"),
            exit_code=record.exit.code if record.HasField("exit") else None,
            output=record.output.text,
        )

    def _flat_row(self, items: Any) -> Row | None:
        """Build a row from a merged history's lists of names and values, which is the fast path.

        Return None if the lists do not pair up: if a name is nested, or some are `keys` and others `paths`.
        """
        keys, paths, jsons = items.keys[:], items.paths[:], items.jsons[:]
        raw_names = keys or paths
        if (keys and paths) or len(raw_names) != len(jsons):
            return None
        values = parse_json(b"[%b]" % b",".join(jsons))  # One call is far faster than one for each value.
        if not isinstance(values, list) or len(values) != len(raw_names):
            return None
        return self._sorted_row(raw_names, values)

    def _sorted_row(self, raw_names: list[bytes], values: list[object]) -> Row:
        """Make a row with sorted keys.

        wandb shuffles each row's items, but rows are interpreted much faster if they share one order of keys.
        Sorting is slow too, so the values are first tried on the keys of an earlier row of the same size.
        """
        row = self._empty_rows_by_size.get(len(values), {}).copy()
        has_earlier_row = bool(row)
        row.update(zip(map(self._names.__getitem__, raw_names), values, strict=True))
        if has_earlier_row and len(row) == len(values):
            return row
        names = sorted(self._names[raw_name] for raw_name in raw_names)
        self._empty_rows_by_size[len(set(names))] = dict.fromkeys(names)
        return {name: row[name] for name in names}


def _nested_row(items: Iterable[Any]) -> Row:
    """Build a row item by item. A name with several parts becomes nested dicts."""
    row: dict[str, Any] = {}
    for item in items:
        *sections, name = (part.decode(errors="replace") for part in item.path or [item.key])
        inner = row
        for section in sections:
            if not isinstance(inner.get(section), dict):
                inner[section] = {}
            inner = inner[section]
        inner[name] = parse_json(item.json)
    return row
