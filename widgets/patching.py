"""Sends the cells that changed straight to the terminal.

Textual resends each changed row from its widget's left edge, and spells out the whole style of every
segment. Over a slow link that is several times the bytes for one new step. It still does every full
repaint, from the same lines. This is the only module that writes through Textual's driver.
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
    x: int
    y: int
    segments: Line


class _Codes(NamedTuple):
    """What selects a style, in the terminal's own terms."""

    attributes: str = ""
    colour: str = ""
    background: str = ""


_RESET = _Codes()
_COLOUR_SYSTEMS = {"truecolor": ColorSystem.TRUECOLOR, "256": ColorSystem.EIGHT_BIT}


def patch(widget: Widget, before: list[Line], after: list[Line]) -> None:
    """Bring the terminal from a widget's lines `before` to those `after`."""
    rows = enumerate(zip(before, after, strict=True))
    patches = [found for y, (old, new) in rows if old != new for found in _patches(old, new, y)]
    if not patches:
        return
    app = widget.app
    write = terminal_writer(app)
    if write is None or _is_covered(widget):
        widget.refresh()
        return
    left, top = widget.region.offset
    on_screen = (_Patch(left + x, top + y, filtered(widget, segments)) for x, y, segments in patches)
    colours = _COLOUR_SYSTEMS.get(app.console.color_system or "", ColorSystem.STANDARD)
    write(_escape_sequences(on_screen, colours))


def filtered(widget: Widget, line: Line) -> Line:
    """`line` as it leaves the app: without colour, or in ASCII, where that is asked for."""
    for line_filter in widget.get_line_filters():
        line = line_filter.apply(line, widget.screen.styles.background)
    return line


def _is_covered(widget: Widget) -> bool:
    """By another screen, or by anything on a layer above, such as a toast. Only Textual knows where."""
    screen = widget.screen
    if screen is not widget.app.screen:
        return True
    above = (child for child in screen.displayed_children if child.layer != widget.layer)
    return any(
        other.visible and other.region.overlaps(widget.region)
        for child in above
        for other in child.walk_children(Widget, with_self=True)
    )


def _patches(old: Line, new: Line, y: int) -> Iterator[_Patch]:
    """Segments are compared by position, so a change in one chart spares the chart beside it."""
    before = dict(_placed(old))
    start, changed = 0, list[Segment]()
    for x, segment in _placed(new):
        was = before.get(x)
        if was == segment:
            if changed:
                yield _Patch(start, y, changed)
            changed = []
        elif changed:
            changed.append(segment)
        else:
            has_wide_characters = cells_in(segment.text) != len(segment.text)
            comparable = was and was.style is segment.style and not has_wide_characters
            same = shared_length(was.text, segment.text) if was and comparable else 0
            start, changed = x + same, [Segment(segment.text[same:], segment.style)]
    if changed:
        yield _Patch(start, y, changed)


def _placed(line: Line) -> Iterator[tuple[int, Segment]]:
    x = 0
    for segment in line:
        yield x, segment
        x += cells_in(segment.text)


def _escape_sequences(patches: Iterable[_Patch], colours: ColorSystem) -> str:
    out, current = ["\x1b[0m"], _RESET
    for x, y, line in patches:
        out.append(f"\x1b[{y + 1};{x + 1}H")
        for text, style, _ in line:
            codes = _codes(style, colours) if style else _RESET
            if codes != current:
                out.append(_switch(current, codes))
                current = codes
            out.append(text)
    return "".join(out) + "\x1b[0m"


@lru_cache(maxsize=1024)
def _codes(style: Style, colours: ColorSystem) -> _Codes:
    attributes = [
        code for code, is_on in (("1", style.bold), ("2", style.dim), ("7", style.reverse)) if is_on
    ]
    ink = style.color.downgrade(colours).get_ansi_codes() if style.color else ("39",)
    paper = style.bgcolor.downgrade(colours).get_ansi_codes(foreground=False) if style.bgcolor else ("49",)
    return _Codes(";".join(attributes), ";".join(ink), ";".join(paper))


@lru_cache(maxsize=1024)
def _switch(old: _Codes, new: _Codes) -> str:
    if new == _RESET:
        return "\x1b[0m"
    codes = [code for before, code in zip(old[1:], new[1:], strict=True) if code != before]
    if old.attributes != new.attributes:
        if old.attributes:
            codes.append("22;27")
        if new.attributes:
            codes.append(new.attributes)
    return f"\x1b[{';'.join(codes)}m"
