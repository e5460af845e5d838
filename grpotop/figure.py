"""Draws a figure with matplotlib, which is optional. `export --figure` and the app both describe one here."""

import io
import math
import os
import textwrap
import warnings
from typing import TYPE_CHECKING, Any

import numpy as np
from msgspec import Struct
from platformdirs import user_cache_path

from grpotop.analysis.smoothing import binned, smoothed, smoothing_width, usual_gap
from grpotop.analysis.trend import tame
from grpotop.errors import UsageError
from grpotop.formatting import printable
from grpotop.model.series import EMPTY, Floats, Series
from grpotop.model.x_unit import XUnit

if TYPE_CHECKING:
    from matplotlib.axes import Axes

SUFFIXES = (".png", ".pdf", ".svg")
MOST_PANELS = 24

# Okabe and Ito's colours, which people with colour blindness can tell apart.
# Their yellow is left out, as it is too pale for a line.
_COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#000000")
# Lines differ in their dashes too, so that they can be told apart in grey print and beyond seven of them.
_DASHES: tuple[Any, ...] = ("solid", (0, (5, 1.5)), (0, (1.5, 1.2)), (0, (6, 1.5, 1.5, 1.5)))
_BASELINE_COLOUR = "#999999"
_X_LABELS = {XUnit.STEPS: "Training step", XUnit.TIME: "Hours", XUnit.TOKENS: "Tokens"}
_SECONDS_IN_AN_HOUR = 3600

# These were chosen by eye.
_PANEL_INCHES = (4.4, 3.0)
_LONE_PANEL_INCHES = (7.0, 4.2)
_LEGEND_ROW_INCHES = 0.25
_DOTS_PER_INCH = 200
_MOST_COLUMNS = 3
_MOST_POINTS = 1000
_MOST_LINES_WITH_RAW_VALUES = 3
_LABEL_CHARACTERS = 30
_LEGEND_CHARACTERS_PER_INCH = 11


class FigureLine(Struct, frozen=True):
    label: str
    series: Series
    style: int | None
    """Chooses the colour and the dashes. None is the baseline's style."""
    band: tuple[Series, Series] | None = None
    """If the series is a mean over seeds, their minimum and maximum."""
    clock: Series = EMPTY
    """The seconds or the tokens so far at each step, if the x axis is not in steps."""
    is_raw: bool = False
    """Whether its points are marked and not smoothed, as suits evaluations."""
    restarts: tuple[int, ...] = ()


class FigurePanel(Struct, frozen=True):
    y_label: str
    lines: tuple[FigureLine, ...]
    as_percent: bool = False
    x_unit: XUnit = XUnit.STEPS


class FigureSpec(Struct, frozen=True):
    panels: tuple[FigurePanel, ...]
    legend_title: str = ""
    smoothing: float = 1.0
    log: bool = False


def require_matplotlib() -> None:
    """Load matplotlib, or raise a `UsageError` that says how to install it.

    It gets a settings folder of its own and only its own fonts. Otherwise it would run `fc-list`, and LaTeX
    too if the user's settings asked for that.
    """
    os.environ["MPLCONFIGDIR"] = str(user_cache_path("grpotop") / "matplotlib")
    os.environ["MPL_IGNORE_SYSTEM_FONTS"] = "1"
    try:
        import matplotlib
    except ImportError:
        advice = "run `pip install matplotlib`, or install grpotop as `grpotop[figures]`"
        raise UsageError(f"A figure needs matplotlib, which is optional: {advice}") from None
    matplotlib.rcdefaults()
    # Names come from logs, so a `$` in one is not mathematics.
    matplotlib.rcParams.update({"text.parse_math": False, "font.size": 9, "pdf.fonttype": 42})


def draw_figure(spec: FigureSpec, suffix: str) -> bytes:
    """Draw a figure, and return the contents of a file with one of `SUFFIXES`."""
    if not spec.panels:
        raise UsageError("There is no chart to put in a figure.")
    require_matplotlib()
    from matplotlib.figure import Figure

    panels = spec.panels[:MOST_PANELS]
    columns = min(_MOST_COLUMNS, math.ceil(math.sqrt(len(panels))))
    rows = math.ceil(len(panels) / columns)
    width, height = _LONE_PANEL_INCHES if len(panels) == 1 else _PANEL_INCHES
    labels = list(dict.fromkeys(line.label for panel in panels for line in panel.lines))
    legend_columns = _legend_columns(labels, width * columns)
    legend_inches = _LEGEND_ROW_INCHES * (math.ceil(len(labels) / legend_columns) + 1)
    figure = Figure((width * columns, height * rows + legend_inches), layout="constrained")

    handles: dict[str, Any] = {}
    for index, panel in enumerate(panels):
        handles = _draw_panel(figure.add_subplot(rows, columns, index + 1), panel, spec) | handles
    figure.legend(
        [handles[label] for label in labels if label in handles],
        [printable(label) for label in labels if label in handles],
        title=printable(spec.legend_title) or None,
        loc="outside upper center",
        ncols=legend_columns,
        frameon=False,
    )
    figure.supxlabel(_caption(spec), fontsize="small", color="#555555")

    file = io.BytesIO()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # A name may have letters that the font lacks.
        figure.savefig(file, format=suffix.removeprefix("."), dpi=_DOTS_PER_INCH)
    return file.getvalue()


