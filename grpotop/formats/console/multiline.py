"""Collects dicts and lists of settings that are printed over many lines, between other processes' lines."""

import re
from abc import ABC, abstractmethod

from grpotop.formats.console.prefixes import before_other_actor, without_prefixes
from grpotop.formats.console.python_literals import parse_dict
from grpotop.formats.console.scanning import RawLine
from grpotop.parsing import Row, setting_from_text

_MOST_LINES = 5000  # Our own choice. The longest dumps of settings have under a thousand.
# A continuation line of a dict from `pprint`. A line with a key in double quotes belongs to other output.
_PPRINT_CONTINUATION = re.compile(r"""\s+(?!"\w+":)['"\d\[({-].*[,}'"]""")
_DOTTED_SETTING = re.compile(r" +(?P<name>\w+) \.{3,} (?P<value>.*)")


class MultilineRecord(ABC):
    """Collects the lines of the process that began the record, and ignores those of other processes."""

    def __init__(self, first_line: RawLine) -> None:
        self.is_open = True
        self._speaker = without_prefixes(first_line.text, first_line.opening).speaker
        self._lines_left = _MOST_LINES

    def add_line(self, raw_line: RawLine) -> None:
        line = without_prefixes(raw_line.text, raw_line.opening)
        if line.text and line.speaker == self._speaker:
            self._add_own_line(line.text)
        self._lines_left -= 1
        if not self._lines_left:
            self.is_open = False

    @abstractmethod
    def _add_own_line(self, text: str) -> None:
        """Add a line from the record's own process, and clear `is_open` if the record has ended."""


class _MultilineDict(MultilineRecord):
    def __init__(self, first_line: RawLine) -> None:
        super().__init__(first_line)
        self._lines = [first_line.text.rstrip()]
        self._depth = _unclosed_braces(first_line.text)

    @property
    def text(self) -> str:
        return " ".join(self._lines)

    def _append(self, text: str) -> None:
        self._lines.append(text.strip())
        self._depth += _unclosed_braces(text)
        self.is_open = self._depth > 0


class MetricsDict(_MultilineDict):
    """A dict of metrics that was wrapped at its commas, by `pprint` or by whoever copied the log."""

    @staticmethod
    def begins_on(text: str) -> bool:
        return text.rstrip().endswith(",") and _unclosed_braces(text) > 0

    def _add_own_line(self, text: str) -> None:
        if text.startswith((" ", "'", '"')):
            self._append(text)
        else:
            self.is_open = False


class SettingsDict(_MultilineDict):
    """A dict of settings. It is longer than stdout's buffer, so warnings and bars land in its middle."""

    def __init__(self, first_line: RawLine) -> None:
        super().__init__(first_line)
        self.is_open = self._depth > 0

    @property
    def settings(self) -> Row:
        _, brace, contents = self.text.partition("{'")
        return parse_dict(brace + contents) or {}

    def _add_own_line(self, text: str) -> None:
        text = before_other_actor(text)
        if _PPRINT_CONTINUATION.fullmatch(text):
            self._append(text)


class SettingsList(MultilineRecord):
    """Megatron's arguments, each on a line such as `  name ........ value`."""

    def __init__(self, first_line: RawLine) -> None:
        super().__init__(first_line)
        self.settings: Row = {}

    def _add_own_line(self, text: str) -> None:
        setting = _DOTTED_SETTING.match(text)
        if setting:
            self.settings[setting["name"]] = setting_from_text(setting["value"])
        else:
            self.is_open = False


def _unclosed_braces(text: str) -> int:
    return text.count("{") - text.count("}")
