"""The table of runs: its order, its layout for a width, and its lines."""

import math
from collections.abc import Sequence

from msgspec import Struct
from rich.segment import Segment

from grpotop.model.run import Run
from grpotop.model.terms import Role
from grpotop.tables import GAP, columns_that_fit, total_width
from grpotop.tui.view_data import ViewData
from grpotop.tui.views.content.run_columns import RunColumn, run_columns
from grpotop.widgets.cells import Line, padded, shortened, span
from grpotop.widgets.names import shortened_apart
from grpotop.widgets.run_list import mark_of
from grpotop.widgets.theme.glyphs import badge, sparkline, state_mark

NAME_HEADING = "run"

_BADGE_WIDTH = 4
# Columns are dropped until the names have a quarter of the row, or this many cells if that is more.
_MIN_ROOM_FOR_NAMES = 10
# Short names are padded to this width, if there is room. No name gets less than two cells.
_USUAL_NAME_WIDTH = 8
_MIN_NAME_WIDTH = 2
# A narrower sparkline shows no shape, and a wider one shows no more.
_NARROWEST_SPARKLINE = 8
_WIDEST_SPARKLINE = 30


class RunOrder(Struct, frozen=True):
    """How the runs are sorted. Names ascend and all other columns descend, unless the order is reversed."""

    heading: str = NAME_HEADING
    is_reversed: bool = False


class _RunTableLayout(Struct, frozen=True):
    """The widths of a row's parts, and the columns that fit."""

    name_width: int
    sparkline_width: int
    columns: list[RunColumn]


class RunTable:
    """The table of runs, built for one frame."""

    def __init__(self, data: ViewData, order: RunOrder) -> None:
        self._data = data
        self._is_reversed = order.is_reversed
        self._columns = run_columns(data)
        self._sort_column = _column_with_heading(self._columns, order.heading)
        """The column that the table is sorted by. None means that it is sorted by name."""
        self._names = tuple(run.name for run in data.snapshot.runs)
        # Two cells hold the state's symbol. While any run is marked, two more hold the comparison letter.
        self._indent = 4 if data.choices.marked else 2
        self._layouts: dict[int, _RunTableLayout] = {}

    def sorted_keys(self) -> list[str]:
        runs: Sequence[Run] = self._data.snapshot.runs
        if self._sort_column:
            runs = _sorted_by(self._sort_column, runs, is_reversed=self._is_reversed)
        elif self._is_reversed:
            runs = runs[::-1]
        return [run.key for run in runs]

    def heading(self, width: int) -> Line:
        layout = self._layout(width)
        palette = self._data.palette
        name_heading = self._name_arrow() + NAME_HEADING
        text = " " * self._indent + name_heading.ljust(layout.name_width + layout.sparkline_width)
        line = [span(text, palette.quiet if self._sort_column else palette.strong)]
        for column in layout.columns:
            text = self._sort_arrow(column) + shortened(column.heading, column.width - GAP)
            line.append(
                span(column.align(text), palette.strong if column is self._sort_column else palette.quiet)
            )
        return line

    def row(self, key: str, width: int) -> Line:
        layout = self._layout(width)
        palette = self._data.palette
        marked = self._data.choices.marked
        run = self._data.runs_by_key[key]
        name = shortened_apart(self._names, layout.name_width - 1)[run.name]
        curve = sparkline(run.series(Role.REWARD), layout.sparkline_width)
        cells = [column.align(shortened(column.text(run), column.width - 1)) for column in layout.columns]
        findings_badge = badge(run, palette)
        return [
            state_mark(run, palette),
            mark_of(run, marked, palette),
            span(padded(name, layout.name_width), palette.plain),
            Segment(curve, palette.ink(palette.line(marked.get(key, 0)))),
            span("".join(cells), palette.plain),
            Segment(findings_badge.text.rjust(_BADGE_WIDTH), findings_badge.style),
        ]

    def _name_arrow(self) -> str:
        """Return the arrow for the heading of the names, which sort from A to Z if no column is chosen."""
        if self._sort_column:
            return ""
        return "↓" if self._is_reversed else "↑"

    def _sort_arrow(self, column: RunColumn) -> str:
        """Return the arrow for a column's heading, or "" if it is not the sort column."""
        if column is not self._sort_column:
            return ""
        return "↑" if self._is_reversed else "↓"

    def _layout(self, width: int) -> _RunTableLayout:
        if width not in self._layouts:
            self._layouts[width] = self._compute_layout(width)
        return self._layouts[width]

    def _compute_layout(self, width: int) -> _RunTableLayout:
        """Divide a row's width among its parts.

        In order of priority, they are a minimum for the names, the columns, the full names, and a sparkline.
        """
        full_name_width = max(map(len, self._names)) + 1
        kept_for_names = min(full_name_width, max(_MIN_ROOM_FOR_NAMES, width // 4))
        room = width - self._indent - _BADGE_WIDTH
        columns = self._fitting_columns(room - kept_for_names)
        room -= total_width(columns)
        sparkline_width = min(room - full_name_width, _WIDEST_SPARKLINE)
        if sparkline_width < _NARROWEST_SPARKLINE:
            sparkline_width = 0
        name_width = min(max(full_name_width, _USUAL_NAME_WIDTH), room - sparkline_width)
        return _RunTableLayout(max(_MIN_NAME_WIDTH, name_width), sparkline_width, columns)

    def _fitting_columns(self, room: int) -> list[RunColumn]:
        """Choose the columns that fit. The sort column, or else the most important column, always shows."""
        essential = self._sort_column or max(self._columns, key=lambda column: column.importance)
        others = [column for column in self._columns if column is not essential]
        chosen = {essential, *columns_that_fit(others, room - essential.width)}
        return [column for column in self._columns if column in chosen]


def _column_with_heading(columns: Sequence[RunColumn], heading: str) -> RunColumn | None:
    for column in columns:
        if column.heading == heading:
            return column
    return None


def _sorted_by(column: RunColumn, runs: Sequence[Run], *, is_reversed: bool) -> list[Run]:
    """Sort runs by a column, in descending order unless `is_reversed`.

    Texts and tuples rank above all numbers. Runs without a value come last in either direction.
    """
    ranks: dict[Run, tuple[float, str]] = {}
    without_value = []
    for run in runs:
        value = column.sort_value(run)
        if isinstance(value, str | tuple):
            ranks[run] = (math.inf, str(value))
        elif value is None or math.isnan(value):
            without_value.append(run)
        else:
            ranks[run] = (value, "")
    return sorted(ranks, key=lambda run: ranks[run], reverse=not is_reversed) + without_value
