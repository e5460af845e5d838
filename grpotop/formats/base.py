"""The three kinds of reader: of a file's bytes, of a database, and of a folder."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from grpotop.errors import NotALogError, UnreadableError
from grpotop.interpret.log_builder import Interpreter, LogBuilder
from grpotop.limits import MAX_DOCUMENT_BYTES, MAX_DOCUMENT_VALUES, MAX_RECORD_BYTES
from grpotop.model.log import Format, Log
from grpotop.parsing import BOM, Row, parse_json
from grpotop.trainers.record import Names

if TYPE_CHECKING:
    from sqlite3 import Connection

HEAD_BYTES = 64 << 10
"""The size of a file's "head", the first bytes from which its format is recognised."""
SQLITE = b"SQLite format 3\0"
"""The first bytes of a database. A `DatabaseReader` gets these and the database's schema as its `head`."""

_OBJECT_OPENING = re.compile(rb'\s*\{\s*"')
_TEXT_AFTER_OBJECT = re.compile(rb"\n\}\s*\S")
# This many bytes at the end of a document are searched for its closing brace.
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
    """Turns the bytes of one file into records, which it passes to its `interpreter`.

    The bytes arrive in pieces that may be cut anywhere. A reader never buffers a partial record. Bytes that
    `feed` does not consume are read from the file again and offered later, because a network file system may
    fill them in late.
    """

    longest_record: ClassVar[int] = MAX_RECORD_BYTES
    head_decides_schema: ClassVar[bool] = False
    """If true, a file shorter than `HEAD_BYTES` is read again from its start each time that it grows."""
    interpreter: Interpreter

    def begin(self, head: bytes, end: bytes) -> int:
        """Inspect the first and last bytes of a new or changed file, and return its first record's offset."""
        return 0

    @abstractmethod
    def feed(self, data: bytes) -> int:
        """Read the complete records at the start of `data`, and return the number of bytes consumed."""

    def finish(self, tail: bytes) -> int:
        """Read what `feed` left of a file that has stopped growing, and return the bytes consumed.

        `tail` is typically a last line that has no line end.
        """
        return 0

    def logs(self) -> tuple[Log, ...]:
        return self.interpreter.logs()

    @property
    def has_rows(self) -> bool:
        return self.interpreter.has_rows

    @property
    def has_misread_end(self) -> bool:
        """Tell whether later bytes have disproved a guess that `finish` made. The file is then read again."""
        return False

    @property
    def is_whole(self) -> bool:
        """False for a file that can be seen to be half written."""
        return True


class DocumentReader(Reader):
    """Reads a file that is one JSON object. Such a file is never appended to, so it is parsed all at once."""

    longest_record = MAX_DOCUMENT_BYTES

    def __init__(self, head: bytes, extra_settings: Names) -> None:
        # Supplies an empty log until the complete document has been parsed.
        self.interpreter = LogBuilder(self.format)
        self.extra_settings = extra_settings
        self._logs: tuple[Log, ...] | None = None

    @abstractmethod
    def logs_in(self, document: Row) -> tuple[Log, ...]:
        """Return a log for each run in the parsed document."""

    @property
    def is_whole(self) -> bool:
        return self._logs is not None

    def feed(self, data: bytes) -> int:
        if not data[-_CLOSING_BYTES:].rstrip().endswith(b"}"):
            return 0
        if data.count(b",") > MAX_DOCUMENT_VALUES:
            raise UnreadableError(f"a JSON document of more than {MAX_DOCUMENT_VALUES:,} values")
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
        """Tell whether `database` still contains what has been read, so that reading can go on from there."""

    @abstractmethod
    def read(self, database: Connection) -> bool:
        """Read the next batch of rows, and return whether there may be more."""


class FolderReader(AnyReader):
    """Turns the lines of the files in one folder into logs.

    The folder's format is recognised from the head of one file, whose name matches the format's `file_names`.
    """

    wanted_files: ClassVar[str]
    """A regular expression for the files to read, matched against their paths inside the folder."""
    subfolders: ClassVar[tuple[str, ...]] = ()
    files_grow: ClassVar[bool] = True
    """If false, each file is read only once, and its writer may delete it afterwards."""

    @staticmethod
    @abstractmethod
    def is_its_folder(folder: Path, names: Sequence[str]) -> bool:
        """Tell from the names of a folder's entries whether the folder may be in this format."""

    @abstractmethod
    def feed(self, name: str, data: bytes) -> int:
        """Read the complete records in the next bytes of the file `name`, and return the bytes consumed."""


def is_one_json_object(head: bytes) -> bool:
    """Tell whether a file is a single JSON object.

    JSON Lines are not, and neither is a console log that begins with its settings as JSON.
    """
    head = head.removeprefix(BOM)
    if not _OBJECT_OPENING.match(head) or _TEXT_AFTER_OBJECT.search(head):
        return False
    first_line, _, rest = head.lstrip().partition(b"\n")
    is_one_line_of_many = first_line.rstrip().endswith(b"}") and rest.strip()
    return not is_one_line_of_many
