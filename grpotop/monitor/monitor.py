"""What a front end sees of the monitor."""

import os
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, suppress
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from grpotop.config import Config
from grpotop.errors import UsageError
from grpotop.formats.console import twin_of
from grpotop.jobs.signs_of_life import START_UP_SECONDS
from grpotop.model.reading import EMPTY_FILE, ONLY_A_BAR, ONLY_A_MENTION
from grpotop.model.run import Run
from grpotop.model.sample import SamplePage, StudyRequest
from grpotop.model.saved_state import BaselineChoice
from grpotop.model.snapshot import Snapshot
from grpotop.monitor.collector import Collector
from grpotop.monitor.confirming import BOUNDED_STUDY
from grpotop.monitor.demand import Demand
from grpotop.monitor.file_events import FileEvents
from grpotop.monitor.live_loop import LiveLoop
from grpotop.monitor.one_shot import load_pending, load_until_active_run
from grpotop.monitor.saver import Saver
from grpotop.monitor.scoping import scope_of
from grpotop.monitor.threads import Supervisor
from grpotop.monitor.user_command import run_user_command

# The values of the thresholds below are our own choice.

# A pause for drawing a frame, or for starting the app, ends after this long even if `resume` is not called.
_FRAME_PAUSE_SECONDS = 0.5
_LAUNCH_PAUSE_SECONDS = 3.0
# This exceeds a command's timeout for squeue, which is the slowest poll that is sure to end.
_THREAD_EXIT_SECONDS = 5.0
# An error message names no more than this many causes.
_MAX_NOTICES_IN_MESSAGE = 3
_MAX_ERRORS_IN_MESSAGE = 5


