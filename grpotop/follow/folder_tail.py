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

_FILES_PER_SLICE = 500  # Limits one poll of a folder that has thousands of small files.
_PARTLY_LOADED = 0.5  # Reported while any file is waiting to be read.


class FolderTail:
    """A `Follower` for a folder."""

    offset = 0
    is_whole = True

    def __init__(self, reader: FolderReader, folder: Path) -> None:
        self._reader = reader
        self._folder = folder
        self._wanted_names = re.compile(reader.wanted_files)
        self._offsets: dict[str, int] = {}
        self._sizes: dict[str, int] = {}
        self._files_to_read: deque[str] = deque()
        self._has_shrunk = False
        self.logs: tuple[Log, ...] = ()
        self._queue_changed_files()

    @property
    def loaded(self) -> float:
        return _PARTLY_LOADED if self._files_to_read else 1.0

    def continues(self, file: BinaryIO, stamp: Stamp) -> bool:
        if not self._files_to_read:
            self._queue_changed_files()
        return not self._has_shrunk

    def advance(self, file: BinaryIO) -> bool:
        if not self._files_to_read:
            return False
        # Files that grow side by side are read together, so that their records can be put in order.
        file_count = len(self._files_to_read)
        if not self._reader.files_grow:
            file_count = min(file_count, _FILES_PER_SLICE)
        for _ in range(file_count):
            self._feed_new_bytes(self._files_to_read.popleft())
        self.logs = self._reader.logs()
        return bool(self._files_to_read)

    def _queue_changed_files(self) -> None:
        """Queue each file whose size has changed. Set `_has_shrunk` if one has lost bytes that were read."""
        for name in sorted(filter(self._may_have_unread_data, self._names())):
            try:
                size = os.stat(self._folder / name).st_size
            except FileNotFoundError:
                continue
            if size < self._offsets.get(name, 0):
                self._has_shrunk = True
            if size != self._sizes.get(name):
                self._sizes[name] = size
                self._files_to_read.append(name)

    def _names(self) -> list[str]:
        """List the folder's files, and those in the reader's subfolders, by their path inside it."""
        names = os.listdir(self._folder)
        for subfolder in self._reader.subfolders:
            for folder, _, files in os.walk(self._folder / subfolder):
                names += [os.path.relpath(os.path.join(folder, name), self._folder) for name in files]
        return names

    def _may_have_unread_data(self, name: str) -> bool:
        """Tell whether the reader wants a file, and may not have seen all of it."""
        # A file of a format that never grows may still have been seen half copied. So it is skipped only once
        # the reader has consumed all of its bytes.
        bytes_read = self._offsets.get(name, 0)
        was_fully_read = bytes_read > 0 and bytes_read == self._sizes.get(name)
        if was_fully_read and not self._reader.files_grow:
            return False
        return bool(self._wanted_names.fullmatch(name))

    def _feed_new_bytes(self, name: str) -> None:
        """Give the reader a file's unread bytes, and queue the file again if one read did not cover them."""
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
            self._files_to_read.append(name)
