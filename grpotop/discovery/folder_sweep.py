"""Notices new entries in folders that nothing watches, such as a run that another host has begun."""

import os
import time
from collections import deque
from pathlib import Path

from grpotop.discovery.folders import Folder

# At one poll a second, it gets round 3,000 folders in 10 s. A slow mount is asked less. Both are our choice.
_FOLDERS_A_POLL = 300
_SECONDS_A_POLL = 0.1


class FolderSweep:
    """Goes round all folders with one `stat` each, which costs far less than submitting each for a poll.

    The monitor's thread may `add` during a poll, since a deque's two ends are safe to use from any thread.
    """

    def __init__(self) -> None:
        self.path = Path()
        """The folder that is being looked at, so that a hang can be reported with its name."""
        self.result: tuple[Folder, ...] = ()
        """The changed folders that were found last."""
        self._folders: deque[Folder] = deque()

    def add(self, folder: Folder) -> None:
        self._folders.append(folder)

    def poll(self) -> bool:
        deadline = time.monotonic() + _SECONDS_A_POLL
        changed = []
        for _ in range(min(len(self._folders), _FOLDERS_A_POLL)):
            folder = self._folders.popleft()
            if folder.is_forgotten:
                continue
            self._folders.append(folder)
            self.path = folder.path
            if _has_changed(folder):
                changed.append(folder)
            if time.monotonic() > deadline:
                break
        if changed:
            self.result = tuple(changed)
        return False


def _has_changed(folder: Folder) -> bool:
    try:
        return not folder.is_up_to_date(os.stat(folder.path))
    except OSError:  # If it has gone, its parent's listing shows that.
        return False
