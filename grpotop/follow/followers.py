"""Chooses how a file is followed: as a stream of bytes, a database, a folder, or a dump of samples."""

from pathlib import Path
from typing import BinaryIO, Protocol

from msgspec import Struct

from grpotop.errors import NotALogError
from grpotop.files import Stamp, last_line, read_at
from grpotop.follow.copies import compression_of, unpack
from grpotop.follow.folder_tail import FolderTail
from grpotop.follow.packed_tail import PackedTail
from grpotop.follow.tail import Tail
from grpotop.formats.base import HEAD_BYTES, SQLITE, DocumentReader, FolderReader, Reader
from grpotop.formats.console import is_named_like_a_console
from grpotop.formats.dumps import first_and_last_step, is_dump, log_of_dumps
from grpotop.formats.registry import is_text, reader_for
from grpotop.formats.trainer_state import HISTORY
from grpotop.line_patterns import LinePattern
from grpotop.model.log import Log
from grpotop.trainers.record import Names

# This much is read to recognise a text file whose first two lines exceed `HEAD_BYTES`. Our own choice.
_WIDE_HEAD_BYTES = 2 << 20
_MOST_UNLIKELY_PACKED_BYTES = 1 << 20  # Our own choice.


class ReadOptions(Struct, frozen=True):
    """How all files are read."""

    live: bool = False
    """Whether files will be polled again. If so, a reader can wait for an unfinished last line."""
    extra_settings: Names = ()
    """The text settings that the user wants kept."""
    patterns: tuple[LinePattern, ...] = ()
    """The user's own patterns for a console's lines of metrics."""


class Follower(Protocol):
    """Reads one version of a file, a slice at a time."""

    logs: tuple[Log, ...]
    offset: int
    """How many bytes of the file it has read."""

    @property
    def loaded(self) -> float:
        """Return the fraction of the file that has been read. It is 1 only when nothing is waiting."""

    @property
    def is_whole(self) -> bool:
        """Return False if the file is visibly half written, as a JSON document with no closing brace is."""

    def continues(self, file: BinaryIO, stamp: Stamp) -> bool:
        """Tell whether the file still starts with all that was read. If not, a new follower must begin."""

    def advance(self, file: BinaryIO) -> bool:
        """Read one slice, and tell whether more is waiting."""


class DumpFollower:
    """A `Follower` for a run that has only samples. It reads nothing, and is replaced if its file changes."""

    offset = 0
    loaded = 1.0
    is_whole = True

    def __init__(self, log: Log, stamp: Stamp) -> None:
        self.logs: tuple[Log, ...] = (log,)
        self._stamp = stamp

    def continues(self, file: BinaryIO, stamp: Stamp) -> bool:
        return stamp == self._stamp

    def advance(self, file: BinaryIO) -> bool:
        return False


def follower_for(
    path: Path, file: BinaryIO, stamp: Stamp, options: ReadOptions, search_bytes: int | None
) -> Follower:
    """Create the follower that suits an open file, judging by the file's first bytes.

    Raise `NotALogError` for a JSON document larger than `search_bytes`, since a document must be read whole.
    """
    head = _head_of(file)
    if compression_of(head):
        return _packed_tail(path, stamp, options, is_named=not search_bytes)
    if head.startswith(SQLITE):
        from grpotop.follow.database import Database  # Most runs have no need of sqlite3.

        return Database(path, options.extra_settings)
    if is_dump(head):
        steps = first_and_last_step(path.name, head, last_line(file))
        if steps:
            return DumpFollower(log_of_dumps(steps, folder=None), stamp)

    reader = reader_for(head, options.extra_settings, options.patterns)
    if isinstance(reader, FolderReader):
        return FolderTail(reader, path.parent)
    if isinstance(reader, DocumentReader) and search_bytes and stamp.size > search_bytes:
        raise NotALogError(f"a document of more than {search_bytes >> 20} MB")
    assert isinstance(reader, Reader)
    return Tail(reader, file, stamp, live=options.live, was_empty=not head)


def _packed_tail(path: Path, stamp: Stamp, options: ReadOptions, *, is_named: bool) -> PackedTail:
    """Create the follower of a compressed file. Its first bytes are judged before the rest is unpacked."""
    with unpack(path, only_first_bytes=_WIDE_HEAD_BYTES).open() as beginning:
        head = _head_of(beginning)
    reader = reader_for(head, options.extra_settings, options.patterns)
    if not isinstance(reader, Reader):
        raise NotALogError("not a training log: only a single file can be read compressed")
    # Any text can be a console, but a search must not unpack every shard of a data set to find that out.
    is_unlikely_console = reader.format.is_console and not is_named_like_a_console(path)
    if is_unlikely_console and not is_named and stamp.size > _MOST_UNLIKELY_PACKED_BYTES:
        raise NotALogError("not a training log: it is a large compressed file with an unusual name")
    return PackedTail(reader, path, stamp)


def _head_of(file: BinaryIO) -> bytes:
    """Read the bytes from which a file's format is recognised: more than usual if its lines are very long.

    A trainer state needs no more, since the key of its history already identifies it.
    """
    head = read_at(file, 0, HEAD_BYTES)
    has_long_lines = is_text(head) and head.count(b"\n") < 2
    if has_long_lines and HISTORY.encode() not in head:
        return read_at(file, 0, _WIDE_HEAD_BYTES)
    return head
