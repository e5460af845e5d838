"""Follows the user's saved state, so that a change in another pane shows here too."""

import os
from contextlib import suppress
from pathlib import Path

from grpotop.files import Stamp, cause
from grpotop.model.saved_state import SavedState
from grpotop.state_file import load_state, state_path


class StateSource:
    """A source whose result is the saved state. `Saver` sets `result` too, ahead of writing a change."""

    path = Path("state.json")

    def __init__(self) -> None:
        self.result = SavedState()
        self.trouble: str | None = None
        self._stamp: Stamp | None = None

    def poll(self) -> bool:
        """Read the file if it has changed. No more work is ever waiting."""
        stamp = None
        with suppress(OSError):
            stamp = Stamp.of(os.stat(state_path()))
        if stamp == self._stamp:
            return False
        self._stamp = stamp
        try:
            self.result = load_state()
            self.trouble = None
        except (OSError, ValueError) as error:
            self.trouble = (
                f"{state_path()} cannot be read, so your notes and pins are not shown: {cause(error)}"
            )
        return False
