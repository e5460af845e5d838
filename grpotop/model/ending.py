"""How a job ended."""

from enum import Enum
from pathlib import Path

from msgspec import Struct


class Cause(Enum):
    GPU_OOM = "gpu_oom"
    HOST_OOM = "host_oom"
    NCCL = "nccl"
    TIME_LIMIT = "time_limit"
    PREEMPTED = "preempted"
    NODE_FAILURE = "node_failure"
    CANCELLED = "cancelled"
    DISK_FULL = "disk_full"
    EXCEPTION = "exception"
    SIGNAL = "signal"
    UNKNOWN = "unknown"


class Excerpt(Struct, frozen=True):
    """Raw bytes of a console log, with the byte offset and the line number at which they start."""

    data: bytes
    offset: int
    line: int
    line_opening: bytes = b""
    """If the excerpt starts in mid-line, the first bytes of that line, which hold the launcher's prefix."""


class Ending(Struct, frozen=True):
    """Why a job stopped before its last step. Text from the log has had its credentials masked."""

    cause: Cause
    summary: str
    evidence: str
    advice: str
    """Until the run's trainer is known, this has placeholders for settings, such as `$LENGTH_CAP`."""
    source: Path | None = None
    line: int | None = None
    offset: int | None = None
    rank: int | None = None
    frame: str | None = None
    """For an exception, the innermost stack frame in the user's own code."""
    is_certain: bool = True
    """False if the only evidence is a traceback, since a process can print one and keep running."""
    of_training: bool = False
    """Whether the lines of the ending themselves show that the job was a trainer."""
    trainer: str | None = None
