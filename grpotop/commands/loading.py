"""Loads the runs at a command's paths, and raises the errors that stop a command."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager

from grpotop.config import load_config
from grpotop.errors import warn
from grpotop.formatting import printable
from grpotop.model.run import Run
from grpotop.model.sample import StudyRequest
from grpotop.model.snapshot import Snapshot
from grpotop.monitor import Monitor

# A big tree can have hundreds of unreadable files, which would bury the output.
MOST_NOTICES = 10
_MOST_UNREAD_FILES = 3


@contextmanager
def loaded_monitor(
    paths: Sequence[str],
    *,
    with_health: bool = False,
    for_status_bar: bool = False,
    warns_of_unread_files: bool = True,
) -> Iterator[Monitor]:
    """Yield a monitor that has read the runs at `paths`, and raise `UsageError` if there are none.

    An internal error is raised only after the `with` block, so that the command first prints what it has.
    A command that reports unread files by itself turns off `warns_of_unread_files`.
    """
    monitor = Monitor(
        paths, load_config(), live=False, with_health=with_health, for_status_bar=for_status_bar
    )
    with closing(monitor):
        monitor.load()
        require_runs(monitor, warns_of_unread_files=warns_of_unread_files and not for_status_bar)
        yield monitor
    require_no_errors(monitor)


@contextmanager
def loaded_runs(
    paths: Sequence[str],
    *,
    with_health: bool = False,
    study: StudyRequest | None = None,
) -> Iterator[tuple[Run, ...]]:
    """Yield the runs at `paths`. With `study`, their dumps are read and their checkpoints listed too."""
    with loaded_monitor(paths, with_health=with_health) as monitor:
        if study:
            monitor.load_samples([run.key for run in monitor.snapshot.runs], study)
        yield monitor.snapshot.runs


def require_runs(monitor: Monitor, *, warns_of_unread_files: bool = True) -> None:
    """Raise `UsageError` if no run was found. Otherwise, warn about the files that could not be read."""
    if not monitor.snapshot.runs:
        # An internal error may be the reason that no run was found, so it is reported first.
        require_no_errors(monitor)
    monitor.require_runs()
    snapshot = monitor.snapshot
    problems = (
        snapshot.problems(most=MOST_NOTICES) if warns_of_unread_files else snapshot.notices[:MOST_NOTICES]
    )
    for problem in problems:
        warn(problem)


def print_unread(snapshot: Snapshot, *, lists_all: bool = False) -> None:
    """End a report with the count of unread files, and the reasons for the first few of them or for all."""
    if not snapshot.unread:
        return
    shown = snapshot.unread if lists_all else snapshot.unread[:_MOST_UNREAD_FILES]
    remark = "" if len(shown) == len(snapshot.unread) else " (grpotop check --verbose lists them all)"
    print(f"\n{snapshot.unread_text}{remark}:")
    for file in shown:
        print(f"  {printable(str(file))}")


def require_no_errors(monitor: Monitor) -> None:
    """Print the traceback of any thread that failed, and raise `UsageError` for any internal error."""
    sys.stderr.writelines(monitor.threads.tracebacks)
    monitor.require_no_errors()
