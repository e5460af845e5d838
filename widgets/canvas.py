"""The base of every widget: lines of cells, of which only the changed spans reach the terminal."""

from collections.abc import Callable
from os.path import commonprefix

from rich.cells import cell_len
from rich.segment import Segment
from textual.geometry import Region, Size
from textual.strip import Strip
from textual.widget import Widget

from grpotop.widgets.cells import Line, fitted, width_of
from grpotop.widgets.palette import Depth, Palette, palette_for

Painter = Callable[[int, int], list[Line]]
"""Draws for a width and a height."""


class Canvas(Widget):
    ALLOW_SELECT = False

    def __init__(self, *, id: str) -> None:
        super().__init__(id=id)
        self.palette: Palette = palette_for("dark", Depth.NONE)
        self._painter: Painter = lambda width, height: []
        self._lines: list[Line] = []
        self._painted_size: Size | None = None

    def paint(self, painter: Painter) -> None:
        self._painter = painter
        if self._painted_size != self.size:
            self.invalidate()
            return
        before = self._lines
        self._repaint()
        changed = [
            _changed_span(old, new, y)
            for y, (old, new) in enumerate(zip(before, self._lines, strict=True))
            if old != new
        ]
        if changed:
            self.refresh(*changed)

    def invalidate(self) -> None:
        """Put off drawing until the size is known."""
        self._painted_size = None
        self.refresh()

    def lines(self) -> list[Line]:
        if self._painted_size != self.size:
            self._repaint()
        return self._lines

    def render_line(self, y: int) -> Strip:
        lines = self.lines()
        return Strip(lines[y], self.size.width) if y < len(lines) else Strip.blank(self.size.width)

    def _repaint(self) -> None:
        width, height = self._painted_size = self.size
        lines = self._painter(width, height)[:height] if width and height else []
        lines += [[]] * (height - len(lines))
        self._lines = [fitted(line, width, self.palette.plain) for line in lines]


def _changed_span(old: Line, new: Line, y: int) -> Region:
    start, end = _common_cells(old, new, 1), width_of(new) - _common_cells(old[::-1], new[::-1], -1)
    return Region(start, y, max(1, end - start), 1)


def _common_cells(old: list[Segment], new: list[Segment], direction: int) -> int:
    cells = 0
    for before, after in zip(old, new, strict=False):
        if before != after:
            if before.style == after.style:
                cells += cell_len(commonprefix([before.text[::direction], after.text[::direction]]))
            break
        cells += cell_len(after.text)
    return cells
