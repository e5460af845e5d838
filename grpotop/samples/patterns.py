"""Regular expressions typed by the user. They run on RE2, which takes linear time and so cannot hang."""

from collections.abc import Iterable
from functools import lru_cache
from itertools import islice
from typing import Any

from grpotop.errors import UsageError

_MOST_SPANS = 2000  # More highlights would only slow the drawing of a text. Our own choice.


class Pattern:
    """A regular expression that ignores letter case. One that is not valid raises a `UsageError`."""

    def __init__(self, text: str) -> None:
        # The import is deferred because it is needed only when the user searches.
        import re2

        options = re2.Options()
        options.case_sensitive = False
        options.log_errors = False
        options.never_capture = True
        try:
            self._compiled: Any = re2.compile(text.encode(errors="replace"), options)
        except re2.error as error:
            message = f"bad pattern: {_reason(error)}. Look-around and back-references are not supported"
            raise UsageError(message) from None

    def count(self, texts: Iterable[bytes]) -> int:
        """Count the texts that contain a match."""
        return sum(1 for text in texts if self._compiled.search(text))

    def occurs_in(self, text: str) -> bool:
        return self._compiled.search(text.encode(errors="replace")) is not None

    def spans(self, text: str, most: int = _MOST_SPANS) -> list[tuple[int, int]]:
        """List the start and end of each match in characters, converted from RE2's byte offsets."""
        data = text.encode(errors="replace")
        spans = []
        end_in_bytes = 0
        end = 0
        for match in islice(self._compiled.finditer(data), most):
            start = end + _count_characters(data[end_in_bytes : match.start()])
            end = start + _count_characters(match.group())
            end_in_bytes = match.end()
            spans.append((start, end))
        return spans


@lru_cache(maxsize=64)
def compiled(text: str) -> Pattern:
    return Pattern(text)


def _reason(error: Exception) -> str:
    """Return the message of an RE2 error, which may be given as bytes."""
    reason = error.args[0]
    if isinstance(reason, bytes):
        return reason.decode(errors="replace")
    return str(error)


def _count_characters(data: bytes) -> int:
    return len(data.decode(errors="ignore"))
