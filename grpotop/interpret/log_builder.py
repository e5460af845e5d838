"""Builds the log of one run from the rows and the settings that a reader hands over."""

import math
from collections.abc import Iterable, Mapping
from functools import lru_cache
from itertools import groupby
from typing import Any, NamedTuple, Protocol

import numpy as np
from msgspec.structs import replace

from grpotop.formatting import count
from grpotop.interpret.batch import Batch, to_columns
from grpotop.interpret.history import History
from grpotop.interpret.launches import RowOrder
from grpotop.interpret.vocabulary import (
    ELAPSED_TIME_KEY,
    LOSS,
    RUNTIME,
    STEP_KEYS,
    STEP_LIMIT_KEYS,
    TIME_KEYS,
    is_closing,
    is_training_metric,
)
from grpotop.limits import MAX_STEP
from grpotop.model.log import Format, Log
from grpotop.model.series import Series
from grpotop.model.terms import Settings
from grpotop.parsing import Row, as_step, as_timestamp, clock_seconds
from grpotop.trainers.record import Names
from grpotop.trainers.settings import STEP_LIMIT, allowed_settings

_TIME_FIELDS = frozenset({*TIME_KEYS, ELAPSED_TIME_KEY})
# A limit changes only at a relaunch, and so in far fewer than a fifth of the recent rows. Our own choice.
_RECENT_LIMIT_ROWS = 50
_MOST_LIMIT_CHANGES = 0.2
# A row takes far more memory as a dict than in the history, so few are kept waiting. Our own choice.
_MOST_PENDING_ROWS = 10_000


class Interpreter(Protocol):
    """What a reader hands its records to."""

    skipped: int
    """How many bad records the reader, or the interpreter, has met."""

    @property
    def has_rows(self) -> bool: ...

    def logs(self) -> tuple[Log, ...]:
        """Return a log for each run so far. There is always at least one, even if it is empty."""


class LogBuilder:
    """Builds one run's log from rows whose step is passed in, or is in a well-known field such as `step`."""

    def __init__(
        self,
        format: Format,
        extra_settings: Names = (),
        *,
        record_word: str = "line",
        order: RowOrder = RowOrder.AS_WRITTEN,
        lenient: bool = True,
    ) -> None:
        """Start an empty log.

        `record_word` is the noun in a message such as "skipped 2 bad lines". With `lenient`, quoted numbers
        and booleans count as numbers.
        """
        self.format = format
        self.extra_settings = extra_settings
        self.history = History(order)
        self.settings: Settings = {}
        """This mapping is replaced, never mutated, because earlier launches refer to the earlier ones."""
        self.skipped = 0
        self.finished = False
        self.steps_inferred = False
        self._record_word = record_word
        self._lenient = lenient
        # Rows are buffered here until `flush` moves them into the history as one batch.
        self._pending_rows: list[Row] = []
        self._pending_steps: list[int] = []
        self._pending_times: list[float] = []

    @property
    def has_rows(self) -> bool:
        self.flush()
        return len(self.history.rows) > 0

    def add_config(self, config: Mapping[str, object]) -> None:
        """Add the settings from a trainer's configuration, leaving out any that could be secret."""
        self.add_settings(allowed_settings(config, self.extra_settings))

    def add_settings(self, settings: Settings) -> None:
        """Add settings for the rows that follow. Buffered rows are flushed first, under the old settings."""
        if settings.items() <= self.settings.items():
            return
        self.flush()
        self.settings = {**self.settings, **settings}

    def add(self, row: Row, step: int | None = None, time: float = math.nan) -> int | None:
        """Add `row` at `step`, or else at the step in its own fields, and return the step used.

        If there is no step, the row is ignored and None is returned. The row's step and time fields are
        removed from it. A closing summary sets `finished`.
        """
        fields = _special_fields(tuple(row))
        own_step = self.pop_step(row, fields.step_keys)
        if step is None:
            step = own_step
        if step is None:
            return None
        if fields.has_time:
            time = _pop_time(row, default=time)
        # A final evaluation may follow the closing summary, so only a row with a loss clears `finished`.
        if is_closing(row):
            self.finished = True
        elif self.finished and row.get(LOSS) is not None:
            self.finished = False
        self._pending_rows.append(row)
        self._pending_steps.append(step)
        self._pending_times.append(time)
        if len(self._pending_rows) >= _MOST_PENDING_ROWS:
            self.flush()
        return step

    def add_all(self, rows: Iterable[Row]) -> None:
        """Add rows that hold their own steps, as `add` does, and count any that has none as skipped."""
        for keys, stretch in groupby(rows, key=tuple):
            alike_rows = list(stretch)
            if self._add_if_plain(alike_rows, _special_fields(keys)):
                continue
            for row in alike_rows:
                if self.add(row) is None:
                    self.skipped += 1

    def _add_if_plain(self, rows: list[Row], fields: "_SpecialFields") -> bool:
        """Add rows with the same keys at once, if they have a plain step and nothing else that is special."""
        if self.finished or len(fields.step_keys) != 1 or fields.has_time or RUNTIME in rows[0]:
            return False
        (step_key,) = fields.step_keys
        steps: list[Any] = [row[step_key] for row in rows]
        if set(map(type, steps)) != {int} or min(steps) < 0 or max(steps) > MAX_STEP:
            return False
        for row in rows:
            del row[step_key]
        self._pending_rows += rows
        self._pending_steps += steps
        self._pending_times += [math.nan] * len(rows)
        return True

    def pop_step(self, row: Row, keys: Iterable[str]) -> int | None:
        """Remove `keys` from a row, and return the first valid step among their values.

        A value such as "10/200" also adds the step limit, 200, to the settings.
        """
        step = None
        for key in keys:
            cell = row.pop(key)
            if step is not None:
                continue
            step = as_step(cell)
            if isinstance(cell, str):
                limit = as_step(cell.partition("/")[2])
                if limit:
                    self.add_settings({STEP_LIMIT: limit})
        return step

    def relaunch(self, step: int) -> None:
        """Begin a new launch at `step`, even if no step repeats. Do nothing before the first training row."""
        self.flush()
        if any(map(is_training_metric, self.history.metrics)):
            self.history.restart(step)

    def flush(self) -> None:
        """Move the buffered rows into the history."""
        if not self._pending_rows:
            return
        rows = self._pending_rows
        steps = np.array(self._pending_steps, np.int64)
        times = np.array(self._pending_times, np.float64)
        self._pending_rows = []
        self._pending_steps = []
        self._pending_times = []
        self.history.extend(Batch(steps, times, to_columns(rows, lenient=self._lenient)), self.settings)

    def log(self) -> Log:
        self.flush()
        metrics = self.history.metrics
        log = Log(
            format=self.format,
            metrics=metrics,
            valueless=self.history.valueless.difference(metrics),
            rows=self.history.rows,
            settings=self.settings,
            launches=self.history.launches(self.settings),
            first_launch_metrics=self.history.first_launch_metrics,
            replaced_rows=self.history.replaced_rows,
            problems=skipped_records(self.skipped, self._record_word),
            steps_inferred=self.steps_inferred,
            finished=self.finished,
        )
        return _with_limit_as_setting(log)

    def logs(self) -> tuple[Log, ...]:
        return (self.log(),)


