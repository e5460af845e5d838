"""`grpotop watch`"""

import sys
import time
from collections.abc import Sequence
from contextlib import closing, suppress
from functools import partial
from queue import Empty, SimpleQueue

import orjson

from grpotop.analysis.events import EventTracker, RunEvent
from grpotop.commands.loading import require_no_errors
from grpotop.commands.output import encodable
from grpotop.config import load_config
from grpotop.environment import EVENT_VARIABLE
from grpotop.errors import warn
from grpotop.formatting import count, printable
from grpotop.model.run import State
from grpotop.model.sample import StudyRequest
from grpotop.model.snapshot import Snapshot
from grpotop.monitor import Monitor

_LOOK_AGAIN_SECONDS = 1  # For an event that was held back.


def watch(paths: Sequence[str], command: str | None, *, as_json: bool) -> int:
    """Until it is interrupted, or one of its threads fails."""
    tracker, snapshots, told = EventTracker(time.time()), SimpleQueue[Snapshot](), set[str]()
    with closing(Monitor(paths, load_config(), live=True)) as monitor:
        going = [run.key for run in monitor.load().runs if run.progress.state is State.LIVE]
        snapshot = monitor.load_samples(going, StudyRequest(is_bounded=True))
        snapshots.put(snapshot)
        monitor.study_live_runs()
        monitor.require_logs()
        warn(f"watching {count(len(monitor.snapshot.runs), 'run')}, and for new ones")
        monitor.start(lambda: snapshots.put(monitor.snapshot))
        while not monitor.threads.failures:
            with suppress(Empty):
                snapshot = snapshots.get(timeout=_LOOK_AGAIN_SECONDS)
            for event in tracker.events(snapshot, time.time()):
                _tell(event, monitor, command, as_json=as_json)
            for trouble in (*snapshot.errors, *snapshot.notices[:10]):
                if trouble not in told:
                    told.add(trouble)
                    warn(trouble)
    require_no_errors(monitor)
    return 2


def _tell(event: RunEvent, monitor: Monitor, command: str | None, *, as_json: bool) -> None:
    kind, name, message = event.kind.value, printable(event.run.name), printable(event.message)
    path = encodable(event.run.path)
    line = orjson.dumps(
        {"event": kind, "run": name, "path": path, "step": event.run.progress.step, "message": message}
    )
    if command:
        variables = {
            EVENT_VARIABLE: kind,
            "GRPOTOP_RUN": name,
            "GRPOTOP_PATH": str(event.run.path),
            "GRPOTOP_MESSAGE": message,
        }
        monitor.run_command(command, variables, line + b"\n", partial(_command_went_wrong, kind, name))
    if as_json:
        sys.stdout.buffer.write(line + b"\n")
    else:
        print(f"{time.strftime('%Y-%m-%d %H:%M:%S')}  {name}  {kind}  {message}")
    sys.stdout.flush()


def _command_went_wrong(kind: str, name: str, trouble: str) -> None:
    warn(f"the --exec command for {name}'s {kind} event {trouble}")
