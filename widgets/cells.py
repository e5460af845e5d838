"""Measures, shortens, wraps and frames lines of styled text. All widths are in terminal cells.

Text from a log must go through `span`, which escapes its control characters.
"""

import re
from collections.abc import Iterable, Sequence
from itertools import chain

from msgspec import Struct
from rich.cells import cell_len, set_cell_size
from rich.console import Console
from rich.segment import Segment
from rich.style import Style
from rich.text import Text

from grpotop.formatting import printable
from grpotop.interpret.vocabulary import without_reward_ending
from grpotop.widgets.theme.palette import Palette

Line = list[Segment]

# A frame takes one cell on each side, both across and down.
FRAME_CELLS = 2
_LEAST_FRAME_WIDTH = 4

# Charts are made of these characters, each one cell wide. Matching them is quicker than measuring them.
_NARROW_TEXT = re.compile("[ -~×…↑↓\u2500-\u25cf\u2800-\u28ff]*")
# A shortened name keeps at least this many characters, since `…/mean` would not identify `length/mean`.
_SHORTEST_LAST_SECTION = 6
_TAB_CELLS = 4
_LEAST_WRAP_WIDTH = 2  # One double-width character must fit.
_WRAPPING_CONSOLE = Console(quiet=True)  # Rich asks for a console to wrap text, and never writes to it.


def span(text: str, style: Style) -> Segment:
    """Make a segment from untrusted text, with its control characters escaped."""
    if text.isascii() and text.isprintable():
        return Segment(text, style)
    return Segment(printable(text), style)


def cells_in(text: str) -> int:
    """Count the cells that text takes on screen."""
    if text.isascii() or _NARROW_TEXT.fullmatch(text):
        return len(text)
    return cell_len(text)


def width_of(line: Iterable[Segment]) -> int:
    """Count the cells that a line takes on screen."""
    texts = [segment.text for segment in line]
    whole_text = "".join(texts)
    if _NARROW_TEXT.fullmatch(whole_text):
        return len(whole_text)
    return sum(map(cells_in, texts))


def fitted(line: Line, width: int, padding: Style, fill: str = " ") -> Line:
    """Make a line exactly `width` cells wide, by padding it or by cutting it with an ellipsis."""
    spare_cells = width - width_of(line)
    if spare_cells == 0:
        return line
    if spare_cells > 0:
        return [*line, Segment(fill * spare_cells, padding)]
    if width < 1:
        return []
    kept = Segment.adjust_line_length(line, width - 1, padding)
    last_style = kept[-1].style if kept else padding
    return [*kept, Segment("…", last_style)]


def spread(left: Line, right: Line, width: int, padding: Style, fill: str = " ") -> Line:
    """Make a line of `width` cells with `left` at the start and `right` at the end.

    `left` is padded or cut to fit. If `right` would leave no room for `left`, only `left` is shown.
    """
    room = width - width_of(right)
    if room <= 0:
        return fitted(left, width, padding, fill)
    return [*fitted(left, room, padding, fill), *right]


def side_by_side(blocks: Sequence[Sequence[Line]]) -> list[Line]:
    """Join blocks of lines horizontally. The result has as many rows as the shortest block."""
    return [list(chain.from_iterable(row)) for row in zip(*blocks, strict=False)]


