"""The user's own patterns for lines of metrics. RE2 runs them in linear time, so none can hang grpotop."""

from collections.abc import Iterator
from typing import Any

STEP_GROUP = "step"


class LinePattern:
    """A regular expression whose named groups are metrics. A group named `step` is the line's step."""

    def __init__(self, text: str) -> None:
        """Compile `text`, or raise a `ValueError` that says what is wrong with it."""
        import re2  # Most users have no patterns.

        options = re2.Options()
        options.log_errors = False
        options.never_nl = True  # Whole chunks are searched, and a match must stay within one line.
        try:
            self._regex: Any = re2.compile(f"(?m){text}".encode(), options)
        except re2.error as error:
            reason = error.args[0].decode(errors="replace").replace("(?m)", "")
            raise ValueError(f"'{text}' is not a regular expression in RE2's syntax: {reason}") from None
        self._group_of_name = {name.decode(): group for name, group in self._regex.groupindex.items()}
        if not self._group_of_name.keys() - {STEP_GROUP}:
            raise ValueError(f"'{text}' names no metric. Write one as (?P<reward>\\S+)")

    def starts_of_matches(self, text: bytes) -> Iterator[int]:
        """Yield the position of the first match in each line that has one. `text` must end in a line feed."""
        position = 0
        while position < len(text) and (match := self._regex.search(text, position)):
            if match.start() == len(text):
                return
            yield match.start()
            position = text.index(b"\n", match.start()) + 1

    def values_in(self, line: str) -> dict[str, str]:
        """Return the text of each named group that matches in a line."""
        match = self._regex.search(line.encode(errors="replace"))
        if match is None:
            return {}
        texts = {name: match[group] for name, group in self._group_of_name.items()}
        return {name: text.decode(errors="replace") for name, text in texts.items() if text}
