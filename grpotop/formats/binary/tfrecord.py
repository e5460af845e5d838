"""The framing of TensorBoard's files: a length, its checksum, a payload, its checksum."""

import re
from typing import Any

import numpy as np
from google_crc32c import extend
from google_crc32c import value as crc32c
from msgspec import Struct
from numpy.typing import NDArray

from grpotop.model.series import Ints, distinct

_LENGTH_BYTES = 8
_CHECKSUM_BYTES = 4
_HEADER_BYTES = _LENGTH_BYTES + _CHECKSUM_BYTES
_FRAME_BYTES = _HEADER_BYTES + _CHECKSUM_BYTES
# Where a record could begin: a length that is above zero and below 16 MB.
_POSSIBLE_HEADER = re.compile(rb"(?=(?!\0\0\0)...\0{5})", re.DOTALL)
_EVENT_OPENING = 0x09  # The first byte of every event: the protobuf key of its time field.
_SHORT_PAYLOAD_BYTES = 255
_MASK_OFFSET = 0xA282EAD8
_ALL_ONES = 0xFFFFFFFF


def _masked(checksum: Any) -> Any:
    """Scramble a CRC, or an array of them, as the format does before it stores one."""
    return ((checksum >> 15 | checksum << 17) + _MASK_OFFSET) & _ALL_ONES


def _unmasked(stored: NDArray[np.uint32]) -> NDArray[Any]:
    """Undo `_masked`."""
    rotated = stored - np.uint32(_MASK_OFFSET)
    return rotated >> 17 | rotated << 15


_CHECKSUM_OF_LENGTH = np.array(
    [_masked(crc32c(length.to_bytes(_LENGTH_BYTES, "little"))) for length in range(_SHORT_PAYLOAD_BYTES + 1)]
)


def unaligned(data: bytes | bytearray, dtype: str) -> NDArray[Any]:
    """View `data` as an array whose item i is the value of type `dtype` that starts at byte i."""
    return np.ndarray(max(0, len(data) - np.dtype(dtype).itemsize + 1), dtype, data, strides=(1,))


class Frames(Struct, frozen=True):
    """The offsets of a chunk's valid payloads, the bytes consumed, and the number of damaged stretches."""

    starts: Ints
    ends: Ints
    consumed: int
    damaged: int


def is_tfrecord(head: bytes) -> bool:
    return len(head) >= _HEADER_BYTES and _has_valid_checksum(head, 0, _LENGTH_BYTES)


def frames(data: bytes) -> Frames:
    """Find the complete records in `data`.

    Damaged bytes are skipped if a good record follows them. Otherwise they are left unconsumed, because the
    writer or a network file system may still fill them in.
    """
    good_stretches = [_good_boundaries(data, 0)]
    while (position := _next_good_record(data, int(good_stretches[-1][-1]) + 1)) is not None:
        good_stretches.append(_good_boundaries(data, position))
    return Frames(
        starts=np.concatenate([boundaries[:-1] + _HEADER_BYTES for boundaries in good_stretches]),
        ends=np.concatenate([boundaries[1:] - _CHECKSUM_BYTES for boundaries in good_stretches]),
        consumed=int(good_stretches[-1][-1]),
        damaged=len(good_stretches) - 1,
    )


def _good_boundaries(data: bytes, position: int) -> Ints:
    """Find the boundaries of the records from `position` up to the first that is cut or damaged."""
    boundaries = _boundaries(data, position)
    starts = boundaries[:-1] + _HEADER_BYTES
    ends = boundaries[1:] - _CHECKSUM_BYTES
    # A wrong length misplaces the payload's checksum, so the length's own need not be checked.
    if _are_all_intact(data, starts, ends):
        return boundaries
    is_wrong = _masked(_checksums(data, starts, ends - starts)) != unaligned(data, "<u4")[ends]
    if is_wrong.any():
        return boundaries[: is_wrong.argmax() + 1]
    return boundaries


