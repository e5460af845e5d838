"""Decodes the events in TensorBoard's files.

A long run holds millions of events with one plain scalar each, all laid out alike. Those are decoded
with numpy, a chunk at a time, and protobuf decodes the rest.
"""

from typing import Any, NamedTuple

import numpy as np
from google.protobuf.message import DecodeError
from msgspec import Struct, field
from numpy.typing import NDArray

from grpotop.formats.binary.protos import message_class
from grpotop.formats.binary.tfrecord import frames, unaligned
from grpotop.interpret.batch import check_metric_count
from grpotop.limits import MAX_STEP
from grpotop.model.series import Ints, Mask

_Event = message_class(
    Event={"wall_time": (1, "double"), "step": (2, "int64"), "summary": (5, "Summary")},
    Summary={"values": (1, "[Value]")},
    Value={"tag": (1, "bytes"), "simple": (2, "float"), "tensor": (8, "Tensor")},
    Tensor={
        "dtype": (1, "int64"),
        "content": (4, "bytes"),
        "floats": (5, "[float]"),
        "doubles": (6, "[double]"),
        "ints": (7, "[int64]"),
        "strings": (8, "[bytes]"),
        "longs": (10, "[int64]"),
    },
)
_TENSOR_TYPES = {1: "<f4", 2: "<f8", 3: "<i4", 9: "<i8"}
_SCALAR = np.dtype([("event", "i8"), ("tag", "i8"), ("step", "i8"), ("time", "f8"), ("value", "f8")])

# A plain scalar's event, in protobuf's wire format. Each field begins with a byte that names it.
#
#   09 TIME(8)  10 STEP(varint)  2A LENGTH  0A LENGTH  0A LENGTH TAG  15 VALUE(4)
#               absent at 0      summary    value      tag
_TIME_FIELD = 0x09
_TIME_BYTES = 9
_STEP_FIELD = 0x10
_LONGEST_STEP_BYTES = 5
_NESTING_BYTES = 6
_NESTING_FIELDS = 0x0A_00_0A_00_2A  # Little-endian, with each length masked out.
_NESTING_MASK = 0xFF_00_FF_00_FF
_VALUE_FIELD = 0x15
_VALUE_BYTES = 5
_CONTINUATION_BIT = 0x80  # Set in each byte of a varint but the last.
_PADDING_BYTES = 256  # Appended to the data, so that reading ahead never passes its end.


class Events(Struct):
    """The events that were decoded from one chunk of a file."""

    scalars: NDArray[np.void]
    """In the order of writing, each with the fields `tag`, `step`, `time` and `value`."""
    consumed: int
    damaged: int
    texts: list[tuple[bytes, bytes]] = field(default_factory=list)
    """The text summaries, each as a pair of its tag and its text."""


class _TagNumbers(dict[bytes, int]):
    """Maps tags to consecutive numbers. Looking up a new tag assigns it the next number."""

    def __init__(self) -> None:
        self.names: list[str] = []

    def __missing__(self, tag: bytes) -> int:
        check_metric_count(len(self) + 1)
        self.names.append(tag.decode(errors="replace"))
        return self.setdefault(tag, len(self))

    def numbers_of(self, tags: NDArray[np.bytes_]) -> Ints:
        """Look up many tags at once. Nearly always all are known, and numpy can search for them."""
        known = sorted(tag for tag in self if len(tag) <= tags.itemsize)
        if known:
            known_tags = np.array(known, tags.dtype)
            positions = known_tags.searchsorted(tags).clip(max=len(known) - 1)
            if known_tags[positions].tobytes() == tags.tobytes():
                numbers: Ints = np.array([self[tag] for tag in known])[positions]
                return numbers
        return np.array([self[tag] for tag in tags.tolist()], np.int64)


