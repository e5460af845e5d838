"""Reads everything once, while the caller waits. The commands and `grpotop.load()` work this way."""

from grpotop.analysis.summary import most_relevant
from grpotop.model.run import Run
from grpotop.monitor.collector import Collector

# During a search the workers do not signal every result, so the caller checks for results at this interval.
# The value is our own choice.
RESULT_POLL_SECONDS = 0.02


def load_pending(collector: Collector) -> None:
    """Finish all pending reads, check every run, and take a snapshot.

    The runs are built only after the reads have finished, so that they do not depend on which file was read
    first. Building them can add a job's files to the search, hence the loop.
    """
    collector.demand_server.request_pages(collector.demand, collector.snapshot, refresh=False)
    while True:
        _wait_for_workers(collector)
        collector.rebuild_runs()
        if not _has_work_left(collector):
            break
    collector.checks.run_all()
    collector.update_snapshot(is_all_read=not collector.threads.failures)


def load_until_active_run(collector: Collector) -> None:
    """Read files in batches, the newest first, until an active run is found or no recent file is left.

    This is for the status bar, whose search submits only the newest files and keeps the rest in a backlog.
    """
    load_pending(collector)
    while not _active_runs(collector) and collector.search.files.submit_next_recent_batch():
        load_pending(collector)
        _confirm_active_run(collector)


def _confirm_active_run(collector: Collector) -> None:
    """Read the other files of the active run that would be shown, since its console may show that it ended.

    If it did end, do the same for the next active run.
    """
    checked_keys = set()
    while active_runs := _active_runs(collector):
        key = most_relevant(active_runs).key
        if key in checked_keys:
            return
        checked_keys.add(key)
        collector.search.files.submit_files_near(collector.store.sources_of([key]))
        load_pending(collector)


def _wait_for_workers(collector: Collector) -> None:
    """Process the workers' results until they have nothing left to do."""
    collector.process_results()
    while _has_work_left(collector):
        collector.wait_for_wake_up(RESULT_POLL_SECONDS)
        collector.process_results()


def _has_work_left(collector: Collector) -> bool:
    """Tell whether reads are pending. After a thread fails, return False: they might never finish."""
    return collector.is_reading and not collector.threads.failures


def _active_runs(collector: Collector) -> list[Run]:
    return [run for run in collector.snapshot.runs if run.progress.state.is_going]
