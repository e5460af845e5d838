"""The symbols that stand beside colour, and small drawings made of characters."""

from itertools import pairwise

import numpy as np
from rich.segment import Segment

from grpotop.formatting import number, percent
from grpotop.memo import remembered
from grpotop.model.run import Run, Severity, State
from grpotop.model.series import Series
from grpotop.widgets.cells import Line
from grpotop.widgets.chart.axes import LARGEST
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
NOT_LOGGED = "not logged"
_BLOCKS = " ▁▂▃▄▅▆▇█"


def tag(slot: int) -> str:
    return chr(ord("a") + slot % 26)


def value_text(value: float | None, *, as_percent: bool = False, missing: str = "–") -> str:
    return missing if value is None else percent(value, 4) if as_percent else number(value)


def sparkline(series: Series, width: int) -> str:
    return tall_sparkline(series, width, 1)[0]


@remembered
def tall_sparkline(series: Series, width: int, rows: int) -> list[str]:
    """Bars, the top row first. They stop short of the top, so that neighbours do not run together."""
    finite = series.finite().values
    if not len(finite) or width < 1:
        return [("×" if len(series) else " ") * width] * rows
    starts = np.arange(width) * len(finite) // width
    with np.errstate(all="ignore"):
        sums = np.add.reduceat(finite, starts).tolist()
    counts = (max(1, end - start) for start, end in pairwise([*starts.tolist(), len(finite)]))
    means = [max(-LARGEST, min(LARGEST, total / count)) for total, count in zip(sums, counts, strict=True)]
    low, spread = min(means), max(means) - min(means)
    if spread <= 1e-6 * abs(low):
        eighths = [4 if low else 1] * width
    else:
        eighths = [int(1.5 + (mean - low) / spread * (7 * rows - 1)) for mean in means]
    return ["".join(_BLOCKS[min(8, max(0, level - 8 * row))] for level in eighths) for row in range(rows)][
        ::-1
    ]


def meter(fraction: float, width: int, colour: str, palette: Palette) -> Line:
    filled = round(min(1.0, max(0.0, fraction)) * width)
    return [
        Segment("━" * filled, palette.ink(colour)),
        Segment("─" * (width - filled), palette.ink(palette.border)),
    ]


def state_mark(run: Run, palette: Palette, *, with_word: bool = False) -> Segment:
    state = run.progress.state
    return Segment(
        STATE[state] + (f" {state.value}" if with_word else ""), palette.ink(palette.of_state(state))
    )


def badge(run: Run, palette: Palette) -> Segment:
    """The worst severity among a run's alarms, and how many are that severe. `?` if it was not assessed."""
    alarms = run.health.alarms
    if not alarms:
        return Segment("?" if run.health.is_checked and run.health.unassessed else "", palette.quiet)
    return Segment(
        f"{SEVERITY[alarms[0].severity]}{sum(one.severity is alarms[0].severity for one in alarms)}",
        palette.ink(palette.of_severity(alarms[0].severity)),
    )
