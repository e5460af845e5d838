"""Lists the checkpoints that a run has on disk."""

import re
import time
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from grpotop.discovery.checkpoints.contents import CheckpointContents, checkpoint_contents
from grpotop.discovery.checkpoints.folders import noted_latest_step, possible_folders, steps_by_name
from grpotop.discovery.checkpoints.launches import steps_of_earlier_launches
from grpotop.formats.trainer_state import CHECKPOINT_FOLDER
from grpotop.interpret.trainer import trainer_of
from grpotop.model.run import Checkpoint, Run
from grpotop.model.terms import Role
from grpotop.trainers.recognition import COMMON_CHECKPOINT_NAMES

_COMMON_NAME = re.compile("|".join(COMMON_CHECKPOINT_NAMES))
_REST_SECONDS, _REST_FACTOR = 5, 20

_Found = dict[int, tuple[Path, CheckpointContents]]


class CheckpointLister:
    """The monitor's thread sets `runs` and `other_runs`."""

    path = Path("checkpoints")

    def __init__(self) -> None:
        self.runs: Sequence[Run] = ()
        self.other_runs: Collection[Path] = ()
        self.result: Mapping[str, tuple[Checkpoint, ...]] = {}
        self._next_look = 0.0

    def poll(self) -> bool:
        runs, started = self.runs, time.monotonic()
        if started < self._next_look and all(run.key in self.result for run in runs):
            return False
        found = {run.key: self.checkpoints_of(run) for run in runs}
        self._next_look = started + max(_REST_SECONDS, _REST_FACTOR * (time.monotonic() - started))
        if found != self.result:
            self.result = found
        return False

    def checkpoints_of(self, run: Run) -> tuple[Checkpoint, ...]:
        """List the whole checkpoints in the first of the run's possible folders that has any."""
        subfolder = trainer_of(run).checkpoints.subfolder
        for folder in possible_folders(run, self.other_runs):
            found = _whole_checkpoints(folder / subfolder, run) if subfolder else {}
            for step, (path, contents) in _whole_checkpoints(folder, run).items():
                if contents.has_weights or step not in found:
                    found[step] = path, contents
            if found:
                stale = steps_of_earlier_launches(
                    run, {step: contents for step, (_, contents) in found.items()}
                )
                return tuple(
                    Checkpoint(step, path, is_stale=step in stale, has_weights=contents.has_weights)
                    for step, (path, contents) in sorted(found.items())
                )
        return ()


def _whole_checkpoints(folder: Path, run: Run) -> _Found:
    found = _named_like_checkpoints(folder, run)
    if not found:
        return {}
    # Without the trainer's word, a save is over once its step is logged.
    latest_step = noted_latest_step(folder)
    if latest_step is None:
        latest_step = run.progress.step or 0
    has_markers = any(contents.is_marked_done for _, contents in found.values())
    whole: _Found = {}
    for step, (path, contents) in found.items():
        needs_marker = has_markers or CHECKPOINT_FOLDER.fullmatch(path.name)
        if contents.is_marked_done or (not needs_marker and step <= latest_step):
            whole[step] = path, contents
    kept = {
        step: (path, contents) for step, (path, contents) in whole.items() if not contents.is_only_remains
    }
    return kept or whole


def _named_like_checkpoints(folder: Path, run: Run) -> _Found:
    try:
        steps = steps_by_name(folder)
    except OSError:
        return {}
    layout = trainer_of(run).checkpoints
    reward = run.series(Role.REWARD)
    shift = 1 if layout.counts_from_zero and len(reward) and reward.first_step > 0 else 0
    found: _Found = {}
    for name, step in sorted(steps.items()):
        with suppress(OSError):  # Rotation may take it at any moment.
            contents = checkpoint_contents(folder / name)
            may_be_anything = _COMMON_NAME.fullmatch(name) and not re.fullmatch(layout.name, name)
            if contents.has_weights or not may_be_anything:
                found[step + shift] = folder / name, contents
    return found
