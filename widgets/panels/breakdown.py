"""The reward's components, as rows ranked by their share of its change."""

from msgspec import Struct
from rich.cells import cell_len
from rich.segment import Segment

from grpotop.analysis.breakdown import Breakdown, Component
from grpotop.formatting import number
from grpotop.model.run import Run
from grpotop.model.sample import DERIVED_PREFIX
from grpotop.widgets.cells import FRAME_CELLS, Line, component_label, framed, padded, span
from grpotop.widgets.theme.glyphs import meter, tall_sparkline, value_text
from grpotop.widgets.theme.metric_styles import COMPONENT_COLOUR
from grpotop.widgets.theme.palette import Palette

# The sizes of the table's columns are our own choices.
_NAME_HEADING = "component"
_MOST_NAME_CELLS = 40
_VALUE_CELLS = 11
_CHANGE_CELLS = 11
_WEIGHT_CELLS = 8
_SHARE_CELLS = 6
_METER_CELLS = 12
_METER_GAP = "  "
_ROW_MARGIN = 2  # There is a space at each end of a row.
# In a narrower box, the column of values is only as wide as they need.
_LEAST_WIDTH_FOR_ROOMY_VALUES = 51
_LEAST_VALUE_CELLS = 7
_LEAST_SPARKLINE_CELLS = 4
_MOST_SPARKLINE_CELLS = 40
_MOST_SPARKLINE_ROWS = 4
# The optional columns are shown only if they leave this much room for the sparkline.
_LEAST_SPARE_CELLS_WITH_DETAILS = 7
_LEAST_SPARE_CELLS_WITH_METER = 16
# Components that cancel each other can have huge shares, so a share is clamped to fit its column.
_MOST_PERCENT = 999
_DIGITS = 3


class _BreakdownLayout(Struct, frozen=True):
    """Which columns of the table fit, and how wide they are."""

    name_cells: int
    sparkline_cells: int
    value_cells: int
    has_details: bool
    """Whether the change and the weight are shown."""
    has_meter: bool

    @property
    def gap(self) -> str:
        """Return the space between the name and the sparkline, if there is a sparkline."""
        return " " if self.sparkline_cells else ""

    def figures(self, value: str, change: str, weight: str, share: str) -> str:
        """Right-align a row's value, change, weight and share in the columns that are shown."""
        text = value.rjust(self.value_cells)
        if self.has_details:
            text += change.rjust(_CHANGE_CELLS) + weight.rjust(_WEIGHT_CELLS)
        return text + share.rjust(_SHARE_CELLS)


