"""Parses metrics on the lines under a step's header: YAML, bullets, a printed dict or a drawn table."""

import re
from typing import NamedTuple

from grpotop.formats.console.custom_markers import LONGEST_LINE, NUMBER, UNIT, as_float, parse_pairs
from grpotop.formats.console.prefixes import Line, without_logger_header
from grpotop.formats.console.python_literals import with_plain_numbers
from grpotop.parsing import Row, as_number

_HORIZONTAL_RULE = re.compile(r"[-=+|_*~ \u2500-\u257f]{3,}")
_COLUMN_RULE = re.compile("[│┃|]")
_ENTRY = re.compile(
    rf"""(?P<indent>[ {{]*)(?:[-•*]\ )?["']?(?P<name>[^\s:"'=|][^:"'=|]{{0,120}}?)["']?\ *:
         (?:\ +["']?(?P<value>{NUMBER})["']?(?P<percent>%)?(?:\ ?{UNIT})?(?:\ \([^()]*\))?[,}}]*)?""",
    re.VERBOSE | re.IGNORECASE,
)
_ENTRY_WITH_TEXT = re.compile(r"[ {]+\S[^:]{0,120}: \S")
# Both are our own choice.
_MOST_LINES_BEFORE_BODY = 3
_MOST_LINES = 3000


class _Section(NamedTuple):
    indent: int
    name: str


class Block:
    """The lines that one process prints under a header, up to the first that is no entry."""

    def __init__(self, speaker: str, name_prefix: str = "") -> None:
        self.speaker = speaker
        self._name_prefix = name_prefix
        self._sections: list[_Section] = []
        self._has_begun = False
        self._other_lines_left = _MOST_LINES_BEFORE_BODY
        self._lines_left = _MOST_LINES

    @property
    def is_open(self) -> bool:
        return self._other_lines_left > 0 and self._lines_left > 0

    def take(self, line: Line) -> Row:
        """Take the next line, and return the values that it adds."""
        self._lines_left -= 1
        if line.speaker != self.speaker:
            return {}
        text = without_logger_header(line.text[:LONGEST_LINE])
        if _HORIZONTAL_RULE.fullmatch(text):
            return {}
        row = self._parse(with_plain_numbers(text))
        if row is not None:
            self._has_begun = True
            return row
        if self._has_begun:
            self._other_lines_left = 0
        elif text:
            self._other_lines_left -= 1
        return {}

    def _parse(self, text: str) -> Row | None:
        """Return the values on a line, which may be none. Return None if it cannot be part of a block."""
        if _COLUMN_RULE.match(text):
            return _parse_table_row(text)
        entry = _ENTRY.fullmatch(text)
        if entry:
            return self._parse_entry(entry)
        pairs = parse_pairs(text) if text.startswith((" ", "\t")) else {}
        if pairs or _ENTRY_WITH_TEXT.match(text):
            return {self._name_prefix + name: value for name, value in pairs.items()}
        return None

    def _parse_entry(self, entry: re.Match[str]) -> Row | None:
        """Parse `name: value`, or the `name:` that opens a section of more deeply indented entries."""
        indent = len(entry["indent"])
        self._sections = [section for section in self._sections if section.indent < indent]
        if not entry["value"]:
            if " " in entry["name"]:
                return None  # It is a title, or a logger's.
            self._sections.append(_Section(indent, entry["name"]))
            return {}
        path = [section.name for section in self._sections] + [entry["name"]]
        value = as_float(entry["value"])
        if entry["percent"]:
            value /= 100
        return {self._name_prefix + "/".join(path): value}


def _parse_table_row(text: str) -> Row:
    """Parse cells that hold names and values in turn. A name that was cut short to fit is left out."""
    cells = [cell.strip() for cell in _COLUMN_RULE.split(text)[1:-1]]
    row: Row = {}
    for name, value in zip(cells[::2], cells[1::2], strict=False):
        if name and "…" not in name:
            row[name] = as_number(value)
    return row
