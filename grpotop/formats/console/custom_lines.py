"""Finds the metrics in a console whose script prints them in a format of its own.

A record is a line with a step marker and values, a header with a block of values under it, or a JSON
object with a step. A line with a mean reward and no marker is a record too, and such lines are counted.
"""

import re

from msgspec import Struct

from grpotop.collecting import grouped_by
from grpotop.formats.console.custom_blocks import Block
from grpotop.formats.console.custom_json import IndentedObject, parse_json_row
from grpotop.formats.console.custom_markers import (
    LINE_COUNTER,
    MarkedLine,
    StepMarker,
    parse_marked_line,
    parse_unmarked_line,
)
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
_KNOWN_TRAINER_METRICS = frozenset(LONE_MARKERS)
_ENDS_IN_VALUE = re.compile(r"(?:: \d+\.\d+|\}|│)$")
_INDENTED_VALUE = re.compile(r" +\S+: \S+")

_MEASUREMENT_FOLLOWS = rf"[^\n]{{0,300}}?(?:\d\.\d|{'|'.join(COMMONEST_TRAINING_WORDS)})"
_FEW_WORDS_FOLLOW = r"[^a-z\n]{0,90}(?:[a-z]{1,10}\b[^a-z\n]{0,90}){0,3}\n"
_NUMBER_OF_A_RECORD = rf"""["']?[ :=#\[(]{{0,8}}\d(?={_MEASUREMENT_FOLLOWS}|{_FEW_WORDS_FOLLOW})"""


def _counter_triggers() -> list[str]:
    """Build the patterns that find a counter word followed by its number, as in `iter 12`.

    Each pattern costs one pass over the text, so words with the same first two letters share a pattern. A
    word that ends in another counter word needs none: the pattern for `ep` also finds `step`.
    """
    words = [word for word in COUNTER_OF_WORD if not word[1:].endswith(tuple(COUNTER_OF_WORD))]
    groups = grouped_by(lambda word: word[:2], words)
    return [f"(?:{'|'.join(group)}){_NUMBER_OF_A_RECORD}" for group in groups]


CUSTOM_TRIGGERS = Triggers(
    *_counter_triggers(),
    r"/ ?\d+(?:[\])]| *\|)",  # A fraction, as in `[12/500]`.
    r"%\|[^|\n]*\| *\d+/\d+ \[[^,\n]{0,40},[^,\n]{0,40}, [^ =\n]{1,200}=",  # Values in a progress bar.
    r"reward[\w/]{0,30}(?: \w{1,8})?[\"']? ?[:=] ?-?\d",  # A reward on a line that may have no marker.
    *(pattern.lower() for pattern in CONSOLE_HEADINGS),
)
"""Only a line that has one of these, in lower case, can begin a record, unless that is indented JSON."""


class _RecordStep(Struct, frozen=True):
    """The step that a record belongs to, with the name of its counter and the run's step limit."""

    counter: str
    step: int
    limit: int | None = None
    is_evaluation: bool = False


class _OpenBlock(Struct):
    block: Block
    record_step: _RecordStep
    is_known_format: bool = False
    """Whether it is under a known trainer's heading."""
    first_name: str | None = None


