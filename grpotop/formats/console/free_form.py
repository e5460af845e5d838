"""Finds records in a console whose trainer prints none of the lines that `lines` knows."""

import re
from dataclasses import dataclass

from grpotop.formats.console.blocks import Block
from grpotop.formats.console.markers import EPOCH, MarkedLine, Marker, marked_line
from grpotop.formats.console.prefixes import Line, without_logger_header, without_prefixes
from grpotop.formats.console.shapes import ShapeKey, Shapes
from grpotop.formats.console.triggers import Triggers
from grpotop.interpret.epochs import EpochSteps
from grpotop.interpret.vocabulary import as_evaluation, is_evaluation, names_training
from grpotop.limits import MAX_STEP
from grpotop.parsing import Row
from grpotop.trainers import TRAINERS
from grpotop.trainers.recognition import LONE_MARKERS

_HEADINGS = {
    re.compile(f"{pattern}$"): prefix for one in TRAINERS for pattern, prefix in one.console.headings.items()
}
_MARKERS = frozenset(LONE_MARKERS)
_ENDS_IN_VALUE = re.compile(r"(?:: \d+\.\d+|\}|│)$")
_INDENTED_VALUE = re.compile(r" +\S+: \S+")  # In a block, `  step: 41.0` is a timing.
# After the number comes a measurement, or else only what a header may have.
_NUMBERED = (
    r"""["']?[ :=#\[(]{0,8}\d(?=[^\n]{0,300}?(?:\d\.\d|reward|loss|score|acc)"""
    r"|[^a-z\n]{0,90}(?:[a-z]{1,10}\b[^a-z\n]{0,90}){0,3}\n)"
)
_COUNTERS = ("ep(?:och|isode)?", "it(?:er(?:ation)?|r)?", "update", "batch", "round", "rollout")
TRIGGERS = Triggers(
    *(counter + _NUMBERED for counter in _COUNTERS),
    r"/ ?\d+(?:[\])]| *\|)",
    r"%\|[^|\n]*\| *\d+/\d+ \[[^,\n]*,[^,\n]*, [^ =\n]+=",  # The values in a progress bar.
    *(heading.pattern.removesuffix("$").lower() for heading in _HEADINGS),
)
"""For a console in lower case. Only lines with one of these can begin a record."""


@dataclass(frozen=True)
class _Place:
    counter: str
    step: int
    limit: int | None = None
    is_evaluation: bool = False


@dataclass
class _OpenBlock:
    block: Block
    place: _Place
    is_declared: bool = False
    first_name: str | None = None


class FreeForm:
    def __init__(self) -> None:
        self.shapes = Shapes()
        self._epoch: Marker | None = None
        self._epoch_steps: dict[tuple[str, str], EpochSteps] = {}
        self._banner: _Place | None = None
        """The latest header with a total, which a model's "Step 1:" does not have."""
        self._open: _OpenBlock | None = None

    @property
    def is_open(self) -> bool:
        """Whether it needs to see the very next line."""
        return self._open is not None

    def take(self, raw_line: str) -> int | None:
        """The step, if the line is part of a trusted record."""
        line = without_prefixes(raw_line.replace("\xa0", " "))
        prefix = next((prefix for heading, prefix in _HEADINGS.items() if heading.search(line.text)), None)
        if prefix is not None:
            # Only an evaluation comes before the first step. Anything else has lost its header.
            place = self._banner or (_Place("step", 0) if is_evaluation(prefix) else None)
            self._open = _OpenBlock(Block(line.speaker, prefix), place, is_declared=True) if place else None
            return None
        marked = None if self._open and _INDENTED_VALUE.fullmatch(line.text) else marked_line(line.text)
        if not marked:
            return self._continue(self._open, line) if self._open else None
        if self._open and (marked.marker.total or self._open.block.speaker == line.speaker):
            self._open = None
        if marked.row:
            return self._record(marked.row, self._place(marked), next(iter(marked.row)))
        place = self._place(marked)
        if marked.marker.counter == EPOCH:
            self._epoch = marked.marker
        elif marked.marker.total:
            self._banner = place
        self._open = self._open or _OpenBlock(Block(line.speaker), place)
        return None

    def is_whole(self, raw_line: str) -> bool:
        """For a last line with no line end, going by how the others end."""
        marked = marked_line(without_prefixes(raw_line).text)
        if self._open and not marked:
            return bool(_ENDS_IN_VALUE.search(raw_line))
        return bool(marked and marked.row and self.shapes.ends_with(next(reversed(marked.row))))

    def _continue(self, opened: _OpenBlock, line: Line) -> int | None:
        if not opened.block.take(without_logger_header(line.text), line.speaker):
            self._open = None
        row, opened.block.row = opened.block.row, {}
        if not row:
            return None
        opened.first_name = opened.first_name or next(iter(row))
        return self._record(row, opened.place, opened.first_name, is_declared=opened.is_declared)

    def _record(self, row: Row, place: _Place, first_name: str, *, is_declared: bool = False) -> int | None:
        key = ShapeKey(place.counter, first_name, place.is_evaluation)
        is_declared = is_declared or not _MARKERS.isdisjoint(row)
        row = as_evaluation(row) if place.is_evaluation else row
        return (
            place.step
            if self.shapes.take(key, row, place.step, place.limit, is_declared=is_declared)
            else None
        )

    def _place(self, line: MarkedLine) -> _Place:
        """A total may be that of one epoch. Only the start of the second shows whether it is."""
        marker = line.marker
        outer = line.outer or (self._epoch if marker.counter != EPOCH else None)
        step, limit = int(marker.number), marker.total
        if outer and not marker.is_overall:
            steps = self._epoch_steps.setdefault((marker.counter, outer.counter), EpochSteps())
            is_training = any(map(names_training, line.row)) or (not line.row and bool(limit))
            step = steps.total(step, outer.number if is_training and not line.is_evaluation else None)
            if steps.starts_over:
                limit = limit * outer.total if limit and outer.total else None
            elif steps.starts_over is None and outer.total != 1:
                limit = None
        return _Place(marker.counter, min(step, MAX_STEP), limit, line.is_evaluation)
