"""The filter behind `--ascii`. It replaces each character on its way out, so that no widget has to know."""

from rich.cells import cell_len
from rich.segment import Segment
from textual.color import Color
from textual.filter import LineFilter

from grpotop.widgets.chart.raster import BLANK_BRAILLE

# Each ASCII character, and the characters that it stands in for.
_STANDS_IN_FOR = {
    "+": "╭╮╰╯┏┓┗┛┴±",
    "-": "─–▃▄",
    "=": "━▅▆✓",
    "|": "│┃▌▐▊▎",
    ":": "┊",
    "_": "▁▂",
    "#": "▇█■",
    "*": "●•★",
    "o": "○◆◌",
    "x": "✗×",
    "!": "▲",
    "X": "‼",
    "^": "↑",
    "v": "▼↓",
    ">": "▸→›",
    "<": "←‹",
    "~": "…◐",
    "R": "↻",
    ".": "·",
    '"': "“”",
}

_BRAILLE_CODES = range(BLANK_BRAILLE, BLANK_BRAILLE + 256)
# These go by the rows of a braille character from the top: the bits of each row, and what stands in for
# one dot or for a short stroke that begins in it.
_BRAILLE_ROW_BITS = (0x09, 0x12, 0x24, 0xC0)
_DOT_IN_ROW = "''.."
_STROKE_IN_ROW = '"--_'
_MOST_ROWS_OF_A_STROKE = 2


def _ascii_for(character: str) -> str:
    """Return ASCII text that takes the place of a character, and is as wide."""
    if character.isascii():
        return character
    if ord(character) in _BRAILLE_CODES:
        return _ascii_for_braille(ord(character) - BLANK_BRAILLE)
    for plain, originals in _STANDS_IN_FOR.items():
        if character in originals:
            return plain
    return "?" * cell_len(character)


def _ascii_for_braille(dots: int) -> str:
    rows = [row for row, bits in enumerate(_BRAILLE_ROW_BITS) if dots & bits]
    if not rows:
        return " "
    if len(rows) > _MOST_ROWS_OF_A_STROKE:
        return "|"
    if dots.bit_count() == 1:
        return _DOT_IN_ROW[rows[0]]
    return _STROKE_IN_ROW[rows[0]]


class _AsciiTable(dict[int, str]):
    """A table for `str.translate`, which fills itself as characters turn up."""

    def __missing__(self, code: int) -> str:
        self[code] = _ascii_for(chr(code))
        return self[code]


class AsciiFilter(LineFilter):
    """A filter of Textual's output that lets only ASCII through."""

    def __init__(self) -> None:
        super().__init__()
        self._table = _AsciiTable()

    def apply(self, segments: list[Segment], background: Color) -> list[Segment]:
        return [Segment(text.translate(self._table), style) for text, style, _ in segments]
