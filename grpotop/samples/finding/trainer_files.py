"""Finds the dumps whose file names a trainer's record gives: parquet files and W&B tables."""

import os
import re
from collections.abc import Callable
from pathlib import Path

from grpotop.files import open_regular, read_at
from grpotop.interpret.trainer import trainer_of
from grpotop.model.run import Run
from grpotop.parsing import as_step
from grpotop.samples.reading.dump import Dump, DumpKind, Part
from grpotop.trainers.recognition import BATCH_FILES, PARQUET_FILES, WANDB_TABLES
from grpotop.trainers.record import Names, SampleFiles
from grpotop.trainers.unknown import UNKNOWN_TRAINER

_TABLES_FOLDER = "files/media/table"
_FIRST_STEP_IN_TABLE = re.compile(rb'"columns": ?\["step".*?"data": ?\[\["?(\d{1,15})', re.DOTALL)
_TABLE_HEAD_BYTES = 8192  # Enough for the names of the columns and the first cell.
_TABLE_COUNTER = re.compile(r"_(\d{1,15})_")


def parquet_dumps(folder: Path, run: Run) -> dict[int, Dump]:
    """Find the parquet dumps under an output folder, or directly in `folder`, by the step in each name."""
    patterns = _names_for(run, lambda files: files.parquet, PARQUET_FILES)
    bare_patterns = [Path(pattern).name for pattern in patterns]
    dumps = {}
    for pattern in (*patterns, *bare_patterns):
        for path in folder.glob(pattern):
            step = as_step(path.stem.rpartition("_")[2])
            part = whole_file(path)
            if step is not None and part:
                dumps[step] = Dump(DumpKind.PARQUET, (part,))
    return dumps


def is_file_of_logged_batches(path: Path, run: Run) -> bool:
    """Tell whether the run's trainer appends a batch to a file of this name whenever it logs."""
    return path.name in _names_for(run, lambda files: files.batch_file, BATCH_FILES)


class WandbTables:
    """Finds the sample tables in a run's W&B folders, and caches the step of each table."""

    def __init__(self) -> None:
        self._steps: dict[Path, int] = {}

    def dumps(self, run: Run) -> dict[int, Dump]:
        dumps: dict[int, Dump] = {}
        for source in run.sources:
            for path in _tables_in_order(source.path.parent / _TABLES_FOLDER, run):
                step = self._step_of(path)
                part = whole_file(path)
                if step is not None and part:
                    # If a step has two tables, the first is the training table and the second is an
                    # evaluation's.
                    dumps.setdefault(step, Dump(DumpKind.WANDB_TABLE, (part,)))
        return dumps

    def _step_of(self, path: Path) -> int | None:
        """Read the step from a table's first row, since the number in its name is W&B's own counter."""
        if path not in self._steps:
            with open_regular(path) as file:
                match = _FIRST_STEP_IN_TABLE.search(read_at(file, 0, _TABLE_HEAD_BYTES))
            if match:
                self._steps[path] = int(match[1])
        return self._steps.get(path)


def whole_file(path: Path) -> Part | None:
    """Return a `Part` that covers a file's current contents, or None if the file no longer exists."""
    try:
        status = os.stat(path)
    except FileNotFoundError:
        return None
    return Part(path, 0, status.st_size, status.st_mtime_ns, status.st_mtime)


def _names_for(run: Run, name_in: Callable[[SampleFiles], str], of_all_trainers: Names) -> Names:
    """List the names that the run's trainer, and those it is built on, use for one kind of sample file.

    `name_in` picks that kind from a trainer's record. For an unknown trainer, return `of_all_trainers`.
    """
    trainer = trainer_of(run)
    if trainer is UNKNOWN_TRAINER:
        return of_all_trainers
    names = (name_in(record.samples) for record in trainer.lineage)
    return tuple(name for name in names if name)


def _tables_in_order(folder: Path, run: Run) -> list[Path]:
    """List a folder's tables of samples in the order in which they were logged."""
    paths: list[Path] = []
    for pattern in _names_for(run, lambda files: files.wandb_tables, WANDB_TABLES):
        paths += folder.glob(pattern)
    return sorted(paths, key=_table_counter)


def _table_counter(path: Path) -> int:
    """Return W&B's counter from a name such as `completions_12_ab34.table.json`, or 0 if it has none."""
    match = _TABLE_COUNTER.search(path.name)
    return int(match[1]) if match else 0
