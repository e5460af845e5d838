"""Read-only access to files that may be changed or replaced at any moment."""

import os
import stat
from pathlib import Path
from typing import BinaryIO, NamedTuple

from grpotop.errors import NotALogError

STANDARD_INPUT = "-"
"""The path that stands for standard input on the command line."""
_LAST_LINE_BYTES = 256 << 10


class Stamp(NamedTuple):
    """A file's inode, size and modification time. Comparing stamps shows whether the file has changed."""

    inode: int
    size: int
    modified_ns: int

    @classmethod
    def of(cls, status: os.stat_result) -> "Stamp":
        return cls(status.st_ino, status.st_size, status.st_mtime_ns)

    @property
    def modified_at(self) -> float:
        return self.modified_ns / 1e9


def open_regular(path: Path) -> BinaryIO:
    """Open a regular file for reading, and raise `NotALogError` for anything else.

    Opening a named pipe could block, or wake its writer. `O_NONBLOCK` guards against a pipe that replaces the
    file just after the check.
    """
    if not stat.S_ISREG(os.stat(path).st_mode):
        raise NotALogError("not a regular file")
    return open(path, "rb", buffering=0, opener=lambda name, flags: os.open(name, flags | os.O_NONBLOCK))


def stamp_of(file: BinaryIO) -> Stamp:
    """Return the stamp of an open file. On NFS, a `stat` of the path could return stale cached values."""
    return Stamp.of(os.fstat(file.fileno()))


def read_at(file: BinaryIO, offset: int, length: int) -> bytes:
    """Read up to `length` bytes at `offset` without moving the file position. A negative offset means 0."""
    return os.pread(file.fileno(), length, max(0, offset))


def last_line(file: BinaryIO) -> bytes:
    """Read a file's last line, or only its end if it is very long."""
    size = os.fstat(file.fileno()).st_size
    return read_at(file, size - _LAST_LINE_BYTES, _LAST_LINE_BYTES).rstrip().rpartition(b"\n")[2]


def cause(error: Exception) -> str:
    """Return an error's message in a form that can follow `path: `, such as `permission denied`."""
    if not isinstance(error, OSError):
        return str(error)
    text = error.strerror or str(error) or type(error).__name__
    return text[0].lower() + text[1:]
