"""What the user has chosen that outlasts a change of view."""

from dataclasses import dataclass, field

from grpotop.model.terms import Role
from grpotop.tui.marks import Marks


@dataclass(frozen=True)
class Choices:
    run_filter: str = ""
    run_key: str | None = None
    marked: Marks = field(default_factory=dict)
    metric: str | None = None
    metric_role: Role | None = None
    """Finds the same metric in a run of another trainer."""
    pins: tuple[str, ...] = ()
    globs: tuple[str, ...] = ()
    pattern: str = ""
    """The regular expression that was last typed, to be counted in completions."""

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
