"""The steps at which a run was resumed, and the settings that each resume changed."""

from collections.abc import Mapping
from itertools import pairwise

from msgspec import Struct

from grpotop.analysis.checkpoints import own_checkpoints
from grpotop.analysis.comparison.settings import bears_on_learning
from grpotop.model.run import Checkpoint, Run
from grpotop.model.terms import Setting, Settings


class Relaunch(Struct, frozen=True):
    step: int
    """The first step of the new launch."""
    changes: Mapping[str, tuple[Setting, Setting]]
    """The old and the new value of each setting that bears on learning, and is known to have changed."""


def relaunches(run: Run) -> list[Relaunch]:
    """List a run's resumes in order.

    A resume that repeats no step may leave no mark in the logs. It then shows only if two checkpoints have
    different settings, and is taken to have begun from the earlier of them.
    """
    checkpoints = [checkpoint for checkpoint in own_checkpoints(run) if checkpoint.settings]
    found = _logged_relaunches(run, checkpoints)
    for older, newer in pairwise(checkpoints):
        is_known = any(older.step < step <= newer.step for step in found)
        changes = _changes(older.settings, newer.settings)
        if changes and not is_known:
            found[older.step + 1] = Relaunch(older.step + 1, changes)
    return [found[step] for step in sorted(found)]


def _logged_relaunches(run: Run, checkpoints: list[Checkpoint]) -> dict[int, Relaunch]:
    """Find the resumes that the logs show, by their first steps. Checkpoints add to the old settings."""
    found = {}
    for earlier, later in pairwise(launch for launch in run.launches if launch.has_rows):
        saved = [
            checkpoint
            for checkpoint in checkpoints
            if earlier.first_step <= checkpoint.step < later.first_step
        ]
        old_settings = {**(saved[-1].settings if saved else {}), **earlier.settings}
        found[later.first_step] = Relaunch(later.first_step, _changes(old_settings, later.settings))
    return found


def _changes(old: Settings, new: Settings) -> dict[str, tuple[Setting, Setting]]:
    changed = [name for name in new if name in old and old[name] != new[name]]
    return {name: (old[name], new[name]) for name in changed if bears_on_learning(name)}
