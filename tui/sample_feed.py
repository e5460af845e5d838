"""Keeps the samples view supplied, from a thread of its own."""

import threading
from collections.abc import Callable

from grpotop.model import Run, SamplePage

_RETRY_SECONDS = 1.0


class SampleFeed:
    def __init__(self, deliver: Callable[[SamplePage], object]) -> None:
        self._deliver = deliver
        self._request: tuple[Run, int | None] | None = None
        self._asked = threading.Event()
        self._thread: threading.Thread | None = None

    def want(self, request: tuple[Run, int | None] | None) -> None:
        """A run and a step, or None to rest. A newer request replaces one that still waits."""
        if request != self._request:
            self._request = request
            self._asked.set()
        if request and not self._thread:
            self._thread = threading.Thread(target=self._serve, name="grpotop-samples", daemon=True)
            self._thread.start()

    def _serve(self) -> None:
        from grpotop.runs.samples import SampleShelf

        shelf, last = SampleShelf(), None
        while True:
            self._asked.wait(_RETRY_SECONDS if self._request else None)
            self._asked.clear()
            if (request := self._request) and (page := shelf.page(*request)) != last:
                last = page
                self._deliver(page)
