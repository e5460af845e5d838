"""Follows a compressed log, by reading an unpacked copy of it."""

from pathlib import Path
from typing import BinaryIO

from grpotop.files import Stamp, stamp_of
from grpotop.follow.copies import PrivateCopy, unpack
from grpotop.follow.tail import Tail
from grpotop.formats.base import Reader
from grpotop.interpret.log_builder import with_problem
from grpotop.model.log import Log


class PackedTail:
    """A `Follower` that reads its file once. If the file changes at all, a new follower begins."""

    def __init__(self, reader: Reader, path: Path, stamp: Stamp) -> None:
        self.logs: tuple[Log, ...] = ()
        self.offset = 0
        self.loaded = 0.0
        self.is_whole = False
        self._stamp = stamp
        copy = unpack(path)
        with copy.open() as file:
            tail = Tail(reader, file, stamp_of(file), live=False)
        self._unfinished: tuple[PrivateCopy, Tail] | None = (copy, tail)
        """The copy and its tail, until the copy has been read. Dropping it frees its disk space."""

    def continues(self, file: BinaryIO, stamp: Stamp) -> bool:
        return stamp == self._stamp

    def advance(self, file: BinaryIO) -> bool:
        if not self._unfinished:
            return False
        copy, tail = self._unfinished
        with copy.open() as unpacked:
            tail.advance(unpacked)
        self.logs = tail.logs
        if copy.problem:
            self.logs = tuple(with_problem(log, copy.problem) for log in self.logs)
        self.offset = tail.offset
        self.loaded = tail.loaded
        self.is_whole = tail.is_whole
        if self.loaded >= 1:
            self._unfinished = None
        return self._unfinished is not None
