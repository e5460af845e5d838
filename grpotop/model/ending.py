"""How a job ended."""

from dataclasses import dataclass
from enum import Enum
from pathlib import Path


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


@dataclass(frozen=True)
class Excerpt:
    """Bytes of a console log, as they are, with the offset and the line at which they start."""

    data: bytes
    offset: int
    line: int
    line_opening: bytes = b""
    """The first bytes of that line, if the excerpt starts within it. They hold the line's prefix."""


@dataclass(frozen=True)
class Ending:
    """Why a job stopped before its last step. Text from the log has had its credentials masked."""

    cause: Cause
    summary: str
    evidence: str
    advice: str
    """It names settings as `$LENGTH_CAP`, until its run's trainer is known."""
    source: Path | None = None
    line: int | None = None
    offset: int | None = None
    rank: int | None = None
    frame: str | None = None
    """For an exception, the innermost place in the user's own code."""
    is_certain: bool = True
    """False for a traceback alone, which a process that lives on may only have printed."""
    of_training: bool = False
    """Whether its own lines show that the job was a trainer."""
    trainer: str | None = None
