"""Reads everything once, while the caller waits. The commands and `grpotop.load()` work this way."""

from grpotop.analysis.summary import most_relevant
from grpotop.model.run import Run
from grpotop.monitor.collector import Collector

# During a search the workers do not wake the caller, so it looks in this often. It is our own choice.
LOOK_IN_SECONDS = 0.02


def load_everything(collector: Collector) -> None:
    """Read all that the search finds, check every run, and take a snapshot.

    The runs are built only when all is read, so that they do not depend on which file was read first.
    """
    collector.demand_server.ask_for_pages(collector.demand, collector.snapshot, look_again=False)
    while True:
        _wait_for_workers(collector)
        collector.rebuild_runs()
        if not _has_work_left(collector):
            break
    collector.checks.run_all()
    collector.update_snapshot(is_all_read=not collector.threads.failures)


def load_until_one_is_going(collector: Collector) -> None:
    """Read only the newest runs, for a status bar. Go on to older ones until one is going."""
    load_everything(collector)
    if _going_runs(collector):
        return
    files = collector.search.files
    while files.read_more_recent():
        load_everything(collector)
        going = _going_runs(collector)
        if going:
            # One of its other files may show that it has ended.
            files.read_near(collector.store.sources_of([most_relevant(going).key]))
            load_everything(collector)
            return


def _wait_for_workers(collector: Collector) -> None:
    collector.take_results()
    while _has_work_left(collector):
        collector.wait_for_news(LOOK_IN_SECONDS)
        collector.take_results()


def _has_work_left(collector: Collector) -> bool:
    """Tell whether it is worth waiting. After a thread has failed, its work would never be done."""
    return collector.is_reading and not collector.threads.failures


def _going_runs(collector: Collector) -> list[Run]:
    return [run for run in collector.snapshot.runs if run.progress.state.is_going]
