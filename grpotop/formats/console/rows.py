"""A console's bytes as the lines that a terminal would have left on screen."""

import re
from collections.abc import Iterable

from grpotop.console_text import safe_line, without_escapes
from grpotop.formats.console.lines import parse_line
from grpotop.formats.console.prefixes import text_after_bar, without_prefixes
from grpotop.model.snapshot import ConsoleRow

ERROR_WORDS = frozenset(
    {b"error", b"exception", b"traceback", b"keyboardinterrupt", b"cancelled at", b"out of memory", b"killed"}
    | {b"exitcode", b"watchdog", b"segmentation", b"signal"}
)
"""Every line that counts as an error has one of these, in lower case."""
_ERROR = re.compile(
    r"\b(?:\w*(?:Error|Exception)(?:\(\w+\))?: |ERROR\b|error: )|Traceback \(most|KeyboardInterrupt"
    r"|CANCELLED AT"
    r"|[Oo]ut of memory|\bKilled\b|failed \(exitcode|Watchdog caught|Segmentation fault|death signal"
)
_BAR_KIND = re.compile(r"(.*?) *\d+%\|[^|]*\| *[\d.]+\w?(/[\d.]+\w?)")
_MAX_CHARACTERS = 20_000


def console_rows(data: bytes, offset: int, hides_metrics: bool) -> list[ConsoleRow]:
    rows = []
    for raw in data.splitlines(keepends=True):
        text = without_escapes(raw.decode("utf-8-sig", "replace")).strip("\0").rstrip()
        start, offset = offset, offset + len(raw)
        rest = text_after_bar(text)
        if rest:
            text = rest  # The bar is drawn again below, and this is what was printed onto its end.
        elif rest is not None:
            rows.append(ConsoleRow(start, safe_line(text), is_bar=True))
            continue
        is_metrics = (parsed := parse_line(text)) is not None and parsed.row is not None
        if without_prefixes(text + " ").text and not (is_metrics and hides_metrics):
            is_error = not is_metrics and not text.startswith("│") and bool(_ERROR.search(text))
            rows.append(ConsoleRow(start, safe_line(text)[:_MAX_CHARACTERS], is_error, is_metrics))
    return rows


def collapsed(rows: Iterable[ConsoleRow]) -> list[ConsoleRow]:
    """Of each bar, only the last state is kept, until some other text than metrics comes between."""
    kept: list[ConsoleRow] = []
    later: set[tuple[str, ...]] = set()
    for row in reversed(list(rows)):
        if row.is_bar and (kind := _BAR_KIND.match(row.text)):
            if kind.groups() in later:
                continue
            later.add(kind.groups())
        elif not row.is_metrics:
            later.clear()
        kept.append(row)
    return kept[::-1]
