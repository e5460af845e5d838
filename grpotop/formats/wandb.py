"""W&B's `.wandb` files, online or offline."""

import math
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

from google.protobuf.message import DecodeError

from grpotop.formats.base import Reader
from grpotop.formats.batch import Row, as_number
from grpotop.formats.leveldb import records
from grpotop.formats.protos import message_class
from grpotop.formats.rows import as_step, parse_json
from grpotop.formats.tracker import TrackerRecorder
from grpotop.trainers.settings import allowed_settings

_FILE_HEADER_BYTES = 7
_ITEM = {"key": (1, "bytes"), "path": (2, "[bytes]"), "json": (16, "bytes")}
_Record = message_class(
    Record={"history": (2, "Items"), "config": (5, "Items"), "run": (17, "Run"), "exit": (18, "Exit")},
    Items={"items": (1, "[Item]")},
    Item=_ITEM,
    Run={"config": (4, "Items"), "name": (8, "bytes")},
    Exit={"code": (1, "int64")},
)
# The same bytes with a history's items declared as one message. Protobuf merges them, and so
# yields all keys and all values as lists, with no Python loop over the items.
_MergedRecord = message_class(
    Record={"history": (2, "History")},
    History={"items": (1, "Items"), "step": (2, "Step")},
    Items={"keys": (1, "[bytes]"), "paths": (2, "[bytes]"), "jsons": (16, "[bytes]")},
    Step={"number": (1, "int64")},
)


class WandbReader(TrackerRecorder, Reader):
    def __init__(self) -> None:
        super().__init__()
        self._offset = _FILE_HEADER_BYTES

    def begin(self, head: bytes, end: bytes) -> int:
        return _FILE_HEADER_BYTES

    def feed(self, data: bytes) -> int:
        found = records(data, self._offset)
        self._offset += found.consumed
        self.skipped += found.damaged
        for payload in found.payloads:
            try:
                self._take(payload)
            except DecodeError:
                self.skipped += 1
        self.flush()
        return found.consumed

    def _take(self, payload: bytes) -> None:
        merged = _MergedRecord.FromString(payload)
        if merged.HasField("history"):
            row = _flat_row(merged.history.items) or _nested_row(_Record.FromString(payload).history.items)
            step = as_step(row.get("_step", merged.history.step.number))
            self.add_tracked(row, step, as_number(row.get("_timestamp")) or math.nan)
            return
        record = _Record.FromString(payload)
        if items := record.config.items or record.run.config.items:
            self.settings.update(allowed_settings(_nested_row(items)))
        if record.run.name:
            self.name = record.run.name.decode(errors="replace")
        if record.HasField("exit"):
            self.finished = record.exit.code == 0


def _flat_row(items: Any) -> Row | None:
    """The row, where each item has a name in one part, and all in the same field."""
    keys, paths, jsons = items.keys, items.paths, items.jsons
    if (keys and paths) or len(keys or paths) != len(jsons):
        return None
    names = b"\0".join((keys or paths)[:]).decode(errors="replace").split("\0")
    values = parse_json(b"[" + b",".join(jsons[:]) + b"]")
    if not isinstance(values, list) or len(values) != len(names):
        return None
    row = _empty_row(frozenset(names)).copy()
    row.update(zip(names, values, strict=True))
    return row


@lru_cache(maxsize=256)
def _empty_row(names: frozenset[str]) -> Row:
    """wandb shuffles the items of every row, and rows are read quickly only if theirs are in one order."""
    return dict.fromkeys(sorted(names))


def _nested_row(items: Iterable[Any]) -> Row:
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
