"""Finds records in a console whose script prints its metrics in its own words.

A record is a line with a step marker and values, or a header with a block of values under it.
"""

import re
from dataclasses import dataclass

from grpotop.collecting import grouped_by
from grpotop.formats.console.custom_blocks import Block
from grpotop.formats.console.custom_markers import MarkedLine, Marker, parse_marked_line
from grpotop.formats.console.custom_shapes import ShapeKey, Shapes
from grpotop.formats.console.prefixes import Line, without_prefixes
from grpotop.formats.console.scanning import RawLine, Triggers
from grpotop.interpret.epochs import EpochSteps
from grpotop.interpret.vocabulary import (
    COMMONEST_TRAINING_WORDS,
    COUNTER_OF_WORD,
    EPOCH,
    STEP_COUNTERS,
    as_evaluation,
    is_evaluation,
    names_training,
)
from grpotop.limits import MAX_STEP
from grpotop.parsing import Row
from grpotop.trainers.recognition import CONSOLE_HEADINGS, LONE_MARKERS

_HEADINGS = {re.compile(f"{pattern}$"): name_prefix for pattern, name_prefix in CONSOLE_HEADINGS.items()}
_TRAINERS_METRICS = frozenset(LONE_MARKERS)
_ENDS_IN_VALUE = re.compile(r"(?:: \d+\.\d+|\}|│)$")
_INDENTED_VALUE = re.compile(r" +\S+: \S+")

_MEASUREMENT_FOLLOWS = rf"[^\n]{{0,300}}?(?:\d\.\d|{'|'.join(COMMONEST_TRAINING_WORDS)})"
_FEW_WORDS_FOLLOW = r"[^a-z\n]{0,90}(?:[a-z]{1,10}\b[^a-z\n]{0,90}){0,3}\n"
_NUMBER_OF_A_RECORD = rf"""["']?[ :=#\[(]{{0,8}}\d(?={_MEASUREMENT_FOLLOWS}|{_FEW_WORDS_FOLLOW})"""


def _counter_triggers() -> list[str]:
    """Write patterns that find every counter with its number.

    Each costs a pass over the text. So words that begin alike share one, and `step` has none: `ep` finds it.
    """
    words = [word for word in COUNTER_OF_WORD if not word[1:].endswith(tuple(COUNTER_OF_WORD))]
    groups = grouped_by(lambda word: word[:2], words)
    return [f"(?:{'|'.join(group)}){_NUMBER_OF_A_RECORD}" for group in groups]


CUSTOM_TRIGGERS = Triggers(
    *_counter_triggers(),
    r"/ ?\d+(?:[\])]| *\|)",  # A fraction, as in `[12/500]`.
    r"%\|[^|\n]*\| *\d+/\d+ \[[^,\n]{0,40},[^,\n]{0,40}, [^ =\n]{1,200}=",  # Values in a progress bar.
    *(pattern.lower() for pattern in CONSOLE_HEADINGS),
)
"""Only a line that has one of these, in lower case, can begin a record."""


@dataclass(frozen=True)
class _Place:
    """Where in the run a record belongs."""

    counter: str
    step: int
    limit: int | None = None
    is_evaluation: bool = False


@dataclass
class _OpenBlock:
    block: Block
    place: _Place
    is_declared: bool = False
    """Whether it is under a known trainer's heading."""
    first_name: str | None = None


