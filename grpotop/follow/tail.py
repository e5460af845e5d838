"""Feeds a growing file's bytes to a reader, and detects when the file has been rewritten."""

import time
from collections import deque
from typing import BinaryIO, NamedTuple

from zlib_ng.zlib_ng import crc32

from grpotop.errors import UnreadableError
from grpotop.files import Stamp, read_at
from grpotop.formats.base import HEAD_BYTES, Reader
from grpotop.interpret.log_builder import with_problem
from grpotop.model.log import Log

# All the sizes and times here are our own choice.

# One poll reads one slice. Each metric has a fixed cost in every slice, so a log with many metrics gets
# longer slices.
_SLICE_BYTES = 512 << 10
_MAX_SLICE_BYTES = 2 << 20
_SLICE_BYTES_PER_METRIC = 1 << 10
# A slice that holds no complete record is read again at this many times its length.
_SLICE_GROWTH_FACTOR = 4

_CHECKSUM_BLOCK_BYTES = 1 << 20
# When a file grows, only this many bytes are checked at each end of what has been read.
_CHECKED_END_BYTES = 4 << 10
# A piece as short as this, such as a lone line break, could match a rewritten file by chance.
_TOO_SHORT_TO_CHECK_BYTES = 16
_MAX_DAMAGED_RANGES = 4

# A last line with no line break is read once the file has been unchanged for this long.
_SETTLE_SECONDS = 1.0
# `loaded` stays below 1 while bytes are waiting, because 1 means that the file has been read to its end.
_ALMOST_LOADED = 0.999


class _ByteRange(NamedTuple):
    """A range of the file, with its checksum when it was read. Offsets count from the first record."""

    offset: int
    length: int
    checksum: int

    @classmethod
    def of(cls, offset: int, data: bytes) -> "_ByteRange":
        return cls(offset, len(data), crc32(data))


