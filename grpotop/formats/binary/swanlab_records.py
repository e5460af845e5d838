"""Decodes the records in SwanLab's files. Up to SwanLab 0.7 they are JSON, and later they are protobuf."""

import math
from typing import NamedTuple

from google.protobuf.message import DecodeError
from msgspec import Struct

from grpotop.formats.binary.protos import message_class
from grpotop.parsing import as_number, as_step, as_timestamp, parse_json

_Record = message_class(
    Record={"start": (10, "Start"), "finish": (11, "Finish"), "scalar": (13, "Scalar"), "log": (16, "Line")},
    Start={"name": (4, "bytes")},
    Finish={"state": (1, "int64"), "error": (2, "bytes")},
    Scalar={"key": (1, "bytes"), "step": (2, "int64"), "time": (4, "Time"), "value": (5, "Value")},
    Time={"seconds": (1, "int64"), "nanos": (2, "int64")},
    Value={"number": (1, "double")},
    Line={"text": (1, "bytes")},
)
_FINISHED_STATE = 1


class ScalarRecord(NamedTuple):
    name: str
    step: int
    time: float
    value: float


class OtherRecord(Struct, frozen=True):
    """Any record other than a metric's value. The fields that a record lacks are empty or None."""

    run_name: str = ""
    output: bytes = b""
    """Whole lines that the job printed."""
    has_succeeded: bool | None = None


def decode_record(payload: bytes) -> ScalarRecord | OtherRecord | None:
    """Decode one record, or return None if it is damaged."""
    if payload.startswith(b"{"):
        return _from_json(payload)
    try:
        record = _Record.FromString(payload)
    except DecodeError:
        return None
    if record.HasField("scalar"):
        scalar = record.scalar
        step = as_step(scalar.step)
        time = scalar.time.seconds + scalar.time.nanos / 1e9
        name = scalar.key.decode(errors="replace")
        return None if step is None else ScalarRecord(name, step, time or math.nan, scalar.value.number)
    if record.HasField("finish"):
        return OtherRecord(
            output=record.finish.error + b"\n", has_succeeded=record.finish.state == _FINISHED_STATE
        )
    if record.HasField("log"):
        return OtherRecord(output=record.log.text + b"\n")
    return OtherRecord(run_name=record.start.name.decode(errors="replace"))


def _from_json(payload: bytes) -> ScalarRecord | OtherRecord | None:
    match parse_json(payload):
        case {"model_type": "Scalar", "data": {"key": str(name), "step": step, "metric": dict(metric)}}:
            step = as_step(step)
            value = as_number(metric.get("data"))
            if step is None or value is None:
                return None
            return ScalarRecord(name, step, as_timestamp(metric.get("create_time")) or math.nan, value)
        case {"model_type": "Experiment", "data": {"name": str(name)}}:
            return OtherRecord(run_name=name)
        case {"model_type": "Log", "data": {"message": str(message)}}:
            return OtherRecord(output=f"{message}\n".encode(errors="replace"))
        case {"model_type": "Footer", "data": {"success": bool(has_succeeded)}}:
            return OtherRecord(has_succeeded=has_succeeded)
        case {"model_type": _}:
            return OtherRecord()
    return None
