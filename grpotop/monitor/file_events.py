"""Watches folders for file events, so that a change is seen before the next poll.

Polling does not depend on these events, since a write from another host produces none.
"""

import threading
from collections.abc import Callable
from functools import partial
from pathlib import Path

from grpotop.monitor.threads import Supervisor

# The values of the thresholds below are our own choice.

# The watcher wakes at this interval even when idle, so a shorter interval costs more CPU time.
_STEP_MILLISECONDS = 75
_RETRY_SECONDS = 10  # How long to wait before restarting a watcher that failed.
_EXIT_SECONDS = 0.3  # How long `stop` waits for each watcher thread.


class FileEvents:
    """Gathers the paths that change in some folders, on a thread of its own. Any thread may call it."""

    def __init__(self, threads: Supervisor, wake: Callable[[], None]) -> None:
        self._supervisor = threads
        self._wake = wake
        # The lock guards everything below it.
        self._lock = threading.Lock()
        self._changed_paths: set[Path] = set()
        self._folders: frozenset[Path] = frozenset()
        self._stop_watcher = threading.Event()
        self._watchers: list[threading.Thread] = []
        self._is_stopped = False

    def watch(self, folders: frozenset[Path]) -> None:
        """Replace the set of watched folders.

        A watcher cannot change its folders, so a new one is started.
        """
        with self._lock:
            if folders == self._folders or self._is_stopped:
                return
            self._stop_watcher.set()
            self._stop_watcher = threading.Event()
            self._folders = folders
            watcher = self._supervisor.start("file events", partial(self._run, folders, self._stop_watcher))
            self._watchers = [thread for thread in self._watchers if thread.is_alive()]
            self._watchers.append(watcher)

    def pop_changed_paths(self) -> set[Path]:
        """Return the paths that have changed since the last call."""
        with self._lock:
            changed_paths = self._changed_paths
            self._changed_paths = set()
            return changed_paths

    def stop(self) -> None:
        """Stop the watcher threads, and wait briefly for them to end.

        Python can abort if it exits while a thread is inside the Rust code of watchfiles.
        """
        with self._lock:
            self._is_stopped = True
            self._stop_watcher.set()
        for thread in self._watchers:
            thread.join(_EXIT_SECONDS)

    def _run(self, folders: frozenset[Path], stop: threading.Event) -> None:
        """Watch `folders` until `stop` is set, and restart the watcher after a failure."""
        import logging

        # The log messages of watchfiles would be printed over the app's screen.
        for name in ("watchfiles", "watchfiles.main"):
            logging.getLogger(name).disabled = True
        while not stop.is_set():
            try:
                self._gather_changes(folders, stop)
            except (OSError, RuntimeError, ValueError):
                # The usual causes are the inotify limit, a deleted folder, and a name that is not UTF-8.
                # Polling still finds every change in the meantime.
                stop.wait(_RETRY_SECONDS)

    def _gather_changes(self, folders: frozenset[Path], stop: threading.Event) -> None:
        """Record each changed path and wake the monitor, until `stop` is set."""
        from watchfiles import watch  # It is slow to import, and the first frame has no need of it.

        batches = watch(
            *filter(Path.is_dir, folders),
            recursive=False,
            watch_filter=None,
            debounce=1,
            step=_STEP_MILLISECONDS,
            force_polling=False,
            ignore_permission_denied=True,
            stop_event=stop,
        )
        for changes in batches:
            with self._lock:
                self._changed_paths.update(Path(path) for _, path in changes)
            self._wake()
