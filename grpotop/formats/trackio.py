"""Trackio's SQLite database, which holds every run of a project, and its inbox of rows not yet imported."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace

from grpotop.formats.base import SQLITE, DatabaseReader, FolderReader
from grpotop.interpret.trackers import TrackedRows
from grpotop.model.log import Format, Home, Log, place_in_database
from grpotop.parsing import Row, as_step, as_timestamp, parse_json
from grpotop.trainers.record import Names

if TYPE_CHECKING:
    from sqlite3 import Connection

_ROWS_PER_SLICE = 500
_FRAGMENT_NAME = r"\d{8}\.jsonl"
_INBOX_RECORD = re.compile(rb'\{"v": ?\d+, ?"kind": ?"\w+", ?"project"')


class _TrackioRun(TrackedRows):
    def __init__(self, format: Format, extra_settings: Names, run_id: str, name: object) -> None:
        super().__init__(format, extra_settings, record_word="row")
        self.name = str(name)
        # Old databases have no run ids, so the name is used as the id. A name is unique only within one
        # database, so it must not link this run to runs in other files.
        self._identity = "" if run_id == self.name else run_id

    def add_row_if_valid(self, metrics: object, step: object, timestamp: object) -> None:
        if isinstance(metrics, dict):
            self.add_tracked(metrics, as_step(step), as_timestamp(timestamp) or math.nan)
        else:
            self.skipped += 1

    def add_config_if_valid(self, config: object) -> None:
        if isinstance(config, dict):
            self.add_config(config)

    def log(self) -> Log:
        return replace(super().log(), identity=self._identity)


class TrackioReader(DatabaseReader):
    format = Format(
        "Trackio", file_names=r".*\.db", precision=6, home_of=place_in_database, binary=True, is_tracker=True
    )

    def __init__(self, head: bytes, extra_settings: Names) -> None:
        self._extra_settings = extra_settings
        self._runs: dict[str, _TrackioRun] = {}
        self._last_row_id = -1
        self._last_row_metrics = b""

    @staticmethod
    def recognises(head: bytes) -> bool:
        return head.startswith(SQLITE) and b"run_name" in head

    def continues(self, database: Connection) -> bool:
        if not self._runs:
            return True
        query = "SELECT CAST(metrics AS BLOB) FROM metrics WHERE id = ?"
        return bool(database.execute(query, (self._last_row_id,)).fetchone() == (self._last_row_metrics,))

    def read(self, database: Connection) -> bool:
        columns = {column[1] for column in database.execute("PRAGMA table_info(metrics)")}
        id_column = "run_id" if "run_id" in columns else "run_name"
        rows = database.execute(
            f"SELECT id, CAST({id_column} AS TEXT), run_name, timestamp, step, CAST(metrics AS BLOB)"
            " FROM metrics WHERE id > ? ORDER BY id LIMIT ?",
            (self._last_row_id, _ROWS_PER_SLICE),
        ).fetchall()
        for row_id, run_id, name, timestamp, step, metrics in rows:
            if run_id not in self._runs:
                self._runs[run_id] = self._start_run(database, id_column, run_id, name)
            self._runs[run_id].add_row_if_valid(parse_json(metrics or b""), step, timestamp)
            self._last_row_id = row_id
            self._last_row_metrics = metrics
        return len(rows) == _ROWS_PER_SLICE

    def logs(self) -> tuple[Log, ...]:
        return tuple(run.log() for run in self._runs.values())

    def _start_run(self, database: Connection, id_column: str, run_id: str, name: object) -> _TrackioRun:
        """Create a run, with its configuration if the database has one."""
        run = _TrackioRun(self.format, self._extra_settings, run_id, name)
        if database.execute("PRAGMA table_info(configs)").fetchall():
            query = f"SELECT CAST(config AS BLOB) FROM configs WHERE CAST({id_column} AS TEXT) = ?"
            for (text,) in database.execute(query, (run_id,)):
                run.add_config_if_valid(parse_json(text or b""))
        return run


def _home_in_inbox(path: Path, log: Log) -> Home:
    """Give a run the key that it will have once its rows have moved to the database, two folders up."""
    return Home(path.parent, key=place_in_database(path.parent.parent, log).key)


class TrackioInboxReader(FolderReader):
    """Reads the inbox that Trackio uses on a network file system.

    Trackio writes a small JSON Lines file there for each flush. Its dashboard later moves the rows into the
    database.
    """

    format = Format(
        "Trackio inbox", file_names=_FRAGMENT_NAME, precision=6, home_of=_home_in_inbox, is_tracker=True
    )
    wanted_files = _FRAGMENT_NAME
    files_grow = False

    def __init__(self, head: bytes, extra_settings: Names) -> None:
        self._extra_settings = extra_settings
        self._runs: dict[str, _TrackioRun] = {}
        self._latest_run: _TrackioRun | None = None

    @staticmethod
    def recognises(head: bytes) -> bool:
        return bool(_INBOX_RECORD.match(head))

    @staticmethod
    def is_its_folder(folder: Path, names: Sequence[str]) -> bool:
        return folder.parent.name == "inbox" and any(re.fullmatch(_FRAGMENT_NAME, name) for name in names)

    def feed(self, name: str, data: bytes) -> int:
        last_line_start = data.rfind(b"\n") + 1
        if parse_json(data[last_line_start:]) is None:  # The last line is incomplete, so leave it for later.
            data = data[:last_line_start]
        for line in data.splitlines():
            record = parse_json(line)
            if isinstance(record, dict):
                self._read_record(record)
            elif line.strip() and self._latest_run:
                self._latest_run.skipped += 1
        return len(data)

    def logs(self) -> tuple[Log, ...]:
        return tuple(run.log() for run in self._runs.values())

    def _read_record(self, record: Row) -> None:
        if record.get("kind") != "metric":
            return
        run_id = str(record.get("run_id") or record.get("run"))
        if run_id not in self._runs:
            self._runs[run_id] = _TrackioRun(self.format, self._extra_settings, run_id, record.get("run"))
        self._latest_run = self._runs[run_id]
        self._latest_run.add_config_if_valid(record.get("config"))
        self._latest_run.add_row_if_valid(record.get("metrics"), record.get("step"), record.get("timestamp"))