class EventDecoder:
    def __init__(self) -> None:
        self._tags = _TagNumbers()

    @property
    def tag_names(self) -> list[str]:
        """The tags seen so far. A scalar's `tag` field is an index into this list."""
        return self._tags.names

    def decode(self, data: bytes) -> Events:
        """Decode the complete records in `data`: plain scalars with numpy, and all others with protobuf."""
        records = frames(data)
        is_plain, scalars = self._plain_scalars(data + bytes(_PADDING_BYTES), records.starts, records.ends)
        events = Events(scalars, records.consumed, records.damaged)
        other_scalars = []
        for index in np.flatnonzero(~is_plain).tolist():
            other_scalars += self._decode_event(
                index, data[records.starts[index] : records.ends[index]], events
            )
        if other_scalars:
            scalars = np.concatenate((scalars, np.array(other_scalars, _SCALAR)))
            events.scalars = scalars[scalars["event"].argsort(kind="stable")]
        return events

    def _plain_scalars(self, data: bytes, starts: Ints, ends: Ints) -> tuple[Mask, NDArray[np.void]]:
        """Decode the events that have the plain layout shown at the top of this module.

        Return a mask of those events among all the records, and their scalars.
        """
        octets = np.frombuffer(data, np.uint8)
        steps = _read_steps(octets, starts + _TIME_BYTES)
        # The bytes `2A LENGTH 0A LENGTH 0A LENGTH` after the step, read as one little-endian integer.
        nesting = unaligned(data, "<i8")[steps.ends]
        summary_lengths = (nesting >> 8) & 0xFF
        tag_lengths = (nesting >> 40) & 0xFF
        tag_starts = steps.ends + _NESTING_BYTES
        is_plain = (
            (octets[starts] == _TIME_FIELD)
            & steps.are_complete
            & (nesting & _NESTING_MASK == _NESTING_FIELDS)
            & (summary_lengths < _CONTINUATION_BIT)
            & (steps.ends + 2 + summary_lengths == ends)
            & (tag_starts + tag_lengths + _VALUE_BYTES == ends)
            & (octets[ends - _VALUE_BYTES] == _VALUE_FIELD)
        )
        tags = _slice_many(data, tag_starts[is_plain], tag_lengths[is_plain])
        scalars = np.empty(len(tags), _SCALAR)
        scalars["event"] = np.flatnonzero(is_plain)
        scalars["tag"] = self._tags.numbers_of(tags)
        scalars["step"] = steps.values[is_plain]
        scalars["time"] = unaligned(data, "<f8")[starts[is_plain] + 1]
        scalars["value"] = unaligned(data, "<f4")[ends[is_plain] - _VALUE_BYTES + 1]
        return is_plain, scalars

    def _decode_event(self, index: int, payload: bytes, events: Events) -> list[tuple[float, ...]]:
        """Decode one event with protobuf, and return its scalars.

        Add its texts, or any damage, to `events`.
        """
        try:
            event = _Event.FromString(payload)
        except DecodeError:
            events.damaged += 1
            return []
        scalars: list[tuple[float, ...]] = []
        for value in event.summary.values:
            if value.tensor.strings:
                events.texts.append((value.tag, value.tensor.strings[0]))
            number = value.simple if value.HasField("simple") else _tensor_scalar(value.tensor)
            if number is not None and 0 <= event.step <= MAX_STEP:
                scalars.append((index, self._tags[value.tag], event.step, event.wall_time, number))
        return scalars


class _StepFields(NamedTuple):
    values: Ints
    ends: Ints
    are_complete: Mask


def _read_steps(octets: NDArray[np.uint8], positions: Ints) -> _StepFields:
    """Decode the step varint at each of `positions`, for all events at once. A missing step is 0."""
    has_more = octets[positions] == _STEP_FIELD
    positions = positions + has_more
    steps = np.zeros(len(positions), np.int64)
    for byte_number in range(_LONGEST_STEP_BYTES):
        if not has_more.any():
            break
        current = octets[positions]
        steps |= ((current % _CONTINUATION_BIT).astype(np.int64) * has_more) << (7 * byte_number)
        positions = positions + has_more
        has_more = has_more & (current >= _CONTINUATION_BIT)
    return _StepFields(steps, positions, are_complete=~has_more)


def _slice_many(data: bytes, starts: Ints, lengths: Ints) -> NDArray[np.bytes_]:
    """Return `data[start : start + length]` for many short pieces, without a Python loop.

    All pieces are cut at the greatest length, and the excess bytes are set to zero, which numpy's string type
    takes for padding.
    """
    width = int(lengths.max(initial=1))
    pieces = unaligned(data, f"V{width}")[starts].view(np.uint8)
    # Row n of this table has n ones, and then zeros.
    mask_by_length = np.tri(width + 1, width, -1, np.uint8)
    masks = mask_by_length.take(lengths, axis=0).ravel()
    blanked: NDArray[np.bytes_] = (pieces * masks).view(f"S{width}")
    return blanked


def _tensor_scalar(tensor: Any) -> float | None:
    """Return the value of a numeric tensor that has exactly one element, and otherwise None."""
    if tensor.dtype not in _TENSOR_TYPES:
        return None
    dtype = np.dtype(_TENSOR_TYPES[tensor.dtype])
    if len(tensor.content) == dtype.itemsize:
        return float(np.frombuffer(tensor.content, dtype)[0])
    numbers = tensor.floats or tensor.doubles or tensor.ints or tensor.longs
    return float(numbers[0]) if len(numbers) == 1 else None
