"""The rules for telling one launch of a job from the next.

A relaunch shows in three ways: the rows of one log go back over steps that they had passed, a newer log
takes over from an older one, or files lie on disk that the latest launch cannot have written.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum, auto
from itertools import islice

import numpy as np

from grpotop.interpret.agreement import first_disagreement, share_most_metrics
from grpotop.interpret.batch import Batch
from grpotop.interpret.column import Column
from grpotop.interpret.vocabulary import is_training_metric
from grpotop.model.log import Log
from grpotop.model.series import Ints, Mask, Series
from grpotop.parsing import EARLIEST_TIMESTAMP

COPY_SECONDS = 60
"""Files that were written this close together may just have been copied in any order. Our own choice."""

# These are our own choice too.
_MOST_STEPS_APART = 2
_MOST_SECONDS_APART = 1800


class RowOrder(Enum):
    """How far the order of a log's records can be trusted to show a restart."""

    AS_WRITTEN = auto()
    ANY = auto()
    """A table may have been sorted, so only a repeated step is a restart."""
    SINGLE_VALUES = auto()
    """Each record holds one value, as in TensorBoard.

    It has no other metrics to outvote one that keeps a counter of its own. So only the first training
    metric can show a restart.
    """


def first_restart(batch: Batch, columns: Mapping[str, Column], rows: Series, order: RowOrder) -> int | None:
    """Find the first record that goes back over steps which its own metrics have already passed.

    `columns` and `rows` are what the log held before the batch. A late evaluation, or the row of a second
    writer that lags behind, also has a lower step than the one before it. But its metrics, or most of
    them, have not been logged that far.
    """
    last_step = rows.last_step if len(rows) else -1
    if not (batch.steps < _highest_before(batch.steps, last_step)).any():
        return None

    votes = np.zeros(len(batch.steps), np.int64)
    goes_back = np.zeros(len(batch.steps), bool)
    for name in _voting_metrics(batch, columns, order):
        records = batch.columns[name].records
        steps = batch.steps[records]
        reached = _highest_before(steps, columns[name].last_step if name in columns else -1)
        votes[records] += np.where(reached >= steps, 1, -1)
        goes_back[records] |= reached > steps

    is_restart = goes_back & (votes > 0)
    if order is RowOrder.ANY:
        is_restart &= _is_repeated(batch.steps, rows)
    return int(is_restart.argmax()) if is_restart.any() else None


def _voting_metrics(batch: Batch, columns: Mapping[str, Column], order: RowOrder) -> set[str]:
    training_metrics = filter(is_training_metric, (*columns, *batch.columns))
    if order is RowOrder.SINGLE_VALUES:
        return set(islice(training_metrics, 1)) & batch.columns.keys()
    return set(training_metrics) & batch.columns.keys()


def _highest_before(steps: Ints, start: int) -> Ints:
    """Return for each position the highest step that came before it."""
    return np.maximum.accumulate(np.append(start, steps))[:-1]


def _is_repeated(steps: Ints, earlier_rows: Series) -> Mask:
    is_repeated = np.ones(len(steps), bool)
    _, first_positions = np.unique(steps, return_index=True)
    is_repeated[first_positions] = False
    return is_repeated | np.isin(steps, earlier_rows.steps)


def first_training_step(log: Log) -> int | None:
    """Return the step of a log's first training row. An evaluation may come before that."""
    first_steps = (series.first_step for name, series in log.metrics.items() if is_training_metric(name))
    return min(first_steps, default=None)


def takeover_step(older: Log, newer: Log) -> int | None:
    """Find the step from which `newer` is another launch than `older`. Return None if they are one launch."""
    first_step = first_training_step(newer)
    if first_step is None or not older.metrics:
        return None
    if older.format is newer.format:
        if not share_most_metrics(older, newer):
            return None  # Two scripts of one job write side by side.
        starts_later = newer.rows.values[0] > older.rows.values[-1] > EARLIEST_TIMESTAMP
        # A tracker opens a new file for each launch.
        is_new_file = newer.format.is_tracker and first_step != first_training_step(older)
        if starts_later or is_new_file:
            return first_step
    return first_disagreement(older, newer)


@dataclass(frozen=True)
class Write:
    """The writing of one step's file: a log's last row, a dump or a checkpoint."""

    step: int
    written_at: float

    def keeps_pace_with(self, other: "Write") -> bool:
        """Tell whether two last writes are so alike that one job must have made both."""
        steps_apart = abs(self.step - other.step)
        seconds_apart = abs(self.written_at - other.written_at)
        return steps_apart <= _MOST_STEPS_APART and seconds_apart <= _MOST_SECONDS_APART

    def is_left_over(self, latest: "Write") -> bool:
        """Tell whether an earlier launch wrote this: it is further on than the `latest` write, yet older."""
        return self.step > latest.step and self.written_at < latest.written_at - COPY_SECONDS
