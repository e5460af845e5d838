"""The base of the formats whose records are objects: which key is the step, and which the time."""

import json
import math
import re
from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime
from functools import lru_cache

import numpy as np
import orjson

from grpotop.formats.base import Log, Recorder
from grpotop.formats.batch import Batch, Row, as_number, pivot
from grpotop.formats.limits import MAX_STEP
from grpotop.model.series import Series
from grpotop.trainers import hugging_face, is_training_metric, listed
from grpotop.trainers.record import Knob

# The trainer's own counters come before those that a tracker or an export adds.
STEP_KEYS = (
    *listed(lambda trainer: trainer.step_keys),
    *("global_step", "global_steps", "current_steps", "step", "Step", "train_step", "grpo_step", "_step"),
)
"""The names that always mean the step. `layout` judges others by their values."""
TRAINER_STEP_KEYS = frozenset(STEP_KEYS) - {"_step"}
TIME_KEYS = ("_timestamp", "timestamp", "wall_time", "time", "recorded_at")
STEP_LIMIT = hugging_face.KNOBS[Knob.STEP_LIMIT]
"""The setting under which a limit is kept, wherever in a log it was found."""
LIMIT_KEYS = ("total_steps", STEP_LIMIT)
_TIME_FIELDS = frozenset({*TIME_KEYS, "elapsed_time"})
_SECONDS_IN = {"d": 86400, "h": 3600, "m": 60, "s": 1}
BOM = b"\xef\xbb\xbf"
EARLIEST_TIMESTAMP = 1e9  # A smaller number of seconds is a duration.


def parse_json(data: bytes | str) -> object:
    """JSON as Python writes it, with NaN and Infinity. None where it is not JSON."""
    try:
        return orjson.loads(data)
    except orjson.JSONDecodeError:
        try:
            return json.loads(data if isinstance(data, str) else data.decode(errors="replace"))
        except (ValueError, RecursionError):
            return None


def as_step(cell: object) -> int | None:
    """A step from 10, 10.0, "10" or "10/200"."""
    if type(cell) is int:
        return cell if 0 <= cell <= MAX_STEP else None
    value = as_number(cell.partition("/")[0] if isinstance(cell, str) else cell)
    return int(value) if value is not None and 0 <= value <= MAX_STEP and value.is_integer() else None


def clock_seconds(text: str) -> float:
    """The seconds in `1:02:03` or `1h 2m 3s`, or NaN."""
    if re.fullmatch(r"\d{1,6}(:\d\d){1,2}", text):
        return float(sum(int(part) * 60**place for place, part in enumerate(reversed(text.split(":")))))
    parts = re.findall(r"(\d{1,9})([dhms])", text[:40])
    return sum(int(amount) * _SECONDS_IN[unit] for amount, unit in parts) if parts else math.nan


@lru_cache(maxsize=64)
def _bookkeeping(keys: tuple[str, ...]) -> tuple[tuple[str, ...], bool]:
    """A row's step keys, the best first, and whether it has times."""
    return tuple(key for key in STEP_KEYS if key in keys), not _TIME_FIELDS.isdisjoint(keys)


class RowRecorder(Recorder):
    """Collects rows, and moves them into the history in batches."""

    lenient = True

    def __init__(self) -> None:
        super().__init__()
        self._rows: list[Row] = []
        self._steps: list[int] = []
        self._times: list[float] = []

    def add(self, row: Row, step: int | None = None, time: float = math.nan) -> int | None:
        """Take `row` at `step`, or else at its own step. Returns that, or None if there is neither."""
        step_keys, has_time = _bookkeeping(tuple(row))
        own_step = self.pop_step(row, step_keys)
        step = own_step if step is None else step
        if step is None:
            return None
        if has_time:
            own_time = self._pop_time(row)
            time = time if math.isnan(own_time) else own_time
        # A final evaluation may follow the closing summary.
        if hugging_face.is_closing(row):
            self.finished = True
        elif self.finished and row.get(hugging_face.LOSS) is not None:
            self.finished = False
        self._rows.append(row)
        self._steps.append(step)
        self._times.append(time)
        return step

    def relaunch(self, step: int) -> None:
        """Mark that a new launch logs its first training row at `step`, even if no step repeats."""
        self.flush()
        if any(map(is_training_metric, self.history.metrics)):
            self.history.restart(step)

    def flush(self) -> None:
        rows, steps, times = self._rows, self._steps, self._times
        self._rows, self._steps, self._times = [], [], []
        if rows:
            columns = pivot(rows, lenient=self.lenient)
            self.history.extend(Batch(np.array(steps, np.int64), np.array(times, np.float64), columns))

    def snapshot(self) -> Log:
        log = super().snapshot()
        for key in LIMIT_KEYS:
            if key in log.metrics and (limit := _as_limit(log.metrics[key])):
                metrics = {name: series for name, series in log.metrics.items() if name != key}
                log = replace(log, metrics=metrics, settings={**log.settings, STEP_LIMIT: limit})
        return log

    def pop_step(self, row: Row, keys: Iterable[str]) -> int | None:
        """The first of `keys` that holds a step gives it. One such as "10/200" gives the limit too."""
        step = None
        for key in keys:
            cell = row.pop(key)
            if step is None:
                step = as_step(cell)
                if isinstance(cell, str) and (total := as_step(cell.partition("/")[2])):
                    self.settings[STEP_LIMIT] = total
        return step

    @staticmethod
    def _pop_time(row: Row) -> float:
        for key in TIME_KEYS:
            if key in row and (moment := as_timestamp(row[key])):
                del row[key]
                return moment
        elapsed = row.get("elapsed_time")
        return clock_seconds(elapsed) if isinstance(elapsed, str) else math.nan


def _as_limit(series: Series) -> int | None:
    """A limit changes only at a relaunch. What keeps changing is a running total, and so a metric."""
    recent = series.values[-50:]
    is_steady = 5 * np.count_nonzero(recent[1:] != recent[:-1]) < len(recent)
    return (
        as_step(float(recent[-1]))
        if is_steady and (len(recent) > 1 or recent[0] > series.last_step)
        else None
    )


def as_timestamp(cell: object) -> float | None:
    """Unix seconds from seconds, milliseconds or an ISO date."""
    value = as_number(cell)
    if value is not None:
        return next((value / unit for unit in (1, 1000) if 1 <= value / unit / EARLIEST_TIMESTAMP < 10), None)
    try:
        return datetime.fromisoformat(str(cell).replace("Z", "+00:00")).timestamp()
    except (ValueError, OverflowError):
        return None


def setting_from_text(text: str) -> object:
    """The value that Python printed so."""
    value = parse_json(text.lower())
    return text if value is None and text != "None" else value
