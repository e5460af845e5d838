"""What the user has chosen that outlasts a change of view."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from grpotop.model.terms import Role
from grpotop.tui.marks import Marks


@dataclass(frozen=True)
class Choices:
    """The selection, the steps in view and the charts' switches. A key replaces it with a changed copy."""

    run_filter: str = ""
    run_key: str | None = None
    """The key of the selected run. None selects whichever run is the most relevant."""
    marked: Marks = field(default_factory=dict)
    metric: str | None = None
    metric_role: Role | None = None
    """The role of that metric, by which it is found in a run of another trainer."""
    pins: tuple[str, ...] = ()
    globs: tuple[str, ...] = ()
    """The patterns from the command line that metrics must match in order to be listed."""
    pattern: str = ""
    """The regular expression that was last typed, to be counted in completions."""

    cursor: int | None = None
    """The step whose values are shown. None shows the latest."""
    span: int | None = None
    """How many steps are in view. None is all of them."""
    window_end: int | None = None
    """The last step in view. None follows the newest step."""
    smoothing: str = "auto"
    log: bool = False
    by_time: bool = False
    clip_outliers: bool = False
    normalised: bool = False

    def with_pin_toggled(self, metric: str) -> Choices:
        if metric in self.pins:
            return replace(self, pins=tuple(pin for pin in self.pins if pin != metric))
        return replace(self, pins=(*self.pins, metric))

    def with_new_run_keys(self, new_keys: Mapping[str, str]) -> Choices:
        """Keep the same runs selected and marked, though some of them have been given new keys."""
        run_key = self.run_key
        if run_key is not None:
            run_key = new_keys.get(run_key, run_key)
        marked = {new_keys.get(key, key): slot for key, slot in self.marked.items()}
        return replace(self, run_key=run_key, marked=marked)
