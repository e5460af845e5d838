"""Private copies of the logs that cannot be read where they lie: pipes, tmux panes and compressed files.

A copy is a temporary file with no name, so that no other user can read it, and it goes when grpotop does.
"""

import os
import weakref
from functools import lru_cache
from pathlib import Path
from typing import BinaryIO

from grpotop.errors import UnreadableError
from grpotop.files import Stamp, open_regular, read_at, stamp_of
from grpotop.limits import MAX_COPIED_BYTES, MAX_UNPACKED_BYTES

_COMPRESSION_BY_MAGIC = {b"\x1f\x8b": "gz", b"\xfd7zXZ\0": "xz", b"\x28\xb5\x2f\xfd": "zst"}
_LONGEST_MAGIC = max(map(len, _COMPRESSION_BY_MAGIC))
_PIECE_BYTES = 32 << 10  # Where compressed data is cut short, the last piece is lost.


class PrivateCopy:
    """A file that one thread appends to, and that any thread may open."""

    def __init__(self) -> None:
        import tempfile  # Most logs need no copy.

        self.size = 0
        self.problem = ""
        """Why the copy lacks the end of its log, if it does."""
        self._file = tempfile.TemporaryFile()  # noqa: SIM115  (It is closed when the copy is dropped.)
        weakref.finalize(self, self._file.close)

    def append(self, data: bytes) -> None:
        """Add to the copy. Once it is at its limit, further bytes are dropped."""
        if self.size + len(data) > MAX_COPIED_BYTES:
            self.problem = f"only its first {MAX_COPIED_BYTES >> 30} GB were read"
        if self.problem:
            return
        self._file.write(data)
        self._file.flush()
        self.size += len(data)

    def set_modified_at(self, moment: float) -> None:
        os.utime(self._file.fileno(), (moment, moment))

    def open(self) -> BinaryIO:
        """Open the copy for `read_at`. All who open it share one position, so that must not be used."""
        return open(os.dup(self._file.fileno()), "rb", buffering=0)


_copies_by_path: "weakref.WeakValueDictionary[Path, PrivateCopy]" = weakref.WeakValueDictionary()


def copy_standing_for(path: Path) -> PrivateCopy:
    """Make an empty copy, which is opened in place of `path` for as long as the caller keeps it."""
    copy = PrivateCopy()
    _copies_by_path[path] = copy
    return copy


def problem_of_copy(path: Path) -> str:
    copy = _copies_by_path.get(path)
    return copy.problem if copy else ""


def open_log(path: Path) -> BinaryIO:
    """Open a regular file, or the copy that stands for `path`."""
    copy = _copies_by_path.get(path)
    return copy.open() if copy else open_regular(path)


def open_unpacked(path: Path) -> BinaryIO:
    """Open a log as `open_log` does, but unpack it if it is compressed."""
    with open_log(path) as file:
        if compression_of(read_at(file, 0, _LONGEST_MAGIC)):
            return _recently_unpacked(path, stamp_of(file)).open()
    return open_log(path)


def compression_of(head: bytes) -> str | None:
    for magic, compression in _COMPRESSION_BY_MAGIC.items():
        if head.startswith(magic):
            return compression
    return None


def unpack(path: Path, *, only_first_bytes: int | None = None) -> PrivateCopy:
    """Unpack a compressed log, or as much of it as is whole. Raise `UnreadableError` if it is too large."""
    from xopen import xopen

    copy = PrivateCopy()
    with open_log(path) as file:
        file.seek(0)
        compression = compression_of(read_at(file, 0, _LONGEST_MAGIC))
        # With no threads, xopen starts no other program.
        with xopen(file, "rb", threads=0, format=compression) as stream:
            while only_first_bytes is None or copy.size < only_first_bytes:
                try:
                    piece = stream.read1(_PIECE_BYTES)  # type: ignore[attr-defined]
                except Exception:  # Each kind of compression has exceptions of its own.
                    copy.problem = "its compressed data is cut short or damaged"
                    break
                if not piece:
                    break
                if copy.size + len(piece) > MAX_UNPACKED_BYTES:
                    raise UnreadableError(f"it unpacks to more than {MAX_UNPACKED_BYTES >> 20} MB")
                copy.append(piece)
    if copy.problem and not copy.size:
        raise UnreadableError(copy.problem)
    return copy


@lru_cache(maxsize=2)
def _recently_unpacked(path: Path, stamp: Stamp) -> PrivateCopy:
    """Unpack a log once for all the pages that are read from one version of it."""
    return unpack(path)