def _legend_columns(labels: list[str], inches: float) -> int:
    entry_characters = max(map(len, labels)) + 6  # The sample of the line takes some room too.
    return max(1, min(len(labels), int(inches * _LEGEND_CHARACTERS_PER_INCH / entry_characters)))


def _caption(spec: FigureSpec) -> str:
    """Say what the lines and the bands are, since a figure is read without the app."""
    lines = [line for panel in spec.panels for line in panel.lines]
    sentences = []
    if spec.smoothing and not all(line.is_raw for line in lines):
        sentences.append("Lines without markers are smoothed where they are noisy.")
    if any(line.band for line in lines):
        sentences.append("A band runs from the lowest seed to the highest, around their mean.")
    return " ".join(sentences)


def _draw_panel(axes: "Axes", panel: FigurePanel, spec: FigureSpec) -> dict[str, Any]:
    """Draw one chart, and return the legend's sample for each label."""
    from matplotlib.ticker import MaxNLocator, PercentFormatter

    lines = [line for line in panel.lines if len(line.series.finite())]
    smoothing_steps = _smoothing_in_steps(lines, spec.smoothing)
    shows_raw_values = len(lines) <= _MOST_LINES_WITH_RAW_VALUES
    handles = {}
    for line in lines:
        handles[line.label] = _draw_line(axes, line, panel.x_unit, smoothing_steps, shows_raw_values)

    axes.set_xlabel(_X_LABELS[panel.x_unit])
    axes.set_ylabel(textwrap.fill(printable(panel.y_label), _LABEL_CHARACTERS))
    if panel.x_unit is XUnit.STEPS:
        axes.xaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))
    # As in the app, a chart with no value above 0 stays linear.
    if spec.log and any((line.series.values > 0).any() for line in lines):
        axes.set_yscale("log")
    if panel.as_percent:
        axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25, linewidth=0.5)
    return handles


def _draw_line(
    axes: "Axes", line: FigureLine, unit: XUnit, smoothing_steps: float, shows_raw_values: bool
) -> Any:
    """Draw one line with its band or its raw values, and return matplotlib's object for it."""
    colour = _BASELINE_COLOUR if line.style is None else _COLOURS[line.style % len(_COLOURS)]
    dashes = _DASHES[(line.style or 0) % len(_DASHES)]
    layer = 1 if line.style is None else 2

    def x_of(series: Series) -> Floats:
        if unit is XUnit.STEPS:
            return series.steps.astype(float)
        x: Floats = np.interp(series.steps, line.clock.steps, line.clock.values)
        return x / _SECONDS_IN_AN_HOUR if unit is XUnit.TIME else x

    def curve(series: Series) -> Series:
        return _smoothed_curve(series, 0 if line.is_raw else smoothing_steps, line.restarts)

    if line.band:
        lowest, highest = map(curve, line.band)
        axes.fill_between(x_of(lowest), lowest.values, highest.values, color=colour, alpha=0.18, linewidth=0)
    elif shows_raw_values and not line.is_raw and line.style is not None:
        raw = line.series
        axes.plot(x_of(raw), tame(raw.values), color=colour, alpha=0.22, linewidth=0.6, rasterized=True)
    mean = curve(line.series)
    marker = "o" if line.is_raw or len(mean) == 1 else None
    [drawn] = axes.plot(
        x_of(mean), mean.values, color=colour, linestyle=dashes, marker=marker, markersize=3, zorder=layer + 1
    )
    return drawn


def _smoothing_in_steps(lines: list[FigureLine], strength: float) -> float:
    """Choose one width of smoothing for all of a chart's lines: the widest that any of them needs."""
    widths = [0.0]
    for line in lines:
        series = _reduced(line.series)
        heights = (series.values - series.values.min()) / (np.ptp(series.values) or 1.0)
        if not line.is_raw:
            widths.append(smoothing_width(heights, strength) * usual_gap(series.steps))
    return max(widths)


def _smoothed_curve(series: Series, smoothing_steps: float, restarts: tuple[int, ...]) -> Series:
    series = _reduced(series)
    if not len(series):
        return series
    width = smoothing_steps / usual_gap(series.steps)
    x = (series.steps - series.first_step).astype(float)
    return Series(series.steps, smoothed(x, series.values, width, series.steps.searchsorted(restarts)))


def _reduced(series: Series) -> Series:
    """Average a series' finite values down to as many points as a figure can show."""
    series = series.finite()
    if len(series) <= _MOST_POINTS:
        return Series(series.steps, tame(series.values))
    edges = np.linspace(0, len(series), _MOST_POINTS + 1).astype(np.int64)
    middles = (edges[:-1] + edges[1:]) // 2
    return Series(series.steps[middles], binned(edges, tame(series.values)).mean)
