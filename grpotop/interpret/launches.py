"""The rules for detecting that a job was launched again.

A relaunch shows in three ways: the rows of one log go back to earlier steps, a newer log takes over from an
older one, or there are files on disk that the latest launch cannot have written.
"""

from collections.abc import Mapping
from enum import Enum, auto
from itertools import islice

import numpy as np
from msgspec import Struct

from grpotop.interpret.agreement import first_disagreement, share_most_metrics
from grpotop.interpret.batch import Batch
from grpotop.interpret.column import Column
from grpotop.interpret.vocabulary import is_training_metric
from grpotop.model.log import Log
from grpotop.model.series import Ints, Mask, Series
from grpotop.parsing import EARLIEST_TIMESTAMP

COPY_SECONDS = 60
"""Files that were written this close together may just have been copied in any order. Our own choice."""

# Two files whose last writes are this close, in steps and in time, belong to one job. Our own choice.
_MOST_STEPS_APART = 2
_MOST_SECONDS_APART = 1800


class RowOrder(Enum):
    """How far the order of a log's records can be trusted to show a restart."""

    AS_WRITTEN = auto()
    """Rows are in the order of writing, so a step that goes back can be a restart."""
    ANY = auto()
    """A table may have been sorted, so only a repeated step is a restart."""
    SINGLE_VALUES = auto()
    """Each record holds one value, as in TensorBoard.

    A metric with a step counter of its own would look like a restart, since its records have no other metrics
    to contradict it. So only the log's first training metric is used to detect restarts.
    """


def first_restart(batch: Batch, columns: Mapping[str, Column], rows: Series, order: RowOrder) -> int | None:
    """Return the position of the first record in `batch` that begins a new launch, or None.

    `columns` and `rows` are what the log held before the batch. A lower step alone is not a restart, because
    a late evaluation or a second writer that lags behind has one too. So each training metric in the record
    votes: for a restart if it was already logged at this step or later, and against if not. A restart needs a
    majority, and a metric that was logged at a strictly later step.
    """
    last_step = rows.last_step if len(rows) else -1
    if not (batch.steps < _highest_before(batch.steps, last_step)).any():
        return None

    votes = np.zeros(len(batch.steps), np.int64)
    goes_back = np.zeros(len(batch.steps), bool)
    for name in _voting_metrics(batch, columns, order):
        records = batch.columns[name].records
        steps = batch.steps[records]
        highest_logged = _highest_before(steps, columns[name].last_step if name in columns else -1)
        votes[records] += np.where(highest_logged >= steps, 1, -1)
        goes_back[records] |= highest_logged > steps

    is_restart = goes_back & (votes > 0)
    if order is RowOrder.ANY:
        is_restart &= _is_repeated(batch.steps, rows)
    return int(is_restart.argmax()) if is_restart.any() else None


def _voting_metrics(batch: Batch, columns: Mapping[str, Column], order: RowOrder) -> set[str]:
    """Return the training metrics of the batch that are used to detect a restart."""
    training_metrics = filter(is_training_metric, (*columns, *batch.columns))
    if order is RowOrder.SINGLE_VALUES:
        return set(islice(training_metrics, 1)) & batch.columns.keys()
    return set(training_metrics) & batch.columns.keys()


def _highest_before(steps: Ints, start: int) -> Ints:
    """Return, for each position, the highest of `start` and the steps before that position."""
    return np.maximum.accumulate(np.append(start, steps))[:-1]


def _is_repeated(steps: Ints, earlier_rows: Series) -> Mask:
    """Mark each step that occurs earlier in `steps`, or in `earlier_rows`."""
    is_repeated = np.ones(len(steps), bool)
    _, first_positions = np.unique(steps, return_index=True)
    is_repeated[first_positions] = False
    return is_repeated | np.isin(steps, earlier_rows.steps)


def first_training_step(log: Log) -> int | None:
    """Return the step of a log's first training row. An evaluation may come before that."""
    first_steps = (series.first_step for name, series in log.metrics.items() if is_training_metric(name))
    return min(first_steps, default=None)


def takeover_step(older: Log, newer: Log) -> int | None:
    """Return the step at which `newer` replaces `older` as a new launch, or None if both log one launch.

    Logs of the same format are separate launches if one began after the other ended, or if a tracker began
    them at different steps. Otherwise the new launch begins where their values first differ.
    """
    first_step = first_training_step(newer)
    if first_step is None or not older.metrics:
        return None
    if older.format is newer.format:
        if not share_most_metrics(older, newer):
            return None  # Two scripts of one job write side by side.
        # The values of `rows` are times. Those below `EARLIEST_TIMESTAMP` are durations, which do not
        # compare.
        starts_later = newer.rows.values[0] > older.rows.values[-1] > EARLIEST_TIMESTAMP
        # A tracker opens a new file for each launch.
        is_new_file = newer.format.is_tracker and first_step != first_training_step(older)
        if starts_later or is_new_file:
            return first_step
    return first_disagreement(older, newer)


class Write(Struct, frozen=True):
    """The step of a file, such as a log, a dump or a checkpoint, and the time at which it was written."""

    step: int
    written_at: float

    def keeps_pace_with(self, other: "Write") -> bool:
        """Tell whether two writes are close enough, in steps and in time, to come from the same job."""
        steps_apart = abs(self.step - other.step)
        seconds_apart = abs(self.written_at - other.written_at)
        return steps_apart <= _MOST_STEPS_APART and seconds_apart <= _MOST_SECONDS_APART

    def is_left_over(self, latest: "Write") -> bool:
        """Tell whether this file is from an earlier launch: its step is past `latest`, but it is older."""
        return self.step > latest.step and self.written_at < latest.written_at - COPY_SECONDS
