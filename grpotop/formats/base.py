"""The three kinds of reader: of a file's bytes, of a database, and of a folder."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from grpotop.errors import NotALogError
from grpotop.interpret.log_builder import Interpreter, LogBuilder
from grpotop.limits import MAX_DOCUMENT_BYTES, MAX_RECORD_BYTES
from grpotop.model.log import Format, Log
from grpotop.parsing import BOM, Row, parse_json
from grpotop.trainers.record import Names

if TYPE_CHECKING:
    from sqlite3 import Connection

HEAD_BYTES = 64 << 10
"""This much of the start of a file decides its format."""
SQLITE = b"SQLite format 3\0"
"""The first bytes of a database. A `DatabaseReader` is shown these, and then the database's schema."""

_OBJECT_OPENING = re.compile(rb'\s*\{\s*"')
_TEXT_AFTER_OBJECT = re.compile(rb"\n\}\s*\S")
_CLOSING_BYTES = 64


class AnyReader(ABC):
    """What all readers have in common. A reader reads one file, or one folder, from its start."""

    format: ClassVar[Format]

    @abstractmethod
    def __init__(self, head: bytes, extra_settings: Names) -> None:
        """`extra_settings` are the text settings that the user wants kept. Pass them to the interpreter."""

    @staticmethod
    @abstractmethod
    def recognises(head: bytes) -> bool:
        """Tell whether a file that begins with `head` is in this format."""

    @abstractmethod
    def logs(self) -> tuple[Log, ...]:
        """Return a log for each run that has been read so far."""


class Reader(AnyReader):
    """Turns the bytes of one file into records, which it hands to its `interpreter`.

    The bytes come in pieces that are cut anywhere. A reader holds no partial record: what `feed` does not
    consume is offered again, read afresh, so bytes that a network file system fills in late are seen.
    """

    longest_record: ClassVar[int] = MAX_RECORD_BYTES
    head_decides_schema: ClassVar[bool] = False
    """If so, a file is read again from its start whenever it grows, until it has a whole head."""
    interpreter: Interpreter

    def begin(self, head: bytes, end: bytes) -> int:
        """See both ends of a new or changed file, and return the offset of its first record."""
        return 0

    @abstractmethod
    def feed(self, data: bytes) -> int:
        """Read the whole records at the start of `data`, and return how many bytes they take."""

    def finish(self, tail: bytes) -> int:
        """Do as `feed`, for what is left of a file that has stopped growing: a line with no line end."""
        return 0

    def logs(self) -> tuple[Log, ...]:
        return self.interpreter.logs()

    @property
    def has_rows(self) -> bool:
        return self.interpreter.has_rows

    @property
    def is_whole(self) -> bool:
        """False for a file that can be seen to be half written."""
        return True


class DocumentReader(Reader):
    """Reads a file that is one JSON object. Such a file can only be rewritten, so it is always read whole."""

    longest_record = MAX_DOCUMENT_BYTES

    def __init__(self, head: bytes, extra_settings: Names) -> None:
        self.interpreter = LogBuilder(self.format)  # Its empty log stands in until the document is whole.
        self.extra_settings = extra_settings
        self._logs: tuple[Log, ...] | None = None

    @abstractmethod
    def logs_in(self, document: Row) -> tuple[Log, ...]: ...

    @property
    def is_whole(self) -> bool:
        return self._logs is not None

    def feed(self, data: bytes) -> int:
        if not data[-_CLOSING_BYTES:].rstrip().endswith(b"}"):
            return 0
        document = parse_json(data.removeprefix(BOM))
        if not isinstance(document, dict):
            return 0
        self._logs = self.logs_in(document)
        return len(data)

    def finish(self, tail: bytes) -> int:
        if not self.is_whole:
            raise NotALogError("its JSON is cut short or damaged")
        return 0

    def logs(self) -> tuple[Log, ...]:
        return self._logs or super().logs()


class DatabaseReader(AnyReader):
    """Turns the rows of a SQLite database into logs, a slice at a time."""

    @abstractmethod
    def continues(self, database: Connection) -> bool:
        """Tell whether `database` still has the last row that was read."""

    @abstractmethod
    def read(self, database: Connection) -> bool:
        """Read one slice, and tell whether more is waiting."""


class FolderReader(AnyReader):
    """Turns the lines of the files in one folder into logs.

    A file whose name fits its format's `file_names` stands for the folder, and is shown to `recognises`.
    """

    wanted_files: ClassVar[str]
    """A regular expression for the files that it reads, by their path inside the folder."""
    subfolders: ClassVar[tuple[str, ...]] = ()
    files_grow: ClassVar[bool] = True
    """If not, each file is read once, and may then be removed."""

    @staticmethod
    @abstractmethod
    def is_its_folder(folder: Path, names: Sequence[str]) -> bool:
        """Tell by the names of its entries whether a folder is worth trying."""

    @abstractmethod
    def feed(self, name: str, data: bytes) -> int:
        """Do as `Reader.feed`, for the next bytes of the file at `name`."""


def is_one_json_object(head: bytes) -> bool:
    """Tell a JSON document from JSON Lines, and from a console log that opens with its settings."""
    head = head.removeprefix(BOM)
    if not _OBJECT_OPENING.match(head) or _TEXT_AFTER_OBJECT.search(head):
        return False
    first_line, _, rest = head.lstrip().partition(b"\n")
    is_one_line_of_many = first_line.rstrip().endswith(b"}") and rest.strip()
    return not is_one_line_of_many
