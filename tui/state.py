"""Everything that the user has chosen. New data never changes it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum, auto

from grpotop.model import Role


class View(Enum):
    OVERVIEW = 1
    REWARDS = 2
    LENGTHS = 3
    POLICY = 4
    METRIC = 5
    SAMPLES = 6
    HEALTH = 7
    RUNS = 8

    @property
    def has_charts(self) -> bool:
        return self.value <= View.METRIC.value


class Pane(Enum):
    """What has the focus. The values are the widgets' ids."""

    METRICS = "metrics"
    RUNS = "runs"
    CHARTS = "charts"
    ITEMS = "items"
    DETAIL = "detail"


class Asking(Enum):
    FILTER = auto()
    STEP = auto()


class SampleOrder(Enum):
    BY_PROMPT = "by prompt"
    BEST = "best first"
    WORST = "worst first"


@dataclass(frozen=True)
class ViewState:
    view: View = View.OVERVIEW
    came_from: View = View.OVERVIEW
    focus: Pane = Pane.METRICS
    sidebar: bool | None = None
    """None leaves it to the size of the terminal."""
    full_screen: bool = False
    help: bool = False
    theme: str = "dark"

    run_key: str | None = None
    marked: Mapping[str, int] = field(default_factory=dict)
    """The runs to compare, and the colour that each keeps."""
    metric: str | None = None
    metric_role: Role | None = None
    """Finds the same metric in a run of another trainer."""
    pins: tuple[str, ...] = ()
    globs: tuple[str, ...] = ()
    panel: int = 0
    item: str | None = None
    """The highlighted sample or finding."""

    cursor: int | None = None
    span: int | None = None
    """How many steps are in view. None is all of them."""
    window_end: int | None = None
    """None follows the newest step."""
    smoothing: str = "auto"
    log: bool = False
    by_time: bool = False
    clip_outliers: bool = False
    normalised: bool = False

    sample_order: SampleOrder = SampleOrder.BY_PROMPT
    sort_column: int = 0
    sort_reversed: bool = False

    filters: Mapping[Pane | View, str] = field(default_factory=dict)
    asking: Asking | None = None
    typed: str = ""

    @property
    def filter_target(self) -> Pane | View:
        if self.focus is Pane.RUNS or self.view is View.RUNS:
            return Pane.RUNS
        return Pane.METRICS if self.view.has_charts else self.view
