"""The symbols that are written over a chart's lines, such as those for values that are off the scale."""

from typing import NamedTuple

from grpotop.formatting import number, percent
from grpotop.model.series import Floats, Ints

ABOVE_SCALE = "⇑"
BELOW_SCALE = "⇓"
_VALUE_DIGITS = 3


class Mark(NamedTuple):
    """A symbol in one or more cells."""

    rows: Ints | int
    cells: Ints | int
    symbol: str
    colour: str


class EdgeMarker(NamedTuple):
    """Marks a line's values that are off the scale with arrows, and writes the furthest beside its arrow."""

    width: int
    height: int
    colour: str
    as_percent: bool
    writes_value: bool
    """It is true for only one line of a chart, since the values of several would overwrite one another."""

    def above(self, cells: Ints, values: Floats) -> list[Mark]:
        if not len(cells):
            return []
        arrows = Mark(0, cells, ABOVE_SCALE, self.colour)
        return [arrows, *self._label(0, cells, int(cells[values.argmax()]), float(values.max()))]

    def below(self, cells: Ints, values: Floats) -> list[Mark]:
        if not len(cells):
            return []
        row = self.height - 1
        arrows = Mark(row, cells, BELOW_SCALE, self.colour)
        return [arrows, *self._label(row, cells, int(cells[values.argmin()]), float(values.min()))]

    def _label(self, row: int, arrow_cells: Ints, cell: int, value: float) -> list[Mark]:
        """Write a value to the right of its cell, or else to the left, but never over an arrow."""
        if not self.writes_value:
            return []
        text = percent(value, _VALUE_DIGITS) if self.as_percent else number(value, _VALUE_DIGITS)
        for start in (cell + 1, cell - len(text)):
            end = start + len(text)
            covers_an_arrow = ((arrow_cells >= start) & (arrow_cells < end)).any()
            if start >= 0 and end <= self.width and not covers_an_arrow:
                return [
                    Mark(row, start + index, character, self.colour) for index, character in enumerate(text)
                ]
        return []
