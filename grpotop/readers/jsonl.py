"""JSON Lines: one object a line, as trainers and home-made callbacks write it."""

import re
from itertools import islice

from grpotop.model import Format
from grpotop.readers.base import Reader
from grpotop.readers.batch import Row, as_number
from grpotop.readers.rows import STEP_KEYS, RowRecorder, as_step, parse_json
from grpotop.settings import allowed_settings

# Enough to tell a log with no step from a data set.
TELLTALE_METRICS = frozenset({"loss", "train/loss", "grad_norm", "learning_rate", "reward_std"})
_SAMPLE_TEXT = ("prompt", "completion", "input", "output", "messages", "response", "content")
_BOM = b"\xef\xbb\xbf"


def holds_samples(row: Row) -> bool:
    return sum(isinstance(row.get(key), str | list) for key in _SAMPLE_TEXT) >= 2


def first_objects(head: bytes) -> list[Row]:
    """The objects on the first lines of a file, if they make it JSON Lines."""
    lines = [line for line in head.removeprefix(_BOM).splitlines()[:50] if line.strip()]
    objects = [row for line in lines if isinstance(row := parse_json(line), dict)]
    opens_with_json = bool(lines) and lines[0].lstrip().startswith(b'{"')
    return objects if opens_with_json or 2 * len(objects) >= len(lines) else []


def holds_metrics(row: Row) -> bool:
    if "grpotop" in row:
        return True
    has_step = any(as_step(row.get(key)) is not None for key in STEP_KEYS)
    return (has_step or _has_telltale(row)) and not holds_samples(row)


def _has_telltale(row: Row) -> bool:
    return any(as_number(row[key]) is not None for key in TELLTALE_METRICS.intersection(row))


class JsonLinesReader(RowRecorder, Reader):
    format = Format.JSON_LINES

    def __init__(self) -> None:
        super().__init__()
        self._has_steps = self._awaits_first_row = False
        self._counted_rows = 0

    def feed(self, data: bytes) -> int:
        end = max(data.rfind(b"\n"), data.rfind(b"\r")) + 1
        for line in data[:end].removeprefix(_BOM).splitlines():
            if line and not line.isspace():
                row = parse_json(line)
                if not isinstance(row, dict):
                    self.skipped += 1
                    row = _row_after_stump(line)
                if row:
                    self._take(row)
        self.flush()
        return end

    def finish(self, tail: bytes) -> int:
        return self.feed(tail + b"\n") - 1 if isinstance(parse_json(tail.removeprefix(_BOM)), dict) else 0

    def _take(self, row: Row) -> None:
        if "log_history" in row:  # ms-swift ends with its whole history again, even after a failure.
            return
        if isinstance(data := row.get("data"), dict):  # verl's wrapper.
            del row["data"]
            row.update(data)
        if "grpotop" in row:  # Our callback opens each launch with a header.
            self._awaits_first_row = True
        elif self._awaits_first_row and "loss" in row and (step := as_step(row.get("step"))) is not None:
            self._awaits_first_row = False
            self.relaunch(step)
        if self.add(row) is not None:
            self._has_steps = True
        elif isinstance(config := row.get("settings", row.get("config")), dict):
            self.settings.update(allowed_settings(config))
        elif not self._has_steps and (self.steps_inferred or _has_telltale(row)):
            self.steps_inferred = True
            self._counted_rows += not any(key.startswith(("eval_", "train_runtime")) for key in row)
            self.add(row, self._counted_rows)
        elif _has_telltale(row):
            self.skipped += 1


def _row_after_stump(line: bytes) -> Row | None:
    """A resumed job appends its first row to whatever the killed job left of its last."""
    for match in islice(re.finditer(rb'\{\s*"', line), 64):
        row = parse_json(line[match.start() :])
        if isinstance(row, dict) and holds_metrics(row):
            return row
    return None
