"""A group of logs turned into a `Run`."""

from collections.abc import Sequence
from dataclasses import replace
from statistics import median
from typing import NamedTuple

import numpy as np

from grpotop.analysis.progress import plausible_seconds, recent_gaps
from grpotop.formats.base import Home, Log
from grpotop.formats.formats import SAMPLES
from grpotop.formats.homes import twin_of
from grpotop.formats.reading import COPY_SECONDS, ONLY_A_BAR
from grpotop.interpret.lengths import with_completion_length, without_false_truncation
from grpotop.interpret.roles import CustomRoles, assign_roles
from grpotop.jobs.state import Signs
from grpotop.model.run import Cause, ConsoleFile, Origin, Progress, Roles, Run, State
from grpotop.model.terms import Role, Setting
from grpotop.runs.found_log import FoundLog
from grpotop.runs.merge import merge
from grpotop.trainers import trainer_named
from grpotop.trainers.record import Knob
from grpotop.trainers.settings import positive_setting


def assemble(home: Home, logs: Sequence[FoundLog], custom_roles: CustomRoles) -> tuple[Run, Signs]:
    """A run as its files tell it, and the signs from which its state follows as time passes."""
    # Dumps may be an evaluation's or an earlier launch's, so they speak for a run only if nothing else does.
    logs = [found for found in logs if found.log.format is not SAMPLES] or logs
    merged = merge(logs)
    settings = _settings(logs, merged.current)
    run = Run(
        key=home.identity,
        name=home.path.name,
        path=home.path,
        metrics=merged.metrics,
        roles=assign_roles(merged.metrics, custom_roles),
        settings=settings,
        clock=merged.clock,
        restarts=merged.restarts,
        steps_inferred=merged.steps_inferred,
        sources=tuple(Origin(found.path, found.log.format.name, found.log.last_step) for found in logs),
        checkpoints_only=all(found.log.format.is_checkpoint for found in logs),
        rounded=any(found.log.format.rounded for found in logs),
        read_problems=_read_problems(logs, has_metrics=bool(merged.metrics)),
        replaced_rows=merged.replaced_rows,
        loaded=min(found.reading.loaded for found in logs),
    )
    step = _step(merged.current)
    limit = _step_limit(merged.current, run)
    if limit and (step or 0) > limit + 1:
        limit = None  # Whatever that number limits, it is not this run.
    finished = _is_finished(run, merged.current, step, limit)
    pace = _pace(run, logs, merged.current)
    updated_at = _last_step_time(logs)
    ended = None if finished else _log_with_ending(logs, step)
    signs = Signs(
        finished=finished,
        last_step_known=(step or 0) + _unseen_steps(merged.current) < (limit or 0),
        updated_at=updated_at,
        usual_gap_seconds=pace.usual_gap_seconds,
        longest_gap_seconds=pace.longest_gap_seconds,
        least_launch_seconds=_least_launch_seconds(run, logs, pace.seconds_per_step),
        checkpoints_only=run.checkpoints_only,
        bar_moved_at=max(filter(None, (found.reading.bar_moved_at for found in logs)), default=None),
        ending=ended.log.ending if ended else None,
        ending_at=ended.reading.ended_at if ended else None,
    )
    trainer = signs.ending.trainer if signs.ending else None
    run = with_completion_length(run)
    roles = without_false_truncation(run) if run.metrics else Roles(trainer)
    run = replace(
        run,
        roles=roles,
        progress=Progress(State.QUIET, step, limit, pace.seconds_per_step, updated_at),
        ending=signs.ending,
        consoles=_consoles(logs, ended),
    )
    return run, signs


def _read_problems(logs: Sequence[FoundLog], *, has_metrics: bool) -> tuple[str, ...]:
    problems = [f"{found.path.name}: {text}" for found in logs for text in _problems(found)]
    if not has_metrics:
        moved = (found for found in logs if found.log.format.is_console and found.step)
        problems += [f"{found.path.name}: {ONLY_A_BAR}" for found in moved]
    return tuple(problems)


def _is_finished(run: Run, current: Sequence[Log], step: int | None, limit: int | None) -> bool:
    """Say whether the run has reached its last step, or a log that can be believed says that it is done."""
    # Rows that are only counted cannot be held against a true limit.
    is_only_counted = run.steps_inferred and not any(log.bar for log in current)
    if step is not None and limit and step >= limit and not is_only_counted:
        return True
    may_lie = trainer_named(run.roles.trainer).reports_success_on_crash
    is_near_end = (step or 0) + 1 >= limit if limit else not may_lie
    believable = [log for log in current if is_near_end or not log.format.exits_cleanly_on_crash]
    return any(log.finished and log.last_step == step for log in believable)


def _consoles(logs: Sequence[FoundLog], ended: FoundLog | None) -> tuple[ConsoleFile, ...]:
    """Put the console with the ending first, then originals, those with metrics, and the newest."""

    def order(found: FoundLog) -> tuple[bool, bool, bool, float]:
        return found is not ended, found.is_console_copy, not found.log.metrics, -found.reading.modified_at

    consoles = sorted((found for found in logs if found.log.format.is_console), key=order)
    return tuple(ConsoleFile(found.path, found.log.step_offsets) for found in consoles)


def _last_step_time(logs: Sequence[FoundLog]) -> float | None:
    """Find when the run last advanced.

    A console's file time may be that of a later warning, so it gives way to any other log of the same step.
    """
    dated = [one for one in logs if not one.is_undated_console]
    dated_steps = {one.step for one in dated if one.updated_at and one.step is not None}
    telling = dated + [one for one in logs if one.is_undated_console and one.step not in dated_steps]
    return max(filter(None, (one.updated_at for one in telling)), default=None)


