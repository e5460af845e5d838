"""The series of one log, with each launch's rows in place of those that it repeated."""

from dataclasses import replace
from itertools import islice

import numpy as np

from grpotop.interpret.batch import Batch, check_metric_count
from grpotop.interpret.column import Column
from grpotop.interpret.launches import RowOrder, first_restart
from grpotop.model.launch import Launch
from grpotop.model.series import Ints, Series
from grpotop.model.terms import Settings

# This much of the first launch is enough to recognise it in another file. Our own choice.
_REMEMBERED_METRICS = 64
_REMEMBERED_ROWS = 512


class History:
    """Takes records in the order of writing, and keeps one clean line for each metric."""

    def __init__(self, order: RowOrder = RowOrder.AS_WRITTEN) -> None:
        self._order = order
        self._columns: dict[str, Column] = {}
        self._rows = Column()
        self._earlier_launches: list[Launch] = []
        self._restart_step: int | None = None
        """Where the present launch began, unless it is the first."""
        self._settings_at_last_row: Settings = {}
        self.replaced_rows = 0
        self.first_launch_metrics: dict[str, Series] = {}

    @property
    def metrics(self) -> dict[str, Series]:
        return {name: column.series for name, column in self._columns.items() if len(column.series)}

    @property
    def rows(self) -> Series:
        """Every step that has a record, with its time or NaN."""
        return self._rows.series

    def launches(self, settings: Settings) -> tuple[Launch, ...]:
        """List the launches so far. `settings` are those of the present one."""
        return (*self._earlier_launches, self._present_launch(settings))

    def extend(self, batch: Batch, settings: Settings) -> None:
        """Add records that were logged under `settings`, and begin a launch wherever they go back."""
        while True:
            record = first_restart(batch, self._columns, self.rows, self._order)
            if record is None:
                break
            self._append(batch.part(0, record), settings)
            self.restart(int(batch.steps[record]))
            batch = batch.part(record, len(batch.steps))
        self._append(batch, settings)

    def restart(self, step: int) -> None:
        """Begin a new launch at `step`, which replaces everything from there on."""
        if not self._earlier_launches:
            for name, series in islice(self.metrics.items(), _REMEMBERED_METRICS):
                # Indexing with an array makes a copy, which lets the rest of the column go.
                self.first_launch_metrics[name] = series[np.arange(min(len(series), _REMEMBERED_ROWS))]
        self._close_launch(step)
        self._restart_step = step
        self.replaced_rows += len(self.rows) - len(self.rows.before(step))
        for column in (self._rows, *self._columns.values()):
            column.replace(column.series.before(step))

    def renumber(self, former: Ints, new: Ints) -> None:
        """Move the present launch's rows from their `former` steps, for a reader that has learnt better."""
        former_first = int(former[0])
        start = min(former_first, int(new[0]))
        covers_earlier_rows = len(self.rows.between(max(start, 1), former_first - 1)) > 0
        if self._restart_step == former_first:
            self._forget_launches_from(start)
            self._restart_step = int(new[0])
        elif covers_earlier_rows:
            self._close_launch(start)
            self._restart_step = int(new[0])

        for column in (self._rows, *self._columns.values()):
            moved = column.series.between(former_first, int(former[-1]))
            column.replace(column.series.before(start))
            if len(moved):
                column.extend(new[former.searchsorted(moved.steps, "right") - 1], moved.values)

    def _present_launch(self, settings: Settings) -> Launch:
        launch = Launch(settings=settings)
        if len(self.rows):
            launch = Launch(self.rows.first_step, self.rows.last_step, settings)
        if self._restart_step is None:
            return launch
        return replace(launch, first_step=self._restart_step)

    def _close_launch(self, next_first_step: int) -> None:
        self._earlier_launches.append(self._present_launch(self._settings_at_last_row))
        self._forget_launches_from(next_first_step)

    def _forget_launches_from(self, step: int) -> None:
        """Drop the launches of which no row is left. The very first stays, to show that there was one."""
        while len(self._earlier_launches) > 1 and self._earlier_launches[-1].first_step >= step:
            self._earlier_launches.pop()

    def _append(self, batch: Batch, settings: Settings) -> None:
        if not batch.columns:
            return
        check_metric_count(len(self._columns) + len(batch.columns.keys() - self._columns.keys()))
        self._settings_at_last_row = settings
        self._append_rows(batch)
        for name, cells in batch.columns.items():
            if name not in self._columns:
                self._columns[name] = Column(axis=self._rows)
            self._columns[name].extend(batch.steps[cells.records], cells.values)

    def _append_rows(self, batch: Batch) -> None:
        """Note the steps that have any value. A step's time is that of its last record."""
        has_value = np.zeros(len(batch.steps), bool)
        for cells in batch.columns.values():
            has_value[cells.records] = True
        steps = batch.steps[has_value]
        times = batch.times[has_value]
        closes_step = np.append(steps[1:] != steps[:-1], True)
        self._rows.extend(steps[closes_step], times[closes_step])
