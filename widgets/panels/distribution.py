"""How a quantity is spread over the samples: through training on the left, and at one step on the right.

Each row is a range of values. A mean hides two humps, or a pile at the length cap, and this shows them.
"""

from itertools import pairwise

import numpy as np
from msgspec import Struct
from rich.segment import Segment

from grpotop.formatting import number
from grpotop.memo import remembered
from grpotop.model.audit import Distribution
from grpotop.model.series import Floats, Ints, nearest
from grpotop.widgets.cells import FRAME_CELLS, Line, framed, span
from grpotop.widgets.theme.palette import Palette

# The sizes and the shares here were chosen by eye.

_LABEL_CELLS = 7
_LABEL_DIGITS = 3
_SHARE_CELLS = len(" 100%")
_PARTS_OF_WIDTH_PER_HISTOGRAM = 4
_LEAST_STEP_COLUMNS = 8
# A cell gets a darker shade for each of these shares of its steps' samples that it exceeds.
_SHADES = " ░▒▓█"
_SHADE_SHARES = (0, 0.08, 0.2, 0.45)
# The first and the last row also take in this share of freak values, which would squeeze all others together.
_OUTLIER_SHARE = 0.001


class _Binned(Struct, frozen=True, eq=False):
    """A distribution sorted into rows, from the lowest values up."""

    centres: Floats
    """The value in the middle of each row."""
    rows: Ints
    """The row of each entry of the distribution."""


class DistributionPanel(Struct, frozen=True, eq=False):
    title: str
    distribution: Distribution
    first_step: int
    last_step: int
    cursor: int | None
    """The histogram is of the step that is nearest to this, or of the newest step if it is None."""
    colour_index: int

    def draw(self, width: int, height: int, palette: Palette, *, active: bool = False) -> list[Line]:
        title = [span(self.title, palette.strong)]
        row_count = height - FRAME_CELLS
        bar_cells = width // _PARTS_OF_WIDTH_PER_HISTOGRAM - _SHARE_CELLS
        column_count = width - FRAME_CELLS - _LABEL_CELLS - bar_cells - _SHARE_CELLS - 1
        if row_count < 2 or column_count < _LEAST_STEP_COLUMNS or bar_cells < 1:
            return framed([], (width, height), palette, title, active=active)

        step = nearest_step(self.distribution, self.cursor)
        binned = _binned(self.distribution, row_count)
        shades = _shades(self.distribution, row_count, column_count, self.first_step, self.last_step)
        shares = _shares_between(self.distribution, binned, step, step)
        ink = palette.ink(palette.line(self.colour_index))
        body = []
        for row in reversed(range(len(binned.centres))):
            bar = "▇" * int(np.ceil(bar_cells * shares[row] / shares.max()))
            body.append(
                [
                    Segment(
                        f"{number(binned.centres[row], _LABEL_DIGITS)} ".rjust(_LABEL_CELLS), palette.quiet
                    ),
                    Segment(shades[row], ink),
                    Segment("│", palette.ink(palette.border)),
                    Segment(bar, ink),
                    Segment(f" {shares[row]:.0%}" if shares[row] else "", palette.plain),
                ]
            )
        corner = [span(f"at step {step}", palette.quiet)]
        bottom = self._step_axis(step, column_count, palette)
        return framed(body, (width, height), palette, title, corner=corner, bottom=bottom, active=active)

    def _step_axis(self, marked_step: int, column_count: int, palette: Palette) -> Line:
        """Draw the lower edge, with the first and the last step, and a mark at the histogram's step."""
        first = f"{self.first_step} "
        last = f" {self.last_step}"
        rule = list("─" * max(0, column_count - len(first) - len(last)))
        position = (marked_step - self.first_step + 0.5) / (self.last_step - self.first_step + 1)
        marked_cell = int(position * column_count) - len(first)
        if 0 <= marked_cell < len(rule):
            rule[marked_cell] = "┴"
        edge = palette.ink(palette.border)
        return [
            Segment("─" * _LABEL_CELLS, edge),
            Segment(first, palette.quiet),
            Segment("".join(rule), edge),
            Segment(last, palette.quiet),
        ]


def nearest_step(distribution: Distribution, cursor: int | None) -> int:
    """Return the step with samples that is nearest to the cursor, or the newest if there is no cursor."""
    steps = distribution.steps
    return int(steps[-1]) if cursor is None else nearest(steps, cursor)


def entries_between(distribution: Distribution, first_step: int, last_step: int) -> slice:
    start, end = distribution.steps.searchsorted([first_step, last_step + 1])
    return slice(start, end)


@remembered
def _binned(distribution: Distribution, most_rows: int) -> _Binned:
    """Divide the values into rows of equal height. The extremes lie in the middle of theirs."""
    values = distribution.values
    lowest = np.quantile(values, _OUTLIER_SHARE, method="lower")
    highest = np.quantile(values, 1 - _OUTLIER_SHARE, method="higher")
    are_whole = not (values % 1).any()
    row_count = most_rows
    if lowest == highest or are_whole:
        # Rows that are narrower than 1 would leave gaps between whole numbers.
        row_count = int(min(most_rows, highest - lowest + 1))
    row_height = (highest - lowest) / max(1, row_count - 1) or 1
    rows = np.clip(np.rint((values - lowest) / row_height), 0, row_count - 1).astype(np.int64)
    centres = np.linspace(lowest, highest, row_count)
    return _Binned(np.rint(centres) if are_whole else centres, rows)


def _shares_between(distribution: Distribution, binned: _Binned, first_step: int, last_step: int) -> Floats:
    """Return the share of some steps' samples that lies in each row."""
    entries = entries_between(distribution, first_step, last_step)
    counts = np.bincount(binned.rows[entries], distribution.counts[entries], minlength=len(binned.centres))
    shares: Floats = counts / max(1, counts.sum())
    return shares


@remembered
def _shades(
    distribution: Distribution, most_rows: int, column_count: int, first_step: int, last_step: int
) -> list[str]:
    """Draw each row through the steps. A column that holds no step with samples shows the nearest one."""
    binned = _binned(distribution, most_rows)
    borders = np.linspace(first_step, last_step + 1, column_count + 1).astype(np.int64).tolist()
    columns = []
    for start, end in pairwise(borders):
        shares = _shares_between(distribution, binned, start, max(start, end - 1))
        if not shares.any() and distribution.steps[0] <= start <= distribution.steps[-1]:
            step = nearest_step(distribution, start)
            shares = _shares_between(distribution, binned, step, step)
        columns.append(np.searchsorted(_SHADE_SHARES, shares).tolist())
    return ["".join(_SHADES[shade] for shade in row) for row in zip(*columns, strict=True)]
