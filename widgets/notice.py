"""Words in place of a chart."""

from dataclasses import dataclass

from grpotop.widgets.cells import Line, framed, paragraph, span
from grpotop.widgets.palette import Palette


@dataclass(frozen=True)
class NoticePanel:
    title: str
    text: str

    def draw(self, width: int, height: int, palette: Palette, *, active: bool = False) -> list[Line]:
        body = paragraph("\n" * (height > 12) + self.text, min(width - 3, 100), palette.plain, indent=1)
        return framed(body, (width, height), palette, [span(self.title, palette.strong)], active=active)
