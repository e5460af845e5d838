"""The base of every widget that grpotop draws itself."""

from collections.abc import Callable
from typing import Protocol, cast

from textual.geometry import Region, Size
from textual.strip import Strip

from grpotop.widgets.cells import Line, fitted
from grpotop.widgets.patching import patch
from grpotop.widgets.textual_internals import UnscrolledWidget
from grpotop.widgets.theme.palette import Palette

Painter = Callable[[int, int], list[Line]]
"""Draws for a width and a height."""


class HasPalette(Protocol):
    @property
    def palette(self) -> Palette: ...


class Canvas(UnscrolledWidget):
    """Lines of cells. When they are painted again, only what differs is sent to the terminal."""

    ALLOW_SELECT = False

    def __init__(self, *, id: str | None = None) -> None:
        super().__init__(id=id)
        self._painter: Painter = lambda width, height: []
        self._lines: list[Line] = []
        self._painted_size: Size | None = None

    @property
    def palette(self) -> Palette:
        return cast(HasPalette, self.app).palette

    def paint(self, painter: Painter) -> None:
        self._painter = painter
        if self._painted_size is None or self._painted_size != self.size:
            self.invalidate()
            return
        before = self._lines
        self._repaint()
        patch(self, before, self._lines)

    def paint_line(self, draw: Callable[[int], Line]) -> None:
        self.paint(lambda width, height: [draw(width)])

    def invalidate(self) -> None:
        """Put off drawing until Textual asks for the lines, as it does after a change of layout."""
        self._painted_size = None
        self.refresh()

    def lines(self) -> list[Line]:
        if self._painted_size != self.size:
            self._repaint()
        return self._lines

    def render_lines(self, crop: Region) -> list[Strip]:
        """A canvas has no border or padding, and needs no cache besides its own lines."""
        width, background = self.size.width, self.screen.styles.background
        strips = [Strip(line, width).crop(crop.x, crop.right) for line in self.lines()[crop.y : crop.bottom]]
        for line_filter in self.get_line_filters():
            strips = [strip.apply_filter(line_filter, background) for strip in strips]
        return strips

    def _repaint(self) -> None:
        width, height = self._painted_size = self.size
        lines = self._painter(width, height)[:height] if width and height else []
        lines += [[]] * (height - len(lines))
        padding = self.palette.plain
        self._lines = [fitted(line, width, padding) for line in lines]
