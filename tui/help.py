"""The help screen, built from the bindings."""

from functools import partial

from rich.segment import Segment
from textual.app import ComposeResult
from textual.binding import Binding
from textual.screen import ModalScreen

from grpotop.tui.bars import KeyHints
from grpotop.tui.key_table import HelpRow
from grpotop.tui.views import first_pages, pages_of
from grpotop.widgets.cells import Line, fitted, side_by_side
from grpotop.widgets.panes.text_pane import TextContent, TextPane
from grpotop.widgets.theme.glyphs import SEVERITY, STATE
from grpotop.widgets.theme.palette import Palette

_LABEL_CELLS, _COLUMN_CELLS = 17, 68
_SYMBOLS = {
    "shading": "the raw minimum to maximum; the line is smoothed",
    "× ▲ ▼": "in a chart: not finite; above, below the scale",
    "↻ ┴": "on an axis: a restart; a checkpoint",
    " ".join(SEVERITY.values()): "a finding: note, warning, critical",
    "↑ ↓": "in a title: a change beyond the noise",
    "–": "not logged at the cursor's step",
    " ".join(STATE.values()): ", ".join(state.value for state in STATE),
}


class HelpScreen(ModalScreen[None], inherit_bindings=False):
    BINDINGS = [
        Binding("escape,question_mark", "dismiss", "back"),
        Binding("t", "app.next_theme"),
        Binding("q", "app.quit", "quit"),
        *(Binding(view.KEY, f"leave_for('{view.KEY}')") for view in first_pages()),
    ]

    def __init__(self, sections: dict[str, list[HelpRow]]) -> None:
        super().__init__()
        self._sections = {title: [(row.label, row.text) for row in rows] for title, rows in sections.items()}
        self._sections["Views"] = [
            (view.KEY, ", ".join(page.PAGE for page in pages_of(view.KEY))) for view in first_pages()
        ]
        self._sections["Symbols"] = list(_SYMBOLS.items())
        self._text, self._hints = TextPane(), KeyHints()

    def compose(self) -> ComposeResult:
        yield self._text
        yield self._hints

    def on_mount(self) -> None:
        self.set_focus(self._text)
        self.watch(self.app, "theme", self._draw)

    async def action_leave_for(self, key: str) -> None:
        await self.dismiss()
        self.app.simulate_key(key)

    def _draw(self) -> None:
        self._text.show_text(TextContent("Keys", partial(self._lines, self._text.palette)))
        self._hints.show_hints()

    def _lines(self, palette: Palette, width: int) -> list[Line]:
        left: list[Line] = []
        right: list[Line] = []
        for index, (title, rows) in enumerate(self._sections.items()):
            column = left if index < 4 else right
            column.append([Segment(title, palette.strong)])
            for label, text in rows:
                key = Segment(f" {label:{_LABEL_CELLS}}", palette.ink(palette.accent))
                column.append([key, Segment(text, palette.plain)])
            column.append([])
        if width < 2 * _COLUMN_CELLS:
            return left + right
        height = max(len(left), len(right))
        left, right = (column + [[]] * (height - len(column)) for column in (left, right))
        return side_by_side([[fitted(line, _COLUMN_CELLS, palette.plain) for line in left], right])
