"""How fast a run's steps come, and when the last one came."""

from collections.abc import Sequence

import numpy as np
from msgspec import Struct

from grpotop.analysis.progress import plausible_seconds, recent_gaps
from grpotop.interpret.launches import COPY_SECONDS
from grpotop.interpret.trainer import positive_run_setting
from grpotop.model.log import Log
from grpotop.model.run import Run
from grpotop.model.series import median
from grpotop.model.terms import Role
from grpotop.runs.found_log import FoundLog
from grpotop.trainers.record import Knob

# The pace is measured over this many recent values, so that it follows a change of speed. Our own choice.
_RECENT_STEP_TIMES = 20
_RECENT_ROWS = 10


class Pace(Struct, frozen=True):
    seconds_per_step: float | None
    usual_gap_seconds: float | None
    """The usual time from one arrival of data to the next."""
    longest_gap_seconds: float = 0.0


def pace_of(run: Run, logs: Sequence[FoundLog], current: Sequence[Log]) -> Pace:
    """Estimate the time that a step takes, and the usual time between arrivals of data.

    The time of a step comes from the rows' times, or else from a progress bar, or else from the trainer's own
    timer metric.
    """
    observed_gap = min(filter(None, (found.reading.usual_gap_seconds for found in logs)), default=None)
    if run.checkpoints_only:
        return _pace_of_checkpoints(run, observed_gap)

    gaps = recent_gaps(run.clock, run.restarts)
    bar_seconds = _seconds_by_bar(current)
    seconds_per_step = gaps.seconds_per_step or bar_seconds or _seconds_by_timer(run)
    if not seconds_per_step:
        return Pace(None, observed_gap, gaps.longest_seconds)
    steps_between_arrivals = 1 if bar_seconds else _logging_interval(current)
    usual_gap = max(observed_gap or 0, seconds_per_step * steps_between_arrivals)
    return Pace(seconds_per_step, usual_gap, gaps.longest_seconds)


def last_step_time(logs: Sequence[FoundLog], step: int | None) -> float | None:
    """Find when a run last advanced. `step` is the step that it is at.

    A file's modification time may be that of a later warning, or of a copy. So a console that has only that
    time is ignored if another log dates the same step, and a checkpoint if another dates a later one.
    """
    dated_steps = {found.step for found in logs if found.updated_at and not found.is_undated_console} - {None}
    times = []
    for found in logs:
        is_old_checkpoint = found.log.format.is_checkpoint and found.step != step and step in dated_steps
        is_dated_better = found.is_undated_console and found.step in dated_steps
        if found.updated_at and not is_old_checkpoint and not is_dated_better:
            times.append(found.updated_at)
    return max(times, default=None)


def _pace_of_checkpoints(run: Run, observed_gap: float | None) -> Pace:
    """Estimate the pace of a run that has only checkpoints. `observed_gap` is the time between two saves."""
    seconds_per_step = _seconds_by_timer(run)
    if observed_gap is None:
        # Without a gap between two saves, there is no way to tell whether the next save is overdue.
        return Pace(seconds_per_step, None)
    steps_between_saves = int(positive_run_setting(run, Knob.SAVE_INTERVAL) or 0)
    if steps_between_saves and observed_gap > COPY_SECONDS:
        seconds_per_step = observed_gap / steps_between_saves
    return Pace(seconds_per_step, max(observed_gap, (seconds_per_step or 0) * steps_between_saves))


def _seconds_by_bar(logs: Sequence[Log]) -> float | None:
    for log in logs:
        if log.bar and log.bar.seconds_per_step:
            return log.bar.seconds_per_step
    return None


def _seconds_by_timer(run: Run) -> float | None:
    """Return the median of the recent step times that the trainer logged, ignoring zeros."""
    step_times = plausible_seconds(run.series(Role.STEP_TIME)[-_RECENT_STEP_TIMES:]).values
    if not step_times.any():
        return None
    return median(step_times[step_times > 0])


def _logging_interval(logs: Sequence[Log]) -> int:
    """Return the most steps between two recent rows of the longest log."""
    if not logs:
        return 1
    recent_steps = max((log.rows for log in logs), key=len).steps[-_RECENT_ROWS:]
    return int(np.diff(recent_steps).max(initial=1))
