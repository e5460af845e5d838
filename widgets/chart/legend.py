"""The one legend of a screen on which runs are compared."""

from dataclasses import dataclass

from rich.segment import Segment

from grpotop.widgets.cells import Line, span, spread, width_of
from grpotop.widgets.names import shortened_apart
from grpotop.widgets.theme.glyphs import tag
from grpotop.widgets.theme.palette import Palette


@dataclass(frozen=True)
class Legend:
    heading: str
    """What the labels are values of. Empty if they are names."""
    labels: tuple[str, ...]
    slots: tuple[int, ...]

    def draw(self, width: int, most_rows: int, palette: Palette) -> list[Line]:
        for label_cells in (60, 24, 14):
            rows = self._rows(width, label_cells, palette)
            if len(rows) <= most_rows:
                return rows
        left_out = sum(map(len, rows[most_rows:])) // 2
        more = [Segment(f" +{left_out} more, in view 8 ", palette.quiet)]
        return [*rows[: most_rows - 1], spread(rows[most_rows - 1], more, width, palette.plain)]

    def _rows(self, width: int, label_cells: int, palette: Palette) -> list[Line]:
        labels = shortened_apart(self.labels, min(label_cells, max(4, width - 5)))
        rows: list[Line] = [[span(f" {self.heading}:", palette.quiet)] if self.heading else []]
        for label, slot in zip(self.labels, self.slots, strict=True):
            entry = [
                Segment(f" {tag(slot)} ", palette.ink(palette.line(slot), bold=True)),
                span(f"{labels[label]}  ", palette.plain),
            ]
            if rows[-1] and width_of([*rows[-1], *entry]) > width:
                rows.append([])
            rows[-1] += entry
        return rows
