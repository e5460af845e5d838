"""`--ascii`: every character is replaced on its way out, so that no widget has to know."""

from rich.cells import cell_len
from rich.segment import Segment
from textual.color import Color
from textual.filter import LineFilter

_PLAIN = {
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
_BRAILLE_ROWS = (0x09, 0x12, 0x24, 0xC0)


class _Translation(dict[int, str]):
    def __missing__(self, code: int) -> str:
        if 0x2800 <= code <= 0x28FF:
            rows = [row for row, bits in enumerate(_BRAILLE_ROWS) if code & bits]
            lone_dot = (code & 0xFF).bit_count() == 1
            self[code] = (
                " " if not rows else "|" if len(rows) > 2 else ("''.." if lone_dot else '"--_')[rows[0]]
            )
        else:
            self[code] = chr(code) if code < 128 else "?" * cell_len(chr(code))
        return self[code]


_TRANSLATION = _Translation({ord(fancy): plain for plain, group in _PLAIN.items() for fancy in group})


class AsciiFilter(LineFilter):
    def apply(self, segments: list[Segment], background: Color) -> list[Segment]:
        return [Segment(text.translate(_TRANSLATION), style) for text, style, _ in segments]
