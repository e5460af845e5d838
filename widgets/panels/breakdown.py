"""The reward's components as ranked rows."""

from dataclasses import dataclass

from rich.cells import cell_len
from rich.segment import Segment
from rich.style import Style

from grpotop.analysis.breakdown import Breakdown, Component
from grpotop.formatting import number
from grpotop.model.run import Run
from grpotop.model.sample import DERIVED_PREFIX
from grpotop.widgets.cells import Line, component_label, framed, padded, span
from grpotop.widgets.theme.glyphs import meter, tall_sparkline, value_text
from grpotop.widgets.theme.palette import Palette

_VALUE, _SHARE, _CHANGE, _WEIGHT, _METER = 11, 6, 11, 8, 14
COMPONENT_COLOUR = 2


@dataclass(frozen=True)
class BreakdownPanel:
    run: Run
    breakdown: Breakdown
    cursor: int | None

    @property
    def height(self) -> int:
        return len(self.breakdown.parts) + 3

    def draw(self, width: int, height: int, palette: Palette, *, active: bool = False) -> list[Line]:
        parts = self.breakdown.parts
        longest = max(9, *(cell_len(part.name) for part in parts))
        values = [self._cells(part)[0] for part in parts]
        value_cells = _VALUE if width > 50 else max(7, *map(len, values)) + 1
        spare = width - 4 - value_cells - _SHARE - min(longest, 40)
        detailed, metered = spare >= _CHANGE + _WEIGHT + 7, spare >= _CHANGE + _WEIGHT + _METER + 16
        if detailed:
            spare -= _CHANGE + _WEIGHT
        if metered:
            spare -= _METER
        spark_cells = min(spare - 1, 40) if spare > 4 else 0
        name_cells = min(longest, 40) + min(0, spare)

        def row(name: Segment, spark: Segment, cells: tuple[str, ...], style: Style) -> Line:
            value, change, weight, share = cells
            middle = f"{change:>{_CHANGE}}{weight:>{_WEIGHT}}" if detailed else ""
            return [name, spark, Segment(f"{value:>{value_cells}}{middle}{share:>{_SHARE}}", style)]

        gap = " " if spark_cells else ""
        body = []
        if height > len(parts) + 2:
            heading = ("latest" if self.cursor is None else f"at {self.cursor}", "change", "weight", "share")
            blank = Segment(gap + " " * spark_cells, palette.quiet)
            body.append(
                row(span(" " + padded("component", name_cells), palette.quiet), blank, heading, palette.quiet)
            )
        # A few components share the spare height, and get taller sparklines.
        rows_each = min(4, max(1, (height - 3) // len(parts))) if spark_cells else 1
        ink = palette.ink(palette.line(COMPONENT_COLOUR))
        for part in parts if len(parts) <= height - 2 else parts[: max(0, height - 3)]:
            style = palette.ink(palette.warning) if part.dead else palette.plain
            *upper, lowest = tall_sparkline(part.series, spark_cells, rows_each)
            body += [[Segment(" " * (name_cells + 2) + bars, ink)] for bars in upper if upper[-1].strip()]
            name = span(" " + padded(component_label(part.name, name_cells), name_cells), style)
            line = row(name, Segment(gap + lowest, ink), self._cells(part), style)
            if metered and part.share is not None:
                colour = palette.accent if part.share > 0 else palette.critical
                line += [Segment("  ", style), *meter(abs(part.share), _METER - 2, colour, palette)]
            body.append(line)
        if len(parts) > height - 2:
            where = "; f shows all" if detailed else ""
            body.append([Segment(f" and {len(parts) - len(body)} more{where}", palette.quiet)])
        remarks = [f" {text} " for text in self.breakdown.remarks]
        remark = next((text for text in remarks if len(text) <= width - 2), remarks[-1])
        is_derived = parts[0].metric.startswith(DERIVED_PREFIX)
        title = [Segment("Components (from samples)" if is_derived else "Components", palette.strong)]
        return framed(
            body, (width, height), palette, title, bottom=[span(remark, palette.quiet)], active=active
        )

    def _cells(self, part: Component) -> tuple[str, str, str, str]:
        return (
            value_text(self.run.metrics[part.metric].at(self.cursor)),
            "" if part.change is None else f"{'+' if part.change > 0 else ''}{number(part.change, 3)}",
            "?" if part.weight is None else f"×{number(part.weight, 3)}",
            "dead"
            if part.dead
            else ""
            if part.share is None
            else f"{round(max(-999, min(999, part.share * 100)))}%",
        )
