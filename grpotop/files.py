"""Read-only access to files that may change, or be something else, at any moment."""

import os
import stat
from pathlib import Path
from typing import BinaryIO, NamedTuple

from grpotop.errors import NotALogError

_LAST_LINE_BYTES = 256 << 10


class Stamp(NamedTuple):
    """What changes about a file whenever it is written or replaced."""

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
    """Open a regular file, and refuse any other. Opening a pipe could block us, or wake its writer."""
    if not stat.S_ISREG(os.stat(path).st_mode):
        raise NotALogError("not a regular file")
    return open(path, "rb", buffering=0, opener=lambda name, flags: os.open(name, flags | os.O_NONBLOCK))


def stamp_of(file: BinaryIO) -> Stamp:
    """Take the stamp of an open file. NFS would answer a plain `stat` from its cache."""
    return Stamp.of(os.fstat(file.fileno()))


def read_at(file: BinaryIO, offset: int, length: int) -> bytes:
    return os.pread(file.fileno(), length, max(0, offset))


def last_line(file: BinaryIO) -> bytes:
    """Read a file's last line, or only its end if it is very long."""
    size = os.fstat(file.fileno()).st_size
    return read_at(file, size - _LAST_LINE_BYTES, _LAST_LINE_BYTES).rstrip().rpartition(b"\n")[2]


def cause(error: Exception) -> str:
    """Word an error so that it can follow a path and a colon."""
    if not isinstance(error, OSError):
        return str(error)
    text = error.strerror or str(error) or type(error).__name__
    return text[0].lower() + text[1:]
