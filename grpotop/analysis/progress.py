"""How fast a run goes, and when it saves next."""

import numpy as np
from msgspec import Struct

from grpotop.interpret.trainer import positive_run_setting
from grpotop.model.run import Run
from grpotop.model.series import EMPTY, Series, median
from grpotop.trainers.hugging_face import saves_by_steps
from grpotop.trainers.record import Knob

# Every threshold in this module is our own choice.

# The pace is that of this many rows, so that it follows a run that slows down.
_RECENT_ROWS = 50
# A relaunch has shown a pace of its own once it has logged this many rows.
_FEWEST_ROWS_OF_A_LAUNCH = 4
# A gap between rows is capped at this many times the median gap, so that one long pause does not dominate the
# ETA.
_MOST_USUAL_GAPS = 20
# This is almost four months. A larger value in a timer is not a duration, and may be a timestamp.
_LONGEST_SECONDS = 1e7


class RecentGaps(Struct, frozen=True):
    """A run's recent speed, as measured from the timestamps of its rows."""

    seconds_per_step: float | None = None
    longest_seconds: float = 0.0
    """The longest time between two consecutive recent rows."""


def plausible_seconds(timer: Series) -> Series:
    """Keep the values of a timer that can be durations."""
    return timer[(timer.values >= 0) & (timer.values < _LONGEST_SECONDS)]


def recent_gaps(clock: Series, restarts: tuple[int, ...]) -> RecentGaps:
    """Measure the times between a run's recent rows. The wait for a restart does not count."""
    recent = _recent_rows(clock, restarts)
    launch_numbers = np.searchsorted(restarts, recent.steps, "right")
    is_within_a_launch = np.diff(launch_numbers) == 0
    all_gaps = np.diff(recent.values)
    is_usable = is_within_a_launch & (all_gaps >= 0)
    gaps = all_gaps[is_usable]
    if not gaps.any():
        return RecentGaps()

    # Use a capped mean and not the median, because an ETA must include time for evaluation and saving.
    usual_gap = median(gaps[gaps > 0])
    seconds = np.minimum(gaps, _MOST_USUAL_GAPS * usual_gap).sum()
    steps = np.diff(recent.steps)[is_usable].sum()
    return RecentGaps(float(seconds / steps), float(gaps.max()))


def _recent_rows(clock: Series, restarts: tuple[int, ...]) -> Series:
    """Choose the rows from which to measure a run's speed.

    They are the latest rows. Those from before the last restart are left out once enough have followed it.
    """
    recent = clock[-_RECENT_ROWS:]
    if not restarts:
        return recent
    since_restart = recent[recent.steps >= restarts[-1]]
    if len(since_restart) < _FEWEST_ROWS_OF_A_LAUNCH:
        return recent
    return since_restart


def elapsed_seconds(clock: Series) -> Series:
    """Return the seconds since the first row. A gap where a relaunch reset the clock counts as 0."""
    if not len(clock):
        return EMPTY
    gaps = np.maximum(np.diff(clock.values), 0)
    return Series(clock.steps, np.append(0.0, gaps.cumsum()))


def next_checkpoint(run: Run) -> int | None:
    """Work out from a run's settings the step at which it saves its next checkpoint."""
    step = run.progress.step
    max_steps = run.progress.max_steps
    interval = positive_run_setting(run, Knob.SAVE_INTERVAL)
    if step is None or not interval or not saves_by_steps(run.settings):
        return None
    if interval < 1:
        # An interval below 1 is a fraction of the run's total steps.
        interval *= max_steps or 0
    steps_between_saves = max(1, round(interval))
    next_step = (step // steps_between_saves + 1) * steps_between_saves
    if max_steps:
        return min(next_step, max_steps)  # The last step is saved too.
    return next_step
