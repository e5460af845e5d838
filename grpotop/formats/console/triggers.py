"""Finds the few lines of a console that are worth parsing, without a Python loop over the rest."""

import re

_LITERAL = re.compile(rb"[\w :,-]{5,}(?![?*{])")


class Triggers:
    """Regular expressions that each begin with a literal, which can be found quickly."""

    def __init__(self, *patterns: str) -> None:
        self._patterns = [re.compile(pattern.encode()) for pattern in patterns if pattern]
        # Where the literal is long, `in` is quicker still at seeing that a text lacks it.
        beginnings = (_LITERAL.match(pattern.pattern) for pattern in self._patterns)
        self._literals = [beginning[0] if beginning else b"" for beginning in beginnings]

    def search(self, line: bytes) -> re.Match[bytes] | None:
        return next(filter(None, (pattern.search(line) for pattern in self._patterns)), None)

    def lines(self, text: bytes, first: int) -> set[int]:
        """The offsets, from `first` on, of the lines that hold any of them. `text` ends in a line end."""
        starts = set()
        for literal, pattern in zip(self._literals, self._patterns, strict=True):
            position = first - 1 if literal in text else len(text)
            while match := pattern.search(text, position):
                starts.add(max(text.rfind(b"\n", 0, match.end()) + 1, first))
                position = text.index(b"\n", match.end())
        return starts
