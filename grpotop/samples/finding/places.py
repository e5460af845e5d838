"""Says where a run's dumps may lie, in relation to its logs."""

import os
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from enum import Enum, auto
from pathlib import Path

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
from grpotop.trainers.record import Knob

_FOLDER_WITHOUT_DUMPS = re.compile(r"\..*|wandb|mlruns|actor|critic|site-packages|node_modules")
# These bound the search of one folder. Both are our own choice.
_MAX_DEPTH = 5
_MAX_ENTRIES = 100_000


class Proof(Enum):
    """What it takes for the dumps in a folder to be a run's."""

    NONE = auto()
    NAME = auto()
    """Other runs log to the same folder, so a dump's path must have this run's name in it."""
    PACE = auto()
    """Nothing names the folder, so its last dump must be of about the step and the time of the last row."""


@dataclass(frozen=True)
class DumpPlace:
    folder: Path
    proof: Proof = Proof.NONE


def home_place(run: Run, other_runs: Collection[Path]) -> DumpPlace:
    """Return the folder of the run's logs."""
    if shares_its_folder(run, other_runs):
        return DumpPlace(home_of(run), Proof.NAME)
    return DumpPlace(home_of(run))


def possible_places(run: Run, other_runs: Collection[Path]) -> Iterator[DumpPlace]:
    """Yield the folders that may hold the JSON Lines of a run's present launch, the surest first."""
    named = run_setting(run, Knob.SAMPLE_FOLDER)
    if isinstance(named, str):
        for folder in resolve_setting_folder(named, run):
            if os.path.isdir(folder):
                yield DumpPlace(folder)
    yield home_place(run, other_runs)

    # The trainer has a setting for the folder, but its logs may not record it.
    if not named and Knob.SAMPLE_FOLDER in trainer_of(run).knobs:
        folders_above_logs = own_working_folders(run, other_runs)[1:]
        for start in folders_above_logs:
            for folder in start.glob("*/"):
                if DUMP_FOLDER.fullmatch(folder.name):
                    yield DumpPlace(folder, Proof.PACE)


def training_series(place: DumpPlace, run: Run, other_runs: Collection[Path]) -> list[list[Path]]:
    """List the files of JSON Lines in a place that may be a run's training samples, the likeliest first.

    They come in series, whose paths differ only in their numbers.
    """
    candidates = []
    for paths in grouped_by(name_shape, _json_lines_under(place.folder, other_runs)):
        series = sorted(map(Path, paths))
        name = str(series[0].relative_to(place.folder))
        if names_evaluation_dumps(name):
            continue
        if place.proof is Proof.NAME and run.path.stem not in re.split(r"[/.]", name):
            continue
        candidates.append(series)

    def order(series: list[Path]) -> tuple[bool, int, str]:
        # A trainer may keep all its samples in `all/`, beside those that it trained on. All of them say more.
        has_all_samples = "all" in series[0].relative_to(place.folder).parts
        return not has_all_samples, -len(series), str(series[0])

    return sorted(candidates, key=order)


def _json_lines_under(root: Path, other_runs: Collection[Path]) -> Iterator[str]:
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
