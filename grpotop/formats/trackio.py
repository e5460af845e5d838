"""Trackio's SQLite database, which holds every run of a project, and the inbox that stands in for it."""

import math
from dataclasses import replace
from sqlite3 import Connection

from grpotop.formats.base import DatabaseReader, FolderReader, Format, Log
from grpotop.formats.homes import TRACKIO_FRAGMENT
from grpotop.formats.rows import as_step, as_timestamp, parse_json
from grpotop.formats.tracker import TrackerRecorder
from grpotop.trainers.settings import allowed_settings

_ROWS_A_SLICE = 500


class _RunRecorder(TrackerRecorder):
    record = "row"

    def __init__(self, format: Format, name: object) -> None:
        super().__init__()
        self.format, self.name = format, str(name)

    def take(self, metrics: object, step: object, timestamp: object) -> None:
        if isinstance(metrics, dict):
            self.add_tracked(metrics, as_step(step), as_timestamp(timestamp) or math.nan)
        else:
            self.skipped += 1

    def take_config(self, config: object) -> None:
        if isinstance(config, dict):
            self.settings.update(allowed_settings(config))


def _logs(runs: dict[str, _RunRecorder]) -> tuple[Log, ...]:
    """Old databases have no ids, and a name is the same run only within one of them."""
    for run in runs.values():
        run.flush()
    return tuple(
        replace(run.snapshot(), identity="" if key == run.name else key) for key, run in runs.items()
    )


class TrackioReader(DatabaseReader):
    """Reads the rows that have been added since its last call."""

    def __init__(self) -> None:
        self._runs: dict[str, _RunRecorder] = {}
        self._last_row: tuple[int, bytes] | None = None

    def continues(self, database: Connection) -> bool:
        if self._last_row is None:
            return True
        query = "SELECT id, CAST(metrics AS BLOB) FROM metrics WHERE id = ?"
        return bool(database.execute(query, self._last_row[:1]).fetchone() == self._last_row)

    def read(self, database: Connection) -> bool:
        columns = {column[1] for column in database.execute("PRAGMA table_info(metrics)")}
        identity = "run_id" if "run_id" in columns else "run_name"
        rows = database.execute(
            f"SELECT id, CAST({identity} AS TEXT), run_name, timestamp, step, CAST(metrics AS BLOB)"
            " FROM metrics WHERE id > ? ORDER BY id LIMIT ?",
            (self._last_row[0] if self._last_row else -1, _ROWS_A_SLICE),
        ).fetchall()
        for row_id, run_id, name, timestamp, step, metrics in rows:
            if run_id not in self._runs:
                self._runs[run_id] = self._start_run(database, identity, run_id, name)
            self._runs[run_id].take(parse_json(metrics or b""), step, timestamp)
            self._last_row = row_id, metrics
        return len(rows) == _ROWS_A_SLICE

    def snapshot(self) -> tuple[Log, ...]:
        return _logs(self._runs)

    def _start_run(self, database: Connection, identity: str, run_id: str, name: object) -> _RunRecorder:
        run = _RunRecorder(self.format, name)
        if database.execute("PRAGMA table_info(configs)").fetchall():
            query = f"SELECT CAST(config AS BLOB) FROM configs WHERE CAST({identity} AS TEXT) = ?"
            for (text,) in database.execute(query, (run_id,)):
                run.take_config(parse_json(text or b""))
        return run


class TrackioInboxReader(FolderReader):
    """On a network file system Trackio writes a small file for each flush, until its dashboard takes them."""

    pattern = TRACKIO_FRAGMENT
    files_grow = False

    def __init__(self) -> None:
        self._runs: dict[str, _RunRecorder] = {}
        self._latest: _RunRecorder | None = None

    def feed(self, name: str, data: bytes) -> int:
        end = data.rfind(b"\n") + 1
        if parse_json(data[end:]) is None:  # The rest of that line may yet come.
            data = data[:end]
        for line in data.splitlines():
            record = parse_json(line)
            if isinstance(record, dict) and record.get("kind") == "metric":
                identity = str(record.get("run_id") or record.get("run"))
                if identity not in self._runs:
                    self._runs[identity] = _RunRecorder(self.format, record.get("run"))
                run = self._latest = self._runs[identity]
                run.take_config(record.get("config"))
                run.take(record.get("metrics"), record.get("step"), record.get("timestamp"))
            elif not isinstance(record, dict) and line.strip() and self._latest:
                self._latest.skipped += 1
        return len(data)

    def snapshot(self) -> tuple[Log, ...]:
        return _logs(self._runs)
