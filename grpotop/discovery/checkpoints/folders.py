"""Finds the folders that may hold a run's checkpoints, and recognises checkpoints by name."""

import glob
import os
import re
from collections.abc import Collection, Iterator
from pathlib import Path

from grpotop.discovery.run_folders import (
    home_of,
    own_working_folders,
    resolve_setting_folder,
    shares_its_folder,
    working_folders,
)
from grpotop.errors import UnreadableError
from grpotop.files import open_regular, read_at
from grpotop.interpret.trainer import run_setting, trainer_of
from grpotop.model.run import Run
from grpotop.trainers.recognition import CHECKPOINT_NAMES, LATEST_CHECKPOINT_NOTES
from grpotop.trainers.record import Knob

_CHECKPOINT_NAME = re.compile("|".join(CHECKPOINT_NAMES))
# The file that records the latest checkpoint holds either a bare number or a small JSON object.
_LATEST_STEP = re.compile(rb'(?:^|"last_global_step":)\s*(\d{1,15})')
_MAX_LATEST_FILE_BYTES = 4096
_CHECKPOINTS = "checkpoints"
_USUAL_FOLDERS = (_CHECKPOINTS, "ckpts", "ckpt")
_TRACKER_DEPTH = 2  # A tracker's files may lie this many folders below a trainer's own logs.


def possible_folders(run: Run, other_runs: Collection[Path]) -> Iterator[Path]:
    """Yield the folders that may hold the checkpoints of a run's current launch, the likeliest first.

    These are the run's own folder, the folder in its settings or else one named after the run, and then the
    conventional locations. A location that runs could share is tried only if no other run is nearby.
    """
    home = home_of(run)
    has_own_folder = home == run.path
    layout = trainer_of(run).checkpoints
    configured = _folder_in_settings(run, has_own_folder=has_own_folder)

    if has_own_folder:
        yield home
    candidates = _named_after_run(run) if configured is None else resolve_setting_folder(configured, run)
    for folder in candidates:
        if folder not in other_runs:
            yield folder
    if layout.twin_of_logs:
        yield from _parallel_checkpoint_folders(home)
    if has_own_folder or (configured is None and _is_only_log_in_its_folder(run, other_runs)):
        yield from _usual_folders(home, run)
    if layout.default_folder and configured is None:
        for start in own_working_folders(run, other_runs):
            yield from _unique_match(start, layout.default_folder, run)


def steps_by_name(folder: Path) -> dict[str, int]:
    """List the entries of a folder that are named like checkpoints, each with the step in its name."""
    steps = {}
    for name in os.listdir(folder):
        match = _CHECKPOINT_NAME.fullmatch(name)
        if match and match.lastindex:  # Each trainer's pattern has one group, and only one pattern matched.
            steps[name] = int(match[match.lastindex])
    return steps


def read_latest_step(folder: Path) -> int | None:
    """Read the step of the last completed checkpoint, if the trainer records it in a file in `folder`."""
    for name in LATEST_CHECKPOINT_NOTES:
        try:
            with open_regular(folder / name) as file:
                text = read_at(file, 0, _MAX_LATEST_FILE_BYTES)
        except (OSError, UnreadableError):
            continue
        match = _LATEST_STEP.search(text)
        if match:
            return int(match[1])
    return None


def _folder_in_settings(run: Run, *, has_own_folder: bool) -> str | None:
    """Return the folder that a run's settings give for its checkpoints, if they give one."""
    output_folder = run_setting(run, Knob.OUTPUT_FOLDER)
    suffix = trainer_of(run).checkpoints.output_suffix
    if suffix and isinstance(output_folder, str):
        return output_folder.rstrip("/") + suffix

    checkpoint_folder = run_setting(run, Knob.CHECKPOINT_FOLDER)
    if checkpoint_folder and isinstance(checkpoint_folder, str):
        return checkpoint_folder
    # Ignore the setting if the run has its own folder. The run may have been moved, and a different run may
    # now be writing to the original output folder.
    if isinstance(output_folder, str) and not has_own_folder:
        return output_folder
    return None


def _usual_folders(home: Path, run: Run) -> Iterator[Path]:
    """Yield the logs' folder, its `checkpoints` or `ckpt` subfolders, and `checkpoints/PROJECT/RUN`."""
    yield home
    for name in _USUAL_FOLDERS:
        yield home / name
    yield from _unique_match(home, f"{_CHECKPOINTS}/*/*", run)


def _unique_match(start: Path, pattern: str, run: Run) -> list[Path]:
    """Return a list of the one folder that matches a glob, or an empty list if none or several match.

    The folder is also rejected if its checkpoints are ahead of the run, since they are then another run's.
    """
    folders = list(start.glob(f"{pattern}/"))
    if len(folders) != 1:
        return []
    try:
        furthest_step = read_latest_step(folders[0]) or max(steps_by_name(folders[0]).values(), default=0)
    except OSError:
        return []
    next_step = (run.progress.step or 0) + 1
    if furthest_step > next_step:
        return []
    return folders


def _parallel_checkpoint_folders(home: Path) -> Iterator[Path]:
    """For logs in `ROOT/logs/A/B`, yield `ROOT/checkpoints/A/B`."""
    for folder in (home, *home.parents[:_TRACKER_DEPTH]):
        for above in folder.parents:
            if above.name == "logs":
                yield above.with_name(_CHECKPOINTS) / folder.relative_to(above)
                break


def _named_after_run(run: Run) -> Iterator[Path]:
    """Yield folders such as `checkpoints/RUN` and `checkpoints/PROJECT/RUN`, at and above a run's logs."""
    run_name = run.path.stem if run.path.is_file() else run.path.name
    project = run.path.parent
    for start in working_folders(run):
        for usual_name in _USUAL_FOLDERS:
            checkpoints = start / usual_name
            yield checkpoints / run_name
            yield checkpoints / project.name / run_name
            yield from _under_other_project_name(checkpoints, run_name, project)


def _under_other_project_name(checkpoints: Path, run_name: str, project: Path) -> list[Path]:
    """Find `checkpoints/OTHER/RUN`, for a run whose logs are filed under a different project name.

    Return an empty list if several projects match, or if `OTHER` has its own folder of logs, in which case
    the checkpoints probably belong to a run there.
    """
    folders = list(checkpoints.glob(f"*/{glob.escape(run_name)}"))
    if len(folders) != 1:
        return []
    logs_of_that_project = project.parent / folders[0].parent.name
    if logs_of_that_project.is_dir():
        return []
    return folders


def _is_only_log_in_its_folder(run: Run, other_runs: Collection[Path]) -> bool:
    """Tell whether no other run logs to this run's folder.

    The folder is also listed for files with the same suffix, because other runs may not have been loaded.
    """
    if shares_its_folder(run, other_runs):
        return False
    if not run.path.is_file():
        return True
    files_of_same_type = set(home_of(run).glob(f"*{glob.escape(run.path.suffix)}"))
    return files_of_same_type <= {source.path for source in run.sources}
