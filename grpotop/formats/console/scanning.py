"""Finds the few lines of a console that are worth parsing, without a Python loop over the rest."""

import re
from collections.abc import Callable, Iterable, Iterator

from msgspec import Struct

from grpotop.formats.console.prefixes import opening_after

_CONTEXT_BYTES = 32
"""This much of what precedes a line shows whether a progress bar did."""
_LONG_LITERAL = re.compile(rb"[\w :,-]{5,}(?![?*{])")


class Triggers:
    """Regular expressions that mark a line as worth parsing. For speed, each begins with a literal."""

    def __init__(self, *patterns: str) -> None:
        self._patterns = [re.compile(pattern.encode()) for pattern in patterns if pattern]
        self._literals = [_long_literal_of(pattern) for pattern in self._patterns]

    def search(self, line: bytes) -> re.Match[bytes] | None:
        for pattern in self._patterns:
            match = pattern.search(line)
            if match:
                return match
        return None

    def line_starts(self, text: bytes, first: int) -> set[int]:
        """Return the start of each line that matches a trigger, from the index `first` on.

        `text` must end in a line feed.
        """
        starts = set()
        for literal, pattern in zip(self._literals, self._patterns, strict=True):
            # A substring test is faster than a regular expression, and rules out most patterns.
            if literal not in text:
                continue
            position = first
            while match := pattern.search(text, position):
                starts.add(max(first, text.rfind(b"\n", 0, match.start()) + 1))
                position = text.index(b"\n", match.start()) + 1
        return starts


def _long_literal_of(pattern: re.Pattern[bytes]) -> bytes:
    """Return the literal text at the start of a pattern, or b"" if that is under five characters."""
    literal = _LONG_LITERAL.match(pattern.pattern)
    return literal[0] if literal else b""


class RawLine(Struct, frozen=True):
    """The text between two line ends. A carriage return counts as one, since tqdm redraws with it."""

    data: bytes
    text: str
    offset: int
    before: bytes
    """The last few bytes before this line."""
    opening: bytes
    """The first bytes since the last line feed, if this line follows a carriage return, and otherwise empty.

    They contain the launcher's prefix, which is not repeated after a carriage return.
    """
    ends_in_line_feed: bool


class Position(Struct, frozen=True):
    """An offset in a console, with the context that the next line needs. `RawLine` explains the fields."""

    offset: int = 0
    before: bytes = b"\n"
    opening: bytes = b""

    def after(self, data: bytes) -> "Position":
        """Return the position that is reached by reading `data` from this one."""
        before = (self.before + data[-_CONTEXT_BYTES:])[-_CONTEXT_BYTES:]
        return Position(self.offset + len(data), before, opening_after(self.opening, data))


class Chunk:
    """A run of complete lines from a console.

    The text is stored after a few bytes of what preceded it, so that the first line has context too.
    """

    def __init__(self, data: bytes, start: Position) -> None:
        self._start = start
        self._data_start = len(start.before)
        self._offset_of_text = start.offset - self._data_start
        self._text = start.before + data
        self._text_without_cr = self._text.replace(b"\r", b"\n")

    def find(self, triggers: Triggers) -> set[int]:
        """Return the offsets in the file of the lines that hold any of the triggers."""
        return {
            self._offset_of_text + start
            for start in triggers.line_starts(self._text_without_cr, self._data_start)
        }

    def find_by(self, search: Callable[[bytes], Iterable[int]]) -> set[int]:
        """Return the offsets in the file of the lines in which `search` finds any position."""
        text = self._text_without_cr[self._data_start :]
        return {self._start.offset + text.rfind(b"\n", 0, position) + 1 for position in search(text)}

    def find_in_lower_case(self, triggers: Triggers) -> set[int]:
        starts = triggers.line_starts(self._text_without_cr.lower(), self._data_start)
        return {self._offset_of_text + start for start in starts}

    def lines(self, offsets: set[int], wants_next_line: Callable[[], bool]) -> Iterator[RawLine]:
        """Yield the lines at the file `offsets`, in order.

        Any other line is yielded only if `wants_next_line()` is true when it comes up, which lets the caller
        follow a record over several lines.
        """
        text = self._text
        # These are in reverse order, so that the next one can be popped from the end.
        remaining_starts = sorted((offset - self._offset_of_text for offset in offsets), reverse=True)
        opening = self._start.opening
        previous_start = self._data_start
        start = self._data_start
        while start < len(text):
            if remaining_starts and remaining_starts[-1] == start:
                remaining_starts.pop()
            elif not wants_next_line():
                start = remaining_starts[-1] if remaining_starts else len(text)
                continue
            opening = opening_after(opening, text[previous_start:start])
            previous_start = start
            end = self._text_without_cr.index(b"\n", start)
            # CRLF is one line end, so there is no empty line between its two characters.
            if text[start - 1 : start + 1] != b"\r\n":
                yield self._line(start, end, opening)
            start = end + 1

    def _line(self, start: int, end: int, opening: bytes) -> RawLine:
        data = self._text[start:end]
        before = self._text[max(0, start - _CONTEXT_BYTES) : start]
        ends_in_line_feed = self._text.startswith((b"\n", b"\r\n"), end)
        text = data.decode(errors="replace")
        return RawLine(data, text, self._offset_of_text + start, before, opening, ends_in_line_feed)
