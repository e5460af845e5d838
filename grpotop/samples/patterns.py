"""Patterns that a user types. RE2 takes linear time, so none can hang."""

from collections.abc import Iterable
from functools import lru_cache
from typing import Any

from grpotop.errors import UsageError


class Pattern:
    """A regular expression that ignores letter case."""

    def __init__(self, text: str) -> None:
        import re2  # Most launches search nothing.

        options = re2.Options()
        options.case_sensitive, options.log_errors, options.never_capture = False, False, True
        try:
            self._compiled: Any = re2.compile(text.encode(errors="replace"), options)
        except re2.error as error:
            why = error.args[0].decode(errors="replace") if isinstance(error.args[0], bytes) else error
            raise UsageError(
                f"bad pattern: {why}. Look-around and back-references are not supported"
            ) from None

    def count(self, texts: Iterable[bytes]) -> int:
        return sum(1 for _ in filter(self._compiled.search, texts))

    def occurs_in(self, text: str) -> bool:
        return self._compiled.search(text.encode(errors="replace")) is not None

    def spans(self, text: str, most: int = 2000) -> list[tuple[int, int]]:
        """In characters."""
        data, spans, characters, position = text.encode(errors="replace"), [], 0, 0
        for _, match in zip(range(most), self._compiled.finditer(data), strict=False):
            start = characters + len(data[position : match.start()].decode(errors="ignore"))
            characters, position = start + len(match.group().decode(errors="ignore")), match.end()
            spans.append((start, characters))
        return spans


compiled = lru_cache(maxsize=64)(Pattern)
