"""From a command's paths to its runs, and to the errors that stop a command."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager

from grpotop.config import load_config
from grpotop.errors import UsageError, warn
from grpotop.model.run import Run
from grpotop.model.sample import StudyRequest
from grpotop.monitor import Monitor


@contextmanager
def loaded_monitor(
    paths: Sequence[str], *, with_health: bool = False, repeated: bool = False
) -> Iterator[Monitor]:
    """If grpotop itself failed on anything, the command prints what it has, and then fails."""
    monitor = Monitor(paths, load_config(), live=False, with_health=with_health, repeated=repeated)
    with closing(monitor):
        monitor.load()
        if repeated:
            monitor.load_until_one_is_going()
        require_runs(monitor)
        yield monitor
    require_no_errors(monitor)


@contextmanager
def loaded_runs(
    paths: Sequence[str],
    *,
    with_health: bool = False,
    repeated: bool = False,
    study: StudyRequest | None = None,
) -> Iterator[tuple[Run, ...]]:
    """With `study`, their dumps are read too."""
    with loaded_monitor(paths, with_health=with_health, repeated=repeated) as monitor:
        if study:
            monitor.load_samples([run.key for run in monitor.snapshot.runs], study)
        yield monitor.snapshot.runs


def require_runs(monitor: Monitor) -> None:
    snapshot = monitor.snapshot
    if not snapshot.runs:
        require_no_errors(monitor)
    monitor.require_runs()
    for notice in snapshot.notices[:10]:
        warn(notice)


def require_no_errors(monitor: Monitor) -> None:
    sys.stderr.writelines(monitor.threads.tracebacks)
    if errors := monitor.snapshot.errors or monitor.threads.failures:
        raise UsageError(f"internal error: {'; '.join(errors[:5])}")
