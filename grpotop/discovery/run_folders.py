"""Finds the folders in which a run may keep its samples and checkpoints."""

import os
from collections.abc import Collection
from pathlib import Path

from grpotop.limits import WORKING_FOLDER_DEPTH
from grpotop.model.run import Run


def home_of(run: Run) -> Path:
    """Return the folder in which a run's samples and checkpoints would be."""
    folder = run.path if run.path.is_dir() else run.path.parent
    if folder.name == "tensorboard":  # This folder holds only event files, so use the one above.
        return folder.parent
    return folder


def shares_its_folder(run: Run, other_runs: Collection[Path]) -> bool:
    """Tell whether a run has no folder of its own, and another run is in the same folder."""
    home = home_of(run)
    if home == run.path:
        return False
    return any(path.parent == home and path != run.path for path in other_runs)


def working_folders(run: Run) -> list[Path]:
    """List the folders in which a run's job may have been started, the nearest first."""
    home = home_of(run)
    return [home, *home.parents[:WORKING_FOLDER_DEPTH]]


def own_working_folders(run: Run, other_runs: Collection[Path]) -> list[Path]:
    """List the working folders of a run, from the nearest up, until one contains another run."""
    others = [path for path in other_runs if path != run.path]
    own = []
    for folder in working_folders(run):
        if any(path.is_relative_to(folder) for path in others):
            break
        own.append(folder)
    return own


def resolve_setting_folder(folder: str, run: Run) -> list[Path]:
    """List the paths that a folder in a run's settings may refer to.

    A relative path such as `outputs/a` is resolved against each folder where the job may have started.
    """
    return [Path(os.path.realpath(start / folder)) for start in working_folders(run)]
