"""What grpotop knows about a process or a Slurm job. Everything here is immutable."""

from __future__ import annotations

from enum import Enum, auto
from pathlib import Path

from msgspec import Struct

_QUEUED_STATES = ("PENDING", "EXPEDITING", "REQUEUE", "RESV_DEL_HOLD", "SPECIAL_EXIT")
"""Prefixes of the states of a waiting job. `REQUEUE` has several forms, such as `REQUEUE_HOLD`."""
_SUSPENDED_STATES = ("SUSPENDED", "STOPPED")
_FINAL_STATES = (
    "COMPLETED",
    "FAILED",
    "CANCELLED",
    "TIMEOUT",
    "OUT_OF_MEMORY",
    "NODE_FAIL",
    "PREEMPTED",
    "BOOT_FAIL",
    "DEADLINE",
    "REVOKED",
)
_UNKNOWN_STATE = "UNKNOWN"


class SlurmStatus(Struct, frozen=True):
    id: str
    name: str
    state: str
    """As squeue spells it."""
    reason: str | None = None
    """Why it waits in the queue."""
    node: str | None = None
    deadline: float | None = None
    """The time at which a running job will reach its time limit."""
    has_run: bool = False
    """Whether it has ever started, even if it is now queued again."""
    resumed_at: float | None = None
    """When grpotop saw the job running again after Slurm had suspended it."""

    @property
    def is_queued(self) -> bool:
        return self.state.startswith(_QUEUED_STATES)

    @property
    def is_suspended(self) -> bool:
        return self.state in _SUSPENDED_STATES

    @property
    def is_over(self) -> bool:
        return self.state in _FINAL_STATES

    @property
    def is_unknown(self) -> bool:
        return self.state == _UNKNOWN_STATE

    def with_state_unknown(self) -> SlurmStatus:
        """Return a copy with an unknown state, for when squeue does not answer or no longer lists the job."""
        return SlurmStatus(self.id, self.name, _UNKNOWN_STATE, node=self.node, has_run=self.has_run)

    def seconds_left(self, now: float) -> int | None:
        if self.deadline is None:
            return None
        return max(0, round(self.deadline - now))


class TmuxPane(Struct, frozen=True):
    """The tmux pane that one launch of a trainer prints to."""

    path: Path
    """The pane's name as a log. It is in the job's working folder, but is no real file."""
    socket: str
    id: str
    terminal: str
    """The device that the trainer writes to. The pane is read only while this is the pane's own."""
    pid: int
    started_at: float
    programs: tuple[str, ...]
    """The names of the trainer's script and of those that started it. The user typed one of them."""
    is_surely_training: bool


class UnseenOutput(Struct, frozen=True):
    """Stands for a trainer whose output goes nowhere that can be read."""

    path: Path
    """The trainer's script, in its working folder."""
    advice: str
    """Says where the output goes, and what to change."""


class JobKind(Enum):
    TRAINER = auto()
    """A process whose command line says that it trains."""
    POSSIBLE_TRAINER = auto()
    """A Python process whose command line does not say what it does. It counts only if it writes a run."""
    SLURM = auto()


class Job(Struct, frozen=True):
    """One of the user's processes or Slurm jobs, which may be training."""

    key: str
    """A unique id. A later process that reuses the pid gets a different key."""
    kind: JobKind
    started_at: float | None
    """None while it is queued."""
    files: frozenset[Path] = frozenset()
    """The files that the job or its child processes write."""
    consoles: tuple[Path, ...] = ()
    """The files that get the job's stdout and stderr."""
    output_folder: Path | None = None
    nearby: tuple[Path, ...] = ()
    """The folders under which it probably writes."""
    ended_at: float | None = None
    pid: int | None = None
    parent_pid: int | None = None
    command: int | None = None
    """A hash of the command line, which the workers of one launch share. The line itself may hold secrets."""
    is_idle: bool = False
    """Whether the job has long used too little CPU time to be training."""
    slurm: SlurmStatus | None = None
    pane: TmuxPane | None = None
    """The pane that it prints to. The pane's path is then among `files` and `consoles`."""
    unseen_output: UnseenOutput | None = None
