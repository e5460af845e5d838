"""Detects new entries in folders that produce no file events, such as a run started on another host."""

import os
import time
from collections import deque
from pathlib import Path

from grpotop.discovery.folders import Folder

# The values of the thresholds below are our own choice.

# At one poll a second, 3,000 folders are covered in 10 s. The time limit reduces the load on a slow mount.
_FOLDERS_PER_POLL = 300
_MAX_SECONDS_PER_POLL = 0.1


class FolderSweep:
    """Checks all folders in rotation with one `stat` each, which is far cheaper than polling each one.

    The monitor's thread may call `add` during a poll, since a deque's appends and pops are thread-safe.
    """

    def __init__(self) -> None:
        self.path = Path()
        """The folder that is being looked at, so that a hang can be reported with its name."""
        self.result: tuple[Folder, ...] = ()
        """The changed folders from the most recent poll that found any."""
        self._folders: deque[Folder] = deque()

    def add(self, folder: Folder) -> None:
        self._folders.append(folder)

    def poll(self) -> bool:
        """Check the next batch of folders, and put the changed ones in `result`. No work is left pending."""
        deadline = time.monotonic() + _MAX_SECONDS_PER_POLL
        changed = []
        for _ in range(min(len(self._folders), _FOLDERS_PER_POLL)):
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
    except OSError:  # A deleted folder is detected when its parent is listed.
        return False
