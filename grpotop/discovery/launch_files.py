"""Tells from a run's launches which of its files an abandoned launch left behind.

Dumps of samples and checkpoints are both files of one step each, so both are judged here.
"""

import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from grpotop.discovery.run_folders import home_of
from grpotop.interpret.launches import COPY_SECONDS, Write
from grpotop.model.launch import Launch
from grpotop.model.run import Run

# A trainer may save a step's files before it has logged the step before. Our own choice.
_UNDATED_FIRST_STEPS = 2


@dataclass(frozen=True)
class EarlierFolder:
    """The output folder of an earlier launch, for a trainer that makes a new one at each launch."""

    path: Path
    abandoned_from: int
    """The step at which the next launch took over."""


def earlier_folders(run: Run) -> list[EarlierFolder]:
    """List the folders that a run wrote to before its present one, the oldest first."""
    present_folders = (home_of(run), run.last_launch.output_folder)
    abandoned_from = {}
    for launch, restart_step in zip(run.launches, run.restarts, strict=False):
        if launch.output_folder and launch.output_folder not in present_folders:
            abandoned_from[launch.output_folder] = restart_step
    return [EarlierFolder(path, step) for path, step in abandoned_from.items()]


def left_over_steps(run: Run, written_at: Mapping[int, float]) -> set[int]:
    """Pick out the steps whose files were not written by the launch that the run's metrics come from.

    `written_at` gives the time of each step's file, all in one folder.
    """
    if not written_at:
        return set()
    launches = _launches_with_true_steps(run)
    latest = _latest_write(run, written_at)
    clock_lead = _lead_of_logged_times(run)
    left_over = set()
    for step, moment in written_at.items():
        is_left_over = (
            Write(step, moment).is_left_over(latest)
            or _only_an_earlier_launch_reached(step, launches)
            or _predates_its_launch(Write(step, moment + clock_lead), launches)
        )
        if is_left_over:
            left_over.add(step)
    return left_over


def last_modified_at(paths: Iterable[Path]) -> float:
    """Return the time of the newest of some files, or 0 if all have gone."""
    newest = 0.0
    for path in paths:
        with suppress(OSError):
            newest = max(newest, os.stat(path).st_mtime)
    return newest


def last_log_write(run: Run) -> Write:
    """Return the run's present step, with the time at which any of its logs was last written."""
    return Write(run.progress.step or 0, last_modified_at(source.path for source in run.sources))


def _launches_with_true_steps(run: Run) -> Sequence[Launch]:
    """List the launches that logged steps. Where rows are only counted, the steps of restarts are unknown."""
    if run.steps_inferred:
        return run.launches[:1]
    return [launch for launch in run.launches if launch.has_rows]


def _latest_write(run: Run, written_at: Mapping[int, float]) -> Write:
    """Return the time of the newest file, with the furthest step that its launch is known to have reached."""
    step = max(written_at, key=written_at.__getitem__)
    moment = written_at[step]
    if run.metrics:
        step = max(step, run.progress.step or 0)
    return Write(step, moment)


def _only_an_earlier_launch_reached(step: int, launches: Sequence[Launch]) -> bool:
    *earlier, present = launches
    return step > present.last_step and any(step <= launch.last_step for launch in earlier)


def _predates_its_launch(write: Write, launches: Sequence[Launch]) -> bool:
    """Tell whether a file was on disk before the launch that logged its step had logged anything."""
    begun = [launch for launch in launches if launch.first_step <= write.step]
    if not begun:
        return False
    launch = begun[-1]
    if launch.started_at is None or write.step < launch.first_step + _UNDATED_FIRST_STEPS:
        return False
    return write.written_at < launch.started_at - COPY_SECONDS


def _lead_of_logged_times(run: Run) -> float:
    """Measure how far the times in a run's rows are ahead of the times of its files.

    A node's clock may be ahead of its file server's, and a row's date may be in another time zone.
    """
    last_logged_at = run.clock.at(None) or 0.0
    return max(0.0, last_logged_at - last_log_write(run).written_at)
