"""Follows a log that is spread over the files of one folder."""

import os
import re
from collections import deque
from pathlib import Path
from typing import BinaryIO

from grpotop.errors import NotALogError
from grpotop.follow.files import Stamp, open_regular, read_at
from grpotop.formats.base import FolderReader, Log
from grpotop.formats.limits import MAX_RECORD_BYTES

_FILES_A_SLICE = 500


class FolderTail:
    offset = 0
    whole = True

    def __init__(self, reader: FolderReader, folder: Path) -> None:
        self._reader, self._folder = reader, folder
        self._wanted = re.compile(reader.pattern)
        self._offsets: dict[str, int] = {}
        self._sizes: dict[str, int] = {}
        self._waiting: deque[str] = deque()
        self._has_shrunk = False
        self.logs: tuple[Log, ...] = ()
        self._list()

    @property
    def loaded(self) -> float:
        return 0.5 if self._waiting else 1.0

    def continues(self, file: BinaryIO, stamp: Stamp) -> bool:
        if not self._waiting:
            self._list()
        return not self._has_shrunk

    def advance(self, file: BinaryIO) -> bool:
        """Files that grow side by side are read together, so that their records can be put in order."""
        if self._waiting:
            for _ in range(len(self._waiting) if self._reader.files_grow else _FILES_A_SLICE):
                if self._waiting:
                    self._read(self._waiting.popleft())
            self.logs = self._reader.snapshot()
        return bool(self._waiting)

    def _list(self) -> None:
        names = os.listdir(self._folder)
        for subfolder in self._reader.subfolders:
            for folder, _, files in os.walk(self._folder / subfolder):
                names += [os.path.relpath(os.path.join(folder, name), self._folder) for name in files]
        if not self._reader.files_grow:  # Even such a file may have been seen while it was being copied.
            whole = {name for name, offset in self._offsets.items() if 0 < offset == self._sizes[name]}
            names = list(set(names) - whole)
        for name in sorted(filter(self._wanted.fullmatch, names)):
            try:
                size = os.stat(self._folder / name).st_size
            except FileNotFoundError:
                continue
            self._has_shrunk |= size < self._offsets.get(name, 0)
            if size != self._sizes.get(name):
                self._sizes[name] = size
                self._waiting.append(name)

    def _read(self, name: str) -> None:
        offset = self._offsets.get(name, 0)
        try:
            with open_regular(self._folder / name) as file:
                data = read_at(file, offset, min(max(0, self._sizes[name] - offset), MAX_RECORD_BYTES))
        except (FileNotFoundError, NotALogError):
            return
        used = self._reader.feed(name, data)
        self._offsets[name] = offset + used
        if used and len(data) == MAX_RECORD_BYTES:
            self._waiting.append(name)
