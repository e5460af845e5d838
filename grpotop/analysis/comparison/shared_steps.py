"""Chooses the steps over which runs are compared, and measures a run over them."""

from collections.abc import Mapping
from statistics import median_high, median_low

import numpy as np
from msgspec import Struct

from grpotop.analysis.trend import tame, tenth
from grpotop.model.run import Run, State
from grpotop.model.series import Series

# A few short runs must not cut down the steps of all the others, so such runs are left out. Each of these
# limits is our own choice.

# A run that is neither live nor finished counts as stopped if its last step is below this share of the median
# run's.
_LEAST_SHARE_OF_MEDIAN_IF_SILENT = 0.8
# Any run, even a finished one, is left out if its last step is below this share of the median run's.
_LEAST_SHARE_OF_MEDIAN = 0.5
# An unfinished run is left out if its last step is below this share of the lower quartile of last steps.
_LEAST_SHARE_OF_QUARTILE = 0.9


class SharedSteps(Struct, frozen=True):
    """The steps over which runs are compared. Both ends count."""

    first: int
    last: int

    @property
    def text(self) -> str:
        if self.first == self.last:
            return f"at step {self.last}"
        return f"over steps {self.first}-{self.last}"

    def are_reached_by(self, series: Series) -> bool:
        """Tell whether a series' range of steps includes the last of these steps."""
        return len(series) > 0 and series.first_step <= self.last <= series.last_step

    def mean_of(self, series: Series) -> float | None:
        """Average a series' finite values over these steps. If it has no row among them, interpolate.

        Return None if most are not finite, since the few from before a NaN would flatter a ruined run.
        """
        if not self.are_reached_by(series):
            return None
        values = series.between(self.first, self.last).values
        if not len(values):
            middle = (self.first + self.last) / 2
            values = np.interp([middle], series.steps, series.values)
        finite_values = values[np.isfinite(values)]
        if 2 * len(finite_values) < len(values):
            return None
        return float(tame(finite_values).mean())


def shared_steps(last_steps: Mapping[Run, int]) -> SharedSteps:
    """Choose the last tenth of the steps that the runs share, given how far each has got."""
    last = _last_shared_step(last_steps)
    return SharedSteps(last - tenth(last) + 1, last)


def _last_shared_step(last_steps: Mapping[Run, int]) -> int:
    """Find the last step that all the runs have reached, ignoring those that stopped early or lag far."""
    if not last_steps:
        return 0
    last_steps = _without_stopped_runs(last_steps)
    least_step = _LEAST_SHARE_OF_MEDIAN * median_high(last_steps.values())
    last_steps = {run: step for run, step in last_steps.items() if step >= least_step}

    lower_quartile = sorted(last_steps.values())[len(last_steps) // 4]
    steps_that_count = []
    for run, step in last_steps.items():
        if run.progress.state is State.FINISHED or step >= _LEAST_SHARE_OF_QUARTILE * lower_quartile:
            steps_that_count.append(step)
    return min(steps_that_count)


def _without_stopped_runs(last_steps: Mapping[Run, int]) -> Mapping[Run, int]:
    """Leave out the runs that stopped short, unless most of them did."""
    median_step = median_low(last_steps.values())
    others = {run: step for run, step in last_steps.items() if not _stopped_short(run, step, median_step)}
    if len(others) < len(last_steps) / 2:
        return last_steps
    return others


def _stopped_short(run: Run, last_step: int, median_step: int) -> bool:
    """Tell whether a run died, or went silent before its own last step or well before the median run's."""
    if run.ending is not None:
        return True
    if run.progress.state in (State.LIVE, State.FINISHED):
        return False
    fraction_done = run.progress.fraction
    if fraction_done and fraction_done < 1:
        return True
    return last_step < _LEAST_SHARE_OF_MEDIAN_IF_SILENT * median_step
