"""The framing of `.wandb` files, which is that of LevelDB's log: records cut to fit 32 KiB blocks."""

import re
import struct
import zlib
from dataclasses import dataclass

_BLOCK = 32768
_HEADER = struct.Struct("<IHB")
_WHOLE, _FIRST, _MIDDLE, _LAST = 1, 2, 3, 4
_OPENING_TYPE = re.compile(rb"[\x01\x02]")


@dataclass(frozen=True)
class Records:
    payloads: list[bytes]
    consumed: int
    damaged: int


def records(data: bytes, offset: int) -> Records:
    """The whole records in `data`, which lies at `offset` in its file.

    Damage with a good record after it is skipped. At the end of `data` it waits, as it may heal.
    """
    payloads: list[bytes] = []
    consumed = damaged = 0
    while True:
        found = _record(data, consumed, offset)
        if not found:
            found = _next_good_record(data, consumed, offset)
            if not found:
                return Records(payloads, consumed, damaged)
            damaged += 1
        payload, consumed = found
        payloads.append(payload)


def _record(data: bytes, position: int, offset: int) -> tuple[bytes, int] | None:
    pieces: list[bytes] = []
    while True:
        room = _BLOCK - (offset + position) % _BLOCK
        if room < _HEADER.size and not any(data[position : position + room]):
            position += room
        start = position + _HEADER.size
        if start > len(data):
            return None
        checksum, length, kind = _HEADER.unpack_from(data, position)
        position = start + length
        expected = (_MIDDLE, _LAST) if pieces else (_WHOLE, _FIRST)
        if kind not in expected or position > len(data) or zlib.crc32(data[start - 1 : position]) != checksum:
            return None
        pieces.append(data[start:position])
        if kind in (_WHOLE, _LAST):
            return b"".join(pieces), position


def _next_good_record(data: bytes, position: int, offset: int) -> tuple[bytes, int] | None:
    for match in _OPENING_TYPE.finditer(data, position + _HEADER.size):
        if found := _record(data, match.end() - _HEADER.size, offset):
            return found
    return None
