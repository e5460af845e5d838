"""Makes a line of a job's output safe to show and to pass on."""

import re

from grpotop.credentials import without_credentials
from grpotop.formatting import printable

_ESCAPE = re.compile(
    r"""\x1b(?: \[[0-?]*[ -/]*[@-~]          # Colours and cursor moves.
              | [\]P^_X][^\x07\x1b]*(?:\x07|\x1b\\)  # Titles, links and the clipboard.
              | [()][0-9A-B] | [78=>M] )""",
    re.VERBOSE,
)
# What is left of a colour once a copy has dropped its first byte, or spelled it out.
_COLOUR_RESIDUE = re.compile(r"(?:\^\[|\\x1b|[\\#]033|[\ufffd␛←])?\[\d{1,2}(?:;\d{1,3}){0,9}m")
_END_OF_COLOUR = "[0m"


def without_escapes(text: str) -> str:
    """Remove a terminal's escape sequences, and what a copy has left of its colours."""
    if "\x1b" in text:
        text = _ESCAPE.sub("", text)
    if _END_OF_COLOUR in text:
        text = _COLOUR_RESIDUE.sub("", text)
    return text


def safe_line(text: str) -> str:
    """Remove a line's escapes and mask its credentials. An escape could stand in the middle of a key."""
    return printable(without_credentials(without_escapes(text)).expandtabs(4))
