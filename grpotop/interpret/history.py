"""Holds the series of one log. When a job restarts, its new rows replace the rows for the same steps."""

from itertools import islice

import numpy as np
from msgspec.structs import replace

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
    """Takes records in the order of writing, and keeps one series for each metric, with one value a step."""

    def __init__(self, order: RowOrder = RowOrder.AS_WRITTEN) -> None:
        self._order = order
        self._columns: dict[str, Column] = {}
        self._rows = Column()
        self._earlier_launches: list[Launch] = []
        self._restart_step: int | None = None
        """The step at which the current launch began, or None during the first launch."""
        self._settings_at_last_row: Settings = {}
        self.valueless: frozenset[str] = frozenset()
        """The metrics that some batch named without giving them any value."""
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
        """List the launches so far. `settings` are those of the current launch."""
        return (*self._earlier_launches, self._current_launch(settings))

    def extend(self, batch: Batch, settings: Settings) -> None:
        """Add records that were logged under `settings`, and begin a launch wherever their steps restart."""
        valueless = {name for name, cells in batch.columns.items() if not len(cells.records)}
        if valueless:
            self.valueless |= valueless
            columns = {name: cells for name, cells in batch.columns.items() if name not in valueless}
            batch = replace(batch, columns=columns)
        while True:
            restart_record = first_restart(batch, self._columns, self.rows, self._order)
            if restart_record is None:
                break
            self._append(batch.part(0, restart_record), settings)
            self.restart(int(batch.steps[restart_record]))
            batch = batch.part(restart_record, len(batch.steps))
        self._append(batch, settings)

    def restart(self, step: int) -> None:
        """Begin a new launch at `step`, and delete all rows from that step on.

        At the first restart, the start of each series is saved in `first_launch_metrics`.
        """
        if not self._earlier_launches:
            for name, series in islice(self.metrics.items(), _REMEMBERED_METRICS):
                # Indexing with an array copies the points. A slice would keep the whole column in memory.
                self.first_launch_metrics[name] = series[np.arange(min(len(series), _REMEMBERED_ROWS))]
        self._close_launch(step)
        self._restart_step = step
        self.replaced_rows += len(self.rows) - len(self.rows.before(step))
        for column in (self._rows, *self._columns.values()):
            column.replace(column.series.before(step))

    def renumber(self, old_steps: Ints, new_steps: Ints) -> None:
        """Move the latest rows from `old_steps` to `new_steps`, once a reader has found their real steps.

        If the rows land on steps that earlier rows have, they replace those rows and count as a new launch.
        """
        old_first_step = int(old_steps[0])
        start = min(old_first_step, int(new_steps[0]))
        covers_earlier_rows = len(self.rows.between(max(start, 1), old_first_step - 1)) > 0
        # If the moved rows already begin a launch, only the start of that launch changes.
        if self._restart_step == old_first_step:
            self._forget_launches_from(start)
            self._restart_step = int(new_steps[0])
        elif covers_earlier_rows:
            self._close_launch(start)
            self._restart_step = int(new_steps[0])

        for column in (self._rows, *self._columns.values()):
            moved = column.series.between(old_first_step, int(old_steps[-1]))
            column.replace(column.series.before(start))
            if len(moved):
                column.extend(new_steps[old_steps.searchsorted(moved.steps, "right") - 1], moved.values)

    def _current_launch(self, settings: Settings) -> Launch:
        launch = Launch(settings=settings)
        if len(self.rows):
            launch = Launch(self.rows.first_step, self.rows.last_step, settings)
        if self._restart_step is None:
            return launch
        return replace(launch, first_step=self._restart_step)

    def _close_launch(self, next_first_step: int) -> None:
        """Move the current launch to the earlier ones, because another begins at `next_first_step`."""
        self._earlier_launches.append(self._current_launch(self._settings_at_last_row))
        self._forget_launches_from(next_first_step)

    def _forget_launches_from(self, step: int) -> None:
        """Drop the launches that began at or after `step`, since all of their rows are replaced.

        The first launch is always kept, so that the log still shows a restart.
        """
        while len(self._earlier_launches) > 1 and self._earlier_launches[-1].first_step >= step:
            self._earlier_launches.pop()

    def _append(self, batch: Batch, settings: Settings) -> None:
        """Add records that contain no restart."""
        if not batch.columns:
            return
        check_metric_count(len(self._columns) + len(batch.columns.keys() - self._columns.keys()))
        self._settings_at_last_row = settings
        self._append_rows(batch)
        for name, cells in batch.columns.items():
            if name not in self._columns:
                self._columns[name] = Column(step_source=self._rows)
            self._columns[name].extend(batch.steps[cells.records], cells.values)

    def _append_rows(self, batch: Batch) -> None:
        """Add each step that has a value to `rows`, with the time of that step's last record."""
        has_value = np.zeros(len(batch.steps), bool)
        for cells in batch.columns.values():
            has_value[cells.records] = True
        steps = batch.steps[has_value]
        times = batch.times[has_value]
        is_last_of_step = np.append(steps[1:] != steps[:-1], True)
        self._rows.extend(steps[is_last_of_step], times[is_last_of_step])
