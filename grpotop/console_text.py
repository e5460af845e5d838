"""Removes escape sequences and credentials from a line of a job's output, so that it is safe to show."""

import re

from grpotop.credentials import without_credentials
from grpotop.formatting import printable

_ESCAPE = re.compile(
    r"""\x1b(?: \[[0-?]*[ -/]*[@-~]          # Colours and cursor moves.
              | [\]P^_X][^\x07\x1b]*(?:\x07|\x1b\\)  # Titles, links and the clipboard.
              | [()][0-9A-B] | [78=>M] )""",
    re.VERBOSE,
)
# A colour code whose ESC byte was dropped or spelled out when the log was copied, as in `[31m` or `^[[31m`.
_COLOUR_RESIDUE = re.compile(r"(?:\^\[|\\x1b|[\\#]033|[\ufffd␛←])?\[\d{1,2}(?:;\d{1,3}){0,9}m")
_COLOUR_RESET = "[0m"


def without_escapes(text: str) -> str:
    """Remove terminal escape sequences, including colour codes that have lost their ESC byte."""
    if "\x1b" in text:
        text = _ESCAPE.sub("", text)
    # Ordinary text can look like a damaged colour code, so those are removed only if a reset code is present.
    if _COLOUR_RESET in text:
        text = _COLOUR_RESIDUE.sub("", text)
    return text


def safe_line(text: str) -> str:
    """Remove a line's escape sequences, mask its credentials, and spell out any other control characters.

    Escape sequences are removed first, because one in the middle of a key would stop it being recognised.
    """
    return printable(without_credentials(without_escapes(text)).expandtabs(4))