class Monitor:
    """Finds, reads and checks the runs at some paths. A front end calls it from one thread.

    `load` reads everything once. `start` follows the runs on the monitor's own thread. After that, the
    methods that load, require or look up anything must not be called, as they would race with that thread.
    """

    def __init__(
        self,
        paths: Sequence[str],
        config: Config,
        *,
        live: bool,
        with_health: bool = True,
        for_status_bar: bool = False,
    ) -> None:
        """Resolve the paths, and raise `UsageError` if one does not exist.

        Set `live` if `start` will be called. An unfinished last line is then given time to be completed.

        Set `for_status_bar` for a command that is run every few seconds. It then reads only the newest runs,
        and shares the output of squeue between invocations.
        """
        self._wake = threading.Event()
        self._is_closed = threading.Event()
        self._is_for_status_bar = for_status_bar
        self.threads = Supervisor(on_failure=self._wake.set)
        self._config = config
        self._is_live = live
        self._requested_baseline: BaselineChoice | None = None
        self._command_threads: list[threading.Thread] = []
        self._collector = Collector(
            scope_of(paths, config.roots, self.threads),
            config,
            self.threads,
            self._wake,
            live=live,
            with_health=with_health,
            for_status_bar=for_status_bar,
        )
        self.saver = Saver(self.threads, self._collector.state, self._wake.set)
        self._pool = self._collector.pool
        self._events = FileEvents(self.threads, self._wake.set)
        self._loop = LiveLoop(self._collector, self._events, config.poll_seconds, self._is_closed)

    @property
    def snapshot(self) -> Snapshot:
        """Return the latest snapshot. Any thread may call this."""
        return self._collector.snapshot

    def ask(self, demand: Demand) -> None:
        """Replace the front end's demand. The requested data arrives in later snapshots."""
        if demand != self._collector.demand:
            self._collector.demand = demand
            self._wake.set()

    def close(self) -> None:
        """Tell every thread to stop."""
        self._is_closed.set()
        self._wake.set()
        self._pool.stop()
        self._events.stop()
        self.saver.stop()

    def close_and_wait(self) -> None:
        """Close the monitor, and wait for its threads to end. A hung thread is abandoned after a timeout."""
        self.close()
        self.threads.join_all(_THREAD_EXIT_SECONDS)

    # Reading once, while the caller waits.

    def load(self) -> Snapshot:
        """Read and check the runs, and return the snapshot of them."""
        if self._is_for_status_bar:
            load_until_active_run(self._collector)
        else:
            load_pending(self._collector)
        return self.snapshot

    def load_samples(self, keys: Iterable[str], request: StudyRequest) -> Snapshot:
        """Summarise the samples and list the checkpoints of some loaded runs, then recheck their health."""
        for key in keys:
            self._collector.demand_server.study_now(key, request, self.snapshot.run_paths)
        load_pending(self._collector)
        return self.snapshot

    def confirm_diagnoses(self, runs: Iterable[Run]) -> Snapshot:
        """Check again, with their samples, those of some runs that have a diagnosis.

        Samples can show that the metrics' likeliest cause is only the result of another.
        """
        keys = [run.key for run in runs if run.health.diagnoses]
        if not keys:
            return self.snapshot
        return self.load_samples(keys, BOUNDED_STUDY)

    def load_missing_baseline(self) -> None:
        """Read the baseline from its own paths, if it has turned out not to be among the runs."""
        if choice := self._newly_missing_baseline():
            self._read_baseline(choice)
            self.load()

    def _newly_missing_baseline(self) -> BaselineChoice | None:
        """Return the user's baseline if it is not among the runs. Each choice is returned only once."""
        snapshot = self.snapshot
        choice = snapshot.saved_state.baseline
        is_missing = snapshot.settled and snapshot.baseline is None and not self.saver.is_dry_run
        if not is_missing or choice == self._requested_baseline:
            return None
        self._requested_baseline = choice
        return choice

    def _read_baseline(self, choice: BaselineChoice) -> None:
        """Read a baseline with a monitor of its own. Any thread may call this."""
        paths = [path for path in choice.paths if os.path.exists(path)]
        if not paths:
            return
        config = replace(self._config, slurm=False, tmux=False)
        with suppress(UsageError), closing(Monitor(paths, config, live=False, with_health=False)) as monitor:
            self._collector.outside_baseline = monitor.load().baseline
        self._collector.has_unpublished_changes = True
        self._wake.set()

    def sample_pages(self, run: Run, first: int | None, last: int | None) -> Iterator[SamplePage]:
        """Yield a page of samples for each step from `first` to `last`. A bound of None means no limit."""
        from grpotop.samples.page_loader import every_page  # Slow to import, and only one command needs it.

        return every_page(run, self.snapshot.run_paths, first, last)

    def runs_at(self, path: Path) -> list[Run]:
        """Return the runs that were found at one of the searched paths, or none if it was unreadable."""
        if self._collector.why_no_run(path):
            return []
        runs = [run for run in self.snapshot.runs if _has_file_at(run, path)]
        if runs:
            return runs
        # The path may lie inside a run's folder without being one of its logs, as its samples do.
        return [run for run in self.snapshot.runs if path.is_relative_to(run.path)]

    def require_logs(self) -> None:
        """Raise `UsageError` if all the paths are files that are not logs, so no run can ever appear."""
        if self._is_live and any(map(self._may_be_starting_up, self.snapshot.searched)):
            return
        messages = self._collector.rejected_file_messages()
        if len(messages) == len(self.snapshot.searched) and not self.snapshot.runs:
            raise UsageError("; ".join(messages))

    def _may_be_starting_up(self, path: Path) -> bool:
        """Tell whether a named file could be the console of a job that has yet to log its first step."""
        if self._collector.why_no_run(path) not in (EMPTY_FILE, ONLY_A_BAR, ONLY_A_MENTION):
            return False
        try:
            return time.time() - path.stat().st_mtime < START_UP_SECONDS
        except OSError:
            return False

    def require_runs(self) -> None:
        """Raise `UsageError`, with the likely causes, if no run has been found."""
        snapshot = self.snapshot
        if snapshot.runs:
            return
        self.require_no_errors()
        self.require_logs()
        places = ", ".join(map(str, snapshot.searched))
        causes = snapshot.problems(most=_MAX_NOTICES_IN_MESSAGE)
        raise UsageError("; ".join([f"no runs found in {places}", *causes]))

    def require_no_errors(self) -> None:
        """Raise `UsageError` if grpotop itself has failed at anything. This may be called at any time."""
        errors = self.snapshot.errors or self.threads.failures
        if errors:
            raise UsageError(f"internal error: {'; '.join(errors[:_MAX_ERRORS_IN_MESSAGE])}")

    # Following the runs.

    def load_first_frame(self) -> None:
        """Read for a moment on the caller's thread, and then pause while the front end starts."""
        self._loop.load_first_frame()
        self.pause(_LAUNCH_PAUSE_SECONDS)

    def start(self, publish: Callable[[], object]) -> None:
        """Follow the runs in the background. `publish` is called on another thread for each new snapshot."""
        self.threads.start(
            "monitor",
            partial(self._loop.run, publish),
            on_failure=partial(self._loop.publish_failure, publish),
        )

    def pause(self, seconds: float = _FRAME_PAUSE_SECONDS) -> None:
        """Suspend background work so that the front end can draw, until `resume` or for `seconds` at most."""
        self._pool.pause(seconds)

    def resume(self) -> None:
        self._pool.resume()

    def repeat(self, name: str, seconds: float, work: Callable[[], object]) -> None:
        """Call `work` at intervals, on a thread of its own, until the monitor is closed."""

        def loop() -> None:
            while not self._is_closed.wait(seconds):
                work()

        self.threads.start(name, loop)

    def start_loading_missing_baseline(self) -> None:
        """Do what `load_missing_baseline` does, in the background."""
        if choice := self._newly_missing_baseline():
            self.threads.start("baseline", partial(self._read_baseline, choice))

    def wait_for_commands(self) -> None:
        """Wait until the user's commands have ended, or have been reported as hanging."""
        for thread in self._command_threads:
            thread.join()

    def run_command(
        self, command: str, variables: Mapping[str, str], stdin: bytes, report: Callable[[str], object]
    ) -> None:
        """Start the user's shell command. If it fails or hangs, `report` is called on another thread."""
        thread = self.threads.start("command", partial(run_user_command, command, variables, stdin, report))
        self._command_threads = [*filter(threading.Thread.is_alive, self._command_threads), thread]


def _has_file_at(run: Run, path: Path) -> bool:
    """Tell whether any file of a run is `path`, lies under `path`, or is its stdout/stderr twin."""
    files = [run.path]
    files += [source.path for source in run.sources]
    files += [console.path for console in run.consoles]
    return any(file.is_relative_to(path) for file in files) or twin_of(path) in files