def _least_launch_seconds(run: Run, logs: Sequence[FoundLog], seconds_per_step: float | None) -> float:
    """Allow half of what the steps since the last restart took, if only consoles' times date the run."""
    if not all(one.is_undated_console for one in logs):
        return 0.0
    first_step, last_step = run.extent
    return max(0, last_step - max((first_step, *run.restarts))) * (seconds_per_step or 0) / 2


def _log_with_ending(logs: Sequence[FoundLog], step: int | None) -> FoundLog | None:
    """Of the latest launch. Where several logs tell of it, a cause beats none, and an original a copy."""
    ended = [found for found in logs if found.log.ending and not _was_resumed(found, logs, step)]
    return min(
        ended,
        key=lambda found: (
            found.log.ending and found.log.ending.cause is Cause.UNKNOWN,
            found.is_console_copy,
            -found.reading.modified_at,
        ),
        default=None,
    )


def _was_resumed(ended: FoundLog, logs: Sequence[FoundLog], step: int | None) -> bool:
    """Whether another log went on after this one's ending: to a later step, or at a later time.

    The steps must decide where they can, as copied files all have much the same time.
    """
    twin = next((found for found in logs if found.path == twin_of(ended.path)), None)
    launch = [ended, twin] if twin else [ended]
    known = [
        found.step
        for found in launch
        if found.step is not None and (found.log.bar or not found.log.steps_inferred)
    ]
    reached, ended_at = max(known, default=None), ended.reading.ended_at or ended.reading.modified_at
    for other in logs:
        if other is ended or other.step is None or (other is twin and ended.log.bar):
            continue
        went_further = reached is not None and min(other.step, step or 0) > reached + 1
        if went_further and other.reading.modified_at > ended_at - COPY_SECONDS:
            return True
        # Checkpoints are slow to copy, so their times count only where the steps cannot.
        is_dated = reached is None or not other.log.format.is_checkpoint
        if is_dated and min(other.updated_at or 0, other.reading.modified_at) > ended_at + COPY_SECONDS:
            return True
    return False


def _problems(found: FoundLog) -> tuple[str, ...]:
    return (*found.log.problems, *filter(None, [found.reading.trouble]))


def _settings(logs: Sequence[FoundLog], current: Sequence[Log]) -> dict[str, Setting]:
    settings: dict[str, Setting] = {}
    for log in (*(found.log for found in logs), *reversed(current)):
        settings.update({name: value for name, value in log.settings.items() if value != -1})
    return settings


def _step(current: Sequence[Log]) -> int | None:
    """The furthest that any source has got, unless a fresh bar shows that a relaunch is starting over."""
    freshest = current[0] if current else None
    if freshest and freshest.format.is_console and freshest.bar:
        furthest_row = freshest.last_step if freshest.metrics else max(log.last_step or 0 for log in current)
        if freshest.bar.step < (furthest_row or 0) - 1 and not freshest.steps_inferred:
            return freshest.bar.step
    steps = [log.last_step for log in current] + [log.bar.step for log in current if log.bar]
    return max((step for step in steps if step is not None), default=None)


def _unseen_steps(current: Sequence[Log]) -> int:
    """How far a job may have got since its last row. One that counts from 0 never logs its limit."""
    if not current or any(log.bar for log in current):
        return 0
    steps = max((log.rows for log in current), key=len).steps
    if len(steps) < 2:
        return 0
    interval = int(steps[-1] - steps[-2])
    return interval if steps[0] == 0 else interval - 1


def _step_limit(current: Sequence[Log], run: Run) -> int | None:
    for log in current:
        if limit := log.bar.total if log.bar else positive_setting(log.settings, Knob.STEP_LIMIT):
            return int(limit)
    if limit := positive_setting(run.settings, Knob.STEP_LIMIT):
        return int(limit)
    work_out = trainer_named(run.roles.trainer).step_limit
    return work_out(run.settings) if work_out else None


class _Pace(NamedTuple):
    seconds_per_step: float | None
    usual_gap_seconds: float | None
    """Between arrivals of data."""
    longest_gap_seconds: float = 0.0


def _pace(run: Run, logs: Sequence[FoundLog], current: Sequence[Log]) -> _Pace:
    by_clock, longest_gap = recent_gaps(run.clock, run.restarts)
    by_bar = next((log.bar.seconds_per_step for log in current if log.bar and log.bar.seconds_per_step), None)
    step_times = plausible_seconds(run.series(Role.STEP_TIME)[-20:]).values
    by_metric = median(step_times[step_times > 0].tolist()) if step_times.any() else None
    observed = min(filter(None, (found.reading.usual_gap_seconds for found in logs)), default=None)
    if run.checkpoints_only:
        save_steps = int(positive_setting(run.settings, Knob.SAVE_INTERVAL) or 0)
        by_saves = observed / save_steps if observed and observed > COPY_SECONDS and save_steps else None
        seconds_per_step = by_saves or by_metric
        # A checkpoint's age alone does not show that its job lives. Two of them, at a pace, do.
        return _Pace(seconds_per_step, observed and max(observed, (seconds_per_step or 0) * save_steps))
    seconds_per_step = by_clock or by_bar or by_metric
    recent_rows = max((log.rows for log in current), key=len).steps[-10:] if current else ()
    row_interval = int(np.diff(recent_rows).max()) if len(recent_rows) > 1 else 1
    expected = seconds_per_step * (1 if by_bar else row_interval) if seconds_per_step else 0
    return _Pace(seconds_per_step, max(observed or 0, expected) or None, longest_gap)
