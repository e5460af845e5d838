"""Finds the few lines of a console that are worth parsing, without a Python loop over the rest."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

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
        """Find the lines, from the offset `first` on, that hold any trigger. `text` ends in a line feed."""
        starts = set()
        for literal, pattern in zip(self._literals, self._patterns, strict=True):
            if literal not in text:  # This is quicker still than a search.
                continue
            position = first
            while match := pattern.search(text, position):
                starts.add(max(first, text.rfind(b"\n", 0, match.start()) + 1))
                position = text.index(b"\n", match.start()) + 1
        return starts


def _long_literal_of(pattern: re.Pattern[bytes]) -> bytes:
    """Return the plain text with which a pattern begins, or nothing if that is short."""
    literal = _LONG_LITERAL.match(pattern.pattern)
    return literal[0] if literal else b""


class RawLine(NamedTuple):
    """The text between two line ends. A carriage return counts as one, since tqdm redraws with it."""

    data: bytes
    text: str
    offset: int
    before: bytes
    """The last few bytes before it."""
    opening: bytes
    """If it does not follow a line feed, the first bytes after the last one. They hold its prefix."""
    ends_in_line_feed: bool


@dataclass(frozen=True)
class Position:
    """A place in a console, with what the next line needs to know of the text before it."""

    offset: int = 0
    before: bytes = b"\n"
    opening: bytes = b""

    def after(self, data: bytes) -> "Position":
        before = (self.before + data[-_CONTEXT_BYTES:])[-_CONTEXT_BYTES:]
        return Position(self.offset + len(data), before, opening_after(self.opening, data))


class Chunk:
    """Some whole lines of a console."""

    def __init__(self, data: bytes, start: Position) -> None:
        self._start = start
        self._first = len(start.before)
        self._offset_of_text = start.offset - self._first
        self._text = start.before + data
        self._flat = self._text.replace(b"\r", b"\n")

    def find(self, triggers: Triggers) -> set[int]:
        """Return the offsets in the file of the lines that hold any of the triggers."""
        return {self._offset_of_text + start for start in triggers.line_starts(self._flat, self._first)}

    def find_in_lower_case(self, triggers: Triggers) -> set[int]:
        starts = triggers.line_starts(self._flat.lower(), self._first)
        return {self._offset_of_text + start for start in starts}

    def lines(self, offsets: set[int], wants_next_line: Callable[[], bool]) -> Iterator[RawLine]:
        """Yield the lines at `offsets`, and also each next line for as long as the caller wants it."""
        text = self._text
        upcoming = sorted((offset - self._offset_of_text for offset in offsets), reverse=True)
        opening = self._start.opening
        previous_start = self._first
        start = self._first
        while start < len(text):
            if upcoming and upcoming[-1] == start:
                upcoming.pop()
            elif not wants_next_line():
                start = upcoming[-1] if upcoming else len(text)
                continue
            opening = opening_after(opening, text[previous_start:start])
            previous_start = start
            end = self._flat.index(b"\n", start)
            if text[start - 1 : start + 1] != b"\r\n":  # That is one line end, with no line between.
                yield self._line(start, end, opening)
            start = end + 1

    def _line(self, start: int, end: int, opening: bytes) -> RawLine:
        data = self._text[start:end]
        before = self._text[max(0, start - _CONTEXT_BYTES) : start]
        ends_in_line_feed = self._text.startswith((b"\n", b"\r\n"), end)
        text = data.decode(errors="replace")
        return RawLine(data, text, self._offset_of_text + start, before, opening, ends_in_line_feed)
