"""Explains why a file holds no run, and whether the user should hear of that without having named it."""

from pathlib import Path

from grpotop.errors import NotALogError
from grpotop.files import Stamp, read_at, stamp_of
from grpotop.follow.copies import open_unpacked
from grpotop.formats.console import is_named_like_a_console
from grpotop.formats.registry import IS_UTF_16
from grpotop.interpret.vocabulary import names_a_training_program
from grpotop.model.log import Log
from grpotop.model.reading import EMPTY_FILE, ONLY_A_BAR

# A console is judged by this many bytes at its start, in its middle and at its end. Our own choice.
_SAMPLED_BYTES = 64 << 10


class NoMetricsEarlyError(NotALogError):
    """A search gave up on a long file."""


def why_no_run(logs: tuple[Log, ...], stamp: Stamp) -> str:
    """Explain to the user why a file that was read to its end holds no run."""
    if any(log.latest_activity for log in logs):
        return ONLY_A_BAR
    if stamp.size == 0:
        return EMPTY_FILE
    return "not a training log: no metrics found"


def why_console_is_unread(path: Path) -> str | None:
    """Say why a console with no metrics may matter, or return None if it does not look like training."""
    from grpotop.formats.console.unread import why_unread  # Only consoles need it.

    with open_unpacked(path) as file:
        size = stamp_of(file).size
        if size <= 3 * _SAMPLED_BYTES:
            pieces = [read_at(file, 0, size)]
        else:
            pieces = [read_at(file, start, _SAMPLED_BYTES) for start in (0, size // 2, size - _SAMPLED_BYTES)]
            # A piece may begin inside a credential, which would then not be recognised and masked.
            pieces[1:] = [piece.partition(b"\n")[2] for piece in pieces[1:]]
    return why_unread(path, b"\n".join(pieces).decode(errors="replace"))


def why_refused_file_is_unread(path: Path, error: NotALogError) -> str | None:
    """Say why a file that was refused may matter, or return None if it does not look like training."""
    is_named_like_a_log = is_named_like_a_console(path) or names_a_training_program(path.name)
    if isinstance(error, NoMetricsEarlyError) and is_named_like_a_console(path):
        return f"{error}. Name the file to have all of it read"
    if str(error) == IS_UTF_16 and is_named_like_a_log:
        return IS_UTF_16
    return None
