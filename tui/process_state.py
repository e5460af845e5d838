"""Context managers for the process-wide state that the app changes while it runs in a terminal."""

import atexit
import gc
import os
import select
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from grpotop.monitor import Monitor

ENDING_SIGNALS = (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM)
# Textual installs handlers for these signals, and does not restore the previous handlers.
_SIGNALS_HANDLED_BY_TEXTUAL = (
    signal.SIGCONT,
    signal.SIGTSTP,
    signal.SIGTTIN,
    signal.SIGTTOU,
    signal.SIGWINCH,
)
_SIZE_VARIABLES = ("COLUMNS", "LINES")
_STANDARD_INPUT = 0


def exit_code_for(signal_number: int) -> int:
    """Return the exit code by which shells report that a signal ended a program."""
    return 128 + signal_number


@contextmanager
def restoring_signal_handlers() -> Iterator[None]:
    """Save the signal handlers that the app and Textual will replace, and restore them on exit."""
    handlers = {
        number: signal.getsignal(number) for number in (*ENDING_SIGNALS, *_SIGNALS_HANDLED_BY_TEXTUAL)
    }
    try:
        yield
    finally:
        for number, handler in handlers.items():
            # `getsignal` returns None for a handler that was installed outside Python, which cannot be
            # restored.
            if handler is not None:
                signal.signal(number, handler)


@contextmanager
def reading_keys_from_terminal() -> Iterator[None]:
    """Make the terminal that shows the app its standard input, in place of a pipe."""
    pipe = os.dup(sys.stdin.fileno())
    terminal = os.open(os.ttyname(sys.stdout.fileno()), os.O_RDWR | os.O_NOCTTY)
    os.dup2(terminal, sys.stdin.fileno())
    os.close(terminal)
    try:
        yield
    finally:
        os.dup2(pipe, sys.stdin.fileno())
        os.close(pipe)


@contextmanager
def hiding_size_variables() -> Iterator[None]:
    """Temporarily unset `COLUMNS` and `LINES`.

    Textual prefers these variables to the terminal's real size, and would then ignore resizing.
    """
    hidden = {name: os.environ.pop(name) for name in _SIZE_VARIABLES if name in os.environ}
    try:
        yield
    finally:
        os.environ.update(hidden)


@contextmanager
def freezing_loaded_objects() -> Iterator[None]:
    """Exclude all existing objects from garbage collection, since most live as long as the app."""
    gc.freeze()
    try:
        yield
    finally:
        gc.unfreeze()
        # Freeze again at exit. Python's final collection would otherwise double the time that quitting takes.
        atexit.register(gc.freeze)


@contextmanager
def exiting_on_hang_up(monitor: Monitor, clean_up: Callable[[], object]) -> Iterator[None]:
    """Call `clean_up` and end the process if the terminal disconnects, as when an SSH connection drops.

    Textual's normal shutdown writes to the terminal and would block for ever, so it is bypassed. There are
    three cases:


    - SIGHUP arrives before the app has started. The handler that is installed here ends the process.
    - SIGHUP arrives while the app runs. `terminal.run_app` has replaced the handler with one that quits
      normally, which works if the terminal is still connected.
    - The terminal disconnects, with or without a signal. A thread sees the hang-up on standard input and ends
      the process.

    Use this inside `restoring_signal_handlers`, which restores the previous SIGHUP handler.
    """
    # Closing the write end of this pipe wakes `watch_terminal` and makes it return.
    stop_reader, stop_writer = os.pipe()

    def end_process(*_: object) -> None:
        try:
            clean_up()
        finally:
            os._exit(exit_code_for(signal.SIGHUP))

    def watch_terminal() -> None:
        """Block until the terminal hangs up or the pipe closes, and end the process on a hang-up.

        This is needed because no SIGHUP is sent to the app if the shell outlives the terminal.
        """
        poller = select.poll()
        poller.register(_STANDARD_INPUT, select.POLLHUP)
        poller.register(stop_reader, select.POLLHUP)
        events = dict(poller.poll())
        os.close(stop_reader)
        was_told_to_stop = stop_reader in events
        if not was_told_to_stop and events[_STANDARD_INPUT] & select.POLLHUP:
            end_process()

    signal.signal(signal.SIGHUP, end_process)
    monitor.threads.start("hang-up", watch_terminal)
    try:
        yield
    finally:
        os.close(stop_writer)
