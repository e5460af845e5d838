"""Notices new entries in folders that nothing watches, such as a run that another host has begun."""

import os
import time
from collections import deque
from pathlib import Path

from grpotop.discovery.folders import Folder

# At one poll a second, it gets round 3,000 folders in 10 s. A slow mount is asked less.
_FOLDERS_A_POLL, _SECONDS_A_POLL = 300, 0.1


class FolderSweep:
    """One `stat` a folder, which is a small part of what a poll of it costs. Any thread may `add`."""

    def __init__(self) -> None:
        self.path = Path()
        self.result: tuple[Folder, ...] = ()
        """Those of the last poll that have changed."""
        self._folders: deque[Folder] = deque()

    def add(self, folder: Folder) -> None:
        self._folders.append(folder)

    def poll(self) -> bool:
        changed, deadline = [], time.monotonic() + _SECONDS_A_POLL
        for _ in range(min(len(self._folders), _FOLDERS_A_POLL)):
            folder = self._folders.popleft()
            if folder.is_forgotten:
                continue
            self._folders.append(folder)
            self.path = folder.path  # Should it hang.
            try:
                if not folder.is_listed_as(os.stat(folder.path)):
                    changed.append(folder)
            except OSError:
                pass
            if time.monotonic() > deadline:
                break
        if changed:
            self.result = tuple(changed)
        return False
