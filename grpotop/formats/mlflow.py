"""MLflow's two local stores: a SQLite database of all runs, and a folder for each run."""

from __future__ import annotations

import math
import re
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from msgspec.structs import replace

from grpotop.formats.base import SQLITE, DatabaseReader, FolderReader
from grpotop.interpret.batch import check_metric_count
from grpotop.interpret.trackers import TrackedPoints, with_end_noted
from grpotop.model.log import Format, Home, Log, place_in_database
from grpotop.parsing import as_number, as_step, setting_from_text
from grpotop.trainers.record import Names

if TYPE_CHECKING:
    from sqlite3 import Connection

_POINTS_PER_SLICE = 20_000
_SELECT_POINTS = "SELECT rowid, run_uuid, key, value, timestamp, step, is_nan FROM metrics"
_META_FILE = r"meta\.yaml"
_META_FIELD = re.compile(r"^(run_id|run_name|lifecycle_stage): '?(.*?)'?\r?$", re.MULTILINE)
_SPELLED_OUT_AT = re.compile(r"_at_(?=\d)")  # MLflow allows no @ in a name, so `pass@1` is `pass_at_1`.


class _MlflowPoint(NamedTuple):
    tag: int
    step: int
    time: float
    value: float


class _MlflowRun:
    """Collects one run's points. The run's status is ignored, as MLflow says FINISHED after a crash too."""

    def __init__(self, format: Format, extra_settings: Names) -> None:
        self.identity = ""
        self.name: str | None = None
        self.is_deleted = False
        self._interpreter = TrackedPoints(format, extra_settings, record_word="point")
        self._tag_of_key: dict[str, int] = {}
        self._pending_points: list[_MlflowPoint] = []
        self._log: Log | None = None

    def add_parameter(self, key: str, text: str) -> None:
        self._log = None
        # Some trainers join the parts of a nested name with slashes.
        self._interpreter.add_config({key.replace("/", "."): setting_from_text(text)})

    def add_point(self, key: str, value: object, milliseconds: object, step: object) -> None:
        """Queue one value of a metric. System metrics are ignored, and a malformed point is counted."""
        self._log = None
        number = as_number(value)
        step_number = as_step(step)
        if number is None or step_number is None:
            self._interpreter.skipped += 1
            return
        if key.startswith("system/"):
            return
        if abs(number) == sys.float_info.max:  # This is how the database stores an infinity.
            number = math.copysign(math.inf, number)
        tag = self._tag_of_key.setdefault(key, len(self._tag_of_key))
        seconds = (as_number(milliseconds) or 0) / 1000
        self._pending_points.append(_MlflowPoint(tag, step_number, seconds, number))

    def log(self) -> Log:
        """Return the run's log. It is the same object until the run changes, so old runs cost nothing."""
        is_renamed = self._log and (self._log.name, self._log.identity) != (self.name, self.identity)
        if self._log is None or is_renamed:
            if self._pending_points:
                self._flush_points()
            self._log = with_end_noted(
                replace(self._interpreter.log(), name=self.name, identity=self.identity)
            )
        return self._log

    def _flush_points(self) -> None:
        """Pass the pending points to the interpreter, in the order in which they were written.

        A run's folder has a file for each metric, so only the timestamps give that order.
        """
        check_metric_count(len(self._tag_of_key))
        points = sorted(self._pending_points, key=lambda point: point.time)
        self._pending_points = []
        names = [_SPELLED_OUT_AT.sub("@", key) for key in self._tag_of_key]
        tags, steps, times, values = map(np.array, zip(*points, strict=True))
        self._interpreter.add_points(names, tags, steps, times, values)


