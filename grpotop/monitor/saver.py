"""Saves the user's choices and pictures on a thread of its own, since any mount can hang."""

import itertools
import threading
from collections.abc import Callable
from pathlib import Path
from queue import SimpleQueue

from grpotop.files import cause
from grpotop.monitor.threads import Supervisor
from grpotop.preferences import remember_pin, remember_theme

# On quitting, pending saves get this long to finish, in case their file system hangs.
# The value is our own choice.
_LAST_SAVE_SECONDS = 2.0


class Saver:
    """Performs saves in the background, in the order of request. Only the front end's thread calls it."""

    def __init__(self, threads: Supervisor) -> None:
        self._threads = threads
        self._queue: SimpleQueue[Callable[[], None] | None] = SimpleQueue()
        self._thread: threading.Thread | None = None

    def save_theme(self, theme: str) -> None:
        self._submit(lambda: remember_theme(theme))

    def save_pin(self, metric: str, *, pinned: bool) -> None:
        self._submit(lambda: remember_pin(metric, pinned=pinned))

    def save_picture(self, stem: str, svg: str, report: Callable[[str], object]) -> None:
        """Save a picture in the current folder, and call `report` with the outcome on another thread."""

        def save() -> None:
            try:
                report(f"Saved {_write_new(stem, svg)}")
            except OSError as error:
                report(f"The picture could not be saved in this folder: {cause(error)}")

        self._submit(save)

    def stop(self) -> None:
        """Wait briefly for the pending saves, and end the thread."""
        self._queue.put(None)  # None tells `_work` to stop.
        if self._thread:
            self._thread.join(_LAST_SAVE_SECONDS)

    def _submit(self, save: Callable[[], None]) -> None:
        """Queue a save, and start the thread if this is the first one."""
        self._queue.put(save)
        if self._thread is None:
            self._thread = self._threads.start("saver", self._work)

    def _work(self) -> None:
        while save := self._queue.get():
            save()


def _write_new(stem: str, svg: str) -> Path:
    """Write a picture to the first of `stem.svg`, `stem-2.svg` and so on that does not exist yet."""
    path = Path(f"{stem}.svg")
    copy_numbers = itertools.count(2)
    while True:
        try:
            with path.open("x", encoding="utf-8") as file:
                file.write(svg)
            return path.absolute()
        except FileExistsError:
            path = Path(f"{stem}-{next(copy_numbers)}.svg")
