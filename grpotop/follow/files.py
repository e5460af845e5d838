"""Read-only access to files that may change, or be something else, at any moment."""

import os
import stat
from pathlib import Path
from typing import BinaryIO, NamedTuple

from grpotop.errors import NotALogError


class Stamp(NamedTuple):
    inode: int
    size: int
    modified_ns: int

    @classmethod
    def of(cls, status: os.stat_result) -> "Stamp":
        return cls(status.st_ino, status.st_size, status.st_mtime_ns)


def open_regular(path: Path) -> BinaryIO:
    """Opening a pipe could block us or wake its writer, so nothing but a regular file is opened."""
    if not stat.S_ISREG(os.stat(path).st_mode):
        raise NotALogError("not a regular file")
    return open(path, "rb", buffering=0, opener=lambda name, flags: os.open(name, flags | os.O_NONBLOCK))


def stamp_of(file: BinaryIO) -> Stamp:
    """Of an open file, because NFS answers a plain `stat` from its cache."""
    return Stamp.of(os.fstat(file.fileno()))


def read_at(file: BinaryIO, offset: int, length: int) -> bytes:
    return os.pread(file.fileno(), length, max(0, offset))


def cause(error: Exception) -> str:
    if not isinstance(error, OSError):
        return str(error)
    text = error.strerror or str(error) or type(error).__name__
    return text[0].lower() + text[1:]
