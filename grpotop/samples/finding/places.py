"""Lists the folders and files in which a run's dumps may be, given where its logs are."""

import os
import re
from collections.abc import Collection, Iterator
from enum import Enum, auto
from pathlib import Path

from msgspec import Struct

from grpotop.collecting import grouped_by
from grpotop.discovery.run_folders import (
    home_of,
    own_working_folders,
    resolve_setting_folder,
    shares_its_folder,
)
from grpotop.formats.dumps import DUMP_FOLDER, names_evaluation_dumps
from grpotop.formats.trainer_state import CHECKPOINT_FOLDER
from grpotop.interpret.sample_steps import name_shape
from grpotop.interpret.trainer import run_setting, trainer_of
from grpotop.model.run import Run
from grpotop.trainers.recognition import UNFILTERED_SAMPLE_FOLDERS
from grpotop.trainers.record import Knob

_FOLDER_WITHOUT_DUMPS = re.compile(r"\..*|wandb|mlruns|actor|critic|site-packages|node_modules")

# The values of the thresholds below are our own choice.

# These limits bound the cost of searching one folder tree.
_MAX_DEPTH = 5
_MAX_ENTRIES = 100_000


class Ownership(Enum):
    """How to decide whether the dumps in a folder belong to a run."""

    CERTAIN = auto()
    """The folder is the run's own, or its settings name it, so all the dumps belong to the run."""
    IF_PATH_HAS_RUN_NAME = auto()
    """Other runs log to the same folder, so a dump's path must contain this run's name."""
    IF_IN_STEP_WITH_LOG = auto()
    """The folder is only a guess, so its last dump must be close to the last logged row in step and time."""


class DumpPlace(Struct, frozen=True):
    """A folder that may hold a run's dumps."""

    folder: Path
    ownership: Ownership = Ownership.CERTAIN


def home_place(run: Run, other_runs: Collection[Path]) -> DumpPlace:
    """Return the folder of the run's logs, as a place to search for dumps."""
    if shares_its_folder(run, other_runs):
        return DumpPlace(home_of(run), Ownership.IF_PATH_HAS_RUN_NAME)
    return DumpPlace(home_of(run))


def possible_places(run: Run, other_runs: Collection[Path]) -> Iterator[DumpPlace]:
    """Yield the folders that may hold the JSON Lines of a run's current launch, the likeliest first."""
    named = run_setting(run, Knob.SAMPLE_FOLDER)
    if isinstance(named, str):
        for folder in resolve_setting_folder(named, run):
            if os.path.isdir(folder):
                yield DumpPlace(folder)
    yield home_place(run, other_runs)

    # If the trainer has a setting for the folder but the logs do not record it, guess by folder name.
    if not named and Knob.SAMPLE_FOLDER in trainer_of(run).knobs:
        folders_above_logs = own_working_folders(run, other_runs)[1:]
        for start in folders_above_logs:
            for folder in start.glob("*/"):
                if DUMP_FOLDER.fullmatch(folder.name):
                    yield DumpPlace(folder, Ownership.IF_IN_STEP_WITH_LOG)


def training_file_families(place: DumpPlace, run: Run, other_runs: Collection[Path]) -> list[list[Path]]:
    """List the families of JSON Lines files that may be a run's training samples, the likeliest first.

    A family is a list of files whose paths differ only in their numbers, such as `rollouts/1.jsonl` and
    `rollouts/2.jsonl`. Families named like an evaluation's are left out.
    """
    candidates = []
    for paths in grouped_by(name_shape, _json_lines_under(place.folder, other_runs)):
        family = sorted(map(Path, paths))
        name = str(family[0].relative_to(place.folder))
        if names_evaluation_dumps(name):
            continue
        has_run_name = run.path.stem in re.split(r"[/.]", name)
        if place.ownership is Ownership.IF_PATH_HAS_RUN_NAME and not has_run_name:
            continue
        candidates.append(family)

    def order(family: list[Path]) -> tuple[bool, int, str]:
        # Prefer a trainer's complete set of samples to its filtered set, and then the largest family.
        path_parts = family[0].relative_to(place.folder).parts
        is_unfiltered = any(folder in path_parts for folder in UNFILTERED_SAMPLE_FOLDERS)
        return not is_unfiltered, -len(family), str(family[0])

    return sorted(candidates, key=order)


def _json_lines_under(root: Path, other_runs: Collection[Path]) -> Iterator[str]:
    """Yield the `.jsonl` files under `root`, skipping other runs, checkpoints and tool folders."""
    entries_seen = 0
    for folder_name, subfolders, files in os.walk(root):
        entries_seen += len(subfolders) + len(files)
        if entries_seen > _MAX_ENTRIES:
            return
        folder = Path(folder_name)
        # `os.walk` enters only the subfolders that are left in its list.
        if len(folder.parts) - len(root.parts) >= _MAX_DEPTH:
            subfolders.clear()
        subfolders[:] = [name for name in subfolders if _may_hold_dumps(folder / name, other_runs)]
        for name in files:
            if name.endswith(".jsonl"):
                yield os.path.join(folder_name, name)


def _may_hold_dumps(folder: Path, other_runs: Collection[Path]) -> bool:
    if _FOLDER_WITHOUT_DUMPS.fullmatch(folder.name) or CHECKPOINT_FOLDER.fullmatch(folder.name):
        return False
    return folder not in other_runs
