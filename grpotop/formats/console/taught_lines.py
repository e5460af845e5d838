"""Reads the lines that the user's `patterns` describe."""

import re
from collections.abc import Sequence

from msgspec.structs import replace

from grpotop.formats.console import CONSOLE
from grpotop.formats.console.custom_markers import NUMBER, as_float
from grpotop.formats.console.prefixes import cleaned
from grpotop.formats.console.scanning import Chunk, Triggers
from grpotop.interpret.log_builder import LogBuilder
from grpotop.line_patterns import STEP_GROUP, LinePattern
from grpotop.model.log import Log
from grpotop.parsing import Row, as_step

# A pattern is written for a line as it is shown, so it may match only once the colours have been removed.
_ESCAPES = Triggers("\x1b")
# `\S+` also takes in the punctuation after a number.
_VALUE = re.compile(rf"\s*(?P<number>{NUMBER})(?P<percent>%)?[\s,;.|)\]}}]*", re.IGNORECASE)


class TaughtLines:
    def __init__(self, patterns: Sequence[LinePattern]) -> None:
        self._patterns = patterns
        self._builder = LogBuilder(CONSOLE)
        self._latest_own_step: int | None = None
        self._counted_rows = 0
        self._names_in_counted_row: set[str] = set()

    @property
    def has_rows(self) -> bool:
        return self._builder.has_rows

    def find(self, chunk: Chunk) -> set[int]:
        """Return the offsets of the lines that a pattern may match."""
        if not self._patterns:
            return set()
        offsets = chunk.find(_ESCAPES)
        for pattern in self._patterns:
            offsets |= chunk.find_by(pattern.starts_of_matches)
        return offsets

    def read_line(self, text: str, latest_step: int | None) -> int | None:
        """Record what the patterns find in a line, and return its step, or None if they find no metric.

        A line with no step of its own belongs to the latest step that the console has shown. If it has shown
        none, such lines are counted.
        """
        texts: dict[str, str] = {}
        for pattern in self._patterns:
            texts = pattern.values_in(cleaned(text)) | texts
        if STEP_GROUP in texts:
            self._begin_step(texts.pop(STEP_GROUP))
        row: Row = {name: value for name, text in texts.items() if (value := _value_of(text)) is not None}
        if len(row) < len(texts):
            self._builder.skipped += 1
        if not row:
            return None

        if self._latest_own_step is not None:
            return self._builder.add(row, self._latest_own_step)
        if latest_step is not None and not self._counted_rows:
            return self._builder.add(row, latest_step)
        return self._builder.add(row, self._count(row))

    def flush(self) -> None:
        self._builder.flush()

    def added_to(self, log: Log, *, is_trainers_log: bool) -> Log:
        """Combine these lines' metrics with the `log` of the console's other lines.

        The patterns are trusted over guesses about a home-made format, but not over a known trainer's rows.
        """
        taught = self._builder.log()
        if not taught.metrics:
            return log
        has_same_steps = taught.steps_inferred == log.steps_inferred
        if is_trainers_log:
            added = taught.metrics if has_same_steps else {}
            return replace(log, metrics={**added, **log.metrics})
        added = log.metrics if has_same_steps else {}
        metrics = {**added, **taught.metrics}
        return replace(taught, metrics=metrics, settings=log.settings, finished=log.finished)

    def _begin_step(self, text: str) -> None:
        step = as_step(_value_of(text))
        if step is None:
            self._builder.skipped += 1
        else:
            self._latest_own_step = step

    def _count(self, row: Row) -> int:
        """Return the number of the row that some values belong to. A metric that comes again begins one."""
        if not self._counted_rows or not self._names_in_counted_row.isdisjoint(row):
            self._counted_rows += 1
            self._names_in_counted_row = set()
        self._names_in_counted_row.update(row)
        self._builder.steps_inferred = True
        return self._counted_rows


def _value_of(text: str) -> float | None:
    value = _VALUE.fullmatch(text)
    if value is None:
        return None
    number = as_float(value["number"])
    return number / 100 if value["percent"] else number
