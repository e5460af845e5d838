"""The framing of W&B's and SwanLab's files, as in LevelDB's log: records cut to fit 32 KiB blocks."""

import re
import struct

from msgspec import Struct
from zlib_ng.zlib_ng import crc32

FILE_HEADER_BYTES = 7
"""The first record follows a magic number and a version."""
_BLOCK_BYTES = 32768
_HEADER = struct.Struct("<IHB")
"""A piece's checksum, its length and its type."""
# The types of piece.
_WHOLE = 1
_FIRST = 2
_MIDDLE = 3
_LAST = 4
# A piece's checksum covers its type byte, and then its bytes.
_CHECKSUM_OF_TYPE = [crc32(bytes([piece_type])) for piece_type in range(_LAST + 1)]
_OPENING_TYPE = re.compile(rb"[\x01\x02]")


class Records(Struct, frozen=True):
    payloads: list[bytes]
    consumed: int
    damaged: int


class RecordStream:
    """Reads the records of one file from consecutive slices, which begin after its header."""

    def __init__(self) -> None:
        self._offset = FILE_HEADER_BYTES

    def read(self, data: bytes) -> Records:
        chunk = records(data, self._offset)
        self._offset += chunk.consumed
        return chunk


def records(data: bytes, offset: int) -> Records:
    """Read the complete records in `data`, which starts at `offset` in its file.

    Damaged bytes are skipped if a good record follows them. Otherwise they are left unconsumed, because the
    writer or a network file system may still fill them in.
    """
    payloads: list[bytes] = []
    consumed = 0
    damaged = 0
    while True:
        record = _record_at(data, consumed, offset)
        if record is None:
            record = _next_good_record(data, consumed, offset)
            if record is None:
                return Records(payloads, consumed, damaged)
            damaged += 1
        payload, consumed = record
        payloads.append(payload)


def _record_at(data: bytes, position: int, offset: int) -> tuple[bytes, int] | None:
    """Join the pieces of one record. Return its payload and its end, or None if it is cut or damaged."""
    pieces: list[bytes] = []
    while True:
        # The end of a block is filled with zeros if it has no room for a header.
        room = _BLOCK_BYTES - (offset + position) % _BLOCK_BYTES
        if room < _HEADER.size and not any(data[position : position + room]):
            position += room
        start = position + _HEADER.size
        if start > len(data):
            return None
        checksum, length, piece_type = _HEADER.unpack_from(data, position)
        position = start + length
        expected_types = (_MIDDLE, _LAST) if pieces else (_WHOLE, _FIRST)
        if piece_type not in expected_types or position > len(data):
            return None
        piece = data[start:position]
        if crc32(piece, _CHECKSUM_OF_TYPE[piece_type]) != checksum:
            return None
        if piece_type == _WHOLE:
            return piece, position
        pieces.append(piece)
        if piece_type == _LAST:
            return b"".join(pieces), position


def _next_good_record(data: bytes, position: int, offset: int) -> tuple[bytes, int] | None:
    """Find the first valid record after `position`, by trying each byte that could be an opening type."""
    for match in _OPENING_TYPE.finditer(data, position + _HEADER.size):
        if record := _record_at(data, match.end() - _HEADER.size, offset):
            return record
    return None
