"""What a chart shows, apart from how it is drawn."""

from dataclasses import dataclass

from grpotop.model.run import Severity
from grpotop.model.series import EMPTY, Series


@dataclass(frozen=True)
class Trace:
    label: str
    series: Series
    colour: int
    clock: Series = EMPTY
    """The seconds elapsed at each step, for a time axis."""
    tag: str = ""
    """A letter that ties the line to the legend without colour."""
    as_points: bool = False
    is_raw: bool = False
    """Whether its points are marked and joined as they are, as evaluations should be."""
    band: tuple[Series, Series] | None = None
    """For a mean over seeds, the lowest and the highest of them."""
    zero_means: str = ""
    """Where 0 is not a value, such as the terminated length when nothing terminated."""


@dataclass(frozen=True)
class Level:
    """A horizontal line, such as the length cap."""

    value: float
    label: str
    short_label: str
    always_in_view: bool


@dataclass(frozen=True)
class Chart:
    title: str
    traces: tuple[Trace, ...]
    as_percent: bool = False
    has_lead: bool = True
    """Whether the first trace gets a band of its raw extremes, and its value in the title."""
    has_legend: bool = True
    """Compared runs share one legend, above all their charts."""
    checkpoints: tuple[int, ...] = ()
    level: Level | None = None
    restarts: tuple[int, ...] = ()
    onsets: tuple[tuple[int, Severity], ...] = ()
    """Where findings on this metric begin."""
    marked: tuple[int, int, Severity] | None = None
    """Steps to underline on the x axis."""
    if_all_zero: str = ""
    """What it means if every value is 0."""
    shows_trend: bool = True


@dataclass(frozen=True)
class ChartOptions:
    """How every chart is looked at."""

    first_step: int
    last_step: int
    smoothing: float = 1.0
    log: bool = False
    clip_outliers: bool = False
    by_time: bool = False
    normalised: bool = False
