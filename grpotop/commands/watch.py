"""`grpotop watch`, which prints a line whenever something happens to a run."""

import sys
import time
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from contextlib import closing, suppress
from queue import Empty, SimpleQueue

from grpotop.analysis.events import EventTracker, RunEvent, current_status_events
from grpotop.commands.arguments import add_json_flag, add_paths
from grpotop.commands.json_output.events import event_json_line
from grpotop.commands.loading import MOST_NOTICES, require_no_errors
from grpotop.commands.until import NAMES, UntilCondition, may_produce_events
from grpotop.config import load_config
from grpotop.environment import EVENT_VARIABLE
from grpotop.errors import UsageError, warn
from grpotop.formatting import count, printable
from grpotop.model.run import State
from grpotop.model.sample import StudyRequest
from grpotop.model.snapshot import Snapshot
from grpotop.monitor import Demand, Monitor

# The tracker delays some events, so it is given the latest snapshot this often even if nothing has changed.
_RECHECK_SECONDS = 1
# The checks of a run's last rows may come a little after its end. The value is our own choice.
_LAST_CHECKS_SECONDS = 3


def add_arguments(parser: ArgumentParser) -> None:
    add_paths(parser)
    add_json_flag(parser)
    parser.add_argument(
        "--exec", metavar="CMD", help="run this in a shell for each event, with $GRPOTOP_MESSAGE set"
    )
    parser.add_argument(
        "--until",
        type=UntilCondition.parse,
        metavar="EVENT[,EVENT...]",
        help=f"exit with 0 at the first of these, or with 2 if none can come: {', '.join(NAMES)}. "
        "over is any end, and ended is only a cancellation or a job that has gone",
    )


def run(options: Namespace) -> int:
    """Report events until the awaited one comes, the user interrupts, or a thread of the monitor fails."""
    with closing(Monitor(options.paths, load_config(), live=True)) as monitor:
        first_snapshot = _load_runs(monitor, options.until)
        saw_awaited_event = _report_if_already_happened(first_snapshot, monitor, options)
        if not saw_awaited_event:
            saw_awaited_event = _watch(first_snapshot, monitor, options)
        monitor.wait_for_commands()
    if saw_awaited_event:
        return 0
    require_no_errors(monitor)
    raise UsageError(f"no run is going, so {' or '.join(options.until.names)} can no longer happen")


def _report_if_already_happened(snapshot: Snapshot, monitor: Monitor, options: Namespace) -> bool:
    """Report the awaited event if it came before watching began, and tell whether it did."""
    if options.until is None:
        return False
    for run in snapshot.runs:
        for event in current_status_events(run):
            if options.until.is_met_by(event):
                _report(event, monitor, options)
                return True
    return False


def _watch(first_snapshot: Snapshot, monitor: Monitor, options: Namespace) -> bool:
    """Report events as they come. Return True at the awaited one, and False if it cannot come."""
    started_at = time.time()
    if options.until and not may_produce_events(first_snapshot.runs, started_at, started_at):
        return False
    warn(_opening_line(first_snapshot, options.until))
    tracker = EventTracker(started_at)
    reported_problems: set[str] = set()
    last_possibly_active_at = started_at
    for snapshot in _follow_snapshots(monitor, first_snapshot):
        now = time.time()
        events = tracker.process_snapshot(snapshot, now)
        for event in events:
            _report(event, monitor, options)
        _warn_of_new_problems(snapshot, reported_problems)
        if options.until is None:
            continue
        if any(map(options.until.is_met_by, events)):
            return True
        if tracker.has_events_waiting or may_produce_events(snapshot.runs, started_at, now):
            last_possibly_active_at = now
        elif now - last_possibly_active_at > _LAST_CHECKS_SECONDS:
            return _report_if_already_happened(snapshot, monitor, options)
    return False


def _opening_line(snapshot: Snapshot, until: UntilCondition | None) -> str:
    line = f"watching {count(len(snapshot.runs), 'run')}, and for new ones"
    is_any_known_to_go = any(
        run.progress.state.is_going or run.progress.state is State.QUEUED for run in snapshot.runs
    )
    if until and not is_any_known_to_go:
        line += "; none is known to be going, so the wait will end if nothing is logged for a long time"
    return line


def _load_runs(monitor: Monitor, until: UntilCondition | None) -> Snapshot:
    """Load the logs and the live runs' samples, and ask the monitor to keep studying those samples.

    Findings that are already in the returned snapshot are not reported as events. If a finding is awaited,
    every run's samples are read, so that the answer is the same as that of `check`.
    """
    runs = monitor.load().runs
    if not (until and until.needs_findings):
        runs = tuple(run for run in runs if run.progress.state is State.LIVE)
    study = StudyRequest(is_bounded=True)
    snapshot = monitor.load_samples([run.key for run in runs], study)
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


def _report(event: RunEvent, monitor: Monitor, options: Namespace) -> None:
    if options.exec:
        _start_user_command(options.exec, event, monitor)
    _print_event(event, as_json=options.json)


def _start_user_command(command: str, event: RunEvent, monitor: Monitor) -> None:
    """Start the `--exec` command, with the event in environment variables and as JSON on standard input."""
    run_name = printable(event.run.name)
    variables = {
        EVENT_VARIABLE: event.kind.value,
        "GRPOTOP_RUN": run_name,
        "GRPOTOP_PATH": str(event.run.path),
        "GRPOTOP_MESSAGE": printable(event.message),
        "GRPOTOP_SEVERITY": event.severity.label if event.severity else "",
        "GRPOTOP_KIND": event.subject or "",
        "GRPOTOP_PID": str(event.pid or ""),
        "GRPOTOP_SLURM_ID": event.run.slurm.id if event.run.slurm else "",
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
