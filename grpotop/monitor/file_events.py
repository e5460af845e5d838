"""File events, which only wake the polling early. A write from another host makes none."""

import threading
from collections.abc import Callable
from functools import partial
from pathlib import Path

from grpotop.monitor.threads import Supervisor

# All are our own choice. The watcher wakes once a step even when idle, so a shorter one costs processor time.
_STEP_MILLISECONDS = 75
_RETRY_SECONDS = 10
_EXIT_SECONDS = 0.3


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
        """Watch these folders in place of the last ones. A watcher's folders are fixed, so it is replaced."""
        with self._lock:
            if folders == self._folders or self._is_stopped:
                return
            self._stop_watcher.set()
            self._stop_watcher = threading.Event()
            self._folders = folders
            watcher = self._supervisor.start("file events", partial(self._run, folders, self._stop_watcher))
            self._watchers = [thread for thread in self._watchers if thread.is_alive()]
            self._watchers.append(watcher)

    def take_changed_paths(self) -> set[Path]:
        """Return the paths that have changed since the last call."""
        with self._lock:
            changed_paths = self._changed_paths
            self._changed_paths = set()
            return changed_paths

    def stop(self) -> None:
        """Stop watching, and wait a moment. A thread inside the Rust watcher at exit can abort Python."""
        with self._lock:
            self._is_stopped = True
            self._stop_watcher.set()
        for thread in self._watchers:
            thread.join(_EXIT_SECONDS)

    def _run(self, folders: frozenset[Path], stop: threading.Event) -> None:
        import logging

        # Its messages would be written over the screen.
        for name in ("watchfiles", "watchfiles.main"):
            logging.getLogger(name).disabled = True
        while not stop.is_set():
            try:
                self._gather_changes(folders, stop)
            except (OSError, RuntimeError, ValueError):
                # It hit the inotify limit, a folder that went, or a name that is not UTF-8. Polling goes on.
                stop.wait(_RETRY_SECONDS)

    def _gather_changes(self, folders: frozenset[Path], stop: threading.Event) -> None:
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
