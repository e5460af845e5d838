"""The series of one source, and the rule for what is a restart."""

from itertools import islice

import numpy as np

from grpotop.formats.batch import Batch, check_metric_count
from grpotop.formats.column import Column
from grpotop.model.series import Ints, Series
from grpotop.trainers import is_training_metric


class History:
    """Takes records in the order of writing, and keeps one clean line for each metric."""

    def __init__(self, *, in_any_order: bool = False, single_values: bool = False) -> None:
        """With `in_any_order`, as in a sorted table, only a repeated step can be a restart.

        With `single_values`, as in TensorBoard, a record has no other metrics to outvote one that keeps
        a counter of its own. So only the first training metric can show a restart.
        """
        self._in_any_order, self._single_values = in_any_order, single_values
        self._columns: dict[str, Column] = {}
        self._rows = Column()
        self.restarts: tuple[int, ...] = ()
        self.replaced_rows = 0
        self.first_launch: dict[str, Series] = {}
        """How the run began, once a restart has replaced that. It links a log to old checkpoints."""

    @property
    def metrics(self) -> dict[str, Series]:
        return {name: column.series for name, column in self._columns.items() if len(column.series)}

    @property
    def rows(self) -> Series:
        """Every step that has a record, with its time or NaN."""
        return self._rows.series

    def extend(self, batch: Batch) -> None:
        while (row := self._first_restart(batch)) is not None:
            self._append(batch.part(0, row))
            self.restart(int(batch.steps[row]))
            batch = batch.part(row, len(batch.steps))
        self._append(batch)

    def restart(self, step: int) -> None:
        """A new launch begins at `step`, and replaces everything from there on."""
        if not self.restarts:
            beginnings = islice(self.metrics.items(), 64)
            self.first_launch = {
                name: series[np.arange(min(len(series), 512))] for name, series in beginnings
            }
        self.replaced_rows += len(self.rows) - len(self.rows.before(step))
        self.restarts = (*(earlier for earlier in self.restarts if earlier < step), step)
        for column in (self._rows, *self._columns.values()):
            column.replace(column.series.before(step))

    def renumber(self, former: Ints, new: Ints) -> None:
        """Move the last launch's rows from their `former` steps, for a reader that has learnt better."""
        start = int(min(former[0], new[0]))
        if former[0] in self.restarts or len(self.rows.between(max(start, 1), int(former[0]) - 1)):
            self.restarts = (*(earlier for earlier in self.restarts if earlier < start), int(new[0]))
        for column in (self._rows, *self._columns.values()):
            moved = column.series.between(int(former[0]), int(former[-1]))
            column.replace(column.series.before(start))
            if len(moved):
                column.extend(new[former.searchsorted(moved.steps, "right") - 1], moved.values)

    def _append(self, batch: Batch) -> None:
        check_metric_count(len(self._columns) + len(batch.columns.keys() - self._columns.keys()))
        used = np.zeros(len(batch.steps), bool)
        for rows, _ in batch.columns.values():
            used[rows] = True
        if batch.columns:
            steps, times = batch.steps[used], batch.times[used]
            closes_step = np.append(steps[1:] != steps[:-1], True)
            self._rows.extend(steps[closes_step], times[closes_step])
        for name, (rows, values) in batch.columns.items():
            if name not in self._columns:
                self._columns[name] = Column(axis=self._rows)
            self._columns[name].extend(batch.steps[rows], values)

    def _first_restart(self, batch: Batch) -> int | None:
        """The first record that goes back over steps that its own metrics have already passed.

        A late eval row, or the row of a second writer that lags behind, also has a lower step than
        the one before it. But its metrics, or most of them, have not been logged that far.
        """
        if not (batch.steps < _highest_before(batch.steps, self._rows.last_step)).any():
            return None
        votes = np.zeros(len(batch.steps), np.int64)
        passed = np.zeros(len(batch.steps), bool)
        voters = filter(is_training_metric, (*self._columns, *batch.columns))
        for name in {*islice(voters, 1 if self._single_values else None)} & batch.columns.keys():
            rows = batch.columns[name][0]
            steps = batch.steps[rows]
            reached = _highest_before(steps, self._columns.get(name, Column()).last_step)
            votes[rows] += np.where(reached >= steps, 1, -1)
            passed[rows] |= reached > steps
        restarts = passed & (votes > 0)
        if self._in_any_order:
            repeated = np.ones(len(batch.steps), bool)
            repeated[np.unique(batch.steps, return_index=True)[1]] = False
            restarts &= repeated | np.isin(batch.steps, self.rows.steps)
        return int(restarts.argmax()) if restarts.any() else None


def _highest_before(steps: Ints, start: int) -> Ints:
    return np.maximum.accumulate(np.append(start, steps))[:-1]
