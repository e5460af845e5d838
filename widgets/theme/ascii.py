"""The filter for `--ascii`. It replaces characters as they are output, so widgets need no ASCII mode."""

from rich.cells import cell_len
from rich.segment import Segment
from textual.color import Color
from textual.filter import LineFilter

from grpotop.widgets.chart.raster import BLANK_BRAILLE

# Each ASCII character, and the characters that it replaces.
_CHARACTERS_REPLACED_BY = {
    "+": "╭╮╰╯┏┓┗┛┴±",
    "-": "─–▃▄",
    "=": "━▅▆✓",
    "|": "│┃▌▐▊▎",
    ":": "┊▒",
    "%": "▓",
    "_": "▁▂",
    "#": "▇█■",
    "*": "●•★",
    "o": "○◆◌",
    "x": "✗×",
    "!": "▲",
    "X": "‼",
    "^": "↑⇑",
    "v": "↓⇓",
    ">": "▸→›",
    "<": "←‹",
    "~": "…◐",
    "R": "↻",
    ".": "·░",
    '"': "“”",
}

_BRAILLE_CODES = range(BLANK_BRAILLE, BLANK_BRAILLE + 256)
# Each of these three has an entry for each row of dots in a braille character, from the top: the row's bit
# mask, the replacement for a single dot in that row, and the replacement for a stroke that starts there.
_BRAILLE_ROW_BITS = (0x09, 0x12, 0x24, 0xC0)
_DOT_IN_ROW = "''.."
_STROKE_IN_ROW = '"--_'
_MOST_ROWS_OF_A_STROKE = 2


def _ascii_for(character: str) -> str:
    """Return an ASCII replacement for a character, with the same width."""
    if character.isascii():
        return character
    if ord(character) in _BRAILLE_CODES:
        return _ascii_for_braille(ord(character) - BLANK_BRAILLE)
    for plain, originals in _CHARACTERS_REPLACED_BY.items():
        if character in originals:
            return plain
    return "?" * cell_len(character)


def _ascii_for_braille(dots: int) -> str:
    """Return the ASCII character that looks most like a braille character with these dot bits."""
    rows = [row for row, bits in enumerate(_BRAILLE_ROW_BITS) if dots & bits]
    if not rows:
        return " "
    if len(rows) > _MOST_ROWS_OF_A_STROKE:
        return "|"
    if dots.bit_count() == 1:
        return _DOT_IN_ROW[rows[0]]
    return _STROKE_IN_ROW[rows[0]]


class _AsciiTable(dict[int, str]):
    """A table for `str.translate` that computes and caches each replacement on first use."""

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
