"""Works out where each launch prints when that is not a file: to a tmux pane, or out of reach."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from grpotop.collecting import grouped_by
from grpotop.jobs.process_details import JobOrigin, ProcessDetails
from grpotop.model.job import Job, JobKind, TmuxPane, UnseenOutput

_PANE_ID = re.compile(r"%\d+")
_TEE = "add 2>&1 | tee train.log to its command"


class LaunchOutputs:
    """Adds a pane, or advice on unseen output, to the jobs of each launch.

    A launch is a job that no other job started, together with all the jobs under it.
    """

    def __init__(self, *, reads_panes: bool) -> None:
        self._reads_panes = reads_panes
        self._commands_by_name: dict[Path, list[int | None]] = {}
        """The commands that have run under each name. Each gets a path of its own, and keeps it."""

    def add_to(self, jobs: Sequence[Job], processes: dict[int, ProcessDetails]) -> list[Job]:
        launches = grouped_by(lambda job: _first_pid_of_launch(job, processes), jobs)
        leaders = [processes[_first_pid_of_launch(launch[0], processes)] for launch in launches]
        trainers_on_terminal = Counter(leader.terminal for leader in leaders if _is_trainer(leader))

        completed: list[Job] = []
        for launch, leader in zip(launches, leaders, strict=True):
            # Two trainers' rows in one pane cannot be told apart.
            other_trainers = trainers_on_terminal[leader.terminal]
            if _is_trainer(leader):
                other_trainers -= 1
            is_shared = other_trainers > 0
            pane = None if is_shared else self._pane_of(leader, launch)
            if pane:
                completed += [_with_pane(job, pane) for job in launch]
            elif leader.origin and _is_unseen(launch):
                unseen = _unseen_output(leader, leader.origin, is_shared=is_shared)
                completed += [replace(job, unseen_output=unseen) for job in launch]
            else:
                completed += launch
        return completed

    def _pane_of(self, leader: ProcessDetails, launch: Sequence[Job]) -> TmuxPane | None:
        origin = leader.origin
        if not self._reads_panes or origin is None or leader.job is None or leader.terminal is None:
            return None
        if not _is_in_tmux(origin):
            return None
        return TmuxPane(
            path=self._path_for(origin, leader.job.command),
            socket=origin.tmux_socket,
            id=origin.tmux_pane,
            terminal=leader.terminal,
            pid=leader.handle.pid,
            started_at=leader.job.started_at or 0,
            programs=origin.programs,
            is_surely_training=any(job.kind is JobKind.TRAINER for job in launch),
        )

    def _path_for(self, origin: JobOrigin, command: int | None) -> Path:
        """Name a pane's log. The same command again is a relaunch, and any other command is another run."""
        script = origin.script.removesuffix(".py").rpartition(".")[2]
        path = origin.working_folder / f"{script} (tmux {origin.tmux_pane})"
        commands = self._commands_by_name.setdefault(path, [])
        if command not in commands:
            commands.append(command)
        number = commands.index(command) + 1
        return path if number == 1 else path.with_name(f"{path.name} {number}")


def _first_pid_of_launch(job: Job, processes: dict[int, ProcessDetails]) -> int:
    """Return the pid of the topmost job that looks like training among a job and its ancestors."""
    assert job.pid is not None
    origin = processes[job.pid].origin
    for pid in reversed(origin.ancestors if origin else ()):
        if pid in processes and processes[pid].origin:
            return pid
    return job.pid


def _is_trainer(process: ProcessDetails) -> bool:
    return process.job is not None and process.job.kind is JobKind.TRAINER


def _is_in_tmux(origin: JobOrigin) -> bool:
    return origin.tmux_socket.startswith("/") and bool(_PANE_ID.fullmatch(origin.tmux_pane))


def _with_pane(job: Job, pane: TmuxPane) -> Job:
    return replace(job, pane=pane, files=job.files | {pane.path}, consoles=(*job.consoles, pane.path))


def _is_unseen(launch: Sequence[Job]) -> bool:
    """Tell whether a launch says that it trains, and none of its output goes to a file."""
    return any(job.kind is JobKind.TRAINER for job in launch) and not any(job.consoles for job in launch)


def _unseen_output(leader: ProcessDetails, origin: JobOrigin, *, is_shared: bool) -> UnseenOutput:
    if leader.terminal is None:
        advice = f"It prints to no file and no terminal. To get charts, {_TEE}."
    elif not _is_in_tmux(origin):
        advice = f"It prints to a terminal outside tmux. To get charts, start it in tmux, or {_TEE}."
    elif is_shared:
        advice = "It shares its tmux pane with another trainer. To get charts, give it a pane of its own."
    else:
        advice = "It prints only to its tmux pane. To get charts, remove tmux = false from config.toml."
    return UnseenOutput(origin.working_folder / origin.script, advice)
