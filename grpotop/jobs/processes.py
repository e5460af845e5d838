"""Keeps the list of the user's own processes that may be training, and of where they write."""

import math
import os
import time
from contextlib import suppress
from pathlib import Path

import psutil
from msgspec.structs import replace

from grpotop.jobs.panes.outputs import LaunchOutputs
from grpotop.jobs.process_details import ProcessDetails, examine_process, has_ended
from grpotop.model.job import Job

# A process is examined again after a delay that grows with its age, because a young process is still opening
# its files. All four values are our own choice.
_DELAY_AS_SHARE_OF_AGE = 1 / 8
_MIN_DELAY_SECONDS = 1
_MAX_DELAY_SECONDS = 30
_MAX_REEXAMINED_PER_POLL = 8


class Processes:
    """A source whose result is the user's processes that may be training."""

    path = Path("/proc")

    def __init__(self, *, reads_panes: bool = True) -> None:
        self.result: tuple[Job, ...] = ()
        self._next_check_at: dict[int, float] = {}
        """When to examine each pid again. It has every pid that has been seen, whoever owns it."""
        self._known: dict[int, ProcessDetails] = {}
        """The jobs and their possible helpers, by pid."""
        self._outputs = LaunchOutputs(reads_panes=reads_panes)

    def poll(self) -> bool:
        """Examine the new processes, and a few old ones that are due. No more work is ever waiting."""
        now = time.time()
        pids = set(psutil.pids()) - {os.getpid()}
        known_before = dict(self._known)

        self._forget_ended(pids)
        new_pids = pids - self._next_check_at.keys()
        for pid in [*new_pids, *self._most_overdue(now)]:
            with suppress(psutil.Error, OSError):  # The process has just ended, or access is denied.
                self._examine(pid, now)

        if self._known != known_before:
            jobs = self._jobs()
            if jobs != self.result:
                self.result = jobs
        return False

    def _forget_ended(self, live_pids: set[int]) -> None:
        ended = self._next_check_at.keys() - live_pids
        for pid, process in self._known.items():
            if process.job and has_ended(process.handle):
                ended.add(pid)
        for pid in ended:
            del self._next_check_at[pid]
            self._known.pop(pid, None)

    def _most_overdue(self, now: float) -> list[int]:
        overdue = [pid for pid, due_at in self._next_check_at.items() if due_at < now]
        overdue.sort(key=lambda pid: self._next_check_at[pid])
        return overdue[:_MAX_REEXAMINED_PER_POLL]

    def _examine(self, pid: int, now: float) -> None:
        """Store the details of one process, if it is the user's, and schedule its next check."""
        self._next_check_at[pid] = math.inf  # Another user's process is never looked at again.
        if not _is_users_program(pid):
            return
        handle = psutil.Process(pid)
        age_seconds = now - handle.create_time()
        delay_seconds = max(_MIN_DELAY_SECONDS, _DELAY_AS_SHARE_OF_AGE * age_seconds)
        self._next_check_at[pid] = now + min(delay_seconds, _MAX_DELAY_SECONDS)
        self._remember(pid, examine_process(handle, age_seconds))

    def _remember(self, pid: int, process: ProcessDetails | None) -> None:
        """Store or drop a process's details. Once it is a job it stays one, even if it closes its logs."""
        was_job = pid in self._known and self._known[pid].job is not None
        is_job = process is not None and process.job is not None
        if was_job and not is_job:
            return
        if process:
            self._known[pid] = process
        else:
            self._known.pop(pid, None)

    def _jobs(self) -> tuple[Job, ...]:
        helpers = [process for process in self._known.values() if not process.job]
        jobs = [
            _with_files_of_helpers(process.job, process, helpers)
            for process in self._known.values()
            if process.job
        ]
        return tuple(self._outputs.add_to(jobs, self._known))


def _is_users_program(pid: int) -> bool:
    """Tell whether a process belongs to the user and runs a program, which a kernel thread does not.

    A GPU node has thousands of processes, and asking psutil about each would delay the first frame.
    """
    return os.stat(f"/proc/{pid}").st_uid == os.getuid() and os.path.exists(f"/proc/{pid}/exe")


def _with_files_of_helpers(job: Job, process: ProcessDetails, helpers: list[ProcessDetails]) -> Job:
    """Return the job with its files and consoles filled in.

    Its files are those that it, its child helpers and the later commands of its pipeline have open. Its
    consoles are the files that receive its stdout or stderr, directly or through the pipeline.
    """
    redirected = [Path(output) for output in process.outputs if Path(output) in process.files]
    piped = sorted(path for helper in _downstream_helpers(process, helpers) for path in helper.files)
    files = {*process.files, *piped}
    for helper in helpers:
        if helper.parent_pid == job.pid:
            files.update(helper.files)
    consoles = tuple(dict.fromkeys([*redirected, *piped]))
    return replace(job, files=frozenset(files), consoles=consoles)


def _downstream_helpers(writer: ProcessDetails, helpers: list[ProcessDetails]) -> list[ProcessDetails]:
    """List the helpers that get a process's output, such as `ts` and `tee` in `train | ts | tee log`."""
    readers = []
    for helper in helpers:
        if helper.reads_output_of(writer):
            others = [other for other in helpers if other is not helper]
            readers += [helper, *_downstream_helpers(helper, others)]
    return readers
