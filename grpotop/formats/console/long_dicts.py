"""Dicts and lists of settings that are printed over many lines, between other processes' lines."""

import re

from grpotop.formats.console.lines import dict_row
from grpotop.formats.console.prefixes import before_other_actor, without_prefixes
from grpotop.parsing import Row, setting_from_text

_MAX_LINES = 5000
# How `pprint` goes on with a dict. A key in double quotes is some other dump's.
_CONTINUATION = re.compile(r"""\s+(?!"\w+":)['"\d\[({-].*[,}'"]""")
_DOTTED = re.compile(r" +(\w+) \.{3,} (.*)")


class LongDict:
    """A dict of metrics that `pprint`, or whoever copied the log, broke at its commas."""

    def __init__(self, first_line: str) -> None:
        self._speaker = without_prefixes(first_line).speaker
        self._lines = [first_line.rstrip()]
        self._depth = first_line.count("{") - first_line.count("}")
        self._patience = _MAX_LINES

    @property
    def text(self) -> str:
        return " ".join(self._lines)

    def take(self, raw_line: str) -> bool:
        """Says whether more lines may belong to it."""
        line = without_prefixes(raw_line)
        self._patience -= 1
        if line.speaker == self._speaker and line.text:
            self._take_own(line.text)
        return self._depth > 0 and self._patience > 0

    def _take_own(self, text: str) -> None:
        if text.startswith((" ", "'", '"')):
            self._append(text)
        else:
            self._patience = 0

    def _append(self, text: str) -> None:
        self._lines.append(text.strip())
        self._depth += text.count("{") - text.count("}")


class SettingsDict(LongDict):
    """It is longer than stdout's buffer, so the process's own warnings and bars land in its middle."""

    @property
    def settings(self) -> Row:
        return dict_row(self.text[self.text.find("{") :]) or {}

    def _take_own(self, text: str) -> None:
        text = before_other_actor(text)
        if _CONTINUATION.fullmatch(text):
            self._append(text)


class DottedList:
    """Megatron's arguments: `  name ........ value`."""

    def __init__(self, first_line: str) -> None:
        self.settings: Row = {}
        self._speaker = without_prefixes(first_line).speaker
        self._patience = _MAX_LINES

    def take(self, raw_line: str) -> bool:
        line = without_prefixes(raw_line)
        self._patience -= 1
        if line.speaker == self._speaker and line.text:
            if not (match := _DOTTED.match(line.text)):
                return False
            self.settings[match[1]] = setting_from_text(match[2])
        return self._patience > 0
