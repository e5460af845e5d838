"""How fast a run goes."""

import numpy as np

from grpotop.interpret.trainer import positive_run_setting
from grpotop.model.run import Run
from grpotop.model.series import EMPTY, Series
from grpotop.trainers.hugging_face import saves_by_steps
from grpotop.trainers.record import Knob

_RECENT_ROWS, _LEAST_ROWS = 50, 4
_LONGEST_SECONDS = 1e7


def plausible_seconds(timer: Series) -> Series:
    return timer[(timer.values >= 0) & (timer.values < _LONGEST_SECONDS)]


def recent_gaps(clock: Series, restarts: tuple[int, ...]) -> tuple[float | None, float]:
    """Seconds per step over the recent rows, and the longest wait for one of them.

    A relaunch keeps the pace of the launch before it, until it has shown its own.
    """
    recent = clock[-_RECENT_ROWS:]
    if restarts and len(since := recent[recent.steps >= restarts[-1]]) >= _LEAST_ROWS:
        recent = since
    gaps, steps = np.diff(recent.values), np.diff(recent.steps)
    launches = np.searchsorted(restarts, recent.steps, "right")
    counts = (gaps >= 0) & (np.diff(launches) == 0)
    gaps, steps = gaps[counts], steps[counts]
    if not gaps.any():
        return None, 0.0
    # The mean counts evaluation and saving, as an ETA should. One long pause must not decide it.
    capped = np.minimum(gaps, 20 * np.median(gaps[gaps > 0]))
    return float(capped.sum() / steps.sum()), float(gaps.max())


def elapsed_seconds(clock: Series) -> Series:
    """Time since the first row. Where a relaunch began its own clock again, no time is counted."""
    if not len(clock):
        return EMPTY
    return Series(clock.steps, np.append(0.0, np.maximum(np.diff(clock.values), 0).cumsum()))


def next_checkpoint(run: Run) -> int | None:
    """The step at which the settings say that the next one is saved."""
    step, limit = run.progress.step, run.progress.max_steps
    interval = positive_run_setting(run, Knob.SAVE_INTERVAL)
    if not interval or step is None or not saves_by_steps(run.settings):
        return None
    every = max(1, round(interval * (limit or 0) if interval < 1 else interval))
    following = (step // every + 1) * every
    return min(following, limit or following)
