"""Which folder or file stands for a log's run, going by where each format is put on disk."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from grpotop.callback import LOG_NAME
from grpotop.formats.base import Home, Log
from grpotop.trainers import hugging_face, listed

_METRICS_FILES = frozenset({LOG_NAME, *listed(lambda trainer: trainer.files.metrics)})
MLFLOW_META, TRACKIO_FRAGMENT = r"meta\.yaml", r"\d{8}\.jsonl"
DUMP_FOLDER = re.compile(r"(?:train_)?(?:completions|rollouts?|samples|generations|dumps)(?:_data)?")
WORKING_FOLDER_DEPTH = 3
"""How many folders above its logs a job may have been started."""
_MOST_STEPS_APART, _MOST_SECONDS_APART = 2, 1800  # Our own choice.
_WANDB_FOLDER = re.compile(r"(?:offline-)?run-\d{8}_\d{6}-(\w+)")


def own_file(path: Path, log: Log) -> Home:
    """The first run of a file keeps its home when a second begins."""
    return Home(path, key=f"{path}#{log.position}" if log.position else "")


def metrics_file(path: Path, log: Log) -> Home:
    if path.name in _METRICS_FILES and not log.name:
        return Home(path.parent, is_output_folder=True)
    return own_file(path, log)


def checkpoint(path: Path, log: Log) -> Home:
    if hugging_face.CHECKPOINT_FOLDER.fullmatch(path.parent.name):
        return Home(path.parent.parent, is_output_folder=True)
    return Home(path.parent, is_output_folder=True) if path.name == hugging_face.STATE_NAME else Home(path)


def tensorboard(path: Path, log: Log) -> Home:
    """Hugging Face's trainer writes to `OUTPUT/runs/DATE_HOST`. So does a bare writer, anywhere."""
    folder, is_trainers = path.parent, hugging_face.wrote(log.metrics, log.settings)
    if line := _chart_line(path, log):
        folder = line.writers_folder
    if folder.name == hugging_face.TENSORBOARD_FOLDER and is_trainers:
        return Home(folder.parent, is_output_folder=True)
    is_dated = hugging_face.TENSORBOARD_LAUNCH_FOLDER.match(folder.name)
    if folder.parent.name == hugging_face.TENSORBOARD_FOLDER and (
        is_trainers or (is_dated and hugging_face.REWARD in log.metrics)
    ):
        return Home(folder.parent.parent, is_output_folder=True)
    return Home(folder)


def wandb_run(path: Path, log: Log) -> Home:
    """W&B makes a folder for each launch, and those of a resumed run end in the same id."""
    for folder in (path.parent, path.parent.parent):
        if match := _WANDB_FOLDER.fullmatch(folder.name):
            return Home(folder, key=f"{folder.parent}#{match[1]}")
    return Home(path)


def in_database(path: Path, log: Log) -> Home:
    return Home(path, key=f"{path.parent}#{log.identity}" if log.identity else f"{path}#{log.name}")


def in_inbox(path: Path, log: Log) -> Home:
    """Its rows move to a database two folders up, and are still the same run."""
    return Home(path.parent, key=in_database(path.parent.parent, log).key)


def dumps(path: Path, log: Log) -> Home:
    """A source names the folder of a series of dumps in `identity`. One called `rollouts` is in a run's."""
    folder = Path(log.identity or path)
    return Home(folder.parent if log.identity and DUMP_FOLDER.fullmatch(folder.name) else folder)


class LastWrite(NamedTuple):
    step: int
    modified_at: float

    def keeps_pace_with(self, other: "LastWrite") -> bool:
        """Say whether a log and a folder of dumps end so alike that one job must have written both."""
        steps_apart, seconds_apart = abs(self.step - other.step), abs(self.modified_at - other.modified_at)
        return steps_apart <= _MOST_STEPS_APART and seconds_apart <= _MOST_SECONDS_APART


def own_folder(path: Path, log: Log) -> Home:
    return Home(path.parent)


class _ChartLine(NamedTuple):
    writers_folder: Path
    name: str


def _chart_line(path: Path, log: Log) -> _ChartLine | None:
    """`add_scalars` puts each line of a chart in a folder of its own, under the chart's tag alone."""
    folder, tag = path.parent, log.only_tag
    if tag and folder.name.startswith(start := tag.replace("/", "_") + "_"):  # As torch names it.
        return _ChartLine(folder.parent, f"{tag}/{folder.name.removeprefix(start)}")
    parts = tuple(tag.split("/"))
    if tag and len(folder.parents) > len(parts) and folder.parent.parts[-len(parts) :] == parts:
        return _ChartLine(folder.parents[len(parts)], f"{tag}/{folder.name}")
    return None


def with_line_name(path: Path, log: Log) -> Log:
    line = _chart_line(path, log)
    return replace(log, metrics=dict(zip([line.name], log.metrics.values(), strict=True))) if line else log


def holds_one_log(folder: Path, names: Sequence[str]) -> bool:
    """Whether it is a run in MLflow's file store, or a writer's part of Trackio's inbox."""
    if folder.parent.name == "inbox":
        return any(re.fullmatch(TRACKIO_FRAGMENT, name) for name in names)
    return "meta.yaml" in names and "metrics" in names


def is_console_copy(path: Path) -> bool:
    """W&B and Ray keep their own copy of a job's console."""
    return bool(_WANDB_FOLDER.fullmatch(path.parent.parent.name)) or "/ray/session_" in str(path)


def run_folder(file: Path) -> Path | None:
    """The folder that holds the rest of a run, where an unread file's place shows it."""
    if "tfevents" in file.name and file.parent.parent.name == hugging_face.TENSORBOARD_FOLDER:
        return file.parents[2]
    return file.parent if file.suffix == ".wandb" or file.name == LOG_NAME else None


def twin_of(path: Path) -> Path | None:
    """The file that would have a job's stderr, if this has its stdout, or the other way round."""
    for stream, other in (("out", "err"), ("err", "out")):
        name = re.sub(rf"(?:(?<=std)|(?<![a-z])){stream}(?=$|\.|[-_]\d)", other, path.name)
        name = re.sub(rf"\.{stream[0]}(?=\d+$)", f".{other[0]}", name)
        if name != path.name:
            return path.with_name(name)
    return None
