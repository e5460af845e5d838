"""Follows one file's bytes into a reader, and notices when they are no longer the bytes that it read."""

import time
import zlib
from collections import deque
from typing import BinaryIO, NamedTuple

from grpotop.errors import UnreadableError
from grpotop.files import Stamp, read_at
from grpotop.formats.base import HEAD_BYTES, Reader
from grpotop.interpret.log_builder import with_problem
from grpotop.model.log import Log

# All of these are our own choice.
_SLICE_BYTES = 512 << 10
_LONGEST_SLICE_BYTES = 2 << 20
_SLICE_BYTES_A_METRIC = 1 << 10  # Each metric has a fixed cost for each slice, so wide logs get longer ones.
_CHECKSUM_BLOCK_BYTES = 1 << 20
_END_BYTES = 4 << 10
_SHORTEST_TELLING_END_BYTES = 16
_REMEMBERED_DAMAGES = 4
_SETTLE_SECONDS = 1.0  # A last line with no line end is taken once its writer has left it alone this long.
_NEARLY_ALL = 0.999


class _Stretch(NamedTuple):
    """Some bytes as they were read. Offsets count from the file's first record."""

    offset: int
    length: int
    checksum: int

    @classmethod
    def of(cls, offset: int, data: bytes) -> "_Stretch":
        return cls(offset, len(data), zlib.crc32(data))


