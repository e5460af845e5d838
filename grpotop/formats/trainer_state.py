"""Hugging Face's `trainer_state.json`.

The file is rewritten whole at each checkpoint, but its history only grows. So the history is read
as a stream that starts after its opening bracket, and the fields around it are read apart.
"""

import re
from dataclasses import replace

from grpotop.formats.base import Bar, Log, Reader
from grpotop.formats.batch import Row
from grpotop.formats.json_list import CUT_SHORT, whole_rows
from grpotop.formats.rows import STEP_LIMIT, RowRecorder, as_step, parse_json
from grpotop.trainers.settings import listed_settings

_HISTORY = re.compile(rb'"log_history"\s*:\s*\[')


def history_start(head: bytes) -> int | None:
    """Where the rows begin, if `head` is the start of a trainer state."""
    match = _HISTORY.search(head)
    return match.end() if match and _fields_before(head[: match.end()]) is not None else None


def closing_fields(end: bytes) -> Row | None:
    """The fields after the history, from the last bytes of a file. None if it is cut short."""
    for bracket in list(re.finditer(rb"\](?=\s*[,}])", end))[-64:]:
        if end[: bracket.start()].rstrip().endswith((b"}", b"[")):
            fields = parse_json(b'{"":0' + end[bracket.end() :])
            if isinstance(fields, dict):
                return fields
    return None


def _fields_before(opening: bytes) -> Row | None:
    fields = parse_json(opening.decode("utf-8-sig", "replace") + "]}")
    return fields if isinstance(fields, dict) else None


class TrainerStateReader(RowRecorder, Reader):
    record = "row"
    lenient = False

    def __init__(self) -> None:
        super().__init__()
        self._closed = False
        self._global_step: int | None = None

    def begin(self, head: bytes, end: bytes) -> int:
        start = history_start(head) or 0
        after = closing_fields(end)
        self._closed = after is not None
        if start and (self._closed or not len(self.history.rows)):
            fields = {**(_fields_before(head[:start]) or {}), **(after or {})}
            self.settings = listed_settings(fields)
            self._global_step = as_step(fields.get("global_step"))
        return start

    @property
    def whole(self) -> bool:
        return self._closed

    def feed(self, data: bytes) -> int:
        rows, end = whole_rows(data)
        for row in rows:
            if not isinstance(row, dict) or self.add(row) is None:
                self.skipped += 1
        self.flush()
        return end

    def snapshot(self) -> Log:
        log = super().snapshot()
        if not self._closed:
            return replace(log, problems=(*log.problems, CUT_SHORT))
        if self._global_step is None:
            return log
        # With `logging_steps` above 1, a checkpoint can be ahead of its last row.
        return replace(log, bar=Bar(self._global_step, as_step(log.settings.get(STEP_LIMIT)) or 0, None))
