"""The user's own processes that may be training, and where they write."""

import os
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import psutil

from grpotop.environment import EVENT_VARIABLE
from grpotop.formats.registry import may_be_log
from grpotop.jobs.command_lines import is_watcher, job_kind, output_folder
from grpotop.model.job import Job, JobKind

_EXAMINED_A_POLL = 8
# A trainer keeps a core busy even while it waits for its GPU. Our own choice.
_IDLE_SHARE, _IDLE_SECONDS = 0.02, 60


@dataclass(frozen=True)
class _Process:
    """A job, or a helper that may write for one, as `tee` and W&B's service do."""

    handle: psutil.Process
    parent_pid: int
    files: frozenset[Path]
    stdin: str
    outputs: tuple[str, ...]
    """What its stdout and stderr are: a path, or a name such as `pipe:[123]`."""
    job: Job | None


class Processes:
    path = Path("/proc")

    def __init__(self) -> None:
        self.result: tuple[Job, ...] = ()
        self._due: dict[int, float] = {}
        self._known: dict[int, _Process] = {}

    def poll(self) -> bool:
        """New processes are examined at once, and then less often as they age."""
        now, pids, before = time.time(), set(psutil.pids()) - {os.getpid()}, dict(self._known)
        ended = {
            pid
            for pid, known in before.items()
            if pid not in pids or (known.job and _has_ended(known.handle))
        }
        self._known = {pid: known for pid, known in before.items() if pid not in ended}
        self._due = {pid: due for pid, due in self._due.items() if pid in pids and pid not in ended}
        overdue = sorted((pid for pid, due in self._due.items() if due < now), key=self._due.__getitem__)
        for pid in (*(pids - self._due.keys()), *overdue[:_EXAMINED_A_POLL]):
            self._due[pid] = float("inf")
            try:
                handle = psutil.Process(pid)
                if handle.uids().real == os.getuid():
                    age = now - handle.create_time()
                    self._due[pid] = now + min(max(1, age / 8), 30)
                    self._note(pid, _examine(handle, age))
            except (psutil.Error, OSError):
                continue  # It has just ended, or is not ours to see.
        if self._known != before and (jobs := tuple(self._jobs())) != self.result:
            self.result = jobs
        return False

    def _note(self, pid: int, process: _Process | None) -> None:
        """A job stays one for as long as it lives, though it may close its files."""
        known = self._known.get(pid)
        if process and (process.job or not (known and known.job)):
            self._known[pid] = process
        elif known and not known.job:
            del self._known[pid]

    def _jobs(self) -> Iterator[Job]:
        helpers = [process for process in self._known.values() if not process.job]
        for process in self._known.values():
            if job := process.job:
                piped = list(_readers_of(process, helpers))
                children = [helper for helper in helpers if helper.parent_pid == job.pid]
                consoles = [Path(output) for output in process.outputs if Path(output) in process.files]
                consoles += sorted(path for helper in piped for path in helper.files)
                files = process.files.union(*(helper.files for helper in (*piped, *children)))
                yield replace(job, files=files, consoles=tuple(dict.fromkeys(consoles)))


def _readers_of(writer: _Process, helpers: list[_Process]) -> Iterator[_Process]:
    """Down a pipeline, as in `python train.py | ts | tee log`."""
    for helper in helpers:
        if helper.stdin.startswith("pipe:") and helper.stdin in writer.outputs:
            yield helper
            yield from _readers_of(helper, [other for other in helpers if other is not helper])


def _has_ended(handle: psutil.Process) -> bool:
    """A killed process lingers as a zombie until it is collected, and its pid may then be used again."""
    try:
        return not handle.is_running() or handle.status() == psutil.STATUS_ZOMBIE
    except psutil.Error:
        return True


def _examine(handle: psutil.Process, age: float) -> _Process | None:
    words = handle.cmdline()
    if not words or is_watcher(words):
        return None
    kind = job_kind(words)
    files = frozenset(
        Path(file.path)
        for file in handle.open_files()  # Regular files only.
        if getattr(file, "mode", "w") != "r"
        and may_be_log(os.path.basename(file.path))
        and not file.path.startswith(("/proc/", "/sys/"))
        and not file.path.endswith(" (deleted)")
    )
    stdin, *outputs = (_descriptor(handle.pid, number) for number in range(3))
    job = (
        _as_job(handle, words, kind, age, writes=bool(files) or outputs[0].startswith("pipe:"))
        if kind
        else None
    )
    if not job and not files and not stdin.startswith("pipe:"):
        return None
    return _Process(handle, handle.ppid(), files, stdin, tuple(outputs), job)


def _as_job(
    handle: psutil.Process, words: list[str], kind: JobKind, age: float, *, writes: bool
) -> Job | None:
    folder, variables = Path(handle.cwd()), handle.environ()
    output = output_folder(words, folder, kind)
    may_train = kind is JobKind.TRAINER or bool(output) or _uses_torch(handle)
    if EVENT_VARIABLE in variables or not (may_train or writes):
        return None
    # Trackio keeps its database far from the job, and opens it only for a moment at a time.
    cache = Path(variables.get("HF_HOME") or os.path.expanduser("~/.cache/huggingface"))
    trackio = Path(os.path.realpath(folder / (variables.get("TRACKIO_DIR") or cache / "trackio")))
    return Job(
        key=f"{handle.pid} at {handle.create_time()}",
        kind=kind,
        started_at=handle.create_time(),
        output_folder=output,
        nearby=(folder, trackio, *filter(None, [output])) if may_train else (),
        pid=handle.pid,
        parent_pid=handle.ppid(),
        command=hash((folder, *words)),
        is_idle=age > _IDLE_SECONDS and sum(handle.cpu_times()[:2]) < _IDLE_SHARE * age,
    )


def _descriptor(pid: int, number: int) -> str:
    try:
        return os.readlink(f"/proc/{pid}/fd/{number}")
    except OSError:
        return ""


def _uses_torch(handle: psutil.Process) -> bool:
    try:
        return b"libtorch" in Path(f"/proc/{handle.pid}/maps").read_bytes()
    except OSError:
        return False
