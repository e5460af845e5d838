"""Splits W&B's export of a chart into its runs. Each column but the first is headed `RUN - METRIC`."""

from collections.abc import Collection, Sequence

from msgspec.structs import replace

from grpotop.errors import UnreadableError
from grpotop.interpret.launches import RowOrder
from grpotop.interpret.row_sorter import RowSorter
from grpotop.interpret.trackers import without_sections
from grpotop.interpret.vocabulary import TRACKER_STEP_KEY
from grpotop.limits import MAX_RUNS
from grpotop.model.log import Format, Log
from grpotop.parsing import Row

_SEPARATOR = " - "
# Beside each metric, the export has the edges of the band that the chart draws round it.
_BAND_ENDINGS = ("__MIN", "__MAX")


def is_chart_export(headings: Collection[str]) -> bool:
    return any(_SEPARATOR in heading and heading.endswith(_BAND_ENDINGS) for heading in headings)


class ChartExport:
    """Interprets the rows of such a table. It gives each run's part of a row to that run's `RowSorter`."""

    def __init__(self, format: Format, headings: Sequence[str], first_rows: Sequence[Row]) -> None:
        self.skipped = 0
        self._x_heading, *others = headings
        self._metrics_by_run: dict[str, dict[str, str]] = {}
        """For each run, the metric under each of its headings."""
        for heading in others:
            run, _, metric = heading.rpartition(_SEPARATOR)
            if run and metric != TRACKER_STEP_KEY and not metric.endswith(_BAND_ENDINGS):
                self._metrics_by_run.setdefault(run, {})[heading] = metric
        if not 0 < len(self._metrics_by_run) <= MAX_RUNS:
            raise UnreadableError(f"a chart's export must have from 1 to {MAX_RUNS} runs")

        self._sorters = {}
        for run in self._metrics_by_run:
            own_rows = [part for row in first_rows if (part := self._part_of(row, run))]
            self._sorters[run] = RowSorter(format, own_rows, (), order=RowOrder.ANY)

    @property
    def has_rows(self) -> bool:
        return any(sorter.has_rows for sorter in self._sorters.values())

    def add_row(self, row: Row) -> bool:
        """Add each run's values. Return False if no step can be found for them."""
        was_added = True
        for run, sorter in self._sorters.items():
            part = self._part_of(row, run)
            if part and not sorter.add_row(part):
                was_added = False
        return was_added

    def logs(self) -> tuple[Log, ...]:
        logs = []
        for position, (run, sorter) in enumerate(self._sorters.items()):
            sorter.skipped = self.skipped
            logs.append(replace(without_sections(sorter.logs()[0]), name=run, position=position))
        return tuple(logs)

    def _part_of(self, row: Row, run: str) -> Row:
        """Return one run's values in a row, with the row's x. The result is empty if the run has none."""
        part = {
            metric: row[heading] for heading, metric in self._metrics_by_run[run].items() if heading in row
        }
        if part and self._x_heading in row:
            part[self._x_heading] = row[self._x_heading]
        return part
