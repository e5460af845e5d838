"""Lines of styled text, fitted to cells. Text from logs must go through `span`, which makes it inert."""

import re
from collections.abc import Iterable, Sequence
from itertools import chain, pairwise

from rich.cells import cell_len, set_cell_size
from rich.console import Console
from rich.segment import Segment
from rich.style import Style
from rich.text import Text

from grpotop.formatting import printable
from grpotop.widgets.theme.palette import Palette

Line = list[Segment]
_NARROW = re.compile("[ -~×…↑↓\u2500-\u25cf\u2800-\u28ff]*")
_CONSOLE = Console(quiet=True)  # Wrapping asks for one, and never writes to it.
_REWARD_ENDING = re.compile(r"(?:_reward)?(?:_func|_fn)?$")


def span(text: str, style: Style) -> Segment:
    return Segment(text if text.isascii() and text.isprintable() else printable(text), style)


def cells_in(text: str) -> int:
    """As `cell_len`, with a short cut for what charts are made of."""
    return len(text) if text.isascii() or _NARROW.fullmatch(text) else cell_len(text)


def width_of(line: Iterable[Segment]) -> int:
    text = "".join([segment.text for segment in line])
    return len(text) if _NARROW.fullmatch(text) else sum(cells_in(segment.text) for segment in line)


def fitted(line: Line, width: int, padding: Style, fill: str = " ") -> Line:
    """Exactly `width` cells: padded, or cut with an ellipsis."""
    spare = width - width_of(line)
    if spare >= 0:
        return [*line, Segment(fill * spare, padding)] if spare else line
    if width < 1:
        return []
    kept = Segment.adjust_line_length(line, width - 1, padding)
    return [*kept, Segment("…", kept[-1].style if kept else padding)]


def spread(left: Line, right: Line, width: int, padding: Style, fill: str = " ") -> Line:
    """`right` at the right edge, and `left` in the room that remains."""
    if width_of(right) >= width:
        return fitted(left, width, padding, fill)
    return [*fitted(left, width - width_of(right), padding, fill), *right]


def shortened(name: str, width: int, *, keeps_sections: bool = False) -> str:
    """`name` in at most `width` cells. It loses its leading sections first, and then its middle."""
    name = printable(name)
    while cell_len(name) > width and "/" in name[2:-6] and not keeps_sections:
        name = "…" + name[name.index("/", 2) :]
    if cell_len(name) <= width:
        return name
    if name.startswith("…/") and cell_len(name) - 2 <= width:
        return name[2:]
    if width < 2:
        return "…"[: max(0, width)]
    head = set_cell_size(name, width // 2).rstrip()
    tail = set_cell_size(name[::-1], width - 1 - cell_len(head)).rstrip()[::-1]
    return f"{head}…{tail}"


def without_reward_ending(name: str) -> str:
    return _REWARD_ENDING.sub("", name) or name


def component_label(name: str, width: int) -> str:
    """A reward function's name, which first loses the ending that they all have."""
    return shortened(name if cell_len(name) <= width else without_reward_ending(name), width)


def padded(name: str, width: int) -> str:
    return set_cell_size(shortened(name, width), max(0, width))


def wrapped(text: str, width: int) -> list[str]:
    rows = []
    for paragraph in text.replace("\r\n", "\n").expandtabs(4).split("\n"):
        rows += [row.plain.rstrip() for row in Text(printable(paragraph)).wrap(_CONSOLE, max(2, width))]
    return rows


def paragraph(text: str, width: int, style: Style, indent: int = 0) -> list[Line]:
    return [[Segment(" " * indent + row, style)] for row in wrapped(text, width - indent)]


def marked_paragraph(
    text: str, spans: Sequence[tuple[int, int]], width: int, style: Style, mark: Style
) -> list[Line]:
    """As `paragraph`, with the characters in `spans` in the style `mark`."""
    bounds = [0, *chain.from_iterable(spans), len(text)]
    marked = Text()
    for index, (start, end) in enumerate(pairwise(bounds)):
        piece = "\n".join(map(printable, text[start:end].replace("\r\n", "\n").expandtabs(4).split("\n")))
        marked.append(piece, "reverse" if index % 2 else None)
    return [
        [
            Segment(one.text, mark if one.style and one.style.reverse else style)
            for one in row.render(_CONSOLE)
        ]
        for row in marked.wrap(_CONSOLE, max(2, width))
    ]


def highlighted(line: Line, palette: Palette, *, active: bool) -> Line:
    if palette.shades:
        lit = Style(bgcolor=palette.highlight, bold=active or None)
    else:
        lit = Style(color=palette.text, reverse=active or None, bold=True)
    return [Segment(text, style + lit if style else lit) for text, style, _ in line]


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
    """`body` in a box. An active box has heavy lines, so that colour is not its only cue."""
    width, height = size
    if width < 4 or height < 2:
        return [fitted(title, width, palette.plain)] * min(1, height)
    edge = palette.ink(palette.accent if active else palette.border)
    top_left, top_right, low_left, low_right, rule, side = "┏┓┗┛━┃" if active else "╭╮╰╯─│"
    gap = Segment(" ", edge)
    left, right = [gap, *title, gap] if title else [], [gap, *corner, gap] if corner else []
    if width_of(left) + width_of(right) > width - 2:
        right = []
    rows = [*body[: height - 2], *[[]] * (height - 2 - len(body))]
    wall = Segment(side, edge)
    return [
        [Segment(top_left, edge), *spread(left, right, width - 2, edge, rule), Segment(top_right, edge)],
        *([wall, *fitted(row, width - 2, palette.plain), wall] for row in rows),
        [Segment(low_left, edge), *fitted(bottom or [], width - 2, edge, rule), Segment(low_right, edge)],
    ]


def side_by_side(blocks: Sequence[Sequence[Line]]) -> list[Line]:
    return [list(chain.from_iterable(row)) for row in zip(*blocks, strict=False)]
