"""Follows a SQLite database without taking a lock on it, or leaving a trace beside it."""

import os
import shutil
import sqlite3
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import BinaryIO, NamedTuple, TypeVar

from grpotop.errors import NotALogError
from grpotop.files import Stamp
from grpotop.formats.base import SQLITE, DatabaseReader
from grpotop.formats.registry import reader_for
from grpotop.model.log import Log
from grpotop.trainers.record import Names

_TRIES = 5
_PARTLY_LOADED = 0.5  # How far a query has got is unknown.
_Answer = TypeVar("_Answer")


class _DatabaseStamps(NamedTuple):
    main: Stamp
    write_ahead_log: Stamp | None
    """New rows go to this file, and leave the main one as it was."""


class Database:
    """A `Follower` for a SQLite database.

    It is opened with `immutable=1`, which takes no lock. So a read can meet a change that is half made, and
    is then tried again. That mode also ignores the write-ahead log. Where that has rows, a private copy of
    both files is read.
    """

    offset = 0
    is_whole = True

    def __init__(self, path: Path, extra_settings: Names) -> None:
        self.logs: tuple[Log, ...] = ()
        self._path = path
        self._write_ahead_log = Path(f"{path}-wal")
        self._checked_stamps = self._stamps()
        self._copy: TemporaryDirectory[str] | None = None
        self._is_behind = True
        reader = reader_for(SQLITE + self._ask(_table_definitions), extra_settings)
        assert isinstance(reader, DatabaseReader)
        self._reader = reader

    @property
    def loaded(self) -> float:
        return _PARTLY_LOADED if self._is_behind else 1.0

    def continues(self, file: BinaryIO, stamp: Stamp) -> bool:
        if self._copy:  # It is read to its end first.
            return True
        stamps = self._stamps()
        if stamps == self._checked_stamps:
            return True
        self._is_behind = True
        continues = self._ask(self._reader.continues)
        self._checked_stamps = stamps
        return continues

    def advance(self, file: BinaryIO) -> bool:
        if self._is_behind:
            self._is_behind = self._ask(self._reader.read)
            self.logs = self._reader.logs()
        if not self._is_behind:
            self._drop_copy()
        return self._is_behind

    def _stamps(self) -> _DatabaseStamps:
        main = Stamp.of(os.stat(self._path))
        try:
            return _DatabaseStamps(main, Stamp.of(os.stat(self._write_ahead_log)))
        except FileNotFoundError:
            return _DatabaseStamps(main, None)

    def _ask(self, question: Callable[[sqlite3.Connection], _Answer]) -> _Answer:
        """Run some queries on a new connection, and again if a writer got in their way."""
        trouble = "it keeps changing while it is read"
        for _ in range(_TRIES):
            uri = self._uri()
            if uri is None:
                continue
            try:
                with closing(sqlite3.connect(uri, uri=True)) as database:
                    database.text_factory = lambda data: data.decode(errors="replace")
                    return question(database)
            except sqlite3.Error as error:
                self._drop_copy()
                trouble = str(error)
                if trouble.startswith("no such"):
                    raise NotALogError("a SQLite database, but not a tracker's") from None
        raise OSError(trouble)

    def _uri(self) -> str | None:
        """Return the address of the database, or of a copy if it needs one. Return None if copying failed."""
        if not self._copy:
            stamps = self._stamps()
            if not stamps.write_ahead_log or stamps.write_ahead_log.size == 0:
                return f"{self._path.as_uri()}?immutable=1"
            self._make_copy(stamps.main)
        if not self._copy:
            return None
        return f"{Path(self._copy.name, 'copy').as_uri()}?mode=ro"

    def _make_copy(self, stamp_before: Stamp) -> None:
        """Copy both files, and keep the copy only if the main one has not changed meanwhile."""
        self._copy = TemporaryDirectory(prefix="grpotop-")
        try:
            shutil.copyfile(self._path, Path(self._copy.name, "copy"))
            shutil.copyfile(self._write_ahead_log, Path(self._copy.name, "copy-wal"))
            if self._stamps().main != stamp_before:
                self._drop_copy()
        except FileNotFoundError:
            self._drop_copy()

    def _drop_copy(self) -> None:
        if self._copy:
            self._copy.cleanup()
        self._copy = None


def _table_definitions(database: sqlite3.Connection) -> bytes:
    tables = database.execute("SELECT sql FROM sqlite_master WHERE type = 'table'")
    return " ".join(str(sql) for (sql,) in tables).encode()
