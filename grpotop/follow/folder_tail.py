"""Follows a log that is spread over the files of one folder."""

import os
import re
from collections import deque
from pathlib import Path
from typing import BinaryIO

from grpotop.errors import NotALogError
from grpotop.files import Stamp, open_regular, read_at
from grpotop.formats.base import FolderReader
from grpotop.limits import MAX_RECORD_BYTES
from grpotop.model.log import Log

_FILES_A_SLICE = 500
_PARTLY_LOADED = 0.5


class FolderTail:
    """A `Follower` for a folder."""

    offset = 0
    is_whole = True

    def __init__(self, reader: FolderReader, folder: Path) -> None:
        self._reader = reader
        self._folder = folder
        self._wanted = re.compile(reader.wanted_files)
        self._offsets: dict[str, int] = {}
        self._sizes: dict[str, int] = {}
        self._waiting: deque[str] = deque()
        self._has_shrunk = False
        self.logs: tuple[Log, ...] = ()
        self._queue_changed_files()

    @property
    def loaded(self) -> float:
        return _PARTLY_LOADED if self._waiting else 1.0

    def continues(self, file: BinaryIO, stamp: Stamp) -> bool:
        if not self._waiting:
            self._queue_changed_files()
        return not self._has_shrunk

    def advance(self, file: BinaryIO) -> bool:
        if not self._waiting:
            return False
        # Files that grow side by side are read together, so that their records can be put in order.
        files_to_read = len(self._waiting)
        if not self._reader.files_grow:
            files_to_read = min(files_to_read, _FILES_A_SLICE)
        for _ in range(files_to_read):
            self._read(self._waiting.popleft())
        self.logs = self._reader.logs()
        return bool(self._waiting)

    def _queue_changed_files(self) -> None:
        for name in sorted(filter(self._may_have_news, self._names())):
            try:
                size = os.stat(self._folder / name).st_size
            except FileNotFoundError:
                continue
            if size < self._offsets.get(name, 0):
                self._has_shrunk = True
            if size != self._sizes.get(name):
                self._sizes[name] = size
                self._waiting.append(name)

    def _names(self) -> list[str]:
        """List the folder's files, and those in the reader's subfolders, by their path inside it."""
        names = os.listdir(self._folder)
        for subfolder in self._reader.subfolders:
            for folder, _, files in os.walk(self._folder / subfolder):
                names += [os.path.relpath(os.path.join(folder, name), self._folder) for name in files]
        return names

    def _may_have_news(self, name: str) -> bool:
        # Even a file that does not grow may have been seen while it was being copied.
        was_read_whole = 0 < self._offsets.get(name, 0) == self._sizes.get(name)
        if was_read_whole and not self._reader.files_grow:
            return False
        return bool(self._wanted.fullmatch(name))

    def _read(self, name: str) -> None:
        offset = self._offsets.get(name, 0)
        unread_bytes = max(0, self._sizes[name] - offset)
        try:
            with open_regular(self._folder / name) as file:
                data = read_at(file, offset, min(unread_bytes, MAX_RECORD_BYTES))
        except (FileNotFoundError, NotALogError):
            return
        used = self._reader.feed(name, data)
        self._offsets[name] = offset + used
        if used and len(data) == MAX_RECORD_BYTES:
            self._waiting.append(name)
