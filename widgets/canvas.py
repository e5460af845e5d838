"""The base of every widget that grpotop draws itself."""

from collections.abc import Callable
from typing import Protocol, cast

from textual.geometry import Region, Size
from textual.strip import Strip

from grpotop.widgets.cells import Line, fitted, with_height
from grpotop.widgets.patching import patch
from grpotop.widgets.textual_internals import UnscrolledWidget
from grpotop.widgets.theme.palette import Palette

Painter = Callable[[int, int], list[Line]]
"""A function that draws lines for a width and a height."""


class HasPalette(Protocol):
    """What a canvas needs of its app."""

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
        """The size at which `_lines` were drawn, or None if they are out of date."""

    @property
    def palette(self) -> Palette:
        return cast(HasPalette, self.app).palette

    def paint(self, painter: Painter) -> None:
        """Show what `painter` draws. It is kept, and called again whenever the size changes."""
        self._painter = painter
        if self._painted_size != self.size:
            self.invalidate()
            return
        lines_before = self._lines
        self._run_painter()
        patch(self, lines_before, self._lines)

    def paint_line(self, draw: Callable[[int], Line]) -> None:
        """Show the one line that `draw` makes for a width."""
        self.paint(lambda width, height: [draw(width)])

    def invalidate(self) -> None:
        """Put off drawing until Textual asks for the lines, as it does after a change of layout."""
        self._painted_size = None
        self.refresh()

    def lines(self) -> list[Line]:
        """Return the lines, which fill the widget exactly."""
        if self._painted_size != self.size:
            self._run_painter()
        return self._lines

    def render_lines(self, crop: Region) -> list[Strip]:
        """Give Textual the lines as they are. A canvas has no border or padding, and needs no other cache."""
        width = self.size.width
        strips = [Strip(line, width).crop(crop.x, crop.right) for line in self.lines()[crop.y : crop.bottom]]
        background = self.screen.styles.background
        for line_filter in self.get_line_filters():
            strips = [strip.apply_filter(line_filter, background) for strip in strips]
        return strips

    def _run_painter(self) -> None:
        self._painted_size = self.size
        width, height = self._painted_size
        lines = self._painter(width, height) if width and height else []
        padding = self.palette.plain
        self._lines = [fitted(line, width, padding) for line in with_height(lines, height)]
