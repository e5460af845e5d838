"""Follows one file's bytes into a reader, and notices when they are no longer the bytes it read."""

import time
import zlib
from collections import deque
from dataclasses import replace
from typing import BinaryIO, NamedTuple

from grpotop.errors import UnreadableError
from grpotop.follow.files import Stamp, read_at
from grpotop.formats.base import Log, Reader

HEAD_BYTES = 64 << 10
_SLICE_BYTES = 512 << 10
_WINDOW_BYTES = 4 << 10
# A last line with no line end is taken once its writer has left it alone for this long.
_SETTLE_SECONDS = 1.0


class _Window(NamedTuple):
    """Some bytes as they were read. Offsets count from the file's first record."""

    offset: int
    length: int
    checksum: int

    @classmethod
    def of(cls, offset: int, data: bytes) -> "_Window":
        return cls(offset, len(data), zlib.crc32(data))


class Tail:
    def __init__(self, reader: Reader, file: BinaryIO, stamp: Stamp, *, live: bool) -> None:
        """A `live` tail will be asked again, so it can wait for a writer to end its line."""
        self._reader, self._live = reader, live
        self._sniffed_bytes = stamp.size
        self._too_long = f"longer than {reader.longest_record >> 20} MB"
        self.offset = self._checksum = 0
        self._ends: dict[str, _Window] = {}
        self._damaged: deque[_Window] = deque(maxlen=4)  # NFS may fill these in later.
        self._leftover: _Window | None = None
        self._took_open_line = self._overflowed = False
        self._slice_bytes = _SLICE_BYTES
        self._begin(file, stamp)
        self.logs: tuple[Log, ...] = ()

    @property
    def loaded(self) -> float:
        return min(0.999, self.offset / max(1, self._stamp.size)) if self._behind else 1.0

    @property
    def whole(self) -> bool:
        return self._reader.whole

    def continues(self, file: BinaryIO, stamp: Stamp) -> bool:
        """Whether the file still starts with all that was read."""
        before = self._stamp
        if stamp != before:
            if self._reader.provisional and self._sniffed_bytes < HEAD_BYTES:
                return False
            self._begin(file, stamp)
            appended = stamp.inode == before.inode and stamp.size > before.size
            if appended and not self._reader.format.is_checkpoint:
                same = all(self._holds(file, window) for window in self._ends.values())
            else:
                same = self._holds(file, _Window(0, self.offset, self._checksum))
            if not same or (self._took_open_line and self._read(file, self.offset, 1) not in b"\r\n"):
                return False
        elif self._leftover and not self._holds(file, self._leftover):
            if not self._reader.has_rows:
                return False
            self._behind = self._unfinished = True
        return all(self._holds(file, window) for window in self._damaged)

    def advance(self, file: BinaryIO) -> bool:
        """Read one slice, and say whether more is waiting."""
        if not self._behind and not (self._unfinished and self._settled()):
            return False
        try:
            data, used = self._feed(file)
            if not self._behind and self._settled():
                self._unfinished = False
                taken = self._reader.finish(data[used:])
                self._took_open_line = bool(taken) or (self._took_open_line and not data)
                self._consume(data[used : used + taken])
        finally:
            too_long = (f"skipped a record {self._too_long}",) if self._overflowed else ()
            self.logs = tuple(replace(log, problems=log.problems + too_long) for log in self._reader.logs())
        # Each column has a fixed cost per slice, so wide logs get longer slices.
        self._slice_bytes = min(max(_SLICE_BYTES, len(self.logs[0].metrics) << 10), 2 << 20)
        return self._behind

    def _feed(self, file: BinaryIO) -> tuple[bytes, int]:
        length, skipped = self._slice_bytes, self._reader.skipped
        while True:
            data = self._read(file, self.offset, length)
            used = self._reader.feed(data)
            self._behind = len(data) == length
            if used or not self._behind:
                break
            if length >= self._reader.longest_record:
                if not self._reader.has_rows:
                    raise UnreadableError(f"it has a line or record {self._too_long}")
                used, self._overflowed = len(data), True
                break
            length = min(4 * length, self._reader.longest_record)
        is_text = not self._reader.format.binary
        if self._reader.skipped > skipped or (is_text and data.find(0, 0, used) >= 0):
            self._damaged.append(_Window.of(self.offset, data[: min(used, _SLICE_BYTES)]))
        self._took_open_line &= not used
        self._consume(data[:used])
        leftover = b"" if self._behind else data[used : used + _SLICE_BYTES]
        self._leftover = _Window.of(self.offset, leftover) if leftover else None
        return data, used

    def _consume(self, data: bytes) -> None:
        if data:
            self._ends.setdefault("first", _Window.of(self.offset, data[:_WINDOW_BYTES]))
            self.offset += len(data)
            self._checksum = zlib.crc32(data, self._checksum)
            last = data[-_WINDOW_BYTES:]
            if len(last) > 16 or "last" not in self._ends:
                self._ends["last"] = _Window.of(self.offset - len(last), last)

    def _begin(self, file: BinaryIO, stamp: Stamp) -> None:
        self._stamp, self._changed_at = stamp, time.monotonic()
        self._behind = self._unfinished = True
        head, end = read_at(file, 0, HEAD_BYTES), read_at(file, stamp.size - HEAD_BYTES, HEAD_BYTES)
        self._origin = self._reader.begin(head, end)

    def _settled(self) -> bool:
        unchanged_for = max(time.monotonic() - self._changed_at, time.time() - self._stamp.modified_ns / 1e9)
        return not self._live or unchanged_for > _SETTLE_SECONDS

    def _read(self, file: BinaryIO, offset: int, length: int) -> bytes:
        return read_at(file, self._origin + offset, length)

    def _holds(self, file: BinaryIO, window: _Window) -> bool:
        checksum, end = 0, window.offset + window.length
        for offset in range(window.offset, end, 1 << 20):
            checksum = zlib.crc32(self._read(file, offset, min(1 << 20, end - offset)), checksum)
        return checksum == window.checksum
