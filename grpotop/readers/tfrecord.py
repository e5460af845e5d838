"""The framing of TensorBoard's files: a length, its checksum, a payload, its checksum."""

import re
from dataclasses import dataclass

import numpy as np
from google_crc32c import value as crc32c

from grpotop.model import Ints

_HEADER, _FOOTER = 12, 4
# Where a record could begin: a length that is above zero and below 16 MB.
_POSSIBLE_HEADER = re.compile(rb"(?=(?!\0\0\0)...\0{5})", re.DOTALL)


@dataclass(frozen=True)
class Frames:
    """Where the good payloads of a chunk are."""

    starts: Ints
    ends: Ints
    consumed: int
    damaged: int


def is_tfrecord(head: bytes) -> bool:
    return len(head) >= _HEADER and _checksum_holds(head, 0, 8)


def frames(data: bytes) -> Frames:
    """Damage with a good record after it is skipped. At the end of `data` it waits, as it may heal."""
    starts, ends = [], []
    consumed = damaged = 0
    position: int | None = 0
    while position is not None:
        edges = _good_run(data, position)
        starts.append(edges[:-1] + _HEADER)
        ends.append(edges[1:] - _FOOTER)
        consumed = int(edges[-1])
        position = _next_good_record(data, consumed + 1)
        damaged += position is not None
    return Frames(np.concatenate(starts), np.concatenate(ends), consumed, damaged)


def _good_run(data: bytes, position: int) -> Ints:
    """The boundaries of the records from `position` up to the first that is cut or damaged."""
    found = [position]
    last_header = len(data) - _HEADER
    while position <= last_header and not data[position + 3]:
        length = data[position] | data[position + 1] << 8 | data[position + 2] << 16
        position += length + _HEADER + _FOOTER
        if position > len(data) or not length:
            break
        found.append(position)
    edges = np.array(found, np.int64)
    starts, ends = edges[:-1] + _HEADER, edges[1:] - _FOOTER
    # A wrong length misplaces the payload's checksum, so the length's own need not be checked.
    sums = [crc32c(data[start:end]) for start, end in zip(starts.tolist(), ends.tolist(), strict=True)]
    stored = np.frombuffer(data, np.uint8)[ends[:, None] + np.arange(4)].view("<u4")[:, 0]
    unmasked = np.array(sums, np.int64)
    wrong = ((unmasked >> 15 | unmasked << 17) + 0xA282EAD8) & 0xFFFFFFFF != stored
    return edges[: wrong.argmax() + 1] if wrong.any() else edges


def _next_good_record(data: bytes, position: int) -> int | None:
    for match in _POSSIBLE_HEADER.finditer(data, position):
        start = match.start()
        length = int.from_bytes(data[start : start + 3], "little")
        if _checksum_holds(data, start, 8) and _checksum_holds(data, start + _HEADER, length):
            return start
    return None


def _checksum_holds(data: bytes, start: int, length: int) -> bool:
    end = start + length
    checksum: int = crc32c(data[start:end])
    masked = ((checksum >> 15 | checksum << 17) + 0xA282EAD8) & 0xFFFFFFFF
    return masked.to_bytes(4, "little") == data[end : end + 4]
