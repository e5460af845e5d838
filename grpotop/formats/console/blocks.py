"""Metrics on the lines under a step's header: YAML, bullets, a printed dict or a drawn table."""

import re

from grpotop.formats.console.lines import unwrapped
from grpotop.formats.console.markers import NUMBER, UNIT, as_float, pairs
from grpotop.parsing import Row, as_number

_RULE = re.compile(r"[-=+|_*~ \u2500-\u257f]{3,}")
_ENTRY = re.compile(
    rf"""(?P<indent>[ {{]*)(?:[-•*]\ )?["']?(?P<name>[^\s:"'=|][^:"'=|]{{0,120}}?)["']?\ *:
         (?:\ +["']?(?P<value>{NUMBER})["']?(?P<percent>%)?(?:\ ?{UNIT})?(?:\ \([^()]*\))?[,}}]*)?""",
    re.VERBOSE | re.IGNORECASE,
)
_OTHER_ENTRY = re.compile(r"[ {]+\S[^:]{0,120}: \S")
_COLUMN_RULE = re.compile("[│┃|]")
_LINES_BEFORE_BODY, _MAX_LINES = 3, 3000


class Block:
    def __init__(self, speaker: str, prefix: str = "") -> None:
        self.speaker, self._prefix = speaker, prefix
        self.row: Row = {}
        """The values that have not been collected yet."""
        self._sections: list[tuple[int, str]] = []
        self._has_begun = False
        self._patience, self._lines_left = _LINES_BEFORE_BODY, _MAX_LINES

    def take(self, text: str, speaker: str) -> bool:
        """Says whether more lines may belong to it."""
        self._lines_left -= 1
        if speaker == self.speaker and not _RULE.fullmatch(text):
            if self._take_entry(unwrapped(text)):
                self._has_begun = True
            elif text or self._has_begun:
                self._patience = 0 if self._has_begun else self._patience - 1
        return self._patience > 0 and self._lines_left > 0

    def _take_entry(self, text: str) -> bool:
        if _COLUMN_RULE.match(text):
            cells = [cell.strip() for cell in _COLUMN_RULE.split(text)[1:-1]]
            found = {name: as_number(cell) for name, cell in zip(cells[::2], cells[1::2], strict=False)}
            self.row.update({name: value for name, value in found.items() if name and "…" not in name})
            return True
        if entry := _ENTRY.fullmatch(text):
            indent = len(entry["indent"])
            self._sections = [section for section in self._sections if section[0] < indent]
            if not entry["value"]:
                is_section = " " not in entry["name"]  # Anything longer is a logger's, or a title.
                if is_section:
                    self._sections.append((indent, entry["name"]))
                return is_section
            name = "/".join([*(name for _, name in self._sections), entry["name"]])
            self.row[self._prefix + name] = as_float(entry["value"]) / (100 if entry["percent"] else 1)
            return True
        several = pairs(text) if text.startswith((" ", "\t")) else {}
        self.row.update({self._prefix + name: value for name, value in several.items()})
        return bool(several or _OTHER_ENTRY.match(text))