def skipped_records(amount: int, record_word: str) -> tuple[str, ...]:
    """Return a problem such as "skipped 2 bad lines" in a tuple, which is empty if `amount` is 0."""
    if not amount:
        return ()
    return (f"skipped {count(amount, f'bad {record_word}')}",)


def with_problem(log: Log, problem: str) -> Log:
    return replace(log, problems=(*log.problems, problem))


class _SpecialFields(NamedTuple):
    step_keys: Names
    """The row's fields that may hold its step, in order of preference."""
    has_time: bool


@lru_cache(maxsize=64)
def _special_fields(keys: Names) -> _SpecialFields:
    step_keys = tuple(key for key in STEP_KEYS if key in keys)
    return _SpecialFields(step_keys, has_time=not _TIME_FIELDS.isdisjoint(keys))


def _pop_time(row: Row, default: float) -> float:
    """Remove a row's timestamp and return it. Without one, return its `elapsed_time`, or else `default`."""
    for key in TIME_KEYS:
        if key in row and (moment := as_timestamp(row[key])):
            del row[key]
            return moment
    elapsed = row.get(ELAPSED_TIME_KEY)
    if not isinstance(elapsed, str):
        return default
    seconds = clock_seconds(elapsed)
    return default if math.isnan(seconds) else seconds


def _with_limit_as_setting(log: Log) -> Log:
    """Turn a column such as `total_steps`, which repeats the step limit on every row, into a setting."""
    for key in STEP_LIMIT_KEYS:
        if key in log.metrics and (limit := _as_limit(log.metrics[key])):
            metrics = {name: series for name, series in log.metrics.items() if name != key}
            log = replace(log, metrics=metrics, settings={**log.settings, STEP_LIMIT: limit})
    return log


def _as_limit(series: Series) -> int | None:
    """Return the limit that a column holds, or None if it keeps changing, as a running total does."""
    recent = series.values[-_RECENT_LIMIT_ROWS:]
    if len(recent) == 1:
        is_limit = recent[0] > series.last_step
    else:
        changes = np.count_nonzero(recent[1:] != recent[:-1])
        is_limit = changes < _MOST_LIMIT_CHANGES * len(recent)
    return as_step(float(recent[-1])) if is_limit else None
