"""View 8: which run is better, and what differs?"""

import math
from functools import cache

from rich.segment import Segment
from textual.binding import Binding

from grpotop.analysis.filters import run_matches
from grpotop.model.run import Run
from grpotop.model.terms import Role
from grpotop.tui.view_data import ViewData
from grpotop.tui.views.list_view import ListAndTextView
from grpotop.tui.views.run_columns import RunColumn, columns_for
from grpotop.tui.views.run_details import other_settings_lines, settings_lines, source_lines
from grpotop.widgets.cells import Line, padded, shortened, span
from grpotop.widgets.key_groups import LISTS, MARKS_ALL
from grpotop.widgets.names import shortened_apart
from grpotop.widgets.panes.list_pane import Rows
from grpotop.widgets.panes.text_pane import TextContent
from grpotop.widgets.run_list import RunList, mark_of
from grpotop.widgets.theme.glyphs import badge, sparkline, state_mark

_BY_NAME = "run"
_BADGE_CELLS = 4


class RunsView(ListAndTextView):
    KEY, TAB, PAGE = "8", "Runs", "runs"
    SIDEBAR_WIDTH = None
    SHOWS_AGES = True
    BINDINGS = [
        Binding("s", "sort(1)", "sort", tooltip="change the order", group=LISTS),
        Binding("S", "sort(-1)", tooltip="sort runs by the column before", group=LISTS),
        Binding("a", "mark_all", "mark all", tooltip=MARKS_ALL, group=LISTS),
        Binding("r", "reverse", tooltip="reverse the order", group=LISTS),
    ]

    def __init__(self) -> None:
        super().__init__(RunList())
        self._order, self._reversed = _BY_NAME, False

    @property
    def run_order(self) -> list[str]:
        return self.list_pane.row_keys

    def rows(self, data: ViewData) -> Rows:
        self.list_pane.filter_text = data.choices.run_filter
        marked, palette, all_columns = data.choices.marked, data.palette, _columns(data)
        order = next((column for column in all_columns if column.title == self._order), None)
        names = tuple(run.name for run in data.snapshot.runs)
        longest, indent = max(map(len, names)) + 1, "    " if marked else "  "

        @cache
        def layout(width: int) -> tuple[list[RunColumn], int, int]:
            """The columns that fit, and the cells left for the name and for a sparkline."""
            room = width - _BADGE_CELLS - len(indent)
            chosen: list[RunColumn] = []
            for column in sorted(all_columns, key=lambda one: (one is not order, -one.importance)):
                if not chosen or room - column.cells >= min(longest, max(10, width // 4)):
                    chosen.append(column)
                    room -= column.cells
            spark_cells = min(30, room - longest) if room - longest >= 8 else 0
            name_cells = max(2, min(room - spark_cells, max(longest, 8)))
            return [column for column in all_columns if column in chosen], name_cells, spark_cells

        def title(text: str, *, is_sorted: bool) -> Segment:
            return span(text, palette.strong if is_sorted else palette.quiet)

        def heading(width: int) -> Line:
            columns, name_cells, spark_cells = layout(width)
            arrow = "▲" if self._reversed == (order is not None) else "▼"
            name = ("" if order else arrow) + _BY_NAME
            line = [title(indent + name.ljust(name_cells + spark_cells), is_sorted=not order)]
            for column in columns:
                text = (arrow if column is order else "") + shortened(column.title, column.cells - 2)
                line.append(title(text.rjust(column.cells), is_sorted=column is order))
            return line

        def draw(key: str, width: int) -> Line:
            run, (columns, name_cells, spark_cells) = data.runs_by_key[key], layout(width)
            alarms, spark = badge(run, palette), sparkline(run.series(Role.REWARD), spark_cells)
            cells = (shortened(one.text(run, data.now), one.cells - 1).rjust(one.cells) for one in columns)
            return [
                state_mark(run, palette),
                mark_of(run, marked, palette),
                span(padded(shortened_apart(names, name_cells - 1)[run.name], name_cells), palette.plain),
                Segment(spark, palette.ink(palette.line(marked.get(key, 0)))),
                span("".join(cells), palette.plain),
                Segment(alarms.text.rjust(_BADGE_CELLS), alarms.style),
            ]

        return Rows(
            "Runs, with the means of their last tenth",
            [run.key for run in _sorted(data.snapshot.runs, order, is_reversed=self._reversed)],
            draw,
            passes=lambda query, key: run_matches(query, data.runs_by_key[key]),
            highlighted=data.run.key,
            subject=(self._order, self._reversed),
            columns=heading,
        )

    def text(self, data: ViewData, key: str | None) -> TextContent:
        def lines(width: int) -> list[Line]:
            marked = tuple(run for run in data.snapshot.runs if run.key in data.choices.marked)
            rivals = marked if len(marked) > 1 else tuple(data.compared) or data.listed_runs
            settings = settings_lines(rivals, data.run, width, data.palette)
            others = other_settings_lines(data.run, width, data.palette) if len(rivals) == 1 else []
            return [*settings, [], *source_lines(data, width), *others]

        return TextContent(data.run.name, lines, data.run.key)

    def action_mark_all(self) -> None:
        runs = self.dashboard.data.runs_by_key
        self.dashboard.mark_all([[runs[key]] for key in self.list_pane.row_keys if key in runs])

    def action_sort(self, direction: int) -> None:
        titles = list(dict.fromkeys([_BY_NAME, *(column.title for column in _columns(self.dashboard.data))]))
        place = titles.index(self._order) if self._order in titles else 0
        self._order, self._reversed = titles[(place + direction) % len(titles)], False
        self.dashboard.redraw()

    def action_reverse(self) -> None:
        self._reversed = not self._reversed
        self.dashboard.redraw()


def _columns(data: ViewData) -> list[RunColumn]:
    return columns_for(data.snapshot.runs, data.choices.pins)


def _sorted(runs: tuple[Run, ...], column: RunColumn | None, *, is_reversed: bool) -> list[Run]:
    """Runs without a value come last, in either direction."""
    if not column:
        return list(reversed(runs) if is_reversed else runs)
    ranks: dict[Run, tuple[float, str]] = {}
    for run in runs:
        value = column.value(run)
        if isinstance(value, str | tuple):
            ranks[run] = math.inf, str(value)
        elif value is not None and not math.isnan(value):
            ranks[run] = value, ""
    return [
        *sorted(ranks, key=ranks.__getitem__, reverse=not is_reversed),
        *(run for run in runs if run not in ranks),
    ]
