"""One start of a training job. A run that was resumed or started again has several."""

from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct, field

from grpotop.model.ending import Ending
from grpotop.model.terms import Settings


class Launch(Struct, frozen=True):
    first_step: int = 0
    """From this step on, its rows replace those of the launches before it."""
    last_step: int = 0
    """The highest step that this launch reached, which may be past the first step of the next launch."""
    settings: Settings = field(default_factory=dict)
    ending: Ending | None = None
    """Why the launch stopped, if its console is still on disk and shows that."""
    has_rows: bool = True
    """False if a console shows that the launch began, but it has logged no step."""
    started_at: float | None = None
    """The time of day of its first row, if rows have one."""
    output_folder: Path | None = None
    """Where it saved its files, if a log shows that. Some trainers make a folder for each launch."""


def restart_steps(launches: Sequence[Launch]) -> tuple[int, ...]:
    """List the steps at which a later launch took over, in ascending order."""
    return tuple(launch.first_step for launch in launches[1:] if launch.has_rows)
