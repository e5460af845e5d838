"""Turns a console's bytes into the rows of the console view: what a terminal would have left on screen."""

import re
from collections.abc import Iterable

from grpotop.console_text import safe_line, without_escapes
from grpotop.formats.console.prefixes import text_after_bar, without_prefixes
from grpotop.formats.console.trainer_lines import parse_trainer_line
from grpotop.model.snapshot import ConsoleRow

# Patterns of error lines. Each key is a lower-case substring of every line that its pattern matches.
_ERROR_PATTERNS = {
    b"error": r"\b(?:\w*Error(?:\(\w+\))?: |ERROR\b|error: )",
    b"exception": r"Exception(?:\(\w+\))?: ",
    b"traceback": r"Traceback \(most",
    b"keyboardinterrupt": "KeyboardInterrupt",
    b"cancelled at": "CANCELLED AT",
    b"out of memory": "[Oo]ut of memory",
    b"killed": r"\bKilled\b",
    b"exitcode": r"failed \(exitcode",
    b"watchdog": "Watchdog caught",
    b"segmentation": "Segmentation fault",
    b"signal": "death signal",
}
ERROR_WORDS = frozenset(_ERROR_PATTERNS)
"""A search for the next error need only look at the lines that have one of these."""
_ERROR = re.compile("|".join(_ERROR_PATTERNS.values()))
_BAR_LABEL_AND_TOTAL = re.compile(r"(?P<label>.*?) {0,3}\d{1,3}%\|[^|]*\| *[\d.]+\w?/(?P<total>[\d.]+\w?)")
_MOST_CHARACTERS = 20_000  # Our own choice. Nobody scrolls further along one row.


def console_rows(data: bytes, offset: int, hides_metrics: bool) -> list[ConsoleRow]:
    """Make the rows for some whole lines, of which the first is at `offset` in the file."""
    rows = []
    for line in data.splitlines(keepends=True):
        text = without_escapes(line.decode("utf-8-sig", "replace")).strip("\0\r\n")
        row = _row_for(text, offset, hides_metrics)
        if row:
            rows.append(row)
        offset += len(line)
    return rows


def _row_for(text: str, offset: int, hides_metrics: bool) -> ConsoleRow | None:
    """Make the view's row for one line. Return None if the line is empty or hidden."""
    if _is_empty(text):
        return None
    text = text.rstrip()
    printed_onto_bar = text_after_bar(text)
    if printed_onto_bar == "":
        return ConsoleRow(offset, safe_line(text), is_bar=True)
    # If text was printed after a bar, show only the text, because tqdm redraws the bar further down.
    text = printed_onto_bar or text

    trainer_line = parse_trainer_line(text)
    is_metrics = trainer_line is not None and trainer_line.row is not None
    if is_metrics and hides_metrics:
        return None
    is_error = not is_metrics and _is_error(text)
    return ConsoleRow(offset, safe_line(text)[:_MOST_CHARACTERS], is_error, is_metrics)


def _is_empty(text: str) -> bool:
    """Tell whether a line is empty, or has nothing but prefixes.

    A bare time or host name with no space after it is kept, since it is the output of `date` or `hostname`.
    """
    if not text:
        return True
    return text.endswith((" ", "\t", ":", ")")) and not without_prefixes(text).text


def _is_error(text: str) -> bool:
    """Tell whether a line reports an error. Lines in a drawn table of completions are model output."""
    return bool(_ERROR.search(text)) and not without_prefixes(text).text.startswith("│")


def collapsed(rows: Iterable[ConsoleRow]) -> list[ConsoleRow]:
    """Drop each drawing of a bar that is redrawn later with only bars and metrics in between."""
    kept: list[ConsoleRow] = []
    redrawn_later: set[str] = set()
    for row in reversed(list(rows)):
        identity = _identity_of_bar(row.text) if row.is_bar else None
        if identity in redrawn_later:
            continue
        if identity:
            redrawn_later.add(identity)
        elif not row.is_metrics:
            redrawn_later.clear()
        kept.append(row)
    kept.reverse()
    return kept


def _identity_of_bar(text: str) -> str | None:
    """Return a key that is the same for all drawings of one bar: its writer, its label and its total."""
    bar = _BAR_LABEL_AND_TOTAL.match(text)
    if not bar:
        return None
    if not bar["label"]:
        return bar["total"]
    label = without_prefixes(bar["label"] + " ")
    return f"{label.speaker}{label.text}{bar['total']}"
