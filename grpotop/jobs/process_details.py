"""Looks at one process: whether it may be training, and which files and pipes it has open."""

import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import psutil
from msgspec import Struct

from grpotop.environment import EVENT_VARIABLE
from grpotop.formats.registry import may_be_log
from grpotop.jobs.command_lines import is_watcher, job_kind, output_folder, script_name
from grpotop.model.job import Job, JobKind

# A trainer keeps a core busy even while it waits for its GPU. So a process that has averaged less than this
# share of a core is idle, once it is old enough to judge. Both limits are our own choice.
_IDLE_CPU_SHARE = 0.02
_MIN_AGE_TO_BE_IDLE_SECONDS = 60
_STDIN, _STDOUT, _STDERR = range(3)


class JobOrigin(Struct, frozen=True):
    """How a job was started, as far as that bears on where its output goes."""

    script: str
    working_folder: Path
    tmux_socket: str
    tmux_pane: str
    """This and the socket are what the job's environment says, and are empty outside tmux."""
    ancestors: tuple[int, ...]
    programs: tuple[str, ...]
    """The names of its script, and of the scripts that started it."""


class ProcessDetails(Struct, frozen=True):
    """A process that is a job, or a helper that may write logs for a job, as `tee` and W&B's service do."""

    handle: psutil.Process
    parent_pid: int
    files: frozenset[Path]
    """The possible logs that it has open for writing."""
    stdin: str
    outputs: tuple[str, ...]
    """Its stdout and stderr. Like `stdin`, each is a path or a name such as `pipe:[123]`."""
    job: Job | None
    """None for a helper."""
    origin: JobOrigin | None = None
    """For a job that looks like training, how it was started."""

    @property
    def terminal(self) -> str | None:
        """The terminal that gets its stdout or its stderr, if any."""
        return next((output for output in self.outputs if output.startswith("/dev/pts/")), None)

    def reads_output_of(self, writer: "ProcessDetails") -> bool:
        return _is_pipe(self.stdin) and self.stdin in writer.outputs


def examine_process(handle: psutil.Process, age_seconds: float) -> ProcessDetails | None:
    """Describe a process, or return None if it can neither train nor write for a trainer."""
    words = handle.cmdline()
    if not words or is_watcher(words):
        return None
    files = _logs_open_for_writing(handle)
    stdin = _descriptor_target(handle.pid, _STDIN)
    stdout = _descriptor_target(handle.pid, _STDOUT)
    stderr = _descriptor_target(handle.pid, _STDERR)

    may_write_log = bool(files) or _is_pipe(stdout)
    job = _as_job(handle, words, age_seconds, may_write_log=may_write_log)
    may_be_helper = bool(files) or _is_pipe(stdin)
    if job is None and not may_be_helper:
        return None
    origin = _origin(handle, words) if job and job.nearby else None
    return ProcessDetails(handle, handle.ppid(), files, stdin, (stdout, stderr), job, origin)


def has_ended(handle: psutil.Process) -> bool:
    """Tell whether a process has ended, even if it lingers as a zombie or its pid has been reused."""
    try:
        return not handle.is_running() or handle.status() == psutil.STATUS_ZOMBIE
    except psutil.Error:
        return True


def _logs_open_for_writing(handle: psutil.Process) -> frozenset[Path]:
    logs = set()
    for file in handle.open_files():
        is_written = getattr(file, "mode", "w") != "r"  # Only Linux tells the mode.
        is_on_disk = not file.path.startswith(("/proc/", "/sys/")) and not file.path.endswith(" (deleted)")
        if is_written and is_on_disk and may_be_log(os.path.basename(file.path)):
            logs.add(Path(file.path))
    return frozenset(logs)


def _as_job(
    handle: psutil.Process, words: list[str], age_seconds: float, *, may_write_log: bool
) -> Job | None:
    """Describe a process as a job, or return None if nothing suggests that it is training.

    `words` is its command line. `may_write_log` says that it has a possible log open, or pipes its stdout.
    """
    kind = job_kind(words)
    if kind is None:
        return None
    variables = handle.environ()
    if EVENT_VARIABLE in variables:
        return None  # It is the user's `--exec` command, which `grpotop watch` started.

    working_folder = Path(handle.cwd())
    named_folder = output_folder(words, working_folder, kind)
    looks_like_training = kind is JobKind.TRAINER or named_folder is not None or _uses_torch(handle.pid)
    if not looks_like_training and not may_write_log:
        return None

    # These folders are used to guess the job's run, so only a process that looks like training gets any.
    likely_log_folders: list[Path] = []
    if looks_like_training:
        likely_log_folders = [working_folder, _trackio_folder(variables, working_folder)]
    if named_folder:
        likely_log_folders.append(named_folder)

    # The command line may hold secrets, so only its hash is kept.
    command_hash = hash((working_folder, *words))
    return Job(
        key=f"{handle.pid} at {handle.create_time()}",
        kind=kind,
        started_at=handle.create_time(),
        output_folder=named_folder,
        nearby=tuple(likely_log_folders),
        pid=handle.pid,
        parent_pid=handle.ppid(),
        command=command_hash,
        is_idle=_is_idle(handle, age_seconds),
    )


def _origin(handle: psutil.Process, words: list[str]) -> JobOrigin | None:
    """Find out how a job was started. Return None for an interactive interpreter, which runs no script."""
    script = script_name(words)
    if script is None:
        return None
    ancestors = handle.parents()
    programs = [script]
    for ancestor in ancestors:
        with suppress(psutil.Error):
            name = script_name(ancestor.cmdline())
            if name and ancestor.terminal() == handle.terminal():
                programs.append(name)
    variables = handle.environ()
    return JobOrigin(
        script=script,
        working_folder=Path(handle.cwd()),
        tmux_socket=variables.get("TMUX", "").rsplit(",", 2)[0],  # The server's pid and a session follow.
        tmux_pane=variables.get("TMUX_PANE", ""),
        ancestors=tuple(ancestor.pid for ancestor in ancestors),
        programs=tuple(programs),
    )


def _trackio_folder(variables: Mapping[str, str], working_folder: Path) -> Path:
    """Find the folder of a process's Trackio database.

    Trackio opens the database only briefly, so it seldom appears among the process's open files.
    """
    hugging_face_home = variables.get("HF_HOME") or os.path.expanduser("~/.cache/huggingface")
    folder = variables.get("TRACKIO_DIR") or os.path.join(hugging_face_home, "trackio")
    return Path(os.path.realpath(working_folder / folder))


def _is_idle(handle: psutil.Process, age_seconds: float) -> bool:
    if age_seconds <= _MIN_AGE_TO_BE_IDLE_SECONDS:
        return False
    times = handle.cpu_times()
    return times.user + times.system < _IDLE_CPU_SHARE * age_seconds


def _is_pipe(target: str) -> bool:
    return target.startswith("pipe:")


def _descriptor_target(pid: int, descriptor: int) -> str:
    """Return what a file descriptor points to, such as a path or `pipe:[123]`, or "" if that is unknown."""
    try:
        return os.readlink(f"/proc/{pid}/fd/{descriptor}")
    except OSError:
        return ""


def _uses_torch(pid: int) -> bool:
    try:
        return b"libtorch" in Path(f"/proc/{pid}/maps").read_bytes()
    except OSError:
        return False
