"""Where a run's checkpoints may be, and which names there are a checkpoint's."""

import glob
import os
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path

from grpotop.discovery.run_folders import (
    home_of,
    own_working_folders,
    places_named,
    shares_its_folder,
    working_folders,
)
from grpotop.errors import UnreadableError
from grpotop.files import open_regular, read_at
from grpotop.interpret.trainer import run_setting, trainer_of
from grpotop.model.run import Run
from grpotop.trainers.recognition import CHECKPOINT_NAMES, LATEST_CHECKPOINT_NOTES
from grpotop.trainers.record import Knob

_NAME = re.compile("|".join(CHECKPOINT_NAMES))
_LATEST_STEP = re.compile(rb'^\s*(\d{1,15})|"last_global_step":\s*(\d{1,15})')
_USUAL_FOLDERS = ("checkpoints", "ckpts", "ckpt")


def possible_folders(run: Run, other_runs: Collection[Path]) -> Iterator[Path]:
    """Yield the folders that may hold a run's checkpoints, the surest first."""
    home, named = home_of(run), run_setting(run, Knob.CHECKPOINT_FOLDER)
    output = run_setting(run, Knob.OUTPUT_FOLDER)
    layout = trainer_of(run).checkpoints
    is_in_own_folder = home == run.path
    if is_in_own_folder:
        yield home
    if layout.output_suffix and isinstance(output, str):
        named = output.rstrip("/") + layout.output_suffix
    elif not is_in_own_folder:
        named = named or output
    places = places_named(named, run) if isinstance(named, str) else _named_after(run)
    yield from (place for place in places if place not in other_runs)
    if layout.twin_of_logs:
        yield from _twins_of_log_folder(home)
    if is_in_own_folder or (named is None and _is_only_log(run, other_runs)):
        yield from (home / usual for usual in ("", *_USUAL_FOLDERS))
        yield from _if_alone(list(home.glob(f"{_USUAL_FOLDERS[0]}/*/*/")), run)
    if layout.default_folder and named is None:
        for start in own_working_folders(run, other_runs):
            yield from _if_alone(list(start.glob(f"{layout.default_folder}/")), run)


def steps_by_name(folder: Path) -> dict[str, int]:
    """List the entries of a folder that are named like checkpoints, each with the step in its name."""
    matches = filter(None, map(_NAME.fullmatch, os.listdir(folder)))
    return {match[0]: int(next(filter(None, match.groups()))) for match in matches}


def noted_latest_step(folder: Path) -> int | None:
    """Read the trainer's note of the last checkpoint that it finished saving, if it keeps one."""
    for name in LATEST_CHECKPOINT_NOTES:
        with suppress(OSError, UnreadableError), open_regular(folder / name) as file:
            if match := _LATEST_STEP.search(read_at(file, 0, 4096)):
                return int(match[1] or match[2])
    return None


def _if_alone(folders: list[Path], run: Run) -> Iterator[Path]:
    """Yield a folder that only its being alone speaks for, unless it has got further than the run."""
    if len(folders) != 1:
        return
    with suppress(OSError):
        furthest = noted_latest_step(folders[0]) or max(steps_by_name(folders[0]).values(), default=0)
        if furthest <= (run.progress.step or 0) + 1:
            yield folders[0]


def _twins_of_log_folder(home: Path) -> Iterator[Path]:
    """For `ROOT/logs/A/B`, yield `ROOT/checkpoints/A/B`. A tracker's files may lie a little deeper."""
    for folder in (home, *home.parents[:2]):
        logs = next((above for above in folder.parents if above.name == "logs"), None)
        if logs:
            yield logs.with_name(_USUAL_FOLDERS[0]) / folder.relative_to(logs)


def _named_after(run: Run) -> Iterator[Path]:
    """Yield `checkpoints/PROJECT/RUN`, unless that project's logs lie beside those of this run's project."""
    name, project = run.path.stem if run.path.is_file() else run.path.name, run.path.parent
    for folder in (one / usual for one in working_folders(run) for usual in _USUAL_FOLDERS):
        yield from (folder / name, folder / project.name / name)
        found = list(folder.glob(f"*/{glob.escape(name)}"))
        if len(found) == 1 and not (project.parent / found[0].parent.name).is_dir():
            yield found[0]


def _is_only_log(run: Run, other_runs: Collection[Path]) -> bool:
    """Say whether no other run logs to this folder. It is looked at too, as others may not be loaded."""
    alike = home_of(run).glob(f"*{glob.escape(run.path.suffix)}") if run.path.is_file() else ()
    return not shares_its_folder(run, other_runs) and set(alike) <= {source.path for source in run.sources}
