"""Follows a SQLite database without locking it or creating any file beside it."""

import os
import shutil
import sqlite3
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import BinaryIO, NamedTuple, TypeVar

from grpotop.errors import NotALogError
from grpotop.files import Stamp
from grpotop.formats.base import SQLITE, DatabaseReader
from grpotop.formats.registry import UNRELATED_DATABASE, reader_for
from grpotop.model.log import Log
from grpotop.trainers.record import Names

_MAX_ATTEMPTS = 5
# A database of this size has its tables in its main file, and not only in its log. It is our own choice.
_BIG_DATABASE_BYTES = 4 << 20
_PARTLY_LOADED = 0.5  # Reported while rows are waiting, since their number is not known.
_Result = TypeVar("_Result")


class _DatabaseStamps(NamedTuple):
    main: Stamp
    write_ahead_log: Stamp | None
    """New rows can go to this file without changing the main file. None if there is no such file."""


class Database:
    """A `Follower` for a SQLite database.

    The database is opened with `immutable=1`, which takes no lock. A read can therefore meet a half-written
    change and fail, and is then retried. That mode also ignores the write-ahead log, so if the write-ahead
    log is not empty, both files are copied to a temporary folder and the copy is read.
    """

    offset = 0
    is_whole = True

    def __init__(self, path: Path, extra_settings: Names) -> None:
        self.logs: tuple[Log, ...] = ()
        self._path = path
        self._write_ahead_log = Path(f"{path}-wal")
        self._checked_stamps = self._stamps()
        self._copy: TemporaryDirectory[str] | None = None
        self._has_unread_rows = True
        if self._checked_stamps.main.size > _BIG_DATABASE_BYTES:
            _refuse_if_unrelated(path)
        reader = reader_for(SQLITE + self._run_queries(_table_definitions), extra_settings)
        assert isinstance(reader, DatabaseReader)
        self._reader = reader

    @property
    def loaded(self) -> float:
        return _PARTLY_LOADED if self._has_unread_rows else 1.0

    def continues(self, file: BinaryIO, stamp: Stamp) -> bool:
        if self._copy:  # A copy is read to its end before the original is checked again.
            return True
        stamps = self._stamps()
        if stamps == self._checked_stamps:
            return True
        self._has_unread_rows = True
        continues = self._run_queries(self._reader.continues)
        self._checked_stamps = stamps
        return continues

    def advance(self, file: BinaryIO) -> bool:
        if self._has_unread_rows:
            self._has_unread_rows = self._run_queries(self._reader.read)
            self.logs = self._reader.logs()
        if not self._has_unread_rows:
            self._delete_copy()
        return self._has_unread_rows

    def _stamps(self) -> _DatabaseStamps:
        main = Stamp.of(os.stat(self._path))
        try:
            return _DatabaseStamps(main, Stamp.of(os.stat(self._write_ahead_log)))
        except FileNotFoundError:
            return _DatabaseStamps(main, None)

    def _run_queries(self, queries: Callable[[sqlite3.Connection], _Result]) -> _Result:
        """Call `queries` with a new connection, and retry if it fails, as it may during a concurrent write.

        Raise `NotALogError` if a table or column is missing, and `OSError` if every attempt fails.
        """
        trouble = "it keeps changing while it is read"
        for _ in range(_MAX_ATTEMPTS):
            uri = self._uri()
            if uri is None:
                continue
            try:
                with closing(sqlite3.connect(uri, uri=True)) as database:
                    database.text_factory = lambda data: data.decode(errors="replace")
                    return queries(database)
            except sqlite3.Error as error:
                self._delete_copy()
                trouble = str(error)
                if trouble.startswith("no such"):
                    raise NotALogError(UNRELATED_DATABASE) from None
        raise OSError(trouble)

    def _uri(self) -> str | None:
        """Return the URI to connect to, first copying the database if its write-ahead log is not empty.

        Return None if the database changed while it was being copied.
        """
        if not self._copy:
            stamps = self._stamps()
            if not stamps.write_ahead_log or stamps.write_ahead_log.size == 0:
                return f"{self._path.as_uri()}?immutable=1"
            self._make_copy(stamps.main)
        if not self._copy:
            return None
        return f"{Path(self._copy.name, 'copy').as_uri()}?mode=ro"

    def _make_copy(self, stamp_before: Stamp) -> None:
        """Copy the database and its write-ahead log. Discard the copy if the database changed meanwhile."""
        self._copy = TemporaryDirectory(prefix="grpotop-")
        try:
            shutil.copyfile(self._path, Path(self._copy.name, "copy"))
            shutil.copyfile(self._write_ahead_log, Path(self._copy.name, "copy-wal"))
            if self._stamps().main != stamp_before:
                self._delete_copy()
        except FileNotFoundError:
            self._delete_copy()

    def _delete_copy(self) -> None:
        if self._copy:
            self._copy.cleanup()
        self._copy = None


def _refuse_if_unrelated(path: Path) -> None:
    """Raise `NotALogError` if the main file's tables are not a tracker's, which spares copying it."""
    uri = f"{path.as_uri()}?immutable=1"
    with suppress(sqlite3.Error), closing(sqlite3.connect(uri, uri=True)) as database:
        reader_for(SQLITE + _table_definitions(database))


def _table_definitions(database: sqlite3.Connection) -> bytes:
    tables = database.execute("SELECT sql FROM sqlite_master WHERE type = 'table'")
    return " ".join(str(sql) for (sql,) in tables).encode()