def shortened(name: str, width: int, *, keeps_sections: bool = False) -> str:
    """Shorten a name to at most `width` cells.

    Leading sections are dropped first, as in `…/accuracy`, unless `keeps_sections` is set. If the name is
    still too wide, its middle is replaced with `…`.
    """
    name = printable(name)
    if not keeps_sections:
        name = _without_leading_sections(name, width)
    if cell_len(name) <= width:
        return name
    bare_name = name.removeprefix("…/")
    if cell_len(bare_name) <= width:
        return bare_name
    if width < 1:
        return ""
    head = set_cell_size(name, width // 2).rstrip()
    # `set_cell_size` keeps the start of a text, so the name is reversed in order to keep its end.
    reversed_tail = set_cell_size(name[::-1], width - 1 - cell_len(head)).rstrip()
    return f"{head}…{reversed_tail[::-1]}"


def _without_leading_sections(name: str, width: int) -> str:
    """Turn `a/b/c` into `…/b/c` and then `…/c`, for as long as it is too wide."""
    while cell_len(name) > width:
        slash = name.find("/", len("…/"), -_SHORTEST_LAST_SECTION)
        if slash < 0:
            break
        name = "…" + name[slash:]
    return name


def padded(name: str, width: int) -> str:
    """Make a name exactly `width` cells wide, by shortening it or by adding spaces."""
    return set_cell_size(shortened(name, width), max(0, width))


def component_label(name: str, width: int) -> str:
    """Shorten a reward function's name, first by dropping an ending such as `_reward_func`."""
    if cell_len(name) > width:
        name = without_reward_ending(name)
    return shortened(name, width)


def wrapped(text: str, width: int) -> list[str]:
    """Wrap text from a log into printable rows of at most `width` cells."""
    rows = []
    for line in _printable_lines(text):
        rows += [row.plain.rstrip() for row in _wrap(Text(line), width)]
    return rows


def paragraph(text: str, width: int, style: Style, indent: int = 0) -> list[Line]:
    """Wrap text into styled lines. The indent counts towards the width."""
    return [[Segment(" " * indent + row, style)] for row in wrapped(text, width - indent)]


def marked_paragraph(
    text: str, spans: Sequence[tuple[int, int]], width: int, style: Style, mark: Style
) -> list[Line]:
    """Wrap text into lines in `style`, with each `(start, end)` range of characters in the style `mark`."""
    # Rich keeps styles attached to their characters while it wraps. So the ranges are tagged as reverse video
    # here, and the tag is replaced with `mark` afterwards.
    marked_text = Text()
    position = 0
    for start, end in spans:
        marked_text.append("\n".join(_printable_lines(text[position:start])))
        marked_text.append("\n".join(_printable_lines(text[start:end])), "reverse")
        position = end
    marked_text.append("\n".join(_printable_lines(text[position:])))

    lines = []
    for row in _wrap(marked_text, width):
        line = []
        for segment in row.render(_WRAPPING_CONSOLE):
            is_marked = segment.style and segment.style.reverse
            line.append(Segment(segment.text, mark if is_marked else style))
        lines.append(line)
    return lines


def _printable_lines(text: str) -> list[str]:
    lines = text.replace("\r\n", "\n").expandtabs(_TAB_CELLS).split("\n")
    return [printable(line) for line in lines]


def _wrap(text: Text, width: int) -> Iterable[Text]:
    return text.wrap(_WRAPPING_CONSOLE, max(_LEAST_WRAP_WIDTH, width))


class _FrameCharacters(Struct, frozen=True):
    """The characters that a frame is drawn with."""

    top_left: str
    top_right: str
    bottom_left: str
    bottom_right: str
    horizontal: str
    vertical: str


_LIGHT_BOX = _FrameCharacters(*"╭╮╰╯─│")
_HEAVY_BOX = _FrameCharacters(*"┏┓┗┛━┃")


def framed(
    body: Sequence[Line],
    size: tuple[int, int],
    palette: Palette,
    title: Line,
    *,
    corner: Line | None = None,
    bottom: Line | None = None,
    active: bool = False,
) -> list[Line]:
    """Draw a box of `size` (width, height) around `body`.

    `title` goes at the left of the top edge, `corner` at its right, and `bottom` in the lower edge. An active
    box has heavy lines, so that it can be recognised without colour. If the size is too small for a box, only
    the title is drawn.
    """
    width, height = size
    if height < 1:
        return []
    if width < _LEAST_FRAME_WIDTH or height < FRAME_CELLS:
        return [fitted(title, width, palette.plain)]
    box = _HEAVY_BOX if active else _LIGHT_BOX
    edge = palette.ink(palette.accent if active else palette.border)
    inner_width = width - FRAME_CELLS
    inner_height = height - FRAME_CELLS

    top_edge = _top_edge(title, corner or [], inner_width, edge, box.horizontal)
    lines = [[Segment(box.top_left, edge), *top_edge, Segment(box.top_right, edge)]]
    side = Segment(box.vertical, edge)
    padding = palette.plain
    for row in with_height(body, inner_height):
        lines.append([side, *fitted(row, inner_width, padding), side])
    bottom_edge = fitted(bottom or [], inner_width, edge, box.horizontal)
    lines.append([Segment(box.bottom_left, edge), *bottom_edge, Segment(box.bottom_right, edge)])
    return lines


def _top_edge(title: Line, corner: Line, width: int, edge: Style, rule: str) -> Line:
    """Draw the top edge, with the title at the left and, if there is room, the corner note at the right."""
    gap = Segment(" ", edge)
    if title:
        title = [gap, *title, gap]
    if corner:
        corner = [gap, *corner, gap]
    if width_of(title) + width_of(corner) > width:
        corner = []
    return spread(title, corner, width, edge, rule)


def with_height(lines: Sequence[Line], height: int) -> list[Line]:
    """Return exactly `height` lines, by dropping the last ones or by adding empty ones."""
    empty_lines: list[Line] = [[]] * (height - len(lines))
    return [*lines[:height], *empty_lines]


def highlighted(line: Line, palette: Palette, *, active: bool) -> Line:
    """Style a line as the selected row of a list, more strongly if that list has the focus."""
    # In Rich, None leaves a segment's attribute unchanged, whereas False would switch it off.
    if palette.shades:
        highlight = Style(bgcolor=palette.highlight, bold=active or None)
    else:
        highlight = Style(color=palette.text, reverse=active or None, bold=True)
    return [Segment(text, style + highlight if style else highlight) for text, style, _ in line]
