"""Lists the checkpoints that a run has on disk."""

import re
from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from grpotop.discovery.checkpoints.contents import CheckpointContents, checkpoint_contents
from grpotop.discovery.checkpoints.folders import noted_latest_step, possible_folders, steps_by_name
from grpotop.discovery.checkpoints.stale import stale_steps
from grpotop.discovery.launch_files import earlier_folders
from grpotop.formats.trainer_state import CHECKPOINT_FOLDER
from grpotop.interpret.trainer import trainer_of
from grpotop.model.run import Checkpoint, Run
from grpotop.model.terms import Role
from grpotop.trainers.recognition import COMMON_CHECKPOINT_NAMES

_COMMON_NAME = re.compile("|".join(COMMON_CHECKPOINT_NAMES))

_ContentsByStep = dict[int, CheckpointContents]


def checkpoints_of(run: Run, other_runs: Collection[Path]) -> tuple[Checkpoint, ...]:
    """List the whole checkpoints of all a run's launches, by ascending step.

    Where two launches saved the same step in folders of their own, the later one's is listed.
    """
    by_step: dict[int, Checkpoint] = {}
    for folder in earlier_folders(run):
        for checkpoint in _checkpoints_in(folder.path, run):
            is_stale = checkpoint.is_stale or checkpoint.step >= folder.abandoned_from
            by_step[checkpoint.step] = replace(checkpoint, is_stale=is_stale)
    for checkpoint in _checkpoints_of_present_launch(run, other_runs):
        by_step[checkpoint.step] = checkpoint
    return tuple(by_step[step] for step in sorted(by_step))


def _checkpoints_of_present_launch(run: Run, other_runs: Collection[Path]) -> list[Checkpoint]:
    """List the checkpoints in the first of the run's possible folders that has any."""
    for folder in possible_folders(run, other_runs):
        checkpoints = _checkpoints_in(folder, run)
        if checkpoints:
            return checkpoints
    return []


def _checkpoints_in(folder: Path, run: Run) -> list[Checkpoint]:
    """List the whole checkpoints in a folder, and in the subfolder where the trainer keeps the policy's."""
    saved: _ContentsByStep = {}
    subfolder = trainer_of(run).checkpoints.subfolder
    if subfolder:
        saved = _whole_checkpoints(folder / subfolder, run)
    for step, contents in _whole_checkpoints(folder, run).items():
        if contents.has_weights or step not in saved:
            saved[step] = contents
    if not saved:
        return []

    stale = stale_steps(run, saved)
    return [
        Checkpoint(step, contents.path, is_stale=step in stale, has_weights=contents.has_weights)
        for step, contents in saved.items()
    ]


def _whole_checkpoints(folder: Path, run: Run) -> _ContentsByStep:
    """Look into a folder's checkpoints, but for those still being saved, and those that were emptied."""
    found = _named_like_checkpoints(folder, run)
    if not found:
        return {}
    whole = _fully_saved(found, folder, run)
    not_emptied = {step: contents for step, contents in whole.items() if not contents.is_only_remains}
    # If all look emptied, this is a copy of the run without its weights, whose steps can still be ranked.
    return not_emptied or whole


def _fully_saved(found: _ContentsByStep, folder: Path, run: Run) -> _ContentsByStep:
    """Keep the checkpoints whose saving is over, going by the file that ends it, or else by their steps."""
    last_saved_step = noted_latest_step(folder)
    if last_saved_step is None:
        last_saved_step = run.progress.step or 0  # With no note, a save is over once its step is logged.
    trainer_marks_them = any(contents.is_marked_done for contents in found.values())

    whole = {}
    for step, contents in found.items():
        if trainer_marks_them or CHECKPOINT_FOLDER.fullmatch(contents.path.name):
            is_whole = contents.is_marked_done
        else:
            is_whole = step <= last_saved_step
        if is_whole:
            whole[step] = contents
    return whole


def _named_like_checkpoints(folder: Path, run: Run) -> _ContentsByStep:
    """Look into each entry of a folder that has a checkpoint's name."""
    try:
        steps = steps_by_name(folder)
    except OSError:
        return {}
    offset = _step_offset(run)
    found = {}
    for name, step in sorted(steps.items()):
        with suppress(OSError):  # The trainer may delete an old checkpoint at any moment.
            contents = checkpoint_contents(folder / name)
            if contents.has_weights or not _may_be_something_else(name, run):
                found[step + offset] = contents
    return found


def _step_offset(run: Run) -> int:
    """Return 1 where the names of checkpoints count from 0 but the log counts from 1, and otherwise 0."""
    reward = run.series(Role.REWARD)
    log_counts_from_one = len(reward) > 0 and reward.first_step > 0
    if trainer_of(run).checkpoints.counts_from_zero and log_counts_from_one:
        return 1
    return 0


def _may_be_something_else(name: str, run: Run) -> bool:
    """Tell whether a name such as `step_10` is too common to go by, unless the run's trainer uses it."""
    is_trainers_own = re.fullmatch(trainer_of(run).checkpoints.name, name)
    return _COMMON_NAME.fullmatch(name) is not None and not is_trainers_own
