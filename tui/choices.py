"""The user's choices that all views share."""

from __future__ import annotations

from collections.abc import Mapping

from msgspec import Struct, field
from msgspec.structs import replace

from grpotop.model.terms import Role
from grpotop.model.x_unit import XUnit
from grpotop.tui.marks import Marks
from grpotop.widgets.chart.spec import Outliers


class Choices(Struct, frozen=True):
    """The selection, the range of steps and the chart options. A change replaces the whole object."""

    run_filter: str = ""
    run_key: str | None = None
    """The key of the selected run. None selects whichever run is the most relevant."""
    shows_hidden_runs: bool = False
    marked: Marks = field(default_factory=dict)
    """The runs that are marked for comparison."""
    metric: str | None = None
    metric_role: Role | None = None
    """The role of `metric`, used to find its equivalent in a run that has no metric of that name."""
    pins: tuple[str, ...] = ()
    """The names of the pinned metrics."""
    globs: tuple[str, ...] = ()
    """The patterns from the command line that metrics must match in order to be listed."""
    unfolds_metrics: bool = False
    """Whether the list of metrics includes the constant ones, and the minimum and maximum lengths."""
    pattern: str = ""
    """The regular expression that the user last typed on the trends page, to count in completions."""

    cursor: int | None = None
    """The step whose values are shown. None shows the latest."""
    span: int | None = None
    """The number of steps in view. None shows all of them."""
    window_end: int | None = None
    """The last step in view. None follows the newest step."""
    smoothing: str = "auto"
    log: bool = False
    """Whether the y axis is logarithmic."""
    x_unit: XUnit = XUnit.STEPS
    outliers: Outliers = Outliers.AUTO
    normalised: bool = False

    def with_pin_toggled(self, metric: str) -> Choices:
        if metric in self.pins:
            return replace(self, pins=tuple(pin for pin in self.pins if pin != metric))
        return replace(self, pins=(*self.pins, metric))

    def with_new_run_keys(self, new_keys: Mapping[str, str]) -> Choices:
        """Update the selection and the marks after run keys have changed. `new_keys` maps old to new."""
        run_key = self.run_key
        if run_key is not None:
            run_key = new_keys.get(run_key, run_key)
        marked = {new_keys.get(key, key): slot for key, slot in self.marked.items()}
        return replace(self, run_key=run_key, marked=marked)
