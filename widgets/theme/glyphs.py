"""Symbols that carry meaning without colour, and small drawings such as sparklines and meters."""

from itertools import pairwise
from string import ascii_lowercase

import numpy as np
from rich.segment import Segment

from grpotop.formatting import number, percent
from grpotop.memo import remembered
from grpotop.model.finding import Severity
from grpotop.model.run import Run, State
from grpotop.model.series import Floats, Series
from grpotop.widgets.cells import Line
from grpotop.widgets.chart.axes import FLAT_SHARE, LARGEST
from grpotop.widgets.theme.palette import Palette

STATE = {
    State.LIVE: "●",
    State.STALLED: "◐",
    State.QUEUED: "◌",
    State.DIED: "✗",
    State.FINISHED: "✓",
    State.ENDED: "■",
    State.QUIET: "○",
}
SEVERITY = {Severity.NOTE: "•", Severity.WARNING: "▲", Severity.CRITICAL: "‼"}
NO_VALUE = "–"
TAGS = ascii_lowercase

_PERCENT_DIGITS = 4
_BLOCKS = " ▁▂▃▄▅▆▇█"  # The index is the number of eighths of a cell that are filled.
_EIGHTHS_PER_ROW = 8


def tag(slot: int) -> str:
    """Return the letter that names a compared run, or a line, without the help of colour."""
    return TAGS[slot % len(TAGS)]


def value_text(value: float | None, *, as_percent: bool = False, missing: str = NO_VALUE) -> str:
    """Write a metric's value, or `missing` if it has none."""
    if value is None:
        return missing
    if as_percent:
        return percent(value, _PERCENT_DIGITS)
    return number(value)


def sparkline(series: Series, width: int) -> str:
    """Draw a series as one row of bars."""
    return tall_sparkline(series, width, 1)[0]


@remembered
def share_sparkline(shares: Series, width: int) -> str:
    """Draw shares as one row of bars, on a fixed scale from 0 to 1."""
    if not len(shares) or width < 1:
        return " " * width
    *bars, _, _ = _bar_eighths([*_column_means(shares.values, width), 0, 1], rows=1)
    return "".join(_BLOCKS[bar] for bar in bars)


@remembered
def tall_sparkline(series: Series, width: int, rows: int) -> list[str]:
    """Draw a series as bars that are several rows high, and return the rows from the top down."""
    finite = series.finite().values
    if not len(finite) or width < 1:
        filler = "×" if len(series) else " "
        return [filler * width] * rows
    bars = _bar_eighths(_column_means(finite, width), rows)
    lines = []
    for row in reversed(range(rows)):
        eighths_below = row * _EIGHTHS_PER_ROW
        blocks = [_BLOCKS[min(_EIGHTHS_PER_ROW, max(0, bar - eighths_below))] for bar in bars]
        lines.append("".join(blocks))
    return lines


def _column_means(values: Floats, width: int) -> list[float]:
    """Split the values into `width` equal parts, and return the mean of each.

    If there are fewer values than columns, each value fills several columns.
    """
    starts = np.arange(width) * len(values) // width
    with np.errstate(all="ignore"):
        totals = np.add.reduceat(values, starts).tolist()
    means = []
    for total, (start, end) in zip(totals, pairwise([*starts.tolist(), len(values)]), strict=True):
        mean = total / max(1, end - start)
        means.append(max(-LARGEST, min(LARGEST, mean)))
    return means


def _bar_eighths(means: list[float], rows: int) -> list[int]:
    """Return the height of each bar in eighths of a cell, scaled so that the lowest bar is one eighth.

    A constant series gets bars of half a cell, or of one eighth if it is 0.
    """
    low = min(means)
    spread = max(means) - low
    if spread <= FLAT_SHARE * abs(low):
        flat_eighths = _EIGHTHS_PER_ROW // 2 if low else 1
        return [flat_eighths] * len(means)
    # The tallest bar stops short of the top, so that the sparklines of neighbouring rows do not touch.
    tallest = (_EIGHTHS_PER_ROW - 1) * rows
    # Adding 1.5 lifts the lowest bar to one eighth, and rounds to the nearest.
    return [int(1.5 + (mean - low) / spread * (tallest - 1)) for mean in means]


def meter(fraction: float, width: int, colour: str, palette: Palette) -> Line:
    """Draw a horizontal bar that is filled to `fraction`."""
    filled = round(min(1.0, max(0.0, fraction)) * width)
    return [
        Segment("━" * filled, palette.ink(colour)),
        Segment("─" * (width - filled), palette.ink(palette.border)),
    ]


def state_mark(run: Run, palette: Palette, *, with_word: bool = False) -> Segment:
    """Draw the symbol of a run's state, in that state's colour."""
    state = run.progress.state
    text = STATE[state]
    if with_word:
        text += f" {state.value}"
    return Segment(text, palette.ink(palette.of_state(state)))


def badge(run: Run, palette: Palette) -> Segment:
    """Draw the symbol and the count of a run's most severe alarms, as in `‼2`, or `?` if it is unassessed."""
    alarms = run.health.alarms
    if not alarms:
        return Segment("?" if is_unassessed(run) else "", palette.quiet)
    worst = alarms[0].severity
    worst_count = sum(alarm.severity is worst for alarm in alarms)
    return Segment(f"{SEVERITY[worst]}{worst_count}", palette.ink(palette.of_severity(worst)))


def is_unassessed(run: Run) -> bool:
    """Return whether the health checks have run, but could not assess the run."""
    return run.health.is_checked and bool(run.health.unassessed)
