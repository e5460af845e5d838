"""Finds the files, or the stretches of one, that hold each step's samples."""

import math
import os
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field
from io import BufferedReader, RawIOBase
from pathlib import Path
from typing import BinaryIO, cast

from grpotop.discovery.numbered_dumps import holds_dump
from grpotop.discovery.run_folders import home_of, own_working_folders, places_named, shares_its_folder
from grpotop.files import Stamp, last_line, open_regular, read_at
from grpotop.formats.base import HEAD_BYTES
from grpotop.formats.dumps import DUMP_FOLDER, SAMPLES, name_shape, step_in, steps_in_names
from grpotop.formats.trainer_state import CHECKPOINT_FOLDER
from grpotop.interpret.launches import COPY_SECONDS, Write
from grpotop.interpret.trainer import run_setting, trainer_of
from grpotop.interpret.vocabulary import is_evaluation_word, words
from grpotop.model.run import Run
from grpotop.parsing import as_step
from grpotop.samples.finding.step_ranges import StepRanges
from grpotop.samples.reading.dump_files import (
    RowBatches,
    first_batch_rows,
    json_lines_rows,
    parquet_rows,
    wandb_table_rows,
)
from grpotop.trainers.recognition import BATCH_FILES, PARQUET_FILES, WANDB_TABLES
from grpotop.trainers.record import Knob

_TABLE_STEP = re.compile(rb'"columns": ?\["step".*?"data": ?\[\["?(\d{1,15})', re.DOTALL)
_BATCH_OF_STEPS = re.compile(rb'(?<!\\)"step": ?\[')
_NO_DUMPS = re.compile(r"\..*|wandb|mlruns|actor|critic|site-packages|node_modules")
_MAX_DEPTH, _MAX_ENTRIES = 5, 100_000


@dataclass(frozen=True)
class Part:
    path: Path
    start: int
    end: int
    version: int
    """Changes when the same bytes are written again."""


@dataclass(frozen=True)
class Dump:
    """One step's samples."""

    parts: tuple[Part, ...]
    parse: Callable[[BinaryIO, int, int], RowBatches]

    @property
    def is_written_at_each_log(self) -> bool:
        """If so, it may hold an evaluation's samples, or the last step's again."""
        return self.parse is not json_lines_rows

    def rows(self) -> RowBatches:
        for part in self.parts:
            with opened(part.path) as file:
                yield from self.parse(file, part.start, part.end)


def opened(path: Path) -> BinaryIO:
    return BufferedReader(cast(RawIOBase, open_regular(path)), 1 << 16)


@dataclass
class DumpFinder:
    """For one run. It remembers what it has learnt of each file."""

    _table_steps: dict[Path, int] = field(default_factory=dict)
    _ranges: dict[Path, StepRanges] = field(default_factory=dict)
    _dump_files: set[Path] = field(default_factory=set)

    def find(self, run: Run, other_runs: Collection[Path]) -> dict[int, Dump]:
        """By ascending step. `other_runs` are the paths of those that may lie in or beside this one."""
        home, shares_folder = home_of(run), shares_its_folder(run, other_runs)
        found = {} if shares_folder else _parquet_files(home)
        found = found or self._json_lines(run, home, other_runs, shares_folder) or self._wandb_tables(run)
        return _of_last_launch(dict(sorted(found.items())), run)

    def _json_lines(
        self, run: Run, home: Path, other_runs: Collection[Path], shares_folder: bool
    ) -> dict[int, Dump]:
        if any(source.path == run.path and source.format == SAMPLES.name for source in run.sources):
            return self._by_step(home, [run.path])
        named = run_setting(run, Knob.SAMPLE_FOLDER)
        folders = places_named(named, run) if isinstance(named, str) else []
        for folder in (*filter(os.path.isdir, folders), home):
            series = [paths for paths in _file_series(folder, other_runs) if self._is_dump(paths[0])]
            if shares_folder and folder is home:  # Then only a name can tell whose they are.
                series = [
                    paths
                    for paths in series
                    if run.path.stem in re.split(r"[/.]", str(paths[0].relative_to(home)))
                ]
            for paths in sorted(series, key=lambda paths: _preference(paths, folder)):
                if not _holds_evaluations(paths[0].relative_to(folder)) and (
                    dumps := self._by_step(folder, paths)
                ):
                    return dumps
        return {} if named else self._above_the_logs(run, other_runs)

    def _above_the_logs(self, run: Run, other_runs: Collection[Path]) -> dict[int, Dump]:
        """Look in the folder that the job was started in, for a run whose logs do not record its settings."""
        if not trainer_of(run).knobs.get(Knob.SAMPLE_FOLDER):
            return {}
        logs = _last_write(run.progress.step or 0, [source.path for source in run.sources])
        for start in own_working_folders(run, other_runs)[1:]:
            for folder in (one for one in start.glob("*/") if DUMP_FOLDER.fullmatch(one.name)):
                for paths in _file_series(folder, other_runs):
                    dumps = self._by_step(folder, paths) if self._is_dump(paths[0]) else {}
                    if dumps and logs.keeps_pace_with(_last_write(max(dumps), paths)):
                        return dumps
        return {}

    def _is_dump(self, path: Path) -> bool:
        if path not in self._dump_files and holds_dump(path):
            self._dump_files.add(path)
        return path in self._dump_files

    def _by_step(self, folder: Path, paths: list[Path]) -> dict[int, Dump]:
        parts: dict[int, list[Part]] = defaultdict(list)
        steps = steps_in_names([str(path.relative_to(folder)) for path in paths])
        with opened(paths[0]) as file:
            first, last = step_in(file.readline(HEAD_BYTES << 8)), step_in(last_line(file))
        if first is not None and (
            not steps or (last is not None and first != last) or (len(paths) == 1 and first != steps[0])
        ):
            for path in paths:
                ranges = self._ranges.setdefault(path, StepRanges())
                with opened(path) as file:
                    for step, start, end in ranges.update(file):
                        parts[step].append(Part(path, start, end, ranges.version))
            if paths[0].name in BATCH_FILES and _holds_batches(paths[0]):
                return {step: Dump((found[-1],), first_batch_rows) for step, found in parts.items()}
        else:
            for step, path in zip(steps, paths, strict=False):
                parts[step] += _whole(path)
        return {step: Dump(tuple(found), json_lines_rows) for step, found in parts.items() if found}

    def _wandb_tables(self, run: Run) -> dict[int, Dump]:
        """A table's file is named after W&B's own counter, so the step is read from its first row."""
        dumps: dict[int, Dump] = {}
        for source in run.sources:
            folder = source.path.parent / "files/media/table"
            for path in sorted(
                (one for name in WANDB_TABLES for one in folder.glob(name)), key=_table_number
            ):
                if path not in self._table_steps:
                    with open_regular(path) as file:
                        match = _TABLE_STEP.search(read_at(file, 0, 8192))
                    if not match:
                        continue
                    self._table_steps[path] = int(match[1])
                # Training's table comes before that of an evaluation at the same step.
                if parts := _whole(path):
                    dumps.setdefault(self._table_steps[path], Dump(parts, wandb_table_rows))
        return dumps


