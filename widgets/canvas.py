"""The base of every widget: lines of cells, which knows the spans that differ from the last frame."""

from collections.abc import Callable, Iterator

from rich.segment import Segment
from textual.geometry import Region, Size
from textual.strip import Strip
from textual.widget import Widget

from grpotop.widgets.cells import Line, cells_in, fitted, shared_start
from grpotop.widgets.palette import Depth, Palette, palette_for

Painter = Callable[[int, int], list[Line]]
"""Draws for a width and a height."""
Patch = tuple[int, int, Line]
"""A column, a row, and the segments that now stand there."""


class Canvas(Widget):
    ALLOW_SELECT = False

    def __init__(self, *, id: str) -> None:
        super().__init__(id=id)
        self.palette: Palette = palette_for("dark", Depth.NONE)
        self.send: Callable[[Canvas, list[Patch]], object] = lambda canvas, patches: canvas.refresh()
        """Gets the changes to the screen."""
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
        rows = enumerate(zip(before, self._lines, strict=True))
        if patches := [patch for y, (old, new) in rows if old != new for patch in _patches(old, new, y)]:
            self.send(self, patches)

    def invalidate(self) -> None:
        """Put off drawing until the size is known."""
        self._painted_size = None
        self.refresh()

    def lines(self) -> list[Line]:
        if self._painted_size != self.size:
            self._repaint()
        return self._lines

    def render_lines(self, crop: Region) -> list[Strip]:
        """A canvas has no border or padding, and needs no cache besides its own lines."""
        width, background = self.size.width, self.app.screen.styles.background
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


def _patches(old: Line, new: Line, y: int) -> Iterator[Patch]:
    """Segments are compared by position, so a change in one chart spares the chart beside it."""
    before = dict(_placed(old))
    start, changed = 0, list[Segment]()
    for x, segment in _placed(new):
        was = before.get(x)
        if was == segment:
            if changed:
                yield start, y, changed
            changed = []
        elif changed:
            changed.append(segment)
        else:
            has_wide_characters = cells_in(segment.text) != len(segment.text)
            comparable = was and was.style is segment.style and not has_wide_characters
            same = shared_start([was.text, segment.text]) if was and comparable else ""
            start, changed = x + len(same), [Segment(segment.text[len(same) :], segment.style)]
    if changed:
        yield start, y, changed


def _placed(line: Line) -> Iterator[tuple[int, Segment]]:
    x = 0
    for segment in line:
        yield x, segment
        x += cells_in(segment.text)