class Tail:
    """A `Follower` for a file that is read as a stream."""

    def __init__(self, reader: Reader, file: BinaryIO, stamp: Stamp, *, live: bool) -> None:
        """A `live` tail will be asked again, so it can wait for a writer to end its line."""
        self.logs: tuple[Log, ...] = ()
        self.offset = 0
        self._reader = reader
        self._live = live
        self._had_whole_head = stamp.size >= HEAD_BYTES
        self._slice_bytes = _SLICE_BYTES
        self._has_skipped_long_record = False
        self._took_open_line = False
        """Whether the last line that was read had no line end."""

        # These show whether the file has been changed, and not just added to.
        self._checksum = 0
        self._first_bytes: _Stretch | None = None
        self._last_bytes: _Stretch | None = None
        self._damaged: deque[_Stretch] = deque(maxlen=_REMEMBERED_DAMAGES)  # NFS may fill these in later.
        self._leftover: _Stretch | None = None
        """What the reader has not consumed at the end of the file."""
        self._see_new_version(file, stamp)

    @property
    def loaded(self) -> float:
        if not self._is_behind:
            return 1.0
        return min(_NEARLY_ALL, self.offset / max(1, self._stamp.size))

    @property
    def is_whole(self) -> bool:
        return self._reader.is_whole

    def continues(self, file: BinaryIO, stamp: Stamp) -> bool:
        if stamp != self._stamp:
            if self._was_recognised_early() or not self._survives_change(file, stamp):
                return False
        elif self._leftover and not self._is_unchanged(file, self._leftover):
            # A network file system has filled in the end of the file, and left its stamp as it was.
            if not self._reader.has_rows:
                return False
            self._is_behind = True
            self._may_have_open_line = True
        return all(self._is_unchanged(file, stretch) for stretch in self._damaged)

    def advance(self, file: BinaryIO) -> bool:
        if not self._is_behind and not (self._may_have_open_line and self._has_settled()):
            return False
        try:
            leftover = self._feed_slice(file)
            if not self._is_behind and self._has_settled():
                self._finish(leftover)
        finally:
            self._take_logs()
        wanted_bytes = len(self.logs[0].metrics) * _SLICE_BYTES_A_METRIC
        self._slice_bytes = min(max(_SLICE_BYTES, wanted_bytes), _LONGEST_SLICE_BYTES)
        return self._is_behind

    def _see_new_version(self, file: BinaryIO, stamp: Stamp) -> None:
        self._stamp = stamp
        self._changed_at = time.monotonic()
        self._is_behind = True
        self._may_have_open_line = True
        head = read_at(file, 0, HEAD_BYTES)
        end = read_at(file, stamp.size - HEAD_BYTES, HEAD_BYTES)
        self._first_record_offset = self._reader.begin(head, end)

    def _was_recognised_early(self) -> bool:
        """Tell whether a longer start of the file might call for another reader, or another schema."""
        if self._had_whole_head:
            return False
        return self._reader.head_decides_schema or not self._reader.has_rows

    def _survives_change(self, file: BinaryIO, stamp: Stamp) -> bool:
        """Take in a file's new stamp, and tell whether it still starts with what was read."""
        has_only_grown = stamp.inode == self._stamp.inode and stamp.size > self._stamp.size
        self._see_new_version(file, stamp)
        if has_only_grown and not self._reader.format.is_checkpoint:
            stretches = list(filter(None, (self._first_bytes, self._last_bytes)))
        else:
            stretches = [_Stretch(0, self.offset, self._checksum)]
        if not all(self._is_unchanged(file, stretch) for stretch in stretches):
            return False
        has_open_line_grown = self._took_open_line and self._read(file, self.offset, 1) not in b"\r\n"
        return not has_open_line_grown

    def _feed_slice(self, file: BinaryIO) -> bytes:
        """Give the reader the next slice, and return what it leaves of that."""
        skipped_before = self._reader.interpreter.skipped
        data, used = self._feed_at_least_one_record(file)
        has_gap = not self._reader.format.binary and data.find(0, 0, used) >= 0
        if has_gap or self._reader.interpreter.skipped > skipped_before:
            self._damaged.append(_Stretch.of(self.offset, data[: min(used, _SLICE_BYTES)]))
        if used:
            self._took_open_line = False
        self._consume(data[:used])

        leftover = data[used:]
        self._leftover = None
        if leftover and not self._is_behind:
            self._leftover = _Stretch.of(self.offset, leftover[:_SLICE_BYTES])
        return leftover

    def _feed_at_least_one_record(self, file: BinaryIO) -> tuple[bytes, int]:
        """Offer ever longer slices until the reader takes some. Return the last, and the bytes taken."""
        length = self._slice_bytes
        while True:
            data = self._read(file, self.offset, length)
            used = self._reader.feed(data)
            self._is_behind = len(data) == length
            if used or not self._is_behind:
                return data, used
            if length >= self._reader.longest_record:
                break
            length = min(4 * length, self._reader.longest_record)
        if not self._reader.has_rows:
            raise UnreadableError(
                f"it has a line or record longer than {self._reader.longest_record >> 20} MB"
            )
        self._has_skipped_long_record = True
        return data, len(data)

    def _finish(self, leftover: bytes) -> None:
        self._may_have_open_line = False
        used = self._reader.finish(leftover)
        if leftover:
            self._took_open_line = used > 0
        self._consume(leftover[:used])

    def _take_logs(self) -> None:
        self.logs = self._reader.logs()
        if self._has_skipped_long_record:
            problem = f"skipped a record longer than {self._reader.longest_record >> 20} MB"
            self.logs = tuple(with_problem(log, problem) for log in self.logs)

    def _consume(self, data: bytes) -> None:
        if not data:
            return
        if self._first_bytes is None:
            self._first_bytes = _Stretch.of(self.offset, data[:_END_BYTES])
        self.offset += len(data)
        self._checksum = zlib.crc32(data, self._checksum)
        end = data[-_END_BYTES:]
        if len(end) > _SHORTEST_TELLING_END_BYTES or self._last_bytes is None:
            self._last_bytes = _Stretch.of(self.offset - len(end), end)

    def _has_settled(self) -> bool:
        if not self._live:
            return True
        unchanged_seconds = max(time.monotonic() - self._changed_at, time.time() - self._stamp.modified_at)
        return unchanged_seconds > _SETTLE_SECONDS

    def _read(self, file: BinaryIO, offset: int, length: int) -> bytes:
        return read_at(file, self._first_record_offset + offset, length)

    def _is_unchanged(self, file: BinaryIO, stretch: _Stretch) -> bool:
        checksum = 0
        end = stretch.offset + stretch.length
        for offset in range(stretch.offset, end, _CHECKSUM_BLOCK_BYTES):
            checksum = zlib.crc32(
                self._read(file, offset, min(_CHECKSUM_BLOCK_BYTES, end - offset)), checksum
            )
        return checksum == stretch.checksum