class CustomLines:
    def __init__(self) -> None:
        self.shapes = Shapes()
        self._epoch: Marker | None = None
        """The latest header that gave an epoch."""
        self._epoch_steps: dict[tuple[str, str], EpochSteps] = {}
        """By the counter of the steps, and that of the loop around them."""
        self._banner: _Place | None = None
        """The latest header with a total, which a model's "Step 1:" does not have."""
        self._open: _OpenBlock | None = None

    @property
    def is_in_block(self) -> bool:
        """Whether it needs to see the very next line."""
        return self._open is not None

    def take(self, raw_line: RawLine) -> int | None:
        """Take a line, and return its step if it is part of a trusted record."""
        line = without_prefixes(raw_line.text.replace("\xa0", " "), raw_line.opening)
        for heading, name_prefix in _HEADINGS.items():
            if heading.search(line.text):
                self._open_under_heading(line, name_prefix)
                return None
        if self._open and _INDENTED_VALUE.fullmatch(line.text):  # Here `  step: 41.0` is a timing.
            return self._take_block_line(self._open, line)
        marked = parse_marked_line(line.text)
        if marked:
            return self._take_marked_line(marked, line.speaker)
        if self._open:
            return self._take_block_line(self._open, line)
        return None

    def is_whole(self, text: str) -> bool:
        """Tell whether a last line that has no line end is complete, going by how the others end."""
        marked = parse_marked_line(without_prefixes(text).text)
        if marked is None:
            return self.is_in_block and bool(_ENDS_IN_VALUE.search(text))
        return bool(marked.row) and self.shapes.is_a_last_name(next(reversed(marked.row)))

    def _open_under_heading(self, line: Line, name_prefix: str) -> None:
        """Open a block under a known trainer's heading, which comes a while after the header of its step."""
        place = self._banner
        if place is None and is_evaluation(name_prefix):
            place = _Place(STEP_COUNTERS[0], 0)  # Only an evaluation comes before the first step.
        self._open = None
        if place:
            self._open = _OpenBlock(Block(line.speaker, name_prefix), place, is_declared=True)

    def _take_marked_line(self, line: MarkedLine, speaker: str) -> int | None:
        if self._open and (line.marker.total or self._open.block.speaker == speaker):
            self._open = None
        place = self._place(line)
        if line.row:
            return self._record(line.row, place, first_name=next(iter(line.row)))

        if line.marker.counter == EPOCH:
            self._epoch = line.marker
        elif line.marker.total:
            self._banner = place
        if self._open is None:
            self._open = _OpenBlock(Block(speaker), place)
        return None

    def _take_block_line(self, opened: _OpenBlock, line: Line) -> int | None:
        row = opened.block.take(line)
        if not opened.block.is_open:
            self._open = None
        if not row:
            return None
        if opened.first_name is None:
            opened.first_name = next(iter(row))
        return self._record(row, opened.place, opened.first_name, is_declared=opened.is_declared)

    def _record(self, row: Row, place: _Place, first_name: str, *, is_declared: bool = False) -> int | None:
        """Add a row to its shape, and return its step if that shape is trusted."""
        shape = self.shapes.get(ShapeKey(place.counter, first_name, place.is_evaluation))
        shape.is_declared |= is_declared or not _TRAINERS_METRICS.isdisjoint(row)
        if place.is_evaluation:
            row = as_evaluation(row)
        shape.add(row, place.step, place.limit)
        return place.step if shape.is_trusted else None

    def _place(self, line: MarkedLine) -> _Place:
        """Work out a line's step and limit, which may be counted within an epoch."""
        marker = line.marker
        outer = line.outer
        if outer is None and marker.counter != EPOCH:
            outer = self._epoch
        step = int(marker.number)
        limit = marker.total
        if outer and not marker.is_overall:
            epoch_steps = self._epoch_steps.setdefault((marker.counter, outer.counter), EpochSteps())
            step = epoch_steps.total(step, outer.number if _is_training_step(line) else None)
            limit = _overall_limit(marker.total, outer.total, epoch_steps.starts_over)
        return _Place(marker.counter, min(step, MAX_STEP), limit, line.is_evaluation)


def _is_training_step(line: MarkedLine) -> bool:
    """Tell whether a line is surely the trainer's, so that it may show the start of an epoch."""
    if line.is_evaluation:
        return False
    if line.row:
        return any(map(names_training, line.row))
    return bool(line.marker.total)


def _overall_limit(total: int | None, epochs: int | None, starts_over: bool | None) -> int | None:
    """Work out the run's steps from a total that may be one epoch's. Only the second epoch shows if it is."""
    if starts_over is None:
        return total if epochs == 1 else None
    if not starts_over:
        return total
    if total and epochs:
        return total * epochs
    return None