class BreakdownPanel(Struct, frozen=True):
    """A table of a run's reward components, with their values at the cursor."""

    run: Run
    breakdown: Breakdown
    cursor: int | None

    @property
    def height(self) -> int:
        """Return the height that shows the heading and every component."""
        return FRAME_CELLS + 1 + len(self.breakdown.parts)

    def draw(self, width: int, height: int, palette: Palette, *, active: bool = False) -> list[Line]:
        body = self._body(self._layout(width), height - FRAME_CELLS, palette)
        is_derived = self.breakdown.parts[0].metric.startswith(DERIVED_PREFIX)
        title = [Segment("Components (from samples)" if is_derived else "Components", palette.strong)]
        bottom = [span(self._remark(width - FRAME_CELLS), palette.quiet)]
        return framed(body, (width, height), palette, title, bottom=bottom, active=active)

    def _layout(self, width: int) -> _BreakdownLayout:
        """Divide the width among the columns.

        The sparkline gets the cells that are left over. Names are narrowed only if the table does not fit
        even without a sparkline.
        """
        components = self.breakdown.parts
        longest_name = max(len(_NAME_HEADING), *(cell_len(component.name) for component in components))
        name_cells = min(longest_name, _MOST_NAME_CELLS)
        value_cells = _VALUE_CELLS
        if width < _LEAST_WIDTH_FOR_ROOMY_VALUES:
            longest_value = max(len(self._value_text(component)) for component in components)
            value_cells = 1 + max(_LEAST_VALUE_CELLS, longest_value)

        spare_cells = width - FRAME_CELLS - _ROW_MARGIN - name_cells - value_cells - _SHARE_CELLS
        detail_cells = _CHANGE_CELLS + _WEIGHT_CELLS
        has_details = spare_cells - detail_cells >= _LEAST_SPARE_CELLS_WITH_DETAILS
        if has_details:
            spare_cells -= detail_cells
        meter_cells = len(_METER_GAP) + _METER_CELLS
        has_meter = has_details and spare_cells - meter_cells >= _LEAST_SPARE_CELLS_WITH_METER
        if has_meter:
            spare_cells -= meter_cells

        sparkline_cells = min(spare_cells - 1, _MOST_SPARKLINE_CELLS)
        if sparkline_cells < _LEAST_SPARKLINE_CELLS:
            sparkline_cells = 0
        if spare_cells < 0:
            name_cells += spare_cells
        return _BreakdownLayout(name_cells, sparkline_cells, value_cells, has_details, has_meter)

    def _body(self, layout: _BreakdownLayout, rows: int, palette: Palette) -> list[Line]:
        """Draw as many components as fit in `rows`, under a heading if there is room for that too."""
        components = self.breakdown.parts
        body = []
        if len(components) < rows:
            body.append(self._heading(layout, palette))
        # If there are rows to spare, they are divided among the components to make the sparklines taller.
        rows_each = 1
        if layout.sparkline_cells:
            rows_each = min(_MOST_SPARKLINE_ROWS, max(1, (rows - 1) // len(components)))

        all_fit = len(components) <= rows
        shown = components if all_fit else components[: max(0, rows - 1)]
        for component in shown:
            body += self._component_lines(component, layout, rows_each, palette)
        if not all_fit:
            hint = "; f shows all" if layout.has_details else ""
            body.append([Segment(f" and {len(components) - len(shown)} more{hint}", palette.quiet)])
        return body

    def _heading(self, layout: _BreakdownLayout, palette: Palette) -> Line:
        name = padded(_NAME_HEADING, layout.name_cells)
        above_sparkline = layout.gap + " " * layout.sparkline_cells
        value = "latest" if self.cursor is None else f"at {self.cursor}"
        figures = layout.figures(value, "change", "weight", "share")
        return [Segment(f" {name}{above_sparkline}{figures}", palette.quiet)]

    def _component_lines(
        self, component: Component, layout: _BreakdownLayout, rows: int, palette: Palette
    ) -> list[Line]:
        """Draw a component's row. If its sparkline is several rows high, the upper rows come first."""
        sparkline_style = palette.ink(palette.line(COMPONENT_COLOUR))
        *upper_bars, lowest_bars = tall_sparkline(component.series, layout.sparkline_cells, rows)
        lines = []
        rises_above_lowest_row = upper_bars and upper_bars[-1].strip()
        if rises_above_lowest_row:
            indent = " " * (1 + layout.name_cells) + layout.gap
            lines = [[Segment(indent + bars, sparkline_style)] for bars in upper_bars]

        style = palette.ink(palette.warning) if component.dead else palette.plain
        name = padded(component_label(component.name, layout.name_cells), layout.name_cells)
        figures = layout.figures(
            self._value_text(component),
            _change_text(component),
            _weight_text(component),
            _share_text(component),
        )
        row = [
            span(f" {name}", style),
            Segment(layout.gap + lowest_bars, sparkline_style),
            Segment(figures, style),
        ]
        if layout.has_meter and component.share is not None:
            colour = palette.accent if component.share > 0 else palette.critical
            row += [Segment(_METER_GAP, style), *meter(abs(component.share), _METER_CELLS, colour, palette)]
        return [*lines, row]

    def _value_text(self, component: Component) -> str:
        return value_text(self.run.metrics[component.metric].at(self.cursor))

    def _remark(self, room: int) -> str:
        """Return the first of the breakdown's remarks that fits, or else the last, which is the shortest."""
        remarks = [f" {remark} " for remark in self.breakdown.remarks]
        for remark in remarks:
            if len(remark) <= room:
                return remark
        return remarks[-1]


def _change_text(component: Component) -> str:
    if component.change is None:
        return ""
    sign = "+" if component.change > 0 else ""
    return sign + number(component.change, _DIGITS)


def _weight_text(component: Component) -> str:
    if component.weight is None:
        return "?"
    return f"×{number(component.weight, _DIGITS)}"


def _share_text(component: Component) -> str:
    if component.dead:
        return "dead"
    if component.share is None:
        return ""
    clamped_percent = max(-_MOST_PERCENT, min(_MOST_PERCENT, component.share * 100))
    return f"{round(clamped_percent)}%"