def _last_write(step: int, files: list[Path]) -> Write:
    return Write(step, max((os.stat(path).st_mtime for path in files if path.exists()), default=0))


def _holds_batches(path: Path) -> bool:
    """Say whether each line of a file holds a whole batch, by column."""
    with open_regular(path) as file:
        return bool(_BATCH_OF_STEPS.search(read_at(file, 0, HEAD_BYTES)))


def _whole(path: Path) -> tuple[Part, ...]:
    try:
        stamp = Stamp.of(os.stat(path))
    except FileNotFoundError:
        return ()
    return (Part(path, 0, stamp.size, stamp.modified_ns),)


def _parquet_files(home: Path) -> dict[int, Dump]:
    patterns = (*PARQUET_FILES, *(Path(pattern).name for pattern in PARQUET_FILES))
    steps = (
        (as_step(path.stem.rpartition("_")[2]), path) for pattern in patterns for path in home.glob(pattern)
    )
    return {
        step: Dump(parts, parquet_rows)
        for step, path in steps
        if step is not None and (parts := _whole(path))
    }


def _table_number(path: Path) -> int:
    return as_step(path.name.split("_")[1]) or 0


def _file_series(root: Path, other_runs: Collection[Path]) -> Iterator[list[Path]]:
    """The JSON Lines files under `root`, in sets whose paths differ only in their numbers."""
    series: dict[str, list[Path]] = defaultdict(list)
    entries = 0
    for name, folders, files in os.walk(root):
        folder, entries = Path(name), entries + len(folders) + len(files)
        if entries > _MAX_ENTRIES:
            break
        is_deep = len(folder.parts) - len(root.parts) >= _MAX_DEPTH
        folders[:] = [
            one
            for one in folders
            if not (
                is_deep
                or _NO_DUMPS.fullmatch(one)
                or CHECKPOINT_FOLDER.fullmatch(one)
                or folder / one in other_runs
            )
        ]
        for file in files:
            if file.endswith(".jsonl"):
                series[name_shape(os.path.join(name, file))].append(folder / file)
    return (sorted(paths) for paths in series.values())


def _holds_evaluations(path: Path) -> bool:
    return any(map(is_evaluation_word, words(str(path))))


def _preference(paths: list[Path], folder: Path) -> tuple[bool, int, str]:
    """Where a trainer keeps both all its samples and those that it trained on, all say more."""
    return "all" not in paths[0].relative_to(folder).parts, -len(paths), str(paths[0])


def _of_last_launch(dumps: dict[int, Dump], run: Run) -> dict[int, Dump]:
    """Until a relaunch has overwritten them, the files of later steps are the old launch's."""
    written = {step: dump.parts[0].version / 1e9 for step, dump in dumps.items() if not dump.parts[0].start}
    newest = max(written, key=lambda step: written[step], default=0)
    reached = max(newest, run.progress.step or 0) if run.metrics else newest
    return {
        step: dump
        for step, dump in dumps.items()
        if step <= reached or written.get(step, math.inf) > written.get(newest, 0) - COPY_SECONDS
    }
