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
# A block is abandoned after this many unrelated lines before its first entry. Both limits are our own choice.
_MOST_LINES_BEFORE_BODY = 3
_MOST_LINES = 3000


class _Section(NamedTuple):
    """A heading such as `rewards:`, whose name is put before those of the entries indented under it."""

    indent: int
    name: str


class Block:
    """The lines that one process prints under a header, up to the first line that is not an entry."""

    def __init__(self, speaker: str, name_prefix: str = "") -> None:
        self.speaker = speaker
        self._name_prefix = name_prefix
        self._sections: list[_Section] = []
        self._has_entries = False
        self._non_entry_lines_left = _MOST_LINES_BEFORE_BODY
        self._lines_left = _MOST_LINES

    @property
    def is_open(self) -> bool:
        return self._non_entry_lines_left > 0 and self._lines_left > 0

    def read_line(self, line: Line) -> Row:
        """Read the next line, and return its values. A line that is not an entry may close the block."""
        self._lines_left -= 1
        if line.speaker != self.speaker:
            return {}
        text = without_logger_header(line.text[:LONGEST_LINE])
        if _HORIZONTAL_RULE.fullmatch(text):
            return {}
        row = self._parse(with_plain_numbers(text))
        if row is not None:
            self._has_entries = True
            return row
        if self._has_entries:
            self._non_entry_lines_left = 0
        elif text:
            self._non_entry_lines_left -= 1
        return {}

    def _parse(self, text: str) -> Row | None:
        """Return the values on a line, or None if the line cannot be part of a block.

        The result is empty for a line that belongs to the block but has no number, such as a section heading.
        """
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
                return None  # Several words before a colon are a title or a log message.
            self._sections.append(_Section(indent, entry["name"]))
            return {}
        path = [section.name for section in self._sections] + [entry["name"]]
        value = as_float(entry["value"])
        if entry["percent"]:
            value /= 100
        return {self._name_prefix + "/".join(path): value}


def _parse_table_row(text: str) -> Row:
    """Parse a row such as `│ loss │ 0.3 │ kl │ 0.01 │`. Names that were truncated with `…` are skipped."""
    cells = [cell.strip() for cell in _COLUMN_RULE.split(text)[1:-1]]
    row: Row = {}
    for name, value in zip(cells[::2], cells[1::2], strict=False):
        if name and "…" not in name:
            row[name] = as_number(value)
    return row
