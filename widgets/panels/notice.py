"""A panel that shows a message in place of a chart."""

from msgspec import Struct

from grpotop.widgets.cells import FRAME_CELLS, Line, framed, paragraph, span
from grpotop.widgets.theme.palette import Palette

# Longer lines of text are hard to read.
_MOST_TEXT_CELLS = 100
# A box that is at least this tall has room for a blank row above the text.
_LEAST_HEIGHT_FOR_BLANK_ROW = 13


class NoticePanel(Struct, frozen=True):
    """A box with a title and some wrapped text."""

    title: str
    text: str

    def draw(self, width: int, height: int, palette: Palette, *, active: bool = False) -> list[Line]:
        text = self.text
        if height >= _LEAST_HEIGHT_FOR_BLANK_ROW:
            text = f"\n{text}"
        text_cells = min(width - FRAME_CELLS - 1, _MOST_TEXT_CELLS)
        body = paragraph(text, text_cells, palette.plain, indent=1)
        return framed(body, (width, height), palette, [span(self.title, palette.strong)], active=active)
