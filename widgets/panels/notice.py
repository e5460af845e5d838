"""Words in place of a chart."""

from dataclasses import dataclass

from grpotop.widgets.cells import Line, framed, paragraph, span
from grpotop.widgets.theme.palette import Palette


@dataclass(frozen=True)
class NoticePanel:
    title: str
    text: str

    def draw(self, width: int, height: int, palette: Palette, *, active: bool = False) -> list[Line]:
        text = f"\n{self.text}" if height > 12 else self.text
        body = paragraph(text, min(width - 3, 100), palette.plain, indent=1)
        return framed(body, (width, height), palette, [span(self.title, palette.strong)], active=active)