class Tail:
    """A `Follower` for a file that is read as a stream."""

    def __init__(
        self, reader: Reader, file: BinaryIO, stamp: Stamp, *, live: bool, was_empty: bool = False
    ) -> None:
        """Begin at the start of a file.

        `live` means that the file will be polled again, so an unfinished last line can be waited for.
        `was_empty` means that the reader was chosen for an empty file, which may have been filled since.
        """
        self._was_empty = was_empty
        self.logs: tuple[Log, ...] = ()
        self.offset = 0
        self._reader = reader
        self._live = live
        self._slice_bytes = _SLICE_BYTES
        self._has_skipped_long_record = False
        self._was_recognised_from_full_head = stamp.size >= HEAD_BYTES
        """Whether the file had all the bytes that recognition looks at when its reader was chosen."""
        self._consumed_unfinished_line = False
        """Whether the last line that the reader consumed had no line break."""

        self._checksum = 0
        """The checksum of all the consumed bytes. This and the ranges below are used to detect a rewrite."""
        self._first_bytes: _ByteRange | None = None
        self._last_bytes: _ByteRange | None = None
        self._damaged: deque[_ByteRange] = deque(maxlen=_MAX_DAMAGED_RANGES)
        """Slices with NUL bytes or unreadable records. NFS may fill in their true contents later."""
        self._leftover: _ByteRange | None = None
        """The bytes at the end of the file that the reader has not consumed."""
        self._record_file_change(file, stamp)

    @property
    def loaded(self) -> float:
        if not self._has_unread_bytes:
            return 1.0
        return min(_ALMOST_LOADED, self.offset / max(1, self._stamp.size))

    @property
    def is_whole(self) -> bool:
        return self._reader.is_whole

    def continues(self, file: BinaryIO, stamp: Stamp) -> bool:
        """Tell whether this tail can go on reading the file. If so, any new bytes are marked as unread."""
        if self._reader.has_misread_end:
            return False
        if stamp != self._stamp:
            if self._must_recognise_again():
                return False
            has_only_grown = stamp.inode == self._stamp.inode and stamp.size > self._stamp.size
            self._record_file_change(file, stamp)
            if self._was_rewritten(file, has_only_grown=has_only_grown):
                return False
        elif self._leftover and not self._is_unchanged(file, self._leftover):
            # A network file system has filled in the end of the file without changing its size or time.
            if not self._reader.has_rows:
                return False
            self._has_unread_bytes = True
            self._may_have_unfinished_line = True
        return all(self._is_unchanged(file, byte_range) for byte_range in self._damaged)

    def advance(self, file: BinaryIO) -> bool:
        """Read one slice, or an unfinished last line that has settled. Tell whether more is waiting."""
        has_work = self._has_unread_bytes or (self._may_have_unfinished_line and self._has_settled())
        if not has_work:
            return False
        try:
            leftover = self._feed_slice(file)
            if not self._has_unread_bytes and self._has_settled():
                self._feed_unfinished_line(leftover)
        finally:
            self._update_logs()
        wanted_bytes = len(self.logs[0].metrics) * _SLICE_BYTES_PER_METRIC
        self._slice_bytes = min(max(_SLICE_BYTES, wanted_bytes), _MAX_SLICE_BYTES)
        return self._has_unread_bytes or self._reader.has_misread_end

    def _record_file_change(self, file: BinaryIO, stamp: Stamp) -> None:
        """Store the new stamp, mark the file as having unread bytes, and show its ends to the reader."""
        self._stamp = stamp
        self._changed_at = time.monotonic()
        self._has_unread_bytes = True
        self._may_have_unfinished_line = True
        head = read_at(file, 0, HEAD_BYTES)
        end = read_at(file, stamp.size - HEAD_BYTES, HEAD_BYTES)
        self._first_record_offset = self._reader.begin(head, end)

    def _must_recognise_again(self) -> bool:
        """Tell whether the file was at first so short that its reader or schema may be the wrong one."""
        if self._was_empty:
            return True
        if self._was_recognised_from_full_head:
            return False
        return self._reader.head_decides_schema or not self._reader.has_rows

    def _was_rewritten(self, file: BinaryIO, *, has_only_grown: bool) -> bool:
        """Tell whether any consumed bytes have changed, or a line that was consumed unfinished has grown.

        A file that has only grown is checked just at both ends of the consumed bytes, which is much quicker.
        A checkpoint's file is saved anew and never appended to, so it is always checked in full.
        """
        if has_only_grown and not self._reader.format.is_checkpoint:
            ranges_to_check = [end for end in (self._first_bytes, self._last_bytes) if end is not None]
        else:
            ranges_to_check = [_ByteRange(offset=0, length=self.offset, checksum=self._checksum)]
        if not all(self._is_unchanged(file, byte_range) for byte_range in ranges_to_check):
            return True
        if not self._consumed_unfinished_line:
            return False
        # For example, "loss=0.1" was consumed, and the line has since become "loss=0.125".
        next_byte = self._read(file, self.offset, 1)
        return next_byte not in (b"", b"\r", b"\n")

    def _feed_slice(self, file: BinaryIO) -> bytes:
        """Give the reader the next slice, and return the bytes of that slice that it did not consume."""
        skipped_before = self._reader.interpreter.skipped
        data, used = self._feed_at_least_one_record(file)
        has_nul_in_text = not self._reader.format.binary and data.find(b"\0", 0, used) >= 0
        if has_nul_in_text or self._reader.interpreter.skipped > skipped_before:
            self._damaged.append(_ByteRange.of(self.offset, data[: min(used, _SLICE_BYTES)]))
        if used:
            self._consumed_unfinished_line = False
        self._mark_consumed(data[:used])

        leftover = data[used:]
        self._leftover = None
        if leftover and not self._has_unread_bytes:
            self._leftover = _ByteRange.of(self.offset, leftover[:_SLICE_BYTES])
        return leftover

    def _feed_at_least_one_record(self, file: BinaryIO) -> tuple[bytes, int]:
        """Offer ever longer slices until the reader consumes a record or the file ends.

        Return the last slice, and how many of its bytes were consumed. A record that exceeds the reader's
        limit is skipped, or raises `UnreadableError` if no row has been read yet.
        """
        length = self._slice_bytes
        while True:
            data = self._read(file, self.offset, length)
            used = self._reader.feed(data)
            self._has_unread_bytes = len(data) == length
            if used or not self._has_unread_bytes:
                return data, used
            if length >= self._reader.longest_record:
                break
            length = min(_SLICE_GROWTH_FACTOR * length, self._reader.longest_record)
        if not self._reader.has_rows:
            raise UnreadableError(
                f"it has a line or record longer than {self._reader.longest_record >> 20} MB"
            )
        self._has_skipped_long_record = True
        return data, len(data)

    def _feed_unfinished_line(self, leftover: bytes) -> None:
        """Tell the reader that the file has stopped growing, and offer it the bytes after its last record."""
        self._may_have_unfinished_line = False
        used = self._reader.finish(leftover)
        if leftover:
            self._consumed_unfinished_line = used > 0
        self._mark_consumed(leftover[:used])

    def _update_logs(self) -> None:
        self.logs = self._reader.logs()
        if self._has_skipped_long_record:
            problem = f"skipped a record longer than {self._reader.longest_record >> 20} MB"
            self.logs = tuple(with_problem(log, problem) for log in self.logs)

    def _mark_consumed(self, data: bytes) -> None:
        """Move `offset` past `data`, and update the checksums that detect a rewrite."""
        if not data:
            return
        if self._first_bytes is None:
            self._first_bytes = _ByteRange.of(self.offset, data[:_CHECKED_END_BYTES])
        self.offset += len(data)
        self._checksum = crc32(data, self._checksum)
        end = data[-_CHECKED_END_BYTES:]
        if len(end) > _TOO_SHORT_TO_CHECK_BYTES or self._last_bytes is None:
            self._last_bytes = _ByteRange.of(self.offset - len(end), end)

    def _has_settled(self) -> bool:
        """Tell whether to stop waiting for the writer to finish the file's last line."""
        if not self._live:
            return True
        unchanged_seconds = max(time.monotonic() - self._changed_at, time.time() - self._stamp.modified_at)
        return unchanged_seconds > _SETTLE_SECONDS

    def _read(self, file: BinaryIO, offset: int, length: int) -> bytes:
        return read_at(file, self._first_record_offset + offset, length)

    def _is_unchanged(self, file: BinaryIO, byte_range: _ByteRange) -> bool:
        """Read a range again, and tell whether its checksum still matches."""
        checksum = 0
        end = byte_range.offset + byte_range.length
        for offset in range(byte_range.offset, end, _CHECKSUM_BLOCK_BYTES):
            block = self._read(file, offset, min(_CHECKSUM_BLOCK_BYTES, end - offset))
            checksum = crc32(block, checksum)
        return checksum == byte_range.checksum
