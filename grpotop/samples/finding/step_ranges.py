"""Finds where each step's lines are in one growing file of samples, without reading most of them."""

import os
from collections.abc import Collection, Sequence
from itertools import count
from typing import BinaryIO

from msgspec import Struct
from msgspec.structs import replace

from grpotop.files import read_at
from grpotop.interpret.sample_steps import step_in
from grpotop.limits import MAX_DUMP_LINE_BYTES

# The values of the thresholds below are our own choice.

# An asynchronous trainer may write a sample this many steps late.
_LATE_STEPS = 2
# The search for the end of a step jumps at least this far. Shorter distances are read line by line.
_MIN_JUMP_BYTES = 4096
# This many bytes at each end of the indexed part are compared, to detect that the file was rewritten.
_COMPARED_BYTES = 4096

_versions = count(1)


class StepRange(Struct, frozen=True):
    """A byte range of a file whose lines all have the same step."""

    step: int
    start: int
    end: int


class StepRanges:
    """An index of the step ranges in one file, which is extended as the file grows."""

    def __init__(self) -> None:
        self.version = 0
        """Changes when the file has been written again."""
        self._step_key = ""
        self._ranges: list[StepRange] = []
        self._offset = 0
        self._fingerprint = b""

    def update(self, file: BinaryIO, step_key: str) -> Sequence[StepRange]:
        """Index the appended lines, or the whole file if it was rewritten.

        Return all ranges in file order.
        """
        if step_key != self._step_key or self._fingerprint != _head_and_tail(file, self._offset):
            self._reset(step_key)
        while line := _complete_line_at(file, self._offset):
            start = self._offset
            self._offset += len(line)
            step = step_in(line, step_key)
            if step is not None:
                self._offset = self._end_of_step(file, step, self._offset)
                self._add(StepRange(step, start, self._offset))
        self._fingerprint = _head_and_tail(file, self._offset)
        return self._ranges

    def _reset(self, step_key: str) -> None:
        self.version = next(_versions)
        self._step_key = step_key
        self._ranges = []
        self._offset = 0

    def _add(self, new: StepRange) -> None:
        """Append a range, or merge it into the last range if it continues the same step."""
        if self._ranges:
            last = self._ranges[-1]
            if last.step == new.step and last.end == new.start:
                self._ranges[-1] = replace(last, end=new.end)
                return
        self._ranges.append(new)

    def _end_of_step(self, file: BinaryIO, step: int, known_end: int) -> int:
        """Return the offset at which a step's lines end, given the offset at which one of them ends.

        This is an exponential search. The jump doubles while it lands in the same step, and halves after the
        first overshoot. The last stretch is read line by line.
        """
        size = os.fstat(file.fileno()).st_size
        jump = _MIN_JUMP_BYTES
        has_overshot = False
        while jump >= _MIN_JUMP_BYTES:
            file.seek(min(size, known_end + jump))
            file.readline(MAX_DUMP_LINE_BYTES)  # This is the rest of the line in which the jump landed.
            if step_in(_complete_line_at(file, file.tell()), self._step_key) == step:
                known_end = file.tell()
            else:
                has_overshot = True
            jump = jump // 2 if has_overshot else jump * 2

        while True:
            line = _complete_line_at(file, known_end)
            if step_in(line, self._step_key) != step:
                return known_end
            known_end += len(line)


def without_replaced(ranges: Sequence[StepRange], restart_steps: Collection[int]) -> list[StepRange]:
    """Drop the ranges that a later launch replaced, in a file to which all launches appended.

    For example, steps 1, 2, 3, 4, 5, 2, 3 leave step 1 and the last two ranges. A new launch is assumed where
    the step goes back to one of the run's `restart_steps`, or goes back by more than `_LATE_STEPS`. The
    second rule covers restarts that are unknown because the run's log was overwritten.
    """
    pending_restarts = set(restart_steps)
    kept: list[StepRange] = []
    for new in ranges:
        steps_back = kept[-1].step - new.step if kept else 0
        is_known_restart = steps_back > 0 and new.step in pending_restarts
        if is_known_restart or steps_back > _LATE_STEPS:
            pending_restarts.discard(new.step)
            kept = [earlier for earlier in kept if earlier.step < new.step]
        kept.append(new)
    return kept


def _complete_line_at(file: BinaryIO, offset: int) -> bytes:
    """Read the line at an offset, or return empty bytes if the line is still being written."""
    file.seek(offset)
    line = file.readline(MAX_DUMP_LINE_BYTES)
    return line if line.endswith((b"\n", b"}")) else b""


def _head_and_tail(file: BinaryIO, size: int) -> bytes:
    """Read both ends of the first `size` bytes of a file."""
    length = min(size, _COMPARED_BYTES)
    return read_at(file, 0, length) + read_at(file, size - length, length)
