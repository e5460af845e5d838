"""A grid of panels. As the pane shrinks it shows fewer of them, never smaller than can be read."""

import math
from dataclasses import dataclass
from itertools import pairwise
from typing import Protocol

from rich.segment import Segment
from rich.style import Style
from textual.events import Click
from textual.geometry import Region
from textual.message import Message

from grpotop.model.run import Severity
from grpotop.widgets.cells import Line, side_by_side, span, spread, width_of, wrapped
from grpotop.widgets.chart.chart import ChartPanel
from grpotop.widgets.chart.legend import Legend
from grpotop.widgets.panes.pane import Pane
from grpotop.widgets.theme.palette import Palette

_LEAST_WIDTH, _LEAST_HEIGHT = 30, 8
_MORE_CELLS = 16
_PLEASING_SHAPE = 3.6  # Cells across for each cell down.


class Panel(Protocol):
    def draw(self, width: int, height: int, palette: Palette, *, active: bool = False) -> list[Line]: ...


@dataclass(frozen=True)
class Footnote:
    mark: Segment
    text: str
    style: Style


@dataclass(frozen=True)
class Constant:
    """What stands for the chart of a series that never changes."""

    text: str
    remark: str
    severity: Severity | None


@dataclass(frozen=True)
class GridContent:
    """What a view puts on the grid."""

    panels: tuple[Panel, ...]
    banner_height: int = 0
    """If set, the first panel spans the top at this height, or as near to it as leaves room for the rest."""
    footnotes: tuple[Footnote, ...] = ()
    constants: tuple[Constant, ...] = ()
    legend: Legend | None = None


