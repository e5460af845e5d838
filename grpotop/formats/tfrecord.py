"""The framing of TensorBoard's files: a length, its checksum, a payload, its checksum."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
from google_crc32c import value as crc32c
from numpy.typing import NDArray

from grpotop.model.series import Ints

_HEADER, _FOOTER = 12, 4
# Where a record could begin: a length that is above zero and below 16 MB.
_POSSIBLE_HEADER = re.compile(rb"(?=(?!\0\0\0)...\0{5})", re.DOTALL)
_EVENT_OPENING = 0x09  # The tag of an event's first field, its time.


def _masked(checksum: Any) -> Any:
    return ((checksum >> 15 | checksum << 17) + 0xA282EAD8) & 0xFFFFFFFF


_SHORT_HEADERS = np.array([_masked(crc32c(length.to_bytes(8, "little"))) for length in range(256)])


def unaligned(data: bytes, dtype: str) -> NDArray[Any]:
    """The value of type `dtype` that begins at each byte."""
    return np.ndarray(max(0, len(data) - np.dtype(dtype).itemsize + 1), dtype, data, strides=(1,))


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
    edges = _boundaries(data, position)
    starts, ends = edges[:-1] + _HEADER, edges[1:] - _FOOTER
    # A wrong length misplaces the payload's checksum, so the length's own need not be checked.
    sums, lengths = np.empty(len(starts), np.int64), ends - starts
    # numpy cuts out payloads of one length far faster than slicing does.
    for length in np.unique(lengths).tolist():
        alike = np.flatnonzero(lengths == length)
        payloads = unaligned(data, f"V{length}")[starts[alike]].tolist()
        sums[alike] = np.fromiter(map(crc32c, payloads), np.int64, len(alike))
    wrong = _masked(sums) != unaligned(data, "<u4")[ends]
    return edges[: wrong.argmax() + 1] if wrong.any() else edges


def _boundaries(data: bytes, position: int) -> Ints:
    """Follows the lengths from record to record. Runs of short ones are found at once, by their headers."""
    short = np.flatnonzero(np.frombuffer(data, np.uint8)[_HEADER:] == _EVENT_OPENING)
    lengths = unaligned(data, "<u8")[short].clip(0, len(_SHORT_HEADERS) - 1).astype(np.int64)
    genuine = (_SHORT_HEADERS[lengths] == unaligned(data, "<u4")[short + 8]) & (
        lengths < len(_SHORT_HEADERS) - 1
    )
    short, short_ends = short[genuine], (short + lengths)[genuine] + _HEADER + _FOOTER
    run_ends = np.append(np.flatnonzero(short_ends[:-1] != short[1:]) + 1, len(short))
    found = [np.array([position])]
    while length := int.from_bytes(data[position : position + 8], "little"):
        index = short.searchsorted(position)
        if index < len(short) and short[index] == position:
            found.append(short_ends[index : run_ends[run_ends.searchsorted(index, "right")]])
        else:
            found.append(np.array([position + min(length, len(data)) + _HEADER + _FOOTER]))
        position = int(found[-1][-1])
    edges = np.concatenate(found)
    return edges[: max(1, edges.searchsorted(len(data), "right"))]


def _next_good_record(data: bytes, position: int) -> int | None:
    for match in _POSSIBLE_HEADER.finditer(data, position):
        start = match.start()
        length = int.from_bytes(data[start : start + 3], "little")
        if _checksum_holds(data, start, 8) and _checksum_holds(data, start + _HEADER, length):
            return start
    return None


def _checksum_holds(data: bytes, start: int, length: int) -> bool:
    end = start + length
    return bool(_masked(crc32c(data[start:end])).to_bytes(4, "little") == data[end : end + 4])
