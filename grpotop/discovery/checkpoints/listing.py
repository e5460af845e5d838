"""Lists the checkpoints that a run has on disk."""

import re
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from grpotop.discovery.checkpoints.arguments import saved_arguments
from grpotop.discovery.checkpoints.contents import CheckpointContents, inspect_checkpoint
from grpotop.discovery.checkpoints.folders import possible_folders, read_latest_step, steps_by_name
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
    """List the fully saved checkpoints of all of a run's launches, by ascending step.

    If two launches saved the same step in different folders, the later launch's checkpoint is listed.
    """
    by_step: dict[int, Checkpoint] = {}
    for folder in earlier_folders(run):
        for checkpoint in _checkpoints_in(folder.path, run):
            is_stale = checkpoint.is_stale or checkpoint.step >= folder.abandoned_from
            by_step[checkpoint.step] = replace(checkpoint, is_stale=is_stale)
    for checkpoint in _checkpoints_of_current_launch(run, other_runs):
        by_step[checkpoint.step] = checkpoint
    return tuple(by_step[step] for step in sorted(by_step))


def _checkpoints_of_current_launch(run: Run, other_runs: Collection[Path]) -> list[Checkpoint]:
    """List the checkpoints in the first of the run's possible folders that has any."""
    for folder in possible_folders(run, other_runs):
        checkpoints = _checkpoints_in(folder, run)
        if checkpoints:
            return checkpoints
    return []


def _checkpoints_in(folder: Path, run: Run) -> list[Checkpoint]:
    """List the fully saved checkpoints in a folder, and mark those of an abandoned launch as stale.

    Some trainers keep the policy's checkpoints in a subfolder. Where both folders have a step, the
    subfolder's checkpoint is used unless the main folder's has weights.
    """
    saved: _ContentsByStep = {}
    subfolder = trainer_of(run).checkpoints.subfolder
    if subfolder:
        saved = _usable_checkpoints(folder / subfolder, run)
    for step, contents in _usable_checkpoints(folder, run).items():
        if contents.has_weights or step not in saved:
            saved[step] = contents
    if not saved:
        return []

    stale = stale_steps(run, saved)
    return [
        Checkpoint(
            step,
            contents.path,
            is_stale=step in stale,
            has_weights=contents.has_weights,
            settings=saved_arguments(contents.path, run.extra_settings),
        )
        for step, contents in saved.items()
    ]


def _usable_checkpoints(folder: Path, run: Run) -> _ContentsByStep:
    """Inspect a folder's checkpoints, leaving out those still being saved and those that were emptied."""
    found = _inspect_candidates(folder, run)
    if not found:
        return {}
    complete = _fully_saved(found, folder, run)
    not_emptied = {step: contents for step, contents in complete.items() if not contents.is_emptied}
    # If all look emptied, the run was probably copied without its weights. Its steps can still be ranked.
    return not_emptied or complete


def _fully_saved(found: _ContentsByStep, folder: Path, run: Run) -> _ContentsByStep:
    """Keep the checkpoints that the trainer has finished saving.

    If the trainer writes a done marker, a checkpoint needs that marker. Otherwise its step must be no later
    than the latest step that the trainer recorded as saved, or else than the last logged step.
    """
    last_saved_step = read_latest_step(folder)
    if last_saved_step is None:
        last_saved_step = run.progress.step or 0
    trainer_writes_done_marker = any(contents.is_marked_done for contents in found.values())

    complete = {}
    for step, contents in found.items():
        if trainer_writes_done_marker or CHECKPOINT_FOLDER.fullmatch(contents.path.name):
            is_complete = contents.is_marked_done
        else:
            is_complete = step <= last_saved_step
        if is_complete:
            complete[step] = contents
    return complete


def _inspect_candidates(folder: Path, run: Run) -> _ContentsByStep:
    """Inspect each entry that is named like a checkpoint. One with an ambiguous name must have weights."""
    try:
        steps = steps_by_name(folder)
    except OSError:
        return {}
    offset = _step_offset(run)
    found = {}
    for name, step in sorted(steps.items()):
        with suppress(OSError):  # The trainer may delete an old checkpoint at any moment.
            contents = inspect_checkpoint(folder / name)
            if contents.has_weights or not _is_ambiguous_name(name, run):
                found[step + offset] = contents
    return found


def _step_offset(run: Run) -> int:
    """Return 1 where the names of checkpoints count from 0 but the log counts from 1, and otherwise 0."""
    reward = run.series(Role.REWARD)
    log_counts_from_one = len(reward) > 0 and reward.first_step > 0
    if trainer_of(run).checkpoints.counts_from_zero and log_counts_from_one:
        return 1
    return 0


def _is_ambiguous_name(name: str, run: Run) -> bool:
    """Tell whether a name is generic, such as `step_10`, and is not what the run's trainer uses."""
    is_trainers_own = re.fullmatch(trainer_of(run).checkpoints.name, name)
    return _COMMON_NAME.fullmatch(name) is not None and not is_trainers_own
