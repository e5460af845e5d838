"""A group of logs turned into a `Run`."""

from collections.abc import Sequence
from dataclasses import replace
from statistics import median

import numpy as np

from grpotop.analysis.progress import Signs, recent_gaps
from grpotop.analysis.roles import CustomRoles, assign_roles
from grpotop.model import Format, Origin, Progress, Role, Run, State
from grpotop.readers.base import Log
from grpotop.runs.checkpoints import COPY_SECONDS
from grpotop.runs.merge import merge
from grpotop.runs.parts import Home, Part
from grpotop.settings import Setting, Settings, positive_number

_STEP_LIMITS = ("max_steps", "trainer.total_training_steps")


def assemble(home: Home, parts: Sequence[Part], custom_roles: CustomRoles) -> tuple[Run, Signs]:
    """A run as its files tell it, and the signs from which its state follows as time passes."""
    merged = merge(parts)
    problems = [f"{part.path.name}: {text}" for part in parts for text in _problems(part)]
    settings = _settings(parts, merged.current)
    run = Run(
        key=home.identity,
        name=home.path.name,
        path=home.path,
        metrics=merged.metrics,
        roles=assign_roles(tuple(merged.metrics), custom_roles),
        settings=settings,
        clock=merged.clock,
        restarts=merged.restarts,
        steps_inferred=merged.steps_inferred,
        sources=tuple(Origin(part.path, part.log.format, part.log.last_step) for part in parts),
        read_problems=tuple(problems),
        replaced_rows=merged.replaced_rows,
        loaded=min(part.reading.loaded for part in parts),
    )
    step = _step(merged.current)
    limit = _step_limit(merged.current, settings)
    if limit and (step or 0) > limit + 1:
        limit = None  # Whatever that number limits, it is not this run.
    # Rows that are only counted cannot be held against a true limit.
    counted = run.steps_inferred and not any(log.bar for log in merged.current)
    # verl tells W&B that all went well even when it crashes.
    ends = [
        log for log in merged.current if log.format is not Format.WANDB or (step or 0) + 1 >= (limit or 0)
    ]
    finished = any(log.finished and log.last_step == step for log in ends)
    finished |= bool(step is not None and limit and step >= limit and not counted)
    seconds_per_step, usual_gap, longest_gap = _pace(run, parts, merged.current)
    updated_at = max(filter(None, (part.reading.updated_at(part.log) for part in parts)), default=None)
    signs = Signs(finished, bool(limit), updated_at, usual_gap, longest_gap, run.checkpoints_only)
    return replace(run, progress=Progress(State.QUIET, step, limit, seconds_per_step, updated_at)), signs


def _problems(part: Part) -> tuple[str, ...]:
    return (*part.log.problems, *filter(None, [part.reading.trouble]))


def _settings(parts: Sequence[Part], current: Sequence[Log]) -> dict[str, Setting]:
    settings: dict[str, Setting] = {}
    for log in (*(part.log for part in parts), *reversed(current)):
        settings.update({name: value for name, value in log.settings.items() if value != -1})
    return settings


def _step(current: Sequence[Log]) -> int | None:
    """The furthest that any source has got, unless a fresh bar shows that a relaunch is starting over."""
    freshest = current[0] if current else None
    if freshest and freshest.format is Format.CONSOLE and freshest.bar:
        furthest_row = freshest.last_step if freshest.metrics else max(log.last_step or 0 for log in current)
        if freshest.bar.step < (furthest_row or 0) - 1 and not freshest.steps_inferred:
            return freshest.bar.step
    steps = [log.last_step for log in current] + [log.bar.step for log in current if log.bar]
    return max((step for step in steps if step is not None), default=None)


def _step_limit(current: Sequence[Log], settings: Settings) -> int | None:
    for log in current:
        if limit := log.bar.total if log.bar else positive_number(log.settings, *_STEP_LIMITS):
            return int(limit)
    return int(positive_number(settings, *_STEP_LIMITS) or 0) or None


def _pace(
    run: Run, parts: Sequence[Part], current: Sequence[Log]
) -> tuple[float | None, float | None, float]:
    """Seconds per step, the usual seconds between arrivals of data, and the longest of late."""
    by_clock, longest_gap = recent_gaps(run.clock, run.restarts)
    by_bar = next((log.bar.seconds_per_step for log in current if log.bar and log.bar.seconds_per_step), None)
    step_times = [
        seconds for seconds in run.series(Role.STEP_TIME).values[-20:].tolist() if 0 < seconds < 1e7
    ]
    by_metric = median(step_times) if step_times else None
    observed = min(filter(None, (part.reading.usual_gap_seconds for part in parts)), default=None)
    if run.checkpoints_only:
        save_steps = int(positive_number(run.settings, "save_steps") or 0)
        by_saves = observed / save_steps if observed and observed > COPY_SECONDS and save_steps else None
        seconds_per_step = by_saves or by_metric
        # A checkpoint's age alone does not show that its job lives. Two of them, at a pace, do.
        return seconds_per_step, observed and max(observed, (seconds_per_step or 0) * save_steps), 0.0
    seconds_per_step = by_clock or by_bar or by_metric
    recent_rows = max((log.rows for log in current), key=len).steps[-10:] if current else ()
    row_interval = int(np.diff(recent_rows).max()) if len(recent_rows) > 1 else 1
    expected = seconds_per_step * (1 if by_bar else row_interval) if seconds_per_step else 0
    return seconds_per_step, max(observed or 0, expected) or None, longest_gap
