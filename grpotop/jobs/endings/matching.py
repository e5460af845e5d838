"""Finds the signature of a line. RE2 tries all the signatures in one pass, so adding one costs little."""

from functools import cache
from typing import Any

import re2

from grpotop.jobs.endings.signature import Signature
from grpotop.jobs.endings.signatures import SIGNATURES

# Lines that begin like this only quote text: a table of completions, or source code in a traceback.
_QUOTED_LINE_STARTS = ("│", "┃", "  ")


def signature_of(line: str) -> Signature | None:
    """Return the first signature that matches a line. The launcher's prefixes must already be removed."""
    if line.startswith(_QUOTED_LINE_STARTS):
        return None
    matching_rows = _line_patterns().Match(line.encode()) or []
    for row in sorted(matching_rows):
        signature = SIGNATURES[row]
        if signature.only_if is None or signature.only_if(line):
            return signature
    return None


def may_hold_a_signature(text: str) -> bool:
    """Tell quickly whether any line of a long text could match a signature. Prefixes may be present."""
    return _any_pattern().search(text.replace("\r", "\n").encode()) is not None


@cache
def _line_patterns() -> Any:
    """Compile one pattern for each signature, in the order of the table."""
    patterns = re2.Set.SearchSet()
    for signature in SIGNATURES:
        anchored = [f"^(?:{pattern})" for pattern in signature.starts_with]
        patterns.Add("|".join([*anchored, *signature.contains]).encode())
    patterns.Compile()
    return patterns


@cache
def _any_pattern() -> Any:
    """Compile all the patterns into one. None is anchored, because a prefix may come before it."""
    patterns: list[str] = []
    for signature in SIGNATURES:
        patterns += [*signature.starts_with, *signature.contains]
    return re2.compile(f"(?m){'|'.join(patterns)}".encode())