class CustomLines:
    def __init__(self) -> None:
        self.shapes = Shapes()
        self._last_epoch_header: StepMarker | None = None
        """The latest header that gave an epoch."""
        self._epoch_steps: dict[tuple[str, str], EpochSteps] = {}
        """Keyed by the names of the step counter and of the outer loop's counter."""
        self._last_header_with_total: _RecordStep | None = None
        """The latest header with a total, like `Step 3/500`. A "Step 1:" in a model's answer has no total."""
        self._open_block: _OpenBlock | None = None
        self._open_objects: dict[str, IndentedObject] = {}
        """Keyed by the process that is printing each."""

    @property
    def is_in_block(self) -> bool:
        """Whether a record is open, so that the next line must be read even if it matches no trigger."""
        return self._open_block is not None or bool(self._open_objects)

    def read_line(self, raw_line: RawLine) -> int | None:
        """Read a line. Return its step if it added values to a trusted shape, and otherwise None."""
        line = without_prefixes(raw_line.text.replace("\xa0", " "), raw_line.opening)
        if self._open_objects:
            self._abandon_stale_objects()
        if open_object := self._open_objects.get(line.speaker):
            if open_object.is_continued_by(line.text):
                open_object.add(line)
                return self._read_object(open_object) if open_object.is_closed else None
            self._read_object(open_object)
        if line.text.endswith("{"):
            self._open_objects[line.speaker] = IndentedObject(line)
        return self._read_single_line(line)

    def is_complete_line(self, text: str) -> bool:
        """Tell whether a last line with no line end is complete, by how earlier records ended."""
        marked = parse_marked_line(without_prefixes(text).text)
        if marked is None:
            return self.is_in_block and bool(_ENDS_IN_VALUE.search(text))
        return bool(marked.row) and self.shapes.any_ends_with(next(reversed(marked.row)))

    def _abandon_stale_objects(self) -> None:
        """Count a line against every open object, and forget those that have gone on for too long."""
        for speaker, open_object in list(self._open_objects.items()):
            open_object.lines_left -= 1
            if not open_object.lines_left:
                del self._open_objects[speaker]

    def _read_object(self, json_object: IndentedObject) -> int | None:
        """Record an object at its own step. If it has none, its lines may be a block under a header."""
        speaker = json_object.opening.speaker
        del self._open_objects[speaker]
        marked = parse_json_row(json_object.text)
        # A header says more about the step than the object's own epoch does.
        if marked and not (marked.marker.counter == EPOCH and self._open_block):
            return self._read_marked_line(marked, speaker)
        last_step = None
        for line in json_object.lines:
            is_inner_brace = line.text.strip() == "},"  # It would end the block too early.
            step = None if is_inner_brace else self._read_line_without_marker(line)
            if step is not None:
                last_step = step
        return last_step

    def _read_single_line(self, line: Line) -> int | None:
        for heading, name_prefix in _HEADINGS.items():
            if heading.search(line.text):
                self._open_block_under_heading(line, name_prefix)
                return None
        # Inside a block, an indented `step: 41.0` is a timing and not a step marker.
        if self._open_block and _INDENTED_VALUE.fullmatch(line.text):
            return self._read_block_line(self._open_block, line)
        marked = parse_marked_line(line.text)
        if marked is None or marked.marker.counter == EPOCH:
            marked = parse_json_row(line.text) or marked
        if marked:
            return self._read_marked_line(marked, line.speaker)
        return self._read_line_without_marker(line)

    def _read_line_without_marker(self, line: Line) -> int | None:
        """Add a line to the open block, or else record it if it has a mean reward."""
        if self._open_block:
            step = self._read_block_line(self._open_block, line)
            if self._open_block or step is not None:
                return step
        return self._read_unmarked_line(line)

    def _open_block_under_heading(self, line: Line, name_prefix: str) -> None:
        """Open a block under a known trainer's heading, at the step of the last header that had a total."""
        record_step = self._last_header_with_total
        if record_step is None and is_evaluation(name_prefix):
            record_step = _RecordStep(STEP_COUNTERS[0], 0)  # Only an evaluation comes before the first step.
        self._open_block = None
        if record_step:
            self._open_block = _OpenBlock(Block(line.speaker, name_prefix), record_step, is_known_format=True)

    def _read_marked_line(self, line: MarkedLine, speaker: str) -> int | None:
        """Record the values on a line with a step marker. If it has none, open a block under it."""
        # A marker ends the open block if it has a total, or if it comes from the block's own process.
        if self._open_block and (line.marker.total or self._open_block.block.speaker == speaker):
            self._open_block = None
        record_step = self._record_step_of(line)
        if line.row:
            return self._add_to_shape(line.row, record_step, first_name=next(iter(line.row)))

        if line.marker.counter == EPOCH:
            self._last_epoch_header = line.marker
        elif line.marker.total:
            self._last_header_with_total = record_step
        if self._open_block is None:
            self._open_block = _OpenBlock(Block(speaker), record_step)
        return None

    def _read_unmarked_line(self, line: Line) -> int | None:
        """Record a line that has a reward but no step, unless lines with steps give the reward already."""
        row = {} if self.shapes.has_reward_with_steps() else parse_unmarked_line(line.text)
        if not row:
            return None
        shape = self.shapes.get(ShapeKey(LINE_COUNTER, next(iter(row)), is_evaluation=False))
        shape.add(row, shape.record_count + 1, limit=None)
        return shape.record_count if shape.is_trusted else None

    def _read_block_line(self, open_block: _OpenBlock, line: Line) -> int | None:
        row = open_block.block.read_line(line)
        if not open_block.block.is_open:
            self._open_block = None
        if not row:
            return None
        if open_block.first_name is None:
            open_block.first_name = next(iter(row))
        return self._add_to_shape(
            row, open_block.record_step, open_block.first_name, is_known_format=open_block.is_known_format
        )

    def _add_to_shape(
        self, row: Row, record_step: _RecordStep, first_name: str, *, is_known_format: bool = False
    ) -> int | None:
        """Add a row to its shape, and return its step if that shape is trusted."""
        shape = self.shapes.get(ShapeKey(record_step.counter, first_name, record_step.is_evaluation))
        shape.is_known_format |= is_known_format or not _KNOWN_TRAINER_METRICS.isdisjoint(row)
        if record_step.is_evaluation:
            row = as_evaluation(row)
        shape.add(row, record_step.step, record_step.limit)
        return record_step.step if shape.is_trusted else None

    def _record_step_of(self, line: MarkedLine) -> _RecordStep:
        """Work out a line's overall step and the step limit, for steps that may restart with each epoch."""
        marker = line.marker
        outer = line.outer_loop
        if outer is None and marker.counter != EPOCH:
            outer = self._last_epoch_header
        step = int(marker.number)
        limit = marker.total
        if outer and not marker.is_overall:
            epoch_steps = self._epoch_steps.setdefault((marker.counter, outer.counter), EpochSteps())
            step = epoch_steps.total(step, outer.number if _is_training_step(line) else None)
            limit = _overall_limit(marker.total, outer.total, epoch_steps.starts_over)
        return _RecordStep(marker.counter, min(step, MAX_STEP), limit, line.is_evaluation)


def _is_training_step(line: MarkedLine) -> bool:
    """Tell whether a line clearly reports a training step. Only such a line may start a new epoch."""
    if line.is_evaluation:
        return False
    if line.row:
        return any(map(names_training, line.row))
    return bool(line.marker.total)


def _overall_limit(total: int | None, epochs: int | None, starts_over: bool | None) -> int | None:
    """Return the run's total number of steps, or None if it is not known.

    The `total` in `Step 12/500` may be per epoch or for the whole run. `starts_over` says whether steps
    restart with each epoch, and is None until the second epoch shows that.
    """
    if starts_over is None:
        return total if epochs == 1 else None
    if not starts_over:
        return total
    if total and epochs:
        return total * epochs
    return None
