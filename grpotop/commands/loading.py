"""Loads the runs at a command's paths, and raises the errors that stop a command."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager

from grpotop.config import load_config
from grpotop.errors import warn
from grpotop.model.run import Run
from grpotop.model.sample import StudyRequest
from grpotop.monitor import Monitor

# A big tree can have hundreds of unreadable files, which would bury the output.
MOST_NOTICES = 10


@contextmanager
def loaded_monitor(
    paths: Sequence[str], *, with_health: bool = False, for_status_bar: bool = False
) -> Iterator[Monitor]:
    """Yield a monitor that has read the runs at `paths`, and raise `UsageError` if there are none.

    An internal error is raised only after the `with` block, so that the command first prints what it has.
    """
    monitor = Monitor(
        paths, load_config(), live=False, with_health=with_health, for_status_bar=for_status_bar
    )
    with closing(monitor):
        monitor.load()
        require_runs(monitor)
        yield monitor
    require_no_errors(monitor)


@contextmanager
def loaded_runs(
    paths: Sequence[str],
    *,
    with_health: bool = False,
    for_status_bar: bool = False,
    study: StudyRequest | None = None,
) -> Iterator[tuple[Run, ...]]:
    """Yield the runs at `paths`. With `study`, their dumps are read and their checkpoints listed too."""
    with loaded_monitor(paths, with_health=with_health, for_status_bar=for_status_bar) as monitor:
        if study:
            monitor.load_samples([run.key for run in monitor.snapshot.runs], study)
        yield monitor.snapshot.runs


def require_runs(monitor: Monitor) -> None:
    """Raise `UsageError` if no run was found. Otherwise, warn about the files that could not be read."""
    if not monitor.snapshot.runs:
        # An internal error may be the reason that no run was found, so it is reported first.
        require_no_errors(monitor)
    monitor.require_runs()
    for notice in monitor.snapshot.notices[:MOST_NOTICES]:
        warn(notice)


def require_no_errors(monitor: Monitor) -> None:
    """Print the traceback of any thread that failed, and raise `UsageError` for any internal error."""
    sys.stderr.writelines(monitor.threads.tracebacks)
    monitor.require_no_errors()
