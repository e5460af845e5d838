"""Follows a SQLite database without taking a lock on it, or leaving a trace beside it."""

import os
import shutil
import sqlite3
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import BinaryIO, TypeVar

from grpotop.errors import NotALogError
from grpotop.follow.files import Stamp
from grpotop.formats.base import DatabaseReader, Log
from grpotop.formats.formats import SQLITE, reader_for

_TRIES = 5
_Answer = TypeVar("_Answer")


class Database:
    """`immutable=1` takes no lock, so a read can meet a change that is half made, and is then tried again.

    It also ignores the write-ahead log. Where that has rows, a private copy of both files is read.
    """

    offset = 0
    whole = True

    def __init__(self, path: Path) -> None:
        self._path, self._wal = path, Path(f"{path}-wal")
        self._checked = self._stamps_now()
        self._copy: TemporaryDirectory[str] | None = None
        self._behind = True
        self.logs: tuple[Log, ...] = ()
        reader = reader_for(SQLITE + self._ask(_schema))
        assert isinstance(reader, DatabaseReader)
        self._reader = reader

    @property
    def loaded(self) -> float:
        return 0.5 if self._behind else 1.0

    def continues(self, file: BinaryIO, stamp: Stamp) -> bool:
        if self._copy or (stamps := self._stamps_now()) == self._checked:
            return True
        self._behind = True
        continues = self._ask(self._reader.continues)
        self._checked = stamps
        return continues

    def advance(self, file: BinaryIO) -> bool:
        if self._behind:
            self._behind = self._ask(self._reader.read)
            self.logs = self._reader.snapshot()
        if not self._behind:
            self._drop_copy()
        return self._behind

    def _stamps_now(self) -> tuple[Stamp, Stamp | None]:
        """New rows go to the write-ahead log, and leave the main file as it was."""
        main = Stamp.of(os.stat(self._path))
        try:
            return main, Stamp.of(os.stat(self._wal))
        except FileNotFoundError:
            return main, None

    def _ask(self, question: Callable[[sqlite3.Connection], _Answer]) -> _Answer:
        trouble = "it keeps changing while it is read"
        for _ in range(_TRIES):
            if uri := self._uri():
                try:
                    with closing(sqlite3.connect(uri, uri=True)) as database:
                        database.text_factory = lambda data: data.decode(errors="replace")
                        return question(database)
                except sqlite3.Error as error:
                    trouble = str(error)
                    self._drop_copy()
        if trouble.startswith("no such"):
            raise NotALogError("a SQLite database, but not a tracker's")
        raise OSError(trouble)

    def _uri(self) -> str | None:
        """None if a writer got in the way."""
        if not self._copy:
            main, wal = self._stamps_now()
            if not wal or not wal.size:
                return f"{self._path.as_uri()}?immutable=1"
            self._copy = TemporaryDirectory(prefix="grpotop-")
            try:
                shutil.copyfile(self._path, Path(self._copy.name, "copy"))
                shutil.copyfile(self._wal, Path(self._copy.name, "copy-wal"))
                is_whole = self._stamps_now()[0] == main
            except FileNotFoundError:
                is_whole = False
            if not is_whole:
                self._drop_copy()
                return None
        return f"{Path(self._copy.name, 'copy').as_uri()}?mode=ro"

    def _drop_copy(self) -> None:
        if self._copy:
            self._copy.cleanup()
        self._copy = None


def _schema(database: sqlite3.Connection) -> bytes:
    tables = database.execute("SELECT sql FROM sqlite_master WHERE type = 'table'")
    return " ".join(str(sql) for (sql,) in tables).encode()
