"""`grpotop watch`, which prints a line whenever something happens to a run."""

import sys
import time
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from contextlib import closing, suppress
from queue import Empty, SimpleQueue

from grpotop.analysis.events import EventTracker, RunEvent
from grpotop.commands.arguments import add_json_flag, add_paths
from grpotop.commands.json_output import event_json_line
from grpotop.commands.loading import MOST_NOTICES, require_no_errors
from grpotop.config import load_config
from grpotop.environment import EVENT_VARIABLE
from grpotop.errors import ERROR_EXIT_CODE, warn
from grpotop.formatting import count, printable
from grpotop.model.run import State
from grpotop.model.sample import StudyRequest
from grpotop.model.snapshot import Snapshot
from grpotop.monitor import Demand, Monitor

# The tracker delays some events, so it is given the latest snapshot this often even if nothing has changed.
_RECHECK_SECONDS = 1


def add_arguments(parser: ArgumentParser) -> None:
    add_paths(parser)
    add_json_flag(parser)
    parser.add_argument(
        "--exec", metavar="CMD", help="run this in a shell for each event, with $GRPOTOP_MESSAGE set"
    )


def run(options: Namespace) -> int:
    """Report events until the user interrupts, or one of the monitor's threads fails."""
    tracker = EventTracker(time.time())
    reported_problems: set[str] = set()
    with closing(Monitor(options.paths, load_config(), live=True)) as monitor:
        first_snapshot = _load_runs(monitor)
        warn(f"watching {count(len(monitor.snapshot.runs), 'run')}, and for new ones")
        for snapshot in _follow_snapshots(monitor, first_snapshot):
            for event in tracker.process_snapshot(snapshot, time.time()):
                if options.exec:
                    _start_user_command(options.exec, event, monitor)
                _print_event(event, as_json=options.json)
            _warn_of_new_problems(snapshot, reported_problems)
    # Ctrl-C raises KeyboardInterrupt, so the loop above ends only if a thread has failed.
    # `require_no_errors` then raises, and the `return` is only a safeguard.
    require_no_errors(monitor)
    return ERROR_EXIT_CODE


def _load_runs(monitor: Monitor) -> Snapshot:
    """Load the logs and the live runs' samples, and ask the monitor to keep studying those samples.

    The returned snapshot is the baseline, so findings that are already in it are not reported as events.
    """
    live_keys = [run.key for run in monitor.load().runs if run.progress.state is State.LIVE]
    study = StudyRequest(is_bounded=True)
    snapshot = monitor.load_samples(live_keys, study)
    monitor.ask(Demand(study=study, studies_live_runs=True))
    monitor.require_logs()
    return snapshot


def _follow_snapshots(monitor: Monitor, snapshot: Snapshot) -> Iterator[Snapshot]:
    """Start the monitor, and yield `snapshot` and each later one until a thread fails.

    If no new snapshot arrives within `_RECHECK_SECONDS`, the latest one is yielded again.
    """
    published: SimpleQueue[Snapshot] = SimpleQueue()
    published.put(snapshot)
    monitor.start(lambda: published.put(monitor.snapshot))
    while not monitor.threads.failures:
        with suppress(Empty):
            snapshot = published.get(timeout=_RECHECK_SECONDS)
        yield snapshot


def _warn_of_new_problems(snapshot: Snapshot, reported_problems: set[str]) -> None:
    """Warn about each error or notice that is not yet in `reported_problems`, and add it to that set."""
    for problem in (*snapshot.errors, *snapshot.problems(most=MOST_NOTICES)):
        if problem not in reported_problems:
            reported_problems.add(problem)
            warn(problem)


def _start_user_command(command: str, event: RunEvent, monitor: Monitor) -> None:
    """Start the `--exec` command, with the event in environment variables and as JSON on standard input."""
    run_name = printable(event.run.name)
    variables = {
        EVENT_VARIABLE: event.kind.value,
        "GRPOTOP_RUN": run_name,
        "GRPOTOP_PATH": str(event.run.path),
        "GRPOTOP_MESSAGE": printable(event.message),
    }

    def warn_of_failure(failure: str) -> None:
        warn(f"the --exec command for {run_name}'s {event.kind.value} event {failure}")

    monitor.run_command(command, variables, event_json_line(event), warn_of_failure)


def _print_event(event: RunEvent, *, as_json: bool) -> None:
    if as_json:
        sys.stdout.buffer.write(event_json_line(event))
    else:
        now = time.strftime("%Y-%m-%d %H:%M:%S")
        print(printable(f"{now}  {event.run.name}  {event.kind.value}  {event.message}"))
    sys.stdout.flush()
