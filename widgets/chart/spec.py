"""The description of a chart: what it shows, apart from how it is drawn."""

from enum import Enum

from msgspec import Struct

from grpotop.model.finding import Severity
from grpotop.model.series import EMPTY, Series
from grpotop.model.x_unit import XUnit


class Trace(Struct, frozen=True):
    """One series of a chart."""

    label: str
    series: Series
    colour: int
    """An index into the palette's line colours."""
    clock: Series = EMPTY
    """The seconds or the tokens so far at each step, for an axis that is not in steps."""
    tag: str = ""
    """A letter that identifies the line in the legend, for when colours cannot be told apart."""
    restarts: tuple[int, ...] = ()
    """The steps at which its run was launched again. The line is not smoothed across them."""
    as_points: bool = False
    is_raw: bool = False
    """Whether the points are marked and connected without smoothing, as suits evaluations."""
    band: tuple[Series, Series] | None = None
    """If the series is a mean over seeds, the minimum and the maximum over those seeds."""
    is_selected: bool = False
    """Whether it is the selected run's line, among those of compared runs."""
    zero_means: str = ""
    """If 0 means that there is no value, the text to show for it.

    For example, the length of terminated completions is logged as 0 when none terminated.
    """


class Level(Struct, frozen=True):
    """A horizontal line, such as the length cap."""

    value: float
    label: str
    short_label: str
    always_in_view: bool
    """Whether the y axis is extended to include the level."""


class Chart(Struct, frozen=True):
    """A title, some traces, and the steps and levels that are marked among them."""

    title: str
    traces: tuple[Trace, ...]
    baseline: Trace | None = None
    """The same metric in the baseline run. It is drawn dimly behind the traces."""
    as_percent: bool = False
    has_lead: bool = True
    """Whether the first trace is the lead: it gets a band of its raw extremes, and its value in the title."""
    has_legend: bool = True
    """Whether it has a legend of its own. Compared runs share one, above all their charts."""
    checkpoints: tuple[int, ...] = ()
    level: Level | None = None
    restarts: tuple[int, ...] = ()
    onsets: tuple[tuple[int, Severity], ...] = ()
    """The step at which each finding on this metric begins, and its severity."""
    marked: tuple[int, int, Severity] | None = None
    """The first and last step to underline on the x axis, and the severity that gives the colour."""
    corner_note: str = ""
    """A remark for the top right corner."""
    if_all_zero: str = ""
    """The explanation to show if every value is 0."""
    shows_trend: bool = True
    is_stacked: bool = False
    """Whether it is one of a stack. Their steps line up, and a line through them all marks each onset."""


class Outliers(Enum):
    """Which values are left off the y scale. The values are the footer's words."""

    AUTO = "auto"
    """Only brief spikes that would flatten the rest."""
    CLIPPED = "clipped"
    SHOWN = "all shown"


class ChartOptions(Struct, frozen=True):
    """The range of steps in view and the user's display options, which apply to every chart."""

    first_step: int
    last_step: int
    smoothing: float = 1.0
    log: bool = False
    outliers: Outliers = Outliers.AUTO
    x_unit: XUnit = XUnit.STEPS
    normalised: bool = False
