"""The help screen, built from the bindings."""

from collections.abc import Iterable
from functools import partial
from itertools import chain

from rich.segment import Segment
from textual.app import ComposeResult
from textual.binding import Binding
from textual.screen import ModalScreen

from grpotop.tui.bars import KeyHints
from grpotop.tui.key_table import HelpRow
from grpotop.tui.pages import first_pages, pages_of
from grpotop.widgets.cells import Line, fitted, side_by_side, with_height
from grpotop.widgets.panes.text_pane import TextContent, TextPane
from grpotop.widgets.theme.glyphs import NO_VALUE, SEVERITY, STATE
from grpotop.widgets.theme.palette import Palette

# The widths fit the longest key label and the longest row. The split makes the columns about equally tall.
_LABEL_CELLS = 17
_COLUMN_CELLS = 68
_SECTIONS_IN_LEFT_COLUMN = 4

_SYMBOLS = {
    "shading": "the range of raw values or seeds, behind the mean",
    "× ⇑ ⇓": "in a chart: not finite; above, below the scale",
    "↻ ┴": "on an axis: a restart; a checkpoint",
    " ".join(SEVERITY.values()): "a finding: note, warning, critical",
    "↑ ↓": "in a title: a change beyond the noise",
    NO_VALUE: "not logged at the cursor's step",
    " ".join(STATE.values()): ", ".join(state.value for state in STATE),
}

_COMMANDS = {
    "grpotop check": "in a shell: what is going wrong and why, as text",
    "grpotop compare": "which configuration won",
    "grpotop --help": "the other commands",
}


class HelpScreen(ModalScreen[None], inherit_bindings=False):
    """A modal screen that lists the keys, the views and the symbols."""

    BINDINGS = [
        Binding("escape,question_mark", "dismiss", "back"),
        Binding("t", "app.next_theme"),
        Binding("q", "app.quit", "quit"),
        *(Binding(page.key, f"close_and_open_view('{page.key}')") for page in first_pages()),
    ]

    def __init__(self, key_sections: dict[str, list[HelpRow]]) -> None:
        super().__init__()
        self._key_sections = key_sections
        self._text = TextPane()
        self._hints = KeyHints()

    def compose(self) -> ComposeResult:
        yield self._text
        yield self._hints

    def on_mount(self) -> None:
        self.set_focus(self._text)
        self.watch(self.app, "theme", self._draw)

    async def action_close_and_open_view(self, key: str) -> None:
        """Close the help, and replay the view's digit key so that the dashboard opens that view."""
        await self.dismiss()
        self.app.simulate_key(key)

    def _draw(self) -> None:
        palette = self._text.palette
        sections = []
        for title, rows in self._key_sections.items():
            sections.append(_section_lines(title, [(row.label, row.text) for row in rows], palette))
        views = [(page.key, _page_names(page.key)) for page in first_pages()]
        sections.append(_section_lines("Views", views, palette))
        sections.append(_section_lines("Symbols", _SYMBOLS.items(), palette))
        sections.append(_section_lines("Commands", _COMMANDS.items(), palette))
        self._text.show_text(TextContent("Keys", partial(_in_columns, sections, palette)))
        self._hints.show_hints()


def _page_names(key: str) -> str:
    return ", ".join(page.name for page in pages_of(key))


def _section_lines(title: str, labels_and_texts: Iterable[tuple[str, str]], palette: Palette) -> list[Line]:
    """Draw a section's title, its rows, and a blank line."""
    lines = [[Segment(title, palette.strong)]]
    for label, text in labels_and_texts:
        lines.append(
            [Segment(f" {label:{_LABEL_CELLS}}", palette.ink(palette.accent)), Segment(text, palette.plain)]
        )
    return [*lines, []]


def _in_columns(sections: list[list[Line]], palette: Palette, width: int) -> list[Line]:
    """Lay the sections out in two columns, or in one if the terminal is too narrow for two."""
    left = list(chain.from_iterable(sections[:_SECTIONS_IN_LEFT_COLUMN]))
    right = list(chain.from_iterable(sections[_SECTIONS_IN_LEFT_COLUMN:]))
    if width < 2 * _COLUMN_CELLS:
        return left + right
    height = max(len(left), len(right))
    left = [fitted(line, _COLUMN_CELLS, palette.plain) for line in with_height(left, height)]
    return side_by_side([left, with_height(right, height)])
