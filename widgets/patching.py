"""The patcher, which sends only the cells that changed straight to the terminal.

Textual resends each changed row from its widget's left edge, and repeats the whole style of every segment.
For one new step that takes several times as many bytes, which matters over a slow connection. Full repaints
are still done by Textual, from the same lines.
"""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

from rich.color import ColorSystem
from rich.segment import Segment
from rich.style import Style
from textual.widget import Widget

from grpotop.collecting import shared_length
from grpotop.widgets.cells import Line, cells_in
from grpotop.widgets.textual_internals import terminal_writer


class _Patch(NamedTuple):
    """Segments to write over part of a row."""

    x: int
    y: int
    segments: Line


class _StyleCodes(NamedTuple):
    """The parameters of the escape sequence that selects a style."""

    attributes: str = ""
    colour: str = ""
    background: str = ""


_NO_STYLE = _StyleCodes()
_RESET_STYLE = "\x1b[0m"
_BOLD = "1"
_DIM = "2"
_REVERSE = "7"
_ATTRIBUTES_OFF = "22;27"
_DEFAULT_COLOUR = "39"
_DEFAULT_BACKGROUND = "49"
_COLOUR_SYSTEMS: dict[str | None, ColorSystem] = {
    "truecolor": ColorSystem.TRUECOLOR,
    "256": ColorSystem.EIGHT_BIT,
}


def patch(widget: Widget, before: list[Line], after: list[Line]) -> None:
    """Update a widget on the terminal from the lines `before` to the lines `after`, writing only changes.

    If there is no terminal, or something covers the widget, Textual is asked to repaint it instead.
    """
    patches: list[_Patch] = []
    for y, (old_line, new_line) in enumerate(zip(before, after, strict=True)):
        if old_line != new_line:
            patches += _row_patches(old_line, new_line, y)
    if not patches:
        return
    write = terminal_writer(widget.app)
    if write is None or _is_covered(widget):
        widget.refresh()
        return
    left, top = widget.region.offset
    on_screen = [_Patch(left + x, top + y, filtered(widget, segments)) for x, y, segments in patches]
    colour_system = _COLOUR_SYSTEMS.get(widget.app.console.color_system, ColorSystem.STANDARD)
    write(_escape_sequences(on_screen, colour_system))


def filtered(widget: Widget, line: Line) -> Line:
    """Apply the app's output filters to a line, such as those that remove colour or convert to ASCII."""
    for line_filter in widget.get_line_filters():
        line = line_filter.apply(line, widget.screen.styles.background)
    return line


def _is_covered(widget: Widget) -> bool:
    """Return whether another screen, or a widget on another layer such as a toast, covers the widget."""
    screen = widget.screen
    if screen is not widget.app.screen:
        return True
    for child in screen.displayed_children:
        if child.layer == widget.layer:
            continue
        for overlay in child.walk_children(Widget, with_self=True):
            if overlay.visible and overlay.region.overlaps(widget.region):
                return True
    return False


def _row_patches(old_line: Line, new_line: Line, y: int) -> list[_Patch]:
    """Return a patch for each run of consecutive changed segments in row `y`.

    Each segment is compared with the old one that starts at the same cell. So a change in one chart does not
    cause the chart beside it to be sent again.
    """
    old_segments = dict(_with_positions(old_line))
    patches: list[_Patch] = []
    previous_changed = False
    for x, segment in _with_positions(new_line):
        old_segment = old_segments.get(x)
        if old_segment == segment:
            previous_changed = False
        elif previous_changed:
            patches[-1].segments.append(segment)
        else:
            skipped = _unchanged_cells(old_segment, segment)
            patches.append(_Patch(x + skipped, y, [Segment(segment.text[skipped:], segment.style)]))
            previous_changed = True
    return patches


def _with_positions(line: Line) -> Iterator[tuple[int, Segment]]:
    """Yield `(x, segment)` for each segment, where `x` is the cell in which it starts."""
    x = 0
    for segment in line:
        yield x, segment
        x += cells_in(segment.text)


def _unchanged_cells(old: Segment | None, new: Segment) -> int:
    """Count the cells at the start of a segment that the terminal already shows."""
    if old is None or old.style is not new.style:
        return 0
    has_wide_characters = cells_in(new.text) != len(new.text)
    if has_wide_characters:  # A count of characters would not be a count of cells.
        return 0
    return shared_length(old.text, new.text)


def _escape_sequences(patches: Iterable[_Patch], colour_system: ColorSystem) -> str:
    """Return the terminal output that draws the patches.

    It resets the style at its start and its end, because Textual assumes that no style is set.
    """
    output = [_RESET_STYLE]
    current_codes = _NO_STYLE
    for x, y, segments in patches:
        output.append(f"\x1b[{y + 1};{x + 1}H")  # This moves the cursor. The terminal counts from 1.
        for text, style, _ in segments:
            codes = _codes_of(style, colour_system) if style else _NO_STYLE
            if codes != current_codes:
                output.append(_style_change(current_codes, codes))
                current_codes = codes
            output.append(text)
    output.append(_RESET_STYLE)
    return "".join(output)


@lru_cache(maxsize=1024)
def _codes_of(style: Style, colour_system: ColorSystem) -> _StyleCodes:
    """Convert a Rich style to escape codes, with its colours reduced to those that the terminal has."""
    switches = {_BOLD: style.bold, _DIM: style.dim, _REVERSE: style.reverse}
    attributes = ";".join(code for code, is_on in switches.items() if is_on)
    colour = _DEFAULT_COLOUR
    if style.color:
        colour = ";".join(style.color.downgrade(colour_system).get_ansi_codes())
    background = _DEFAULT_BACKGROUND
    if style.bgcolor:
        background = ";".join(style.bgcolor.downgrade(colour_system).get_ansi_codes(foreground=False))
    return _StyleCodes(attributes, colour, background)


@lru_cache(maxsize=1024)
def _style_change(old: _StyleCodes, new: _StyleCodes) -> str:
    """Return the escape sequence that changes style `old` to `new`, with only the codes that differ."""
    if new == _NO_STYLE:
        return _RESET_STYLE
    codes = []
    if new.colour != old.colour:
        codes.append(new.colour)
    if new.background != old.background:
        codes.append(new.background)
    if new.attributes != old.attributes:
        if old.attributes:
            codes.append(_ATTRIBUTES_OFF)
        if new.attributes:
            codes.append(new.attributes)
    return f"\x1b[{';'.join(codes)}m"
