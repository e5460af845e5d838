"""TensorBoard event files.

A long run holds millions of events with one plain scalar each, all laid out alike. Those are decoded
with numpy, a chunk at a time, and protobuf decodes the rest.
"""

from dataclasses import replace
from typing import Any

import numpy as np
from google.protobuf.message import DecodeError

from grpotop.formats.base import Log, Reader
from grpotop.formats.batch import Batch, check_metric_count
from grpotop.formats.history import History
from grpotop.formats.limits import MAX_STEP
from grpotop.formats.protos import message_class
from grpotop.formats.rows import STEP_KEYS, parse_json
from grpotop.formats.tfrecord import frames, unaligned
from grpotop.formats.tracker import with_end_noted, with_trainer_names
from grpotop.model.series import Ints, Mask
from grpotop.model.terms import Role
from grpotop.trainers import TRAINERS, hugging_face, is_metric
from grpotop.trainers.settings import allowed_settings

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
_Scalars = np.ndarray[Any, np.dtype[np.void]]
# For the trainers that count updates apart: the tag that counts rollouts, and the prefix of the others.
_UPDATE_SECTIONS = {
    trainer.roles[Role.REWARD].encode(): trainer.update_section
    for trainer in TRAINERS
    if trainer.update_section
}


class _TagNumbers(dict[bytes, int]):
    """Numbers each tag as it is first looked up."""

    def __init__(self) -> None:
        self.names: list[str] = []

    def __missing__(self, tag: bytes) -> int:
        check_metric_count(len(self) + 1)
        self.names.append(tag.decode(errors="replace"))
        return self.setdefault(tag, len(self))


class TensorBoardReader(Reader):
    record = "record"

    def __init__(self) -> None:
        super().__init__()
        self.history = History(single_values=True)
        self._tags = _TagNumbers()
        self._rollout = -1

    def feed(self, data: bytes) -> int:
        found = frames(data)
        self.skipped += found.damaged
        plain, scalars = self._plain_scalars(data, found.starts, found.ends)
        others = [
            scalar
            for event in np.flatnonzero(~plain).tolist()
            for scalar in self._decode(event, data[found.starts[event] : found.ends[event]])
        ]
        if others:
            scalars = np.concatenate((scalars, np.array(others, _SCALAR)))
            scalars = scalars[scalars["event"].argsort(kind="stable")]
        if len(scalars):
            self._take(scalars)
        return found.consumed

    def snapshot(self) -> Log:
        log = super().snapshot()
        only_tag = next(iter(log.metrics)) if len(log.metrics) == 1 else ""
        return replace(with_end_noted(with_trainer_names(log)), only_tag=only_tag)

    def _plain_scalars(self, data: bytes, starts: Ints, ends: Ints) -> tuple[Mask, _Scalars]:
        """Decode the events that are exactly: time, step, and one short tag with a float."""
        data += bytes(256)  # So that no look ahead runs off the end.
        octets = np.frombuffer(data, np.uint8)
        has_step = octets[starts + 9] == 0x10
        steps, position, more = np.zeros(len(starts), np.int64), starts + 9 + has_step, has_step
        for shift in range(0, 35, 7):
            if not more.any():
                break
            steps |= (octets[position] & 0x7F).astype(np.int64) * more << shift
            position, more = position + more, more & (octets[position] >= 0x80)
        layout = unaligned(data, "<i8")[position]  # Three tags, each followed by a length.
        summary_length, tag_length = layout >> 8 & 0xFF, layout >> 40 & 0xFF
        plain = (
            (octets[starts] == 0x09)
            & ~more
            & (layout & 0xFF00FF00FF == 0x0A000A002A)
            & (summary_length == tag_length + 9)
            & (summary_length < 0x80)
            & (position + tag_length + 11 == ends)
            & (octets[ends - 5] == 0x15)
        )
        starts, ends = starts[plain], ends[plain]
        width = int(tag_length[plain].max(initial=1))
        padded = unaligned(data, f"V{width}")[position[plain] + 6].view(np.uint8).reshape(-1, width)
        tags = (padded * (np.arange(width) < tag_length[plain, None])).view(f"S{width}")[:, 0].tolist()
        scalars = np.empty(len(starts), _SCALAR)
        scalars["event"] = np.flatnonzero(plain)
        scalars["tag"] = np.fromiter(map(self._tags.__getitem__, tags), np.int64, len(tags))
        scalars["step"] = steps[plain]
        scalars["time"] = unaligned(data, "<f8")[starts + 1]
        scalars["value"] = unaligned(data, "<f4")[ends - 4]
        return plain, scalars

    def _take_text(self, tag: bytes, text: bytes) -> None:
        is_model = tag == hugging_face.TENSORBOARD_MODEL_TAG
        if (is_model or tag == hugging_face.TENSORBOARD_SETTINGS_TAG) and isinstance(
            config := parse_json(text), dict
        ):
            self.settings.update(
                allowed_settings(hugging_face.about_the_model(config) if is_model else config)
            )

    def _decode(self, index: int, payload: bytes) -> list[tuple[int, int, int, float, float]]:
        try:
            event = _Event.FromString(payload)
        except DecodeError:
            self.skipped += 1
            return []
        scalars = []
        for value in event.summary.values:
            if value.tensor.strings:
                self._take_text(value.tag, value.tensor.strings[0])
            number = value.simple if value.HasField("simple") else _tensor_scalar(value.tensor)
            if number is not None and 0 <= event.step <= MAX_STEP:
                scalars.append((index, self._tags[value.tag], event.step, event.wall_time, number))
        return scalars

    def _take(self, scalars: _Scalars) -> None:
        tags, steps, times, values = (scalars[field].copy() for field in ("tag", "step", "time", "value"))
        for rollout_tag, section in _UPDATE_SECTIONS.items():
            if rollout_tag in self._tags:
                steps = self._on_rollout_axis(tags, steps, rollout_tag, section)
        order = tags.astype(np.int16).argsort(kind="stable")  # A radix sort, for so small a type.
        groups = np.split(order, np.flatnonzero(np.diff(tags[order])) + 1)
        named = ((self._tags.names[tags[rows[0]]], rows) for rows in groups)
        columns = {
            name: (rows, values[rows]) for name, rows in named if name not in STEP_KEYS and is_metric(name)
        }
        self.history.extend(Batch(steps, times, columns))

    def _on_rollout_axis(self, tags: Ints, steps: Ints, rollout_tag: bytes, section: str) -> Ints:
        """The tags of `section` are counted in updates. Each moves to the rollout that came before it."""
        is_rollout = tags == self._tags[rollout_tag]
        rollouts = np.append(self._rollout, steps[is_rollout])[is_rollout.cumsum()]
        self._rollout = int(rollouts[-1])
        is_update = np.array([name.startswith(section) for name in self._tags.names])[tags]
        return np.where(is_update & (rollouts >= 0), rollouts, steps)


def _tensor_scalar(tensor: Any) -> float | None:
    if tensor.dtype not in _TENSOR_TYPES:
        return None
    dtype = np.dtype(_TENSOR_TYPES[tensor.dtype])
    if len(tensor.content) == dtype.itemsize:
        return float(np.frombuffer(tensor.content, dtype)[0])
    numbers = tensor.floats or tensor.doubles or tensor.ints or tensor.longs
    return float(numbers[0]) if len(numbers) == 1 else None
