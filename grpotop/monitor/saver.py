"""Saves the user's choices and pictures on a thread of its own, since any mount can hang."""

import itertools
import threading
from collections.abc import Callable
from pathlib import Path
from queue import SimpleQueue

from grpotop.errors import UsageError
from grpotop.files import cause
from grpotop.follow.state_source import StateSource
from grpotop.monitor.threads import Supervisor
from grpotop.state_file import StateChange, change_state

# On quitting, pending saves get this long to finish, in case their file system hangs.
# The value is our own choice.
_LAST_SAVE_SECONDS = 5.0

Report = Callable[[str], object]
"""Tells the user something. It is called on the saver's thread."""


class Saver:
    """Performs saves in the background, in the order of request. Only the front end's thread calls it."""

    def __init__(self, threads: Supervisor, state: StateSource, wake: Callable[[], object]) -> None:
        self.is_dry_run = False
        """Whether changes to runs last only until grpotop ends, as suits the demo's temporary runs."""
        self._threads = threads
        self._state = state
        self._wake = wake
        self._queue: SimpleQueue[Callable[[], None] | None] = SimpleQueue()
        self._thread: threading.Thread | None = None

    def save_change(self, change: StateChange, report: Report, *, is_about_a_run: bool = False) -> None:
        """Change the saved state. Later snapshots show the change even if it could not be saved."""
        self._state.result = change(self._state.result)
        self._wake()
        if is_about_a_run and self.is_dry_run:
            return

        def save() -> None:
            try:
                set_aside_at = change_state(change)
            except OSError as error:
                report(f"That could not be saved for next time: {cause(error)}")
                return
            if set_aside_at:
                report(f"The saved state could not be read, and has been kept as {set_aside_at}")

        self._submit(save)

    def save_picture(self, stem: str, suffix: str, draw: Callable[[], bytes], report: Report) -> None:
        """Draw a picture and save it in the current folder. `report` gets the outcome, on another thread."""

        def save() -> None:
            try:
                report(f"Saved {_write_new(stem, suffix, draw())}")
            except UsageError as error:
                report(str(error))
            except OSError as error:
                report(f"The picture could not be saved in this folder: {cause(error)}")

        self._submit(save)

    def stop(self) -> None:
        """Wait briefly for the pending saves, and end the thread."""
        self._queue.put(None)  # None tells `_work` to stop.
        if self._thread:
            self._thread.join(_LAST_SAVE_SECONDS)

    def _submit(self, save: Callable[[], None]) -> None:
        """Queue a save, and start the thread if this is the first one or an earlier one failed."""
        self._queue.put(save)
        if self._thread is None or not self._thread.is_alive():
            self._thread = self._threads.start("saver", self._work)

    def _work(self) -> None:
        while save := self._queue.get():
            save()


def _write_new(stem: str, suffix: str, picture: bytes) -> Path:
    """Write a picture to the first of `stem.png`, `stem-2.png` and so on that does not exist yet."""
    path = Path(f"{stem}{suffix}")
    copy_numbers = itertools.count(2)
    while True:
        try:
            with path.open("xb") as file:
                file.write(picture)
            return path.absolute()
        except FileExistsError:
            path = Path(f"{stem}-{next(copy_numbers)}{suffix}")