class PanelGrid(Pane):
    FOCUS_ON_CLICK = False

    @dataclass
    class StepClicked(Message):
        step: int

    def __init__(self) -> None:
        super().__init__()
        self.selected = 0
        self._content = GridContent(())
        self._alone = False
        self._places: dict[int, Region] = {}

    @property
    def has_more(self) -> bool:
        return bool(self._places) and len(self._places) < len(self._content.panels)

    def show_panels(self, content: GridContent, *, alone: bool) -> None:
        """With `alone`, only the selected panel is drawn."""
        self._content, self._alone = content, alone
        self.action_move(0)

    def action_move(self, distance: int) -> None:
        self.selected = max(0, min(self.selected + distance, len(self._content.panels) - 1))
        self.paint(self._draw)

    def action_page(self, direction: int) -> None:
        """The pages go round."""
        shown = sorted(self._places) or [0]
        if self._content.banner_height and len(shown) > 1 and shown[1] > 1:
            shown = shown[1:]
        self.selected = (shown[-1] + 1 if direction > 0 else shown[0] - 1) % max(1, len(self._content.panels))
        self.paint(self._draw)

    def _draw(self, width: int, height: int) -> list[Line]:
        content, selected = self._content, self.selected
        if not content.panels:
            return []
        legend = (
            content.legend.draw(width, 1 + height // 14, self.palette)
            if content.legend and height > 6
            else []
        )
        height -= len(legend)
        footnotes = (
            []
            if self._alone
            else _constant_lines(content.constants, width, min(2, height // 8), self.palette)
        )
        footnotes += _footnote_lines(
            content.footnotes, width, max(0, (height - 7) // 4 - len(footnotes) // 2)
        )

        def arranged() -> list[list[int]]:
            return (
                [[selected]] if self._alone else _arrange(content, selected, width, height - len(footnotes))
            )

        rows = arranged()
        if sum(map(len, rows)) < len(content.panels) and height > 9:
            roomy = [index for index, line in enumerate(footnotes) if width_of(line) + _MORE_CELLS <= width]
            if not roomy:
                footnotes.append([])
                rows = arranged()
            place = roomy[-1] if roomy else -1
            more = Segment(f"{rows[-1][-1] + 1} of {len(content.panels)}: PgDn ", self.palette.quiet)
            footnotes[place] = spread(footnotes[place], [more], width, self.palette.plain)
        active = selected if self.has_focus and not self._alone else None
        return legend + self._grid(rows, len(legend), width, height - len(footnotes), active) + footnotes

    def on_click(self, event: Click) -> None:
        for index, place in self._places.items():
            if place.contains(event.x, event.y):
                panel, self.selected = self._content.panels[index], index
                if isinstance(panel, ChartPanel):
                    step = panel.step_at(event.x - place.x, place.width, place.height, self.palette)
                    if step is not None:
                        self.post_message(self.StepClicked(step))

    def _grid(self, rows: list[list[int]], y: int, width: int, height: int, active: int | None) -> list[Line]:
        banner = _banner_height(self._content, height) if len(rows) > 1 else 0
        tops = [0, *_cuts(banner, height, len(rows) - 1)] if banner else _cuts(0, height, len(rows))
        self._places = {}
        lines = []
        for row, (top, bottom) in zip(rows, pairwise(tops), strict=True):
            blocks = []
            for index, (left, right) in zip(row, pairwise(_cuts(0, width, len(row))), strict=True):
                self._places[index] = Region(left, y + top, right - left, bottom - top)
                blocks.append(
                    self._content.panels[index].draw(
                        right - left, bottom - top, self.palette, active=index == active
                    )
                )
            lines += side_by_side(blocks)
        return lines


def _constant_lines(constants: tuple[Constant, ...], width: int, most: int, palette: Palette) -> list[Line]:
    """Their remarks are left out unless all then fit on one line."""
    if not constants:
        return []
    for with_remarks in (True, False):
        lines: list[Line] = [[Segment(" At every step:", palette.quiet)]]
        for one in constants:
            style = palette.ink(palette.of_severity(one.severity)) if one.severity else palette.plain
            entry = [
                span(f"  {one.text}", style),
                span(f" ({one.remark})" if with_remarks and one.remark else "", palette.quiet),
            ]
            if width_of([*lines[-1], *entry]) > width and len(lines) < max(most, 2 if with_remarks else 0):
                lines.append([])
            lines[-1] += entry
        if len(lines) == 1:
            break
    return lines[:most]


def _footnote_lines(footnotes: tuple[Footnote, ...], width: int, most: int) -> list[Line]:
    """Each gets a line, and the first a second one if it needs it and there is room."""
    lines = [[note.mark, span(note.text, note.style)] for note in footnotes[:most]]
    if lines and len(lines) < most and width_of(lines[0]) > width:
        first = footnotes[0]
        start, *rest = wrapped(first.text, width - len(first.mark.text))
        indent = Segment(" " * len(first.mark.text), first.style)
        lines[:1] = [[first.mark, span(start, first.style)], [indent, span(" ".join(rest), first.style)]]
    return lines


def _arrange(content: GridContent, selected: int, width: int, height: int) -> list[list[int]]:
    """The panels of each row, on the page that has the selected one."""
    banner = _banner_height(content, height)
    first = 1 if banner else 0
    indices = list(range(first, len(content.panels)))
    if not indices:
        return [[0]]
    most_columns, most_rows = max(1, width // _LEAST_WIDTH), max(1, (height - banner) // _LEAST_HEIGHT)
    page_size = most_columns * most_rows
    start = max(0, selected - first) // page_size * page_size
    page = indices[start : start + page_size]

    def awkwardness(rows: int) -> float:
        return abs(
            math.log(width / math.ceil(len(page) / rows) / (max(1, height - banner) / rows) / _PLEASING_SHAPE)
        )

    rows = min(range(math.ceil(len(page) / most_columns), min(most_rows, len(page)) + 1), key=awkwardness)
    # Where rows differ, the first have fewer and so wider panels, as they matter most.
    counts = [len(page) // rows + (row >= rows - len(page) % rows) for row in range(rows)]
    grid = [page[sum(counts[:row]) :][: counts[row]] for row in range(rows)]
    return [[0], *grid] if banner else grid


def _banner_height(content: GridContent, height: int) -> int:
    """0 where a banner would leave no room for a chart. It then takes its turn like any other panel."""
    room = height - (_LEAST_HEIGHT - 2)
    return (
        min(content.banner_height, room, 2 * height // 3 + 1) if room >= min(content.banner_height, 8) else 0
    )


def _cuts(start: int, end: int, parts: int) -> list[int]:
    return [start + (end - start) * part // parts for part in range(parts + 1)]
