"""Exceptions whose messages are written for the user, and the printing of warnings."""

import sys

from grpotop.formatting import printable

ERROR_EXIT_CODE = 2
"""The exit code of a command that could not do its job."""


class UsageError(Exception):
    """The command cannot continue. The message is printed, and the exit code is `ERROR_EXIT_CODE`."""


class UnreadableError(Exception):
    """A file cannot be read as a log. The message is the cause, without the path."""


class NotALogError(UnreadableError):
    """The file is not a log at all. A search of a folder skips such a file without a warning."""


def warn(text: str) -> None:
    """Print a message on standard error, as one line that is safe for a terminal."""
    print(f"grpotop: {printable(text)}", file=sys.stderr, flush=True)