class MlflowReader(DatabaseReader):
    format = Format(
        "MLflow", file_names=r".*\.db", precision=6, home_of=place_in_database, binary=True, is_tracker=True
    )

    def __init__(self, head: bytes, extra_settings: Names) -> None:
        self._extra_settings = extra_settings
        self._runs: dict[str, _MlflowRun] = {}
        self._last_row: tuple[Any, ...] | None = None

    @property
    def _last_row_id(self) -> int:
        return int(self._last_row[0]) if self._last_row else 0

    @staticmethod
    def recognises(head: bytes) -> bool:
        return head.startswith(SQLITE) and b"run_uuid" in head

    def continues(self, database: Connection) -> bool:
        """Tell whether the last row that was read is still there. Otherwise the rows were renumbered."""
        row = database.execute(f"{_SELECT_POINTS} WHERE rowid = ?", (self._last_row_id,)).fetchone()
        return bool(row == self._last_row)

    def read(self, database: Connection) -> bool:
        rows = database.execute(
            f"{_SELECT_POINTS} WHERE rowid > ? ORDER BY rowid LIMIT ?",
            (self._last_row_id, _POINTS_PER_SLICE),
        ).fetchall()
        updated_run_ids = set()
        for _, run_id, key, value, timestamp, step, is_nan in rows:
            if run_id not in self._runs:
                self._runs[run_id] = _MlflowRun(self.format, self._extra_settings)
            self._runs[run_id].add_point(str(key), math.nan if is_nan else value, timestamp, step)
            updated_run_ids.add(run_id)
        if rows:
            self._last_row = rows[-1]
        for run_id in updated_run_ids:
            self._read_parameters(database, run_id)
        self._read_run_details(database)
        return len(rows) == _POINTS_PER_SLICE

    def logs(self) -> tuple[Log, ...]:
        return tuple(run.log() for run in self._runs.values() if not run.is_deleted)

    def _read_parameters(self, database: Connection, run_id: str) -> None:
        for key, text in database.execute("SELECT key, value FROM params WHERE run_uuid = ?", (run_id,)):
            self._runs[run_id].add_parameter(str(key), str(text))

    def _read_run_details(self, database: Connection) -> None:
        """Update each known run's id, name and deletion from the `runs` table."""
        # `mlflow gc` removes a run from that table altogether. Only a run that was in it has an identity.
        for known_run in self._runs.values():
            known_run.is_deleted = bool(known_run.identity)
        for run_id, name, stage in database.execute("SELECT run_uuid, name, lifecycle_stage FROM runs"):
            if run := self._runs.get(run_id):
                run.identity = str(run_id)
                run.name = str(name or run_id)
                run.is_deleted = stage == "deleted"


def _own_folder(path: Path, log: Log) -> Home:
    return Home(path.parent)


class MlflowFolderReader(FolderReader):
    """Reads a run's folder, in which each metric's file has lines of `MILLISECONDS VALUE STEP`."""

    format = Format("MLflow", file_names=_META_FILE, precision=6, home_of=_own_folder, is_tracker=True)
    wanted_files = rf"{_META_FILE}|(?:metrics|params)/.*"
    subfolders = ("params", "metrics")

    def __init__(self, head: bytes, extra_settings: Names) -> None:
        self._run = _MlflowRun(self.format, extra_settings)

    @staticmethod
    def recognises(head: bytes) -> bool:
        return head.startswith(b"artifact_uri: ") and b"\nrun_id: " in head

    @staticmethod
    def is_its_folder(folder: Path, names: Sequence[str]) -> bool:
        return "meta.yaml" in names and "metrics" in names

    def feed(self, name: str, data: bytes) -> int:
        folder, _, key = name.partition("/")
        if folder == "metrics":
            data = data[: data.rfind(b"\n") + 1]
            self._read_metric_lines(key, data.decode(errors="replace"))
        elif folder == "params":
            self._run.add_parameter(key, data.decode(errors="replace"))
        else:
            self._read_meta_file(data.decode(errors="replace"))
        return len(data)

    def logs(self) -> tuple[Log, ...]:
        if self._run.is_deleted:
            return ()
        return (self._run.log(),)

    def _read_metric_lines(self, key: str, text: str) -> None:
        for line in text.splitlines():
            # A damaged line has too few cells, and the padding makes it count as skipped.
            milliseconds, value, step = [*line.split(), "", "", ""][:3]
            self._run.add_point(key, value, milliseconds, step)

    def _read_meta_file(self, text: str) -> None:
        fields = dict(_META_FIELD.findall(text))
        self._run.identity = fields.get("run_id", self._run.identity)
        self._run.name = fields.get("run_name", self._run.name)
        self._run.is_deleted = fields.get("lifecycle_stage") == "deleted"
