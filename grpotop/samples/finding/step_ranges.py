"""Where each step's lines are in one growing file of samples, found without reading most of them."""

import os
from itertools import count
from typing import BinaryIO, NamedTuple

from grpotop.files import read_at
from grpotop.formats.dumps import step_in
from grpotop.limits import MAX_DUMP_LINE_BYTES

_LATE_STEPS = 2  # Samples may come this late. Any further back is a relaunch.
_versions = count(1)


class StepRange(NamedTuple):
    step: int
    start: int
    end: int


class StepRanges:
    def __init__(self) -> None:
        self.version = 0
        """Changes when the file has been written again."""
        self._ranges: list[StepRange] = []
        self._offset = 0
        self._ends: tuple[bytes, bytes] | None = None

    def update(self, file: BinaryIO) -> list[StepRange]:
        if self._ends != _ends(file, self._offset):
            self.version, self._ranges, self._offset = next(_versions), [], 0
        size = os.fstat(file.fileno()).st_size
        while line := _line_at(file, self._offset):
            step, start = step_in(line), self._offset
            self._offset = (
                start + len(line) if step is None else _end_of_step(file, step, start + len(line), size)
            )
            if step is not None:
                self._add(StepRange(step, start, self._offset))
        self._ends = _ends(file, self._offset)
        return self._ranges

    def _add(self, new: StepRange) -> None:
        last = self._ranges[-1] if self._ranges else None
        if last and (last.step, last.end) == (new.step, new.start):
            self._ranges[-1] = last._replace(end=new.end)
            return
        if last and new.step < last.step - _LATE_STEPS:
            self._ranges = [one for one in self._ranges if one.step < new.step]
        self._ranges.append(new)


def _line_at(file: BinaryIO, offset: int) -> bytes:
    """Empty if it is not whole yet."""
    file.seek(offset)
    line = file.readline(MAX_DUMP_LINE_BYTES)
    return line if line.endswith((b"\n", b"}")) else b""


def _end_of_step(file: BinaryIO, step: int, end: int, size: int) -> int:
    """Leaps ahead in ever longer strides while the step stays the same, and then in ever shorter ones."""
    stride, is_growing = 1 << 12, True
    while stride >= 1 << 12:
        file.seek(min(size, end + stride))
        file.readline(MAX_DUMP_LINE_BYTES)
        if step_in(_line_at(file, file.tell())) == step:
            end = file.tell()
        else:
            is_growing = False
        stride = stride * 2 if is_growing else stride // 2
    while step_in(line := _line_at(file, end)) == step:
        end += len(line)
    return end


def _ends(file: BinaryIO, size: int) -> tuple[bytes, bytes]:
    length = min(size, 4096)
    return read_at(file, 0, length), read_at(file, size - length, length)
