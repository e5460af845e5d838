"""Starts threads, and records the exception of any thread that fails."""

import threading
import time
import traceback
from collections.abc import Callable


class Supervisor:
    """Starts every thread of the monitor, and records why any of them failed. Any thread may call it."""

    def __init__(self, on_failure: Callable[[], object]) -> None:
        """Set the default failure callback, which is called on the thread that failed."""
        self.failures: list[str] = []
        self.tracebacks: list[str] = []
        self._on_failure = on_failure
        self._lock = threading.Lock()
        self._threads: list[threading.Thread] = []

    def start(
        self, name: str, work: Callable[[], object], on_failure: Callable[[], object] | None = None
    ) -> threading.Thread:
        """Run `work` on a new thread. It is a daemon, so that a hung read cannot hold up quitting.

        If it fails, `on_failure` is called in place of the supervisor's own.
        """
        report_failure = on_failure or self._on_failure

        def supervised() -> None:
            try:
                work()
            except BaseException as error:  # A panic in a Rust library is not an `Exception`.
                self.tracebacks.append(traceback.format_exc())
                self.failures.append(f"the {name} thread stopped: {error!r}")
                report_failure()

        thread = threading.Thread(target=supervised, name=f"grpotop-{name}", daemon=True)
        thread.start()
        with self._lock:
            self._threads = [other for other in self._threads if other.is_alive()]
            self._threads.append(thread)
        return thread

    def join_all(self, seconds: float) -> None:
        """Wait for every thread to end, for at most `seconds` in all."""
        deadline = time.monotonic() + seconds
        with self._lock:
            threads = list(self._threads)
        for thread in threads:
            thread.join(max(0.0, deadline - time.monotonic()))
