"""Tells the checkpoints of a run's present launch from those that an earlier launch left in its folder."""

import math
from collections.abc import Mapping

from grpotop.analysis.timing import step_times
from grpotop.discovery.checkpoints.contents import CheckpointContents
from grpotop.interpret.launches import COPY_SECONDS
from grpotop.interpret.vocabulary import NOISY_METRICS
from grpotop.model.run import Run
from grpotop.parsing import EARLIEST_TIMESTAMP, as_number, as_step

# All are our own choice.
_LONGEST_VALIDATION_SECONDS = 4 * 3600  # A checkpoint may be saved that long before its step is logged.
_UNTIMED_FACTOR = 3  # Validation and saving may take up most of a run.
_CLOCK_SKEW_SECONDS = 300  # Between a node and its file server.
_RELATIVE_ROUNDING, _ABSOLUTE_ROUNDING = 2e-3, 1e-3  # A console keeps four digits, or three decimals.


def steps_of_earlier_launches(run: Run, saved: Mapping[int, CheckpointContents]) -> set[int]:
    """Pick out the checkpoints that the run's metrics are not about."""
    stale = set()
    began_after = _earliest_start(run, saved)
    for step, contents in saved.items():
        has_same_history = _has_same_history(run, contents.last_row)
        if has_same_history is None:
            is_foreign = _is_older_than_a_lower_step(step, saved) or contents.saved_at < began_after
        else:
            is_foreign = not has_same_history
        if is_foreign or _was_saved_too_early(run, step, contents.saved_at):
            stale.add(step)
    return stale


def _earliest_start(run: Run, saved: Mapping[int, CheckpointContents]) -> float:
    """Work out from its steps' durations when a run with no times of day can have begun, or else return 0.

    It is reckoned back from the newest checkpoint, whose time a copy treats as it does the others'.
    """
    has_times_of_day = len(run.clock) and run.clock.values[-1] > EARLIEST_TIMESTAMP
    seconds = step_times(run)
    is_one_launch = not run.restarts and len(seconds) and seconds.first_step <= 2
    newest_step = max(saved, key=lambda step: saved[step].saved_at)
    if has_times_of_day or not is_one_launch or newest_step != max(saved):
        return 0.0
    trained_seconds = float(seconds.values.mean()) * seconds.last_step
    return saved[newest_step].saved_at - _UNTIMED_FACTOR * trained_seconds - _LONGEST_VALIDATION_SECONDS


def _has_same_history(run: Run, row: Mapping[str, object]) -> bool | None:
    """Compare a checkpoint's own last row with the run's row at that step. None if that is unknown."""
    step = as_step(row.get("step"))
    if step is None or run.steps_inferred:
        return None
    agreements = []
    for name in NOISY_METRICS:
        saved = as_number(row.get(name))
        logged = run.metrics[name].at(step) if name in run.metrics else None
        if saved is None or logged is None or not (math.isfinite(saved) and math.isfinite(logged)):
            continue
        agreements.append(math.isclose(saved, logged, rel_tol=_RELATIVE_ROUNDING, abs_tol=_ABSOLUTE_ROUNDING))
    return all(agreements) if agreements else None


def _was_saved_too_early(run: Run, step: int, saved_at: float) -> bool:
    """Say whether a checkpoint was on disk before this launch could have reached its step."""
    is_ahead = step > (run.progress.step or 0) + 1
    if is_ahead and not run.steps_inferred and saved_at < (run.progress.updated_at or 0) - COPY_SECONDS:
        return True
    if run.restarts and step >= run.restarts[-1] and not run.steps_inferred:
        relaunched_at = run.clock.at(run.restarts[-1]) or 0
        if step > (run.progress.step or 0) or saved_at < relaunched_at - COPY_SECONDS:
            return True
    earlier_rows = run.clock.before(step - 1)
    began_at = earlier_rows.values[0] if len(earlier_rows) else 0
    if began_at > EARLIEST_TIMESTAMP and saved_at < began_at - _CLOCK_SKEW_SECONDS:
        return True
    logged_at = run.clock.at(step) or 0
    return logged_at > EARLIEST_TIMESTAMP and saved_at < logged_at - _LONGEST_VALIDATION_SECONDS


def _is_older_than_a_lower_step(step: int, saved: Mapping[int, CheckpointContents]) -> bool:
    """One launch saves in order. But times say nothing where a copy has left the last step not the newest."""
    newest_at = max(contents.saved_at for contents in saved.values())
    if saved[max(saved)].saved_at < newest_at:
        return False
    lower_saved_at = max((one.saved_at for other, one in saved.items() if other < step), default=0)
    return saved[step].saved_at < lower_saved_at - COPY_SECONDS
