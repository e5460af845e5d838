"""MLflow's two local stores: a SQLite database of all runs, and a folder for each run."""

import math
import re
import sys
from collections import defaultdict
from dataclasses import replace
from sqlite3 import Connection

import numpy as np

from grpotop.formats.base import DatabaseReader, FolderReader, Format, Log, Recorder
from grpotop.formats.batch import Batch, as_number
from grpotop.formats.history import History
from grpotop.formats.homes import MLFLOW_META
from grpotop.formats.rows import STEP_KEYS, as_step, setting_from_text
from grpotop.formats.tracker import with_end_noted
from grpotop.trainers import is_metric
from grpotop.trainers.settings import allowed_settings

_POINTS_A_SLICE = 20_000
_META_FIELD = re.compile(r"^(run_id|run_name|lifecycle_stage): '?(.*?)'?\r?$", re.MULTILINE)


class _MlflowRun(Recorder):
    """Its status is no sign of how it ended: MLflow says FINISHED at exit, after a crash too."""

    record = "point"

    def __init__(self, format: Format) -> None:
        super().__init__()
        self.format, self.identity = format, ""
        self.name: str | None = None
        self.is_deleted = False
        self.history = History(single_values=True)
        self._points: list[tuple[float, int, str, float]] = []

    def take_parameter(self, key: str, text: str) -> None:
        """Some trainers join the parts of a nested name with slashes."""
        self.settings.update(allowed_settings({key.replace("/", "."): setting_from_text(text)}))

    def take_point(self, key: str, value: object, milliseconds: object, step: object) -> None:
        number, place = as_number(value), as_step(step)
        if number is None or place is None:
            self.skipped += 1
        elif is_metric(key) and key not in STEP_KEYS and not key.startswith("system/"):
            if abs(number) == sys.float_info.max:  # As its database stores an infinity.
                number = math.copysign(math.inf, number)
            name = re.sub(r"_at_(?=\d)", "@", key)  # MLflow allows no @ in a name.
            self._points.append(((as_number(milliseconds) or 0) / 1000, place, name, number))

    def log(self) -> Log:
        points, self._points = sorted(self._points, key=lambda point: point[0]), []
        rows: dict[str, list[int]] = defaultdict(list)
        for index, point in enumerate(points):
            rows[point[2]].append(index)
        if points:
            times, steps, _, values = zip(*points, strict=True)
            numbers = np.array(values)
            columns = {name: (np.array(found), numbers[found]) for name, found in rows.items()}
            self.history.extend(Batch(np.array(steps), np.array(times), columns))
        return with_end_noted(replace(self.snapshot(), name=self.name, identity=self.identity))


class MlflowReader(DatabaseReader):
    def __init__(self) -> None:
        self._runs: dict[str, _MlflowRun] = {}
        self._last_row = self._row_count = 0

    def continues(self, database: Connection) -> bool:
        query = "SELECT count(*) FROM metrics WHERE rowid <= ?"
        return bool(database.execute(query, (self._last_row,)).fetchone()[0] == self._row_count)

    def read(self, database: Connection) -> bool:
        rows = database.execute(
            "SELECT rowid, run_uuid, key, value, timestamp, step, is_nan FROM metrics"
            " WHERE rowid > ? ORDER BY rowid LIMIT ?",
            (self._last_row, _POINTS_A_SLICE),
        ).fetchall()
        for _, run_id, key, value, timestamp, step, is_nan in rows:
            if run_id not in self._runs:
                self._runs[run_id] = _MlflowRun(self.format)
            self._runs[run_id].take_point(str(key), math.nan if is_nan else value, timestamp, step)
        if rows:
            self._last_row, self._row_count = rows[-1][0], self._row_count + len(rows)
        for run_id in {row[1] for row in rows}:
            for key, text in database.execute("SELECT key, value FROM params WHERE run_uuid = ?", (run_id,)):
                self._runs[run_id].take_parameter(str(key), str(text))
        for run_id, name, stage in database.execute("SELECT run_uuid, name, lifecycle_stage FROM runs"):
            if run := self._runs.get(run_id):
                run.identity, run.name, run.is_deleted = str(run_id), str(name or run_id), stage == "deleted"
        return len(rows) == _POINTS_A_SLICE

    def snapshot(self) -> tuple[Log, ...]:
        return tuple(run.log() for run in self._runs.values() if not run.is_deleted)


class MlflowFolderReader(FolderReader):
    """A metric's file has a line for each point: milliseconds, value and step."""

    pattern = rf"{MLFLOW_META}|(?:metrics|params)/.*"
    subfolders = ("params", "metrics")

    def __init__(self) -> None:
        self._run: _MlflowRun | None = None

    def feed(self, name: str, data: bytes) -> int:
        run = self._run = self._run or _MlflowRun(self.format)
        folder, _, key = name.partition("/")
        if folder == "metrics":
            data = data[: data.rfind(b"\n") + 1]
            for line in data.decode(errors="replace").splitlines():
                milliseconds, value, step, *_ = *line.split(), None, None, None
                run.take_point(key, value, milliseconds, step)
        elif folder == "params":
            run.take_parameter(key, data.decode(errors="replace"))
        else:
            fields = dict(_META_FIELD.findall(data.decode(errors="replace")))
            run.identity, run.name = fields.get("run_id", run.identity), fields.get("run_name", run.name)
            run.is_deleted = fields.get("lifecycle_stage") == "deleted"
        return len(data)

    def snapshot(self) -> tuple[Log, ...]:
        return (self._run.log(),) if self._run and not self._run.is_deleted else ()
