"""Ends the process when its terminal goes, as when SSH drops.

Textual cannot close without writing to the terminal, and would wait for ever. So it is not asked to.
"""

import os
import select
import signal
import threading
from collections.abc import Callable


def exit_on_hang_up(clean_up: Callable[[], object]) -> None:
    leaving = threading.Lock()

    def leave(*_: object) -> None:
        if leaving.acquire(blocking=False):
            try:
                clean_up()
            finally:
                os._exit(128 + signal.SIGHUP)

    def wait_for_hang_up() -> None:
        """No signal comes where the shell outlives the terminal."""
        terminal = select.poll()
        terminal.register(0, select.POLLHUP)
        if any(events & select.POLLHUP for _, events in terminal.poll()):
            leave()

    signal.signal(signal.SIGHUP, leave)
    threading.Thread(target=wait_for_hang_up, name="grpotop-hang-up", daemon=True).start()
