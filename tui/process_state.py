"""What the app changes in its process while it runs in a terminal. Each change is undone when it ends."""

import atexit
import gc
import os
import select
import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from grpotop.monitor import Monitor

ENDING_SIGNALS = (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM)
# Textual installs handlers for these, and does not put the earlier ones back.
_TEXTUALS_SIGNALS = (signal.SIGCONT, signal.SIGTSTP, signal.SIGTTIN, signal.SIGTTOU, signal.SIGWINCH)
_SIZE_VARIABLES = ("COLUMNS", "LINES")
_STANDARD_INPUT = 0


def exit_code_for(signal_number: int) -> int:
    """Return the exit code by which shells report that a signal ended a program."""
    return 128 + signal_number


@contextmanager
def restoring_signal_handlers() -> Iterator[None]:
    """Put back, on leaving, the handlers that the app and Textual replace."""
    handlers = {number: signal.getsignal(number) for number in (*ENDING_SIGNALS, *_TEXTUALS_SIGNALS)}
    try:
        yield
    finally:
        for number, handler in handlers.items():
            if handler is not None:  # Python cannot put back a handler that it did not install.
                signal.signal(number, handler)


@contextmanager
def hiding_size_variables() -> Iterator[None]:
    """Unset `COLUMNS` and `LINES`. Textual would believe them over the terminal, and ignore resizing."""
    hidden = {name: os.environ.pop(name) for name in _SIZE_VARIABLES if name in os.environ}
    try:
        yield
    finally:
        os.environ.update(hidden)


@contextmanager
def freezing_loaded_objects() -> Iterator[None]:
    """Hide what has been loaded so far from the garbage collector, since it lasts as long as the app."""
    gc.freeze()
    try:
        yield
    finally:
        gc.unfreeze()
        # Python's last collection, as the process ends, would otherwise double the time that quitting takes.
        atexit.register(gc.freeze)


@contextmanager
def exiting_on_hang_up(monitor: Monitor, clean_up: Callable[[], object]) -> Iterator[None]:
    """Call `clean_up` and end the process if its terminal goes, as when SSH drops.

    Textual cannot close without writing to the terminal, and would wait for ever, so it is not asked to.
    Once the app runs it takes SIGHUP over, and closes in good order if the terminal is still there.
    """
    # Closing the writing end of this pipe tells the thread below to stop.
    stop_reader, stop_writer = os.pipe()

    def end_process(*_: object) -> None:
        try:
            clean_up()
        finally:
            os._exit(exit_code_for(signal.SIGHUP))

    def watch_terminal() -> None:
        """Wait for the terminal to go. No signal comes where the shell outlives it."""
        poller = select.poll()
        poller.register(_STANDARD_INPUT, select.POLLHUP)
        poller.register(stop_reader, select.POLLHUP)
        events = dict(poller.poll())
        os.close(stop_reader)
        if stop_reader not in events and events[_STANDARD_INPUT] & select.POLLHUP:
            end_process()

    signal.signal(signal.SIGHUP, end_process)
    monitor.threads.start("hang-up", watch_terminal)
    try:
        yield
    finally:
        os.close(stop_writer)
