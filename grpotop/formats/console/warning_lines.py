"""Counts the warnings in a console. Lines that differ only in their numbers and prefixes are one warning."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import lru_cache

import re2
from msgspec import Struct

from grpotop.console_text import safe_line
from grpotop.formats.console.prefixes import without_prefixes_or_bar

# The values of the limits below are our own choice.

# To bound memory, the rarer half of the warnings is forgotten when there are more than this many.
_MOST_WARNINGS = 2000
# A longer line is a dump of settings or metrics, or a model's answer.
_LONGEST_LINE = 1000
# A line that does not call itself a warning is taken for one only up to this length.
_LONGEST_UNMARKED_LINE = 300
_FEWEST_WORDS = 3
# Only the start of a line tells warnings apart, since many end by quoting their input.
_WORDS_IN_KEY = 12


def _as_raw_bytes() -> re2.Options:
    """Make RE2 match any byte, since a console need not be valid UTF-8."""
    options = re2.Options()
    options.encoding = re2.Options.Encoding.LATIN1
    return options


_MARKER = r"\bWARN(?:ING)?\b|[Ww]arning(?::|\])|\[W\d* |\bW\d* \d*:\d*:|\bERROR\b|[a-z](?:Error|Exception): "
# Many libraries and most reward functions print their complaints with no level before them.
_COMPLAINT = (
    r"(?i:\b(?:error|failed|timeout|timed out|too long|truncating|truncated to|incompatible|exceeds|overflow"
    r"|could not|unable to|returned None|have been modified|stopping training)\b)"
)
_REST_OF_WARNING = re2.compile(rf"(?:{_MARKER}|{_COMPLAINT})[^\n]*".encode(), _as_raw_bytes())
_HAS_MARKER = re.compile(_MARKER)
_HAS_COMPLAINT = re.compile(_COMPLAINT)

_DIGITS_TO_ZERO = bytes.maketrans(b"123456789", b"000000000")
_REPEATS_ON_OTHER_WORKERS = re.compile(rb"\[repeated (\d{1,9})x across cluster\]")
# These begin source code in a traceback, a table of completions, an entry of a printed dict, or a list item.
_QUOTED_LINE_STARTS = (" ", "\t", "│", "┃", "|", "'", '"', "{", "•", "- ", "* ", "+", "#")
# These are a frame of a native traceback, torchrun stopping its ranks, and a line that reports a log level.
_NO_WARNING = re.compile(r"^frame #|^Sending process \d+ closing signal|[Ll]evel[:=] ?\w+$")
_NAME_AND_NUMBER = re.compile(r"[^:=]{1,60}[:=] ?[-\d.e]*[%s]?")
_PAIR_WITH_NUMBER = re.compile(r"""\w['"]?[:=] ?'?-?\d""")
_FEWEST_PAIRS_OF_A_ROW = 4
# Python puts the place that warned before its message, and loggers put a level, a time and a place.
_LOGGER_OPENING = re.compile(
    r"""^(?: \S+\.py:\d+:\ (?=\w*Warning:\ )             # /site-packages/a.py:12: UserWarning: ...
           | \[?(?:WARNING|ERROR|[WE]\d*)\b [^\]]{0,160} \]  # [WARNING|a.py:12], or W0302 10:00:00 a.py:12]
             (?:\ [\d:,\ -]+>>)? \s*(?=\S) )""",
    re.VERBOSE,
)
_WORD_WITHOUT_DIGITS = re.compile(r"(?<![\w.-])[^\W\d]+(?![\w-])")


class CountedWarning(Struct):
    text: str
    count: int
    line: int
    offset: int


class WarningCounter:
    """Counts the warnings of one console, which is fed to it in blocks of whole lines."""

    def __init__(self) -> None:
        self.warnings: dict[str, CountedWarning] = {}
        """By a key that is the same for the same warning in any console."""
        self.offset = 0
        """How many bytes have been read."""
        self._line_number = 1

    def add(self, block: bytes) -> None:
        """Count the warnings in the next block.

        A job can print one warning a million times. So the lines are first counted by their shape, which has
        a 0 for every digit, and only one line of each shape is looked at.
        """
        masked = block.translate(_DIGITS_TO_ZERO)
        counts = Counter(masked.splitlines())
        position = 0
        line_number = self._line_number
        for shape in _shapes_to_examine(counts):
            key = _key_of(shape)
            if key is None:
                continue
            # The shapes come in the order in which they first occur, so the search never goes back.
            start = masked.index(shape, position)
            line_number += block.count(b"\n", position, start)
            position = start
            if key not in self.warnings:
                text = safe_line(_message_of(block[start : start + len(shape)]))
                self.warnings[key] = CountedWarning(text, 0, line_number, self.offset + start)
            self.warnings[key].count += counts[shape]
        self._add_repeats_on_other_workers(block, masked)
        self._forget_rare_warnings()
        self._line_number += block.count(b"\n")
        self.offset += len(block)

    def _add_repeats_on_other_workers(self, block: bytes, masked: bytes) -> None:
        """Count the copies of a line that Ray has left out, and has only given the number of."""
        for repeats in _REPEATS_ON_OTHER_WORKERS.finditer(block):
            earliest = max(0, repeats.start() - _LONGEST_LINE)
            shape = masked[earliest : repeats.end()].splitlines()[-1]
            key = _key_of(shape)
            if key in self.warnings:
                self.warnings[key].count += int(repeats[1]) - 1

    def _forget_rare_warnings(self) -> None:
        if len(self.warnings) > _MOST_WARNINGS:
            most_frequent_first = sorted(self.warnings.items(), key=lambda item: -item[1].count)
            self.warnings = dict(most_frequent_first[: _MOST_WARNINGS // 2])


def _shapes_to_examine(shapes: Iterable[bytes]) -> Iterator[bytes]:
    """Yield the shapes that have a word of warning in them. One search of them all is quicker than many."""
    text = b"\n".join([shape for shape in shapes if len(shape) <= _LONGEST_LINE])
    for match in _REST_OF_WARNING.finditer(text):
        start, end = match.span()
        yield text[text.rfind(b"\n", 0, start) + 1 : end]


@lru_cache(maxsize=4096)
def _key_of(shape: bytes) -> str | None:
    """Return what all the lines of one warning have in common, or None if a line is no warning."""
    line = shape.decode(errors="replace")
    message = _message_of(shape)
    if message.startswith(_QUOTED_LINE_STARTS) or _NO_WARNING.search(message) or _is_metrics(message):
        return None
    is_marked = _HAS_MARKER.search(line) is not None
    is_complaint = len(message) <= _LONGEST_UNMARKED_LINE and _HAS_COMPLAINT.search(message) is not None
    words = _WORD_WITHOUT_DIGITS.findall(message)
    if not (is_marked or is_complaint) or len(words) < _FEWEST_WORDS:
        return None
    return " ".join(words[:_WORDS_IN_KEY])


def _message_of(line: bytes) -> str:
    """Remove from a line its prefixes, any progress bar before it, and the place that printed it."""
    text = without_prefixes_or_bar(line.decode(errors="replace")).text
    return _LOGGER_OPENING.sub("", text, count=1).rstrip()


def _is_metrics(message: str) -> bool:
    """Tell whether a line only reports values, as `Generation KL Error: 0.001` does."""
    if _NAME_AND_NUMBER.fullmatch(message):
        return True
    return len(_PAIR_WITH_NUMBER.findall(message)) >= _FEWEST_PAIRS_OF_A_ROW
