"""Uses a run's launches to detect the files that an abandoned launch left behind.

Sample dumps and checkpoints both belong to a single step, so the same rules apply to both.
"""

import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from grpotop.discovery.run_folders import home_of
from grpotop.interpret.launches import COPY_SECONDS, Write
from grpotop.model.launch import Launch
from grpotop.model.run import Run

# A trainer may save the files of its first steps before it logs its first row. Those steps are therefore
# exempt from the rule that a file must be newer than its launch.
# The value is our own choice.
_EXEMPT_FIRST_STEPS = 2


class EarlierFolder(Struct, frozen=True):
    """The output folder of an earlier launch, for a trainer that makes a new one at each launch."""

    path: Path
    abandoned_from: int
    """The step at which the next launch took over."""


def earlier_folders(run: Run) -> list[EarlierFolder]:
    """List the folders that a run wrote to before its present one, the oldest first."""
    current_folders = (home_of(run), run.last_launch.output_folder)
    abandoned_from = {}
    for launch, restart_step in zip(run.launches, run.restarts, strict=False):
        if launch.output_folder and launch.output_folder not in current_folders:
            abandoned_from[launch.output_folder] = restart_step
    return [EarlierFolder(path, step) for path, step in abandoned_from.items()]


def left_over_steps(run: Run, written_at: Mapping[int, float]) -> set[int]:
    """Return the steps whose files were left behind by an abandoned launch.

    `written_at` gives the modification time of each step's file, all in one folder. For example, if a run
    reached step 100 and was then resumed from step 50, the old files of steps 51 to 100 are left over.
    """
    if not written_at:
        return set()
    launches = _launches_with_known_steps(run)
    latest = _latest_write(run, written_at)
    clock_skew = _clock_skew_seconds(run)
    left_over = set()
    for step, timestamp in written_at.items():
        is_left_over = (
            Write(step, timestamp).is_left_over(latest)
            or _only_an_earlier_launch_reached(step, launches)
            or _predates_its_launch(Write(step, timestamp + clock_skew), launches)
        )
        if is_left_over:
            left_over.add(step)
    return left_over


def last_modified_at(paths: Iterable[Path]) -> float:
    """Return the latest modification time of some files, or 0 if none exists."""
    newest = 0.0
    for path in paths:
        with suppress(OSError):
            newest = max(newest, os.stat(path).st_mtime)
    return newest


def last_log_write(run: Run) -> Write:
    """Return the run's present step, with the time at which any of its logs was last written."""
    return Write(run.progress.step or 0, last_modified_at(source.path for source in run.sources))


def _launches_with_known_steps(run: Run) -> Sequence[Launch]:
    """List the launches that logged rows. If steps were inferred by counting rows, list only the first."""
    if run.steps_inferred:
        return run.launches[:1]
    return [launch for launch in run.launches if launch.has_rows]


def _latest_write(run: Run, written_at: Mapping[int, float]) -> Write:
    """Return the time of the newest file, with the furthest step that its launch is known to have reached."""
    step = max(written_at, key=written_at.__getitem__)
    timestamp = written_at[step]
    if run.metrics:
        step = max(step, run.progress.step or 0)
    return Write(step, timestamp)


def _only_an_earlier_launch_reached(step: int, launches: Sequence[Launch]) -> bool:
    """Tell whether `step` is beyond the current launch's last step, but an earlier launch reached it."""
    *earlier, present = launches
    return step > present.last_step and any(step <= launch.last_step for launch in earlier)


def _predates_its_launch(write: Write, launches: Sequence[Launch]) -> bool:
    """Tell whether a file was on disk before the launch that logged its step had logged anything."""
    begun = [launch for launch in launches if launch.first_step <= write.step]
    if not begun:
        return False
    launch = begun[-1]
    if launch.started_at is None or write.step < launch.first_step + _EXEMPT_FIRST_STEPS:
        return False
    return write.written_at < launch.started_at - COPY_SECONDS


def _clock_skew_seconds(run: Run) -> float:
    """Measure how far the timestamps in a run's rows are ahead of its files' modification times.

    A node's clock may be ahead of its file server's, and a row's date may be in another time zone.
    """
    last_logged_at = run.clock.latest or 0.0
    return max(0.0, last_logged_at - last_log_write(run).written_at)
