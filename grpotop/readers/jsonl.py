"""JSON Lines: one object a line, as trainers and home-made callbacks write it."""

import re
from itertools import islice

from grpotop.model import Format
from grpotop.readers.base import Reader
from grpotop.readers.batch import Row, as_number
from grpotop.readers.history import is_training_metric
from grpotop.readers.rows import STEP_KEYS, TIME_KEYS, TRAINER_STEP_KEYS, RowRecorder, as_step, parse_json
from grpotop.settings import allowed_settings

# Enough to tell a log with no step from a data set.
TELLTALE_METRICS = frozenset({"loss", "train/loss", "grad_norm", "reward_std"})
_SAMPLE_TEXT = ("prompt", "completion", "input", "output", "messages", "response", "content")
_SURE_STEP_KEYS = TRAINER_STEP_KEYS | {"_step"}
_EVAL_SPLITS = ("eval", "val", "valid", "validation", "test")
_BOM = b"\xef\xbb\xbf"


def holds_samples(row: Row) -> bool:
    return sum(isinstance(row.get(key), str | list) for key in _SAMPLE_TEXT) >= 2


def first_objects(head: bytes) -> list[Row]:
    """The objects on the first lines of a file, if they make it JSON Lines."""
    lines = [line for line in head.removeprefix(_BOM).splitlines()[:50] if line.strip()]
    objects = [row for line in lines if isinstance(row := parse_json(line), dict)]
    # A console log may open with a line of settings, and a log of JSON may have many bad lines.
    opens_with_row = bool(objects) and lines[0].lstrip().startswith(b'{"') and holds_metrics(objects[0])
    return objects if opens_with_row or 2 * len(objects) >= len(lines) else []


def is_log(objects: list[Row]) -> bool:
    """A key such as `iteration` or `steps` makes a log only if it counts upwards."""
    counters = ([as_step(row.get(key)) or 0 for row in objects if key in row] for key in STEP_KEYS)
    counts_up = any(counter == sorted(counter) and len(set(counter)) > 1 for counter in counters)
    return any(map(holds_metrics, objects)) or (counts_up and not any(map(holds_samples, objects)))


def holds_metrics(row: Row) -> bool:
    return "grpotop" in row or ((_has_sure_step(row) or _has_telltale(row)) and not holds_samples(row))


def _has_sure_step(row: Row) -> bool:
    return any(as_step(row[key]) is not None for key in _SURE_STEP_KEYS.intersection(row))


def _has_telltale(row: Row) -> bool:
    return any(as_number(row[key]) is not None for key in TELLTALE_METRICS.intersection(row))


class JsonLinesReader(RowRecorder, Reader):
    format = Format.JSON_LINES

    def __init__(self, first_rows: list[Row]) -> None:
        super().__init__()
        self._has_sure_steps = self._has_steps = any(map(_has_sure_step, first_rows))
        self._awaits_first_row = False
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
        if (row.get("split") or row.get("mode") or row.get("phase")) in _EVAL_SPLITS:
            row = {key if _keeps_name(key) else f"eval_{key}": value for key, value in row.items()}
        is_header = (
            self._has_sure_steps and not len(self.history.rows) and not self._rows and not _has_sure_step(row)
        )
        if not is_header and self.add(row) is not None:
            self._has_steps = True
            if "progress/done_frac" in row:  # tinker names no last step.
                self.finished = row["progress/done_frac"] == 1
        elif isinstance(config := row.get("settings", row.get("config", is_header and row)), dict):
            self.settings.update(allowed_settings(config))
        elif not self._has_steps and (self.steps_inferred or _has_telltale(row)):
            self.steps_inferred = True
            self._counted_rows += not any(key.startswith(("eval_", "train_runtime")) for key in row)
            self.add(row, self._counted_rows)
        elif _has_telltale(row):
            self.skipped += 1


def _keeps_name(key: str) -> bool:
    """In a row that is marked as an evaluation, a bare `loss` would overwrite the training loss."""
    return key in STEP_KEYS or key in TIME_KEYS or not is_training_metric(key)


def _row_after_stump(line: bytes) -> Row | None:
    """A resumed job appends its first row to whatever the killed job left of its last."""
    for match in islice(re.finditer(rb'\{\s*"', line), 64):
        row = parse_json(line[match.start() :])
        if isinstance(row, dict) and holds_metrics(row):
            return row
    return None
