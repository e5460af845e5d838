"""Picks out the checkpoints that a run's metrics are not about.

`discovery.launch_files` judges them by the run's launches, as it does dumps. But a launch whose log was
overwritten is not among those, and shows only in the checkpoints that it left: in their own history, or in
when they were saved.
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

# All are our own choice.
_LONGEST_VALIDATION_SECONDS = 4 * 3600  # A checkpoint may be saved that long before its step is logged.
_UNTIMED_FACTOR = 3  # Validation and saving may take up most of a run.
_LATEST_FIRST_TIMED_STEP = 2  # A timer that starts later has not covered the whole run.
# A console keeps four digits, or three decimals.
_RELATIVE_ROUNDING = 2e-3
_ABSOLUTE_ROUNDING = 1e-3


def stale_steps(run: Run, saved: Mapping[int, CheckpointContents]) -> set[int]:
    """Pick out the steps of those checkpoints in one folder that an abandoned launch saved."""
    saved_at = {step: contents.saved_at for step, contents in saved.items()}
    stale = left_over_steps(run, saved_at)
    too_old = _older_than_a_lower_step(saved_at) | _older_than_the_run(run, saved_at)
    for step, contents in saved.items():
        agreements = _agreements_with_log(run, contents.last_row)
        # A checkpoint's own history, where it has one, is surer than how its time compares with others'.
        is_foreign = not all(agreements) if agreements else step in too_old
        if is_foreign or _was_saved_before_its_step(run, Write(step, contents.saved_at)):
            stale.add(step)
    return stale


def _agreements_with_log(run: Run, row: Mapping[str, object]) -> list[bool]:
    """Compare a checkpoint's own last row with the run's row at that step, for each metric that both have."""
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


def _are_dated_by_saving(saved_at: Mapping[int, float]) -> bool:
    """Tell whether the last step is also the newest. If not, the times may be those of a copy."""
    return saved_at[max(saved_at)] == max(saved_at.values())


def _older_than_a_lower_step(saved_at: Mapping[int, float]) -> set[int]:
    """Pick out the checkpoints that break the order in which one launch saves."""
    if not _are_dated_by_saving(saved_at):
        return set()
    out_of_order = set()
    newest_so_far = 0.0
    for step, moment in sorted(saved_at.items()):
        if moment < newest_so_far - COPY_SECONDS:
            out_of_order.add(step)
        newest_so_far = max(newest_so_far, moment)
    return out_of_order


def _older_than_the_run(run: Run, saved_at: Mapping[int, float]) -> set[int]:
    """Pick out the checkpoints that are older than a run with no times of day can be, going by its timer.

    Its age is reckoned back from the newest checkpoint, whose time a copy treats as it does the others'.
    """
    has_times_of_day = (run.clock.at(None) or 0) > EARLIEST_TIMESTAMP
    if has_times_of_day or run.restarts or not _are_dated_by_saving(saved_at):
        return set()
    seconds = step_times(run)
    if not len(seconds) or seconds.first_step > _LATEST_FIRST_TIMED_STEP:
        return set()
    trained_seconds = float(seconds.values.mean()) * seconds.last_step
    longest_run_seconds = _UNTIMED_FACTOR * trained_seconds + _LONGEST_VALIDATION_SECONDS
    earliest_start = max(saved_at.values()) - longest_run_seconds
    return {step for step, moment in saved_at.items() if moment < earliest_start}
