"""The help screen, built from the table of keys."""

from rich.segment import Segment

from grpotop.tui.keys import KEYS
from grpotop.widgets.cells import Line, fitted, side_by_side
from grpotop.widgets.glyphs import SEVERITY, STATE
from grpotop.widgets.palette import Palette
from grpotop.widgets.reader import Article

_COLUMN_CELLS = 64
_SYMBOLS = {
    "shading": "the raw minimum to maximum; the line is smoothed",
    "× ▲ ▼": "in a chart: not finite; above, below the scale",
    "↻": "on an axis: a restart",
    " ".join(SEVERITY.values()): "a finding: note, warning, critical",
    "↑ ↓": "in a title: a change beyond the noise",
    "–": "not logged at the cursor's step",
    " ".join(STATE.values()): ", ".join(state.value for state in STATE),
}


def help_article(palette: Palette) -> Article:
    sections = {title: [(key.label, key.description) for key in keys] for title, keys in KEYS.items()}
    sections["Symbols"] = list(_SYMBOLS.items())
    blocks = [
        [
            [Segment(title, palette.strong)],
            *(
                [Segment(f" {label:12}", palette.ink(palette.accent)), Segment(text, palette.plain)]
                for label, text in rows
            ),
            [],
        ]
        for title, rows in sections.items()
    ]

    def lines(width: int) -> list[Line]:
        left, right = ([line for block in half for line in block] for half in (blocks[:3], blocks[3:]))
        if width < 2 * _COLUMN_CELLS:
            return left + right
        right += [[]] * (len(left) - len(right))
        return side_by_side([[fitted(line, _COLUMN_CELLS, palette.plain) for line in left], right])

    return Article("Keys", lines, "help")
