"""Parses a JSON object that a script prints as a row, on one line or indented over many.

Its step can be any of its members, so none of them can be read until the object is complete.
"""

import re
from bisect import bisect
from collections.abc import Iterator

from msgspec.structs import replace

from grpotop.formats.console.custom_markers import MarkedLine, parse_marked_line
from grpotop.formats.console.prefixes import Line
from grpotop.interpret.vocabulary import COUNTER_OF_WORD, EPOCH, STEP_KEYS
from grpotop.limits import MAX_NESTING
from grpotop.parsing import Row, as_number, parse_json

_OPENING_BRACE = re.compile(rb'\{(?<!": \{)\n')  # That of a nested object follows a name, and is left out.
_INTEGER_AFTER_NAME = re.compile(rb'": \d+,?\n')
_COUNTER_WORDS = tuple(word.encode() for word in COUNTER_OF_WORD)
_MEMBER = re.compile(r'\s+"[^"]+": ')
# An object is abandoned after this many lines, counting those of other processes. Our own choice.
_MOST_LINES = 3000


def indented_row_starts(text: bytes) -> Iterator[int]:
    """Yield the position of each opening brace that may begin a row, passing over those of printed code.

    Those are the last brace before each member that names a counter, and the last of all, whose step may be
    yet to come.
    """
    braces = [brace.start() for brace in _OPENING_BRACE.finditer(text)]
    if not braces:
        return
    lower_case = text.lower()
    for integer in _INTEGER_AFTER_NAME.finditer(text):
        earlier_braces = bisect(braces, integer.start())
        if earlier_braces and lower_case.endswith(_COUNTER_WORDS, 0, integer.start()):
            yield braces[earlier_braces - 1]
    yield braces[-1]


def parse_json_row(text: str) -> MarkedLine | None:
    """Parse an object after an optional label. Return None if it has no step, or is not valid JSON."""
    label, brace, rest = text.partition("{")
    members = parse_json(brace + rest.rstrip(", ")) if brace else None
    if not isinstance(members, dict):
        return None
    integers = [name for name, value in members.items() if type(value) is int]
    for name in sorted(integers, key=_step_rank):
        # The step may start over in each epoch, so the epoch goes before it, as in `epoch: 2 step: 1`.
        counters = [EPOCH, name] if EPOCH in integers and name != EPOCH else [name]
        marked = parse_marked_line(label + " ".join(f"{counter}: {members[counter]}" for counter in counters))
        if marked and not marked.row:
            del members[name]
            return replace(marked, row=_flattened(members)) if members else None
    return None


class IndentedObject:
    """The lines that one process prints after an opening brace, up to the closing one."""

    def __init__(self, opening: Line) -> None:
        self.opening = opening
        self.lines: list[Line] = []
        self.lines_left = _MOST_LINES
        self._depth = 1

    @property
    def is_closed(self) -> bool:
        return self._depth <= 0

    @property
    def text(self) -> str:
        return "".join(line.text for line in (self.opening, *self.lines))

    def is_continued_by(self, text: str) -> bool:
        """Tell whether a line belongs to the object. An object in a list does not, as it is a row itself."""
        if not self.lines:
            return bool(_MEMBER.match(text))
        return text.startswith((" ", "\t", "}")) and text.strip() != "{"

    def add(self, line: Line) -> None:
        self.lines.append(line)
        text = line.text.strip()
        if text.endswith("{"):
            self._depth += 1
        elif text.startswith("}"):
            self._depth -= 1


def _step_rank(name: str) -> int:
    """Rank a name by how likely it is to hold the step. The lowest rank is the likeliest."""
    if name in STEP_KEYS:
        return STEP_KEYS.index(name)
    return len(STEP_KEYS) + 1 if name == EPOCH else len(STEP_KEYS)


def _flattened(members: Row, prefix: str = "", depth: int = 0) -> Row:
    """Give a nested value a name such as `rewards/format`. A value that is no number becomes None."""
    row: Row = {}
    for name, value in members.items():
        if isinstance(value, dict) and depth < MAX_NESTING:
            row |= _flattened(value, f"{prefix}{name}/", depth + 1)
        else:
            row[prefix + name] = as_number(value)
    return row
