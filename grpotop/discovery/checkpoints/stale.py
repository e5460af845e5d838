"""Detects stale checkpoints: those saved by a launch other than the one that the run's metrics come from.

`discovery.launch_files` detects them from the run's known launches, as it does for dumps. A launch whose log
was overwritten is not known, so this module also looks at each checkpoint's own last row and at the time when
it was saved.
"""

import math
from collections.abc import Mapping

from grpotop.analysis.timing import step_times
from grpotop.discovery.checkpoints.contents import CheckpointContents
from grpotop.discovery.launch_files import left_over_steps
from grpotop.interpret.launches import COPY_SECONDS, Write
from grpotop.interpret.vocabulary import NOISY_METRICS
from grpotop.model.run import Run
from grpotop.parsing import EARLIEST_TIMESTAMP, as_number, as_step

# The values of the thresholds below are our own choice.

# A checkpoint may be saved before a validation, and its step logged only afterwards, up to this much later.
_LONGEST_VALIDATION_SECONDS = 4 * 3600
# Step timers leave out validation and saving, so a run may last this many times the sum of its step times.
_MAX_WALL_TO_TRAINING_TIME = 3
# If the step timer begins after this step, it does not cover the whole run.
_LATEST_FIRST_TIMED_STEP = 2
# The tolerance for comparing values, since a console rounds to four digits or to three decimals.
_RELATIVE_ROUNDING = 2e-3
_ABSOLUTE_ROUNDING = 1e-3


def stale_steps(run: Run, saved: Mapping[int, CheckpointContents]) -> set[int]:
    """Pick out the steps of those checkpoints in one folder that an abandoned launch saved."""
    saved_at = {step: contents.saved_at for step, contents in saved.items()}
    stale = left_over_steps(run, saved_at)
    too_old = _older_than_a_lower_step(saved_at) | _older_than_the_run(run, saved_at)
    for step, contents in saved.items():
        agreements = _agreements_with_log(run, contents.last_row)
        differs_from_log = not all(agreements)
        # Comparing logged values is more reliable than comparing checkpoints' times, so that is a fallback.
        is_too_old = not agreements and step in too_old
        if differs_from_log or is_too_old or _was_saved_before_its_step(run, Write(step, contents.saved_at)):
            stale.add(step)
    return stale


def _agreements_with_log(run: Run, row: Mapping[str, object]) -> list[bool]:
    """Compare a checkpoint's last row with the run's log at the same step.

    Return one entry for each metric that both have, which is True if the two values match.
    """
    step = as_step(row.get("step"))
    if step is None or run.steps_inferred:
        return []
    agreements = []
    for name in NOISY_METRICS:
        if name not in run.metrics:
            continue
        saved = as_number(row.get(name))
        logged = run.metrics[name].at(step)
        if saved is None or logged is None:
            continue
        if math.isfinite(saved) and math.isfinite(logged):
            is_close = math.isclose(saved, logged, rel_tol=_RELATIVE_ROUNDING, abs_tol=_ABSOLUTE_ROUNDING)
            agreements.append(is_close)
    return agreements


def _was_saved_before_its_step(run: Run, save: Write) -> bool:
    """Tell whether a checkpoint was on disk before the log can have reached its step."""
    next_step = (run.progress.step or 0) + 1
    if not run.steps_inferred and save.is_left_over(Write(next_step, run.progress.updated_at or 0)):
        return True
    logged_at = run.clock.at(save.step) or 0
    return logged_at > EARLIEST_TIMESTAMP and save.written_at < logged_at - _LONGEST_VALIDATION_SECONDS


def _have_original_times(saved_at: Mapping[int, float]) -> bool:
    """Tell whether the highest step is also the newest checkpoint. If not, copying may have reset times."""
    return saved_at[max(saved_at)] == max(saved_at.values())


def _older_than_a_lower_step(saved_at: Mapping[int, float]) -> set[int]:
    """Find the checkpoints that are older than one with a lower step. A single launch saves in order."""
    if not _have_original_times(saved_at):
        return set()
    out_of_order = set()
    newest_so_far = 0.0
    for step, timestamp in sorted(saved_at.items()):
        if timestamp < newest_so_far - COPY_SECONDS:
            out_of_order.add(step)
        newest_so_far = max(newest_so_far, timestamp)
    return out_of_order


def _older_than_the_run(run: Run, saved_at: Mapping[int, float]) -> set[int]:
    """Find the checkpoints that predate the run, for a log that has step durations but no timestamps.

    The earliest possible start is the newest checkpoint's time minus a generous estimate of the run's
    duration. Only checkpoint times are compared with each other, so copying the run does not mislead this.
    """
    has_times_of_day = (run.clock.latest or 0) > EARLIEST_TIMESTAMP
    if has_times_of_day or run.restarts or not _have_original_times(saved_at):
        return set()
    seconds = step_times(run)
    if not len(seconds) or seconds.first_step > _LATEST_FIRST_TIMED_STEP:
        return set()
    trained_seconds = float(seconds.values.mean()) * seconds.last_step
    longest_run_seconds = _MAX_WALL_TO_TRAINING_TIME * trained_seconds + _LONGEST_VALIDATION_SECONDS
    earliest_start = max(saved_at.values()) - longest_run_seconds
    return {step for step, timestamp in saved_at.items() if timestamp < earliest_start}
