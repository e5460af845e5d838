"""Failures whose message is written for the user."""

import sys

from grpotop.formatting import printable


class UsageError(Exception):
    """The command cannot go on. It prints the message and exits with 2."""


class UnreadableError(Exception):
    """A file cannot be read as a log. The message is the cause, without the path."""


class NotALogError(UnreadableError):
    """The file is something else, which a search passes over in silence."""


def warn(text: str) -> None:
    """Print a message on standard error, as one line that is safe for a terminal."""
    print(f"grpotop: {printable(text)}", file=sys.stderr, flush=True)
