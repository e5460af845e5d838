"""A grid of panels in pages, with a legend above it and notes below."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from msgspec import Struct
from rich.segment import Segment
from rich.style import Style
from textual.events import Click
from textual.geometry import Region
from textual.message import Message

from grpotop.model.finding import Severity
from grpotop.widgets.cells import Line, side_by_side, span, spread, width_of, wrapped
from grpotop.widgets.chart.chart import ChartPanel
from grpotop.widgets.chart.legend import Legend
from grpotop.widgets.panes.grid_layout import PanelPlaces, place_panels
from grpotop.widgets.panes.pane import Pane
from grpotop.widgets.theme.palette import Palette

# These are our own choices. The legend and the notes get more lines as the grid gets taller.
_LEAST_HEIGHT_FOR_LEGEND = 7
_HEIGHT_PER_EXTRA_LEGEND_LINE = 14
_HEIGHT_PER_LINE_OF_CONSTANTS = 8
_MOST_LINES_OF_CONSTANTS = 2
_HEIGHT_BEFORE_FOOTNOTES = 7
_HEIGHT_PER_FOOTNOTE = 4
_LEAST_HEIGHT_FOR_PAGE_HINT = 10
_PAGE_HINT_CELLS = 16


class Panel(Protocol):
    """Anything that can draw itself as a box of a given size."""

    def draw(self, width: int, height: int, palette: Palette, *, active: bool = False) -> list[Line]: ...


class Footnote(Struct, frozen=True):
    """A line of text under the panels, after a symbol."""

    mark: Segment
    text: str
    style: Style


class ConstantNote(Struct, frozen=True):
    """A note that takes the place of the chart of a series that never changes."""

    text: str
    remark: str
    severity: Severity | None


class GridContent(Struct, frozen=True):
    """What a view puts on the grid."""

    panels: tuple[Panel, ...]
    banner_height: int = 0
    """If this is not 0, the first panel spans the top of every page, and is at most this high."""
    footnotes: tuple[Footnote, ...] = ()
    constants: tuple[ConstantNote, ...] = ()
    legend: Legend | None = None


class PanelGrid(Pane):
    """A pane that lays out panels in pages, and shows the page that holds the selected panel."""

    FOCUS_ON_CLICK = False

    @dataclass
    class StepClicked(Message):
        """The user has clicked on a step of a chart."""

        step: int

    def __init__(self) -> None:
        super().__init__()
        self.selected = 0
        self._content = GridContent(())
        self._shows_one_panel = False
        self._places: PanelPlaces = {}
        """Where the panels were last drawn."""

    @property
    def has_more(self) -> bool:
        """Return whether some panels are on another page."""
        return 0 < len(self._places) < len(self._content.panels)

    def show_panels(self, content: GridContent, *, alone: bool) -> None:
        """Show the panels or, with `alone`, only the selected one."""
        self._content = content
        self._shows_one_panel = alone
        self._select(self.selected)

    def action_move(self, distance: int) -> None:
        self._select(self.selected + distance)

    def action_page(self, direction: int) -> None:
        """Turn to the next or the previous page, wrapping around at the ends."""
        shown = sorted(self._places) or [0]
        # The banner (panel 0) is on every page, so on a later page it must not count as the first panel.
        is_later_page_with_banner = self._content.banner_height and len(shown) > 1 and shown[1] > 1
        if is_later_page_with_banner:
            shown = shown[1:]
        neighbour = shown[-1] + 1 if direction > 0 else shown[0] - 1
        self._select(neighbour % max(1, len(self._content.panels)))

    def on_click(self, event: Click) -> None:
        """Select the clicked panel and, if it is a chart, post the step under the pointer."""
        for index, place in self._places.items():
            if not place.contains(event.x, event.y):
                continue
            self.selected = index
            panel = self._content.panels[index]
            if isinstance(panel, ChartPanel):
                step = panel.step_at(event.x - place.x, place.width, place.height, self.palette)
                if step is not None:
                    self.post_message(self.StepClicked(step))

    def _select(self, index: int) -> None:
        self.selected = max(0, min(index, len(self._content.panels) - 1))
        self.paint(self._draw)

    def _draw(self, width: int, height: int) -> list[Line]:
        """Draw the legend, the current page of panels and the notes, and record the panels' regions."""
        panel_count = len(self._content.panels)
        if not panel_count:
            return []
        legend = self._legend_lines(width, height)
        height -= len(legend)
        notes = self._note_lines(width, height)
        self._places = self._place_panels(Region(0, len(legend), width, height - len(notes)))

        if self.has_more and height >= _LEAST_HEIGHT_FOR_PAGE_HINT:
            # The hint shares the last line that has room for it, or else takes a line from the panels.
            if not any(_has_room_for_hint(line, width) for line in notes):
                notes.append([])
                self._places = self._place_panels(Region(0, len(legend), width, height - len(notes)))
            self._add_page_hint(notes, width)
        return legend + self._panel_lines() + notes

    def _legend_lines(self, width: int, height: int) -> list[Line]:
        legend = self._content.legend
        if not legend or height < _LEAST_HEIGHT_FOR_LEGEND:
            return []
        return legend.draw(width, 1 + height // _HEIGHT_PER_EXTRA_LEGEND_LINE, self.palette)

    def _note_lines(self, width: int, height: int) -> list[Line]:
        """Draw the constants and the footnotes. If the constants take two lines, one fewer footnote fits."""
        constants = []
        if not self._shows_one_panel:
            most_lines = min(_MOST_LINES_OF_CONSTANTS, height // _HEIGHT_PER_LINE_OF_CONSTANTS)
            constants = _constant_lines(self._content.constants, width, most_lines, self.palette)
        most_footnotes = (height - _HEIGHT_BEFORE_FOOTNOTES) // _HEIGHT_PER_FOOTNOTE
        if len(constants) > 1:
            most_footnotes -= 1
        return constants + _footnote_lines(self._content.footnotes, width, max(0, most_footnotes))

    def _place_panels(self, area: Region) -> PanelPlaces:
        if self._shows_one_panel:
            return {self.selected: area}
        return place_panels(len(self._content.panels), self.selected, self._content.banner_height, area)

    def _add_page_hint(self, notes: list[Line], width: int) -> None:
        """Add a hint such as `4 of 9: PgDn` to the last line of `notes` that has room, in place."""
        palette = self.palette
        hint = Segment(f"{max(self._places) + 1} of {len(self._content.panels)}: PgDn ", palette.quiet)
        roomy_lines = [index for index, line in enumerate(notes) if _has_room_for_hint(line, width)]
        index = max(roomy_lines, default=len(notes) - 1)
        notes[index] = spread(notes[index], [hint], width, palette.plain)

    def _panel_lines(self) -> list[Line]:
        """Draw each panel of the page in its place."""
        shows_selection = self.has_focus and not self._shows_one_panel
        boxes_by_top: dict[int, list[list[Line]]] = {}
        for index, place in self._places.items():
            is_active = shows_selection and index == self.selected
            box = self._content.panels[index].draw(place.width, place.height, self.palette, active=is_active)
            boxes_by_top.setdefault(place.y, []).append(box)
        lines = []
        for boxes in boxes_by_top.values():
            lines += side_by_side(boxes)
        return lines


def _has_room_for_hint(line: Line, width: int) -> bool:
    return width_of(line) + _PAGE_HINT_CELLS <= width


def _constant_lines(
    constants: Sequence[ConstantNote], width: int, most_lines: int, palette: Palette
) -> list[Line]:
    """List the series that never change. Their remarks are included only if everything fits on one line."""
    if not constants or not most_lines:
        return []
    opening = Segment(" At every step:", palette.quiet)
    with_remarks = [opening]
    for constant in constants:
        with_remarks.append(_constant_text(constant, palette))
        if constant.remark:
            with_remarks.append(span(f" ({constant.remark})", palette.quiet))
    if width_of(with_remarks) <= width:
        return [with_remarks]

    lines = [[opening]]
    for constant in constants:
        text = _constant_text(constant, palette)
        if width_of([*lines[-1], text]) > width and len(lines) < most_lines:
            lines.append([])
        lines[-1].append(text)
    return lines


def _constant_text(constant: ConstantNote, palette: Palette) -> Segment:
    colour = palette.of_severity(constant.severity) if constant.severity else palette.text
    return span(f"  {constant.text}", palette.ink(colour))


def _footnote_lines(footnotes: Sequence[Footnote], width: int, most_lines: int) -> list[Line]:
    """Draw one line for each footnote that fits. The first may wrap onto a second line if one is spare."""
    lines = [[note.mark, span(note.text, note.style)] for note in footnotes[:most_lines]]
    has_spare_line = 0 < len(lines) < most_lines
    if not has_spare_line or width_of(lines[0]) <= width:
        return lines
    first = footnotes[0]
    mark_cells = len(first.mark.text)
    start, *rest = wrapped(first.text, width - mark_cells)
    return [
        [first.mark, span(start, first.style)],
        [Segment(" " * mark_cells, first.style), span(" ".join(rest), first.style)],
        *lines[1:],
    ]