def _are_all_intact(data: bytes, starts: Ints, ends: Ints) -> bool:
    """Check the payloads of some consecutive records with one CRC, which is far faster than one for each.

    A CRC is the remainder of a division, so a payload followed by its CRC leaves no remainder. Neither does a
    chain of them with zeros in between. CRC-32C inverts its first four bytes and its result, which is undone.
    """
    if not len(starts):
        return True
    chain = bytearray(data)
    words = unaligned(chain, "<u4")
    words[ends] = ~_unmasked(words[ends])
    words[starts] = ~words[starts]
    unaligned(chain, f"S{_HEADER_BYTES}")[starts - _HEADER_BYTES] = b""
    records = memoryview(chain)[starts[0] : ends[-1] + _CHECKSUM_BYTES]
    remainder = extend(_ALL_ONES, bytes(records)) ^ _ALL_ONES
    return bool(remainder == 0)


def _checksums(data: bytes, starts: Ints, lengths: Ints) -> Ints:
    """Compute the CRC of each payload."""
    checksums = np.empty(len(starts), np.int64)
    # numpy cuts out payloads of one length far faster than slicing does.
    for length in distinct(lengths).tolist():
        indices = np.flatnonzero(lengths == length)
        payloads = unaligned(data, f"V{length}")[starts[indices]].tolist()
        checksums[indices] = np.fromiter(map(crc32c, payloads), np.int64, len(indices))
    return checksums


def _boundaries(data: bytes, position: int) -> Ints:
    """Return the boundaries of the complete records from `position` on, without checking their payloads.

    Following each record's length in Python would be slow. So short records are found all at once with numpy,
    and each unbroken chain of them is added in one step.
    """
    short_starts, short_ends = _short_records(data)
    # A chain breaks where a short record is not followed at once by another.
    chain_ends = np.append(np.flatnonzero(short_ends[:-1] != short_starts[1:]) + 1, len(short_starts))

    pieces = [np.array([position])]
    while length := int.from_bytes(data[position : position + _LENGTH_BYTES], "little"):
        index = short_starts.searchsorted(position)
        if index < len(short_starts) and short_starts[index] == position:
            chain_end = chain_ends[chain_ends.searchsorted(index, "right")]
            pieces.append(short_ends[index:chain_end])
        else:
            pieces.append(np.array([position + min(length, len(data)) + _FRAME_BYTES]))
        position = int(pieces[-1][-1])
    boundaries = np.concatenate(pieces)
    return boundaries[: max(1, boundaries.searchsorted(len(data), "right"))]


def _short_records(data: bytes) -> tuple[Ints, Ints]:
    """Return the starts and ends of all records with a short payload, found by their headers' checksums."""
    starts = np.flatnonzero(np.frombuffer(data, np.uint8)[_HEADER_BYTES:] == _EVENT_OPENING)
    lengths = unaligned(data, "<u8")[starts].clip(0, _SHORT_PAYLOAD_BYTES).astype(np.int64)
    has_right_checksum = _CHECKSUM_OF_LENGTH[lengths] == unaligned(data, "<u4")[starts + _LENGTH_BYTES]
    is_short_record = has_right_checksum & (lengths < _SHORT_PAYLOAD_BYTES)
    return starts[is_short_record], (starts + lengths)[is_short_record] + _FRAME_BYTES


def _next_good_record(data: bytes, position: int) -> int | None:
    """Return the offset of the first record from `position` on whose two checksums are both valid."""
    for match in _POSSIBLE_HEADER.finditer(data, position):
        start = match.start()
        length = int.from_bytes(data[start : start + _LENGTH_BYTES], "little")
        has_valid_header = _has_valid_checksum(data, start, _LENGTH_BYTES)
        if has_valid_header and _has_valid_checksum(data, start + _HEADER_BYTES, length):
            return start
    return None


def _has_valid_checksum(data: bytes, start: int, length: int) -> bool:
    """Tell whether the `length` bytes at `start` are followed by their correct checksum."""
    end = start + length
    expected: bytes = _masked(crc32c(data[start:end])).to_bytes(_CHECKSUM_BYTES, "little")
    return data[end : end + _CHECKSUM_BYTES] == expected
