"""One log in one file, and the home that its place on disk gives it."""

import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from grpotop.callback import LOG_NAME
from grpotop.model import Format
from grpotop.readers.base import Log
from grpotop.readers.rows import EARLIEST_TIMESTAMP
from grpotop.runs.folders import CHECKPOINT, STATE_NAME
from grpotop.runs.source import Reading

# Trainers give these names to the one metrics file of an output folder.
_FOLDER_LOGS = frozenset(
    {LOG_NAME, "logging.jsonl", "trainer_log.jsonl", "metrics.jsonl", "experiment_log.jsonl"}
)
_WANDB_FOLDER = re.compile(r"(?:offline-)?run-\d{8}_\d{6}-(\w+)")


@dataclass(frozen=True)
class Home:
    path: Path
    is_output_folder: bool = False
    key: str = ""
    """Tells apart the runs of one database, and joins the folders of one resumed W&B run."""

    @property
    def identity(self) -> str:
        return self.key or str(self.path)


@dataclass(frozen=True, eq=False)
class Part:
    source: Path
    """The file, or for checkpoints the folder, which stays the same from save to save."""
    reading: Reading
    index: int

    @property
    def log(self) -> Log:
        return self.reading.logs[self.index]

    @property
    def path(self) -> Path:
        return self.reading.path

    @property
    def key(self) -> tuple[Path, int]:
        return self.source, self.index

    @property
    def started_at(self) -> float:
        logged_at = float(self.log.rows.values[0]) if len(self.log.rows) else 0.0
        return logged_at if logged_at > EARLIEST_TIMESTAMP else self.reading.modified_at

    @property
    def is_console_copy(self) -> bool:
        """W&B and Ray keep their own copy of a job's console."""
        return self.log.format is Format.CONSOLE and (
            bool(_WANDB_FOLDER.fullmatch(self.path.parent.parent.name)) or "/ray/session_" in str(self.path)
        )

    @cached_property
    def home(self) -> Home:
        folder, kind = self.path.parent, self.log.format
        if kind is Format.TRAINER_STATE and CHECKPOINT.fullmatch(folder.name):
            return Home(folder.parent, is_output_folder=True)
        if self.path.name == STATE_NAME or (kind is Format.JSON_LINES and self.path.name in _FOLDER_LOGS):
            return Home(folder, is_output_folder=True)
        if kind is Format.TENSORBOARD:
            from_hugging_face = "epoch" in self.log.metrics or "logging_steps" in self.log.settings
            if from_hugging_face and "runs" in (folder.name, folder.parent.name):
                return Home(folder.parent if folder.name == "runs" else folder.parent.parent, True)
            if folder.parent.name == "runs" and re.match(r"[A-Z][a-z]{2}\d\d_\d\d-\d\d-\d\d", folder.name):
                return Home(folder.parent.parent, True) if "reward" in self.log.metrics else Home(folder)
            return Home(folder)
        if kind is Format.TRACKIO:
            return Home(self.path, key=f"{self.path}#{self.index}")
        for run_folder in (folder, folder.parent) if kind in (Format.WANDB, Format.CONSOLE) else ():
            if match := _WANDB_FOLDER.fullmatch(run_folder.name):
                return Home(run_folder, key=f"{run_folder.parent}#{match[1]}")
        return Home(self.path)
