"""Finds where each step's lines are in one growing file of samples, without reading most of them."""

import os
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from itertools import count
from typing import BinaryIO

from grpotop.files import read_at
from grpotop.interpret.sample_steps import step_in
from grpotop.limits import MAX_DUMP_LINE_BYTES

# All are our own choice.
_LATE_STEPS = 2  # An asynchronous trainer may write a sample this many steps late.
_SHORTEST_LEAP_BYTES = 4096
_COMPARED_BYTES = 4096  # At each end of what was read, to notice that a file was written again.

_versions = count(1)


@dataclass(frozen=True)
class StepRange:
    """A stretch of a file whose lines all have one step."""

    step: int
    start: int
    end: int


class StepRanges:
    """Keeps the ranges of one file up to date as it grows."""

    def __init__(self) -> None:
        self.version = 0
        """Changes when the file has been written again."""
        self._step_key = ""
        self._ranges: list[StepRange] = []
        self._offset = 0
        self._ends = b""

    def update(self, file: BinaryIO, step_key: str) -> Sequence[StepRange]:
        """Take in what was appended, and return all the ranges in the order of the file."""
        if step_key != self._step_key or self._ends != _ends(file, self._offset):
            self._start_over(step_key)
        while line := _whole_line_at(file, self._offset):
            start = self._offset
            self._offset += len(line)
            step = step_in(line, step_key)
            if step is not None:
                self._offset = self._end_of_step(file, step, self._offset)
                self._add(StepRange(step, start, self._offset))
        self._ends = _ends(file, self._offset)
        return self._ranges

    def _start_over(self, step_key: str) -> None:
        self.version = next(_versions)
        self._step_key = step_key
        self._ranges = []
        self._offset = 0

    def _add(self, new: StepRange) -> None:
        if self._ranges:
            last = self._ranges[-1]
            if last.step == new.step and last.end == new.start:
                self._ranges[-1] = replace(last, end=new.end)
                return
        self._ranges.append(new)

    def _end_of_step(self, file: BinaryIO, step: int, known_end: int) -> int:
        """Find where a step's lines end, given the end of one of them.

        It leaps ahead twice as far each time while the step stays the same, and then half as far each time.
        """
        size = os.fstat(file.fileno()).st_size
        leap = _SHORTEST_LEAP_BYTES
        has_overshot = False
        while leap >= _SHORTEST_LEAP_BYTES:
            file.seek(min(size, known_end + leap))
            file.readline(MAX_DUMP_LINE_BYTES)  # This is the rest of the line in which the leap landed.
            if step_in(_whole_line_at(file, file.tell()), self._step_key) == step:
                known_end = file.tell()
            else:
                has_overshot = True
            leap = leap // 2 if has_overshot else leap * 2

        while True:
            line = _whole_line_at(file, known_end)
            if step_in(line, self._step_key) != step:
                return known_end
            known_end += len(line)


def without_replaced(ranges: Sequence[StepRange], restart_steps: Collection[int]) -> list[StepRange]:
    """Leave out the ranges that a later launch replaced, where all launches appended to one file.

    A launch begins where the file goes back to one of the run's `restart_steps`. It also begins where the
    file goes further back than a late sample would, since the run's log may have been overwritten.
    """
    restarts_to_come = set(restart_steps)
    kept: list[StepRange] = []
    for new in ranges:
        steps_back = kept[-1].step - new.step if kept else 0
        is_known_restart = steps_back > 0 and new.step in restarts_to_come
        if is_known_restart or steps_back > _LATE_STEPS:
            restarts_to_come.discard(new.step)
            kept = [earlier for earlier in kept if earlier.step < new.step]
        kept.append(new)
    return kept


def _whole_line_at(file: BinaryIO, offset: int) -> bytes:
    """Read the line at an offset. Return nothing if its writer has not finished it."""
    file.seek(offset)
    line = file.readline(MAX_DUMP_LINE_BYTES)
    return line if line.endswith((b"\n", b"}")) else b""


def _ends(file: BinaryIO, size: int) -> bytes:
    """Read both ends of the first `size` bytes of a file."""
    length = min(size, _COMPARED_BYTES)
    return read_at(file, 0, length) + read_at(file, size - length, length)
