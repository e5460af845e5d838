"""Legends: the one above a single chart, and the one that all charts share when runs are compared."""

from collections.abc import Sequence
from itertools import chain

from msgspec import Struct
from rich.segment import Segment

from grpotop.widgets.cells import Line, shortened, span, spread, width_of
from grpotop.widgets.chart.spec import Trace
from grpotop.widgets.names import shortened_apart
from grpotop.widgets.theme.glyphs import tag
from grpotop.widgets.theme.palette import Palette

# Labels are cut to each of these widths in turn, until the legend fits its rows.
_RUN_LABEL_CELLS = (60, 24, 14)
_TRACE_LABEL_CELLS = (40, 16, 8, 0)
_LEAST_RUN_LABEL_CELLS = 4
# The cells of an entry that its tag and its spaces take.
_RUN_ENTRY_PADDING = 5
_TRACE_ENTRY_PADDING = 3
# Every value is given this much room, so that the rows and the plot stay put while the cursor moves.
_VALUE_CELLS = 10

_Row = list[Line]
"""The entries in one row of a legend."""


class Legend(Struct, frozen=True):
    """The legend that all charts share when runs are compared."""

    heading: str
    """The name of the setting whose values are the labels. It is empty if the labels are run names."""
    labels: tuple[str, ...]
    slots: tuple[int, ...]
    """For each label, the index that selects its colour and its letter."""

    def draw(self, width: int, most_rows: int, palette: Palette) -> list[Line]:
        """Draw the legend in at most `most_rows` rows, shortening the labels as far as needed."""
        for label_cells in _RUN_LABEL_CELLS:
            rows = self._rows(width, label_cells, palette)
            if len(rows) <= most_rows:
                break
        return _first_rows(rows, most_rows, " +{} more, in view 8 ", width, palette)

    def _rows(self, width: int, label_cells: int, palette: Palette) -> list[_Row]:
        """Lay out the heading and the entries, with each label shortened to at most `label_cells`."""
        room = max(_LEAST_RUN_LABEL_CELLS, width - _RUN_ENTRY_PADDING)
        short_labels = shortened_apart(self.labels, min(label_cells, room))
        entries = []
        if self.heading:
            entries.append([span(f" {self.heading}:", palette.quiet)])
        for label, slot in zip(self.labels, self.slots, strict=True):
            letter = Segment(f" {tag(slot)} ", palette.ink(palette.line(slot), bold=True))
            entries.append([letter, span(f"{short_labels[label]}  ", palette.plain)])
        return _flow_into_rows(entries, [width_of(entry) for entry in entries], width)


def trace_legend(
    traces: Sequence[Trace], values: Sequence[str], width: int, most_rows: int, palette: Palette
) -> list[Line]:
    """Draw the legend of one chart, which gives each trace's label and value."""
    room = width - _TRACE_ENTRY_PADDING - _VALUE_CELLS - 1
    for label_cells in _TRACE_LABEL_CELLS:
        entries = []
        entry_cells = []
        for trace, value in zip(traces, values, strict=True):
            label = shortened(trace.label, min(label_cells, room))
            if label:
                label = f" {label}"
            entries.append(_trace_entry(trace, label, value, palette))
            entry_cells.append(_TRACE_ENTRY_PADDING + len(label) + _VALUE_CELLS)
        rows = _flow_into_rows(entries, entry_cells, width)
        if len(rows) <= most_rows:
            break
    return _first_rows(rows, most_rows, "+{} more", width, palette)


def _trace_entry(trace: Trace, label: str, value: str, palette: Palette) -> Line:
    """Draw one entry: a symbol, the label and the value.

    The symbol is the trace's letter, or `◆` for a trace of points. If there was no room for a label, the
    letter is preferred, since nothing else identifies the trace.
    """
    colour = palette.line(trace.colour)
    is_known_only_by_tag = trace.tag and not label
    symbol = "◆" if trace.as_points and not is_known_only_by_tag else trace.tag
    return [
        Segment(f" {symbol}", palette.ink(colour, bold=True)),
        span(label, palette.quiet),
        span(f" {value}", palette.ink(colour)),
        Segment(" ", palette.plain),
    ]


def _flow_into_rows(entries: list[Line], entry_cells: list[int], width: int) -> list[_Row]:
    """Wrap the entries into rows of `width` cells. An entry that is wider than that gets its own row."""
    rows: list[_Row] = [[]]
    used_cells = 0
    for entry, cells in zip(entries, entry_cells, strict=True):
        if rows[-1] and used_cells + cells > width:
            rows.append([])
            used_cells = 0
        rows[-1].append(entry)
        used_cells += cells
    return rows


def _first_rows(rows: list[_Row], most_rows: int, more_text: str, width: int, palette: Palette) -> list[Line]:
    """Return the first `most_rows` rows. If entries were cut, the last row ends with their count.

    `more_text` is the format string for that count, such as `+{} more`.
    """
    lines = [list(chain.from_iterable(row)) for row in rows[:most_rows]]
    left_out = sum(map(len, rows[most_rows:]))
    if left_out:
        more = [Segment(more_text.format(left_out), palette.quiet)]
        lines[-1] = spread(lines[-1], more, width, palette.plain)
    return lines
