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
    """The part of the app that a canvas uses."""

    @property
    def palette(self) -> Palette: ...


class Canvas(UnscrolledWidget):
    """A widget that draws its own lines. On a repaint, only the changed cells are sent to the terminal."""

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
        """Draw the widget with `painter`, which is stored and called again whenever the size changes."""
        self._painter = painter
        if self._painted_size != self.size:
            self.invalidate()
            return
        lines_before = self._lines
        self._run_painter()
        patch(self, lines_before, self._lines)

    def paint_line(self, draw: Callable[[int], Line]) -> None:
        """Draw a widget of one line. `draw` takes the width and returns that line."""
        self.paint(lambda width, height: [draw(width)])

    def invalidate(self) -> None:
        """Mark the lines as out of date. They are redrawn when Textual next renders the widget."""
        self._painted_size = None
        self.refresh()

    def lines(self) -> list[Line]:
        """Return the lines, which fill the widget exactly. They are redrawn first if they are out of date."""
        if self._painted_size != self.size:
            self._run_painter()
        return self._lines

    def render_lines(self, crop: Region) -> list[Strip]:
        """Return the lines in `crop`, bypassing Textual's style cache. A canvas has no border or padding."""
        width = self.size.width
        strips = [Strip(line, width).crop(crop.x, crop.right) for line in self.lines()[crop.y : crop.bottom]]
        background = self.screen.styles.background
        for line_filter in self.get_line_filters():
            strips = [strip.apply_filter(line_filter, background) for strip in strips]
        return strips

    def _run_painter(self) -> None:
        """Call the painter, and store its lines padded or cut to exactly the widget's size."""
        self._painted_size = self.size
        width, height = self._painted_size
        lines = self._painter(width, height) if width and height else []
        padding = self.palette.plain
        self._lines = [fitted(line, width, padding) for line in with_height(lines, height)]
