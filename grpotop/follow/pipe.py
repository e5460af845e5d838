"""Copies a pipe, such as standard input, so that it can be read like a growing file."""

import os
from pathlib import Path

from grpotop.files import cause
from grpotop.follow.copies import copy_standing_for
from grpotop.model.reading import UNKNOWN_TIME

_PIECE_BYTES = 1 << 20


class PipeCopier:
    def __init__(self, path: Path, descriptor: int) -> None:
        self.is_open = True
        """Whether more may still arrive."""
        self._copy = copy_standing_for(path)
        self._descriptor = os.dup(descriptor)  # The app gives standard input's descriptor to the terminal.

    def copy_to_the_end(self) -> None:
        """Copy until the writer closes the pipe. After an error the pipe is still drained, for its sake."""
        with open(self._descriptor, "rb", buffering=0) as pipe:
            while piece := pipe.read(_PIECE_BYTES):
                try:
                    self._copy.append(piece)
                except OSError as error:
                    self._copy.problem = f"the rest could not be kept in the temporary folder: {cause(error)}"
        # A log may be piped in long after it was written, and must not look live for that.
        self._copy.set_modified_at(UNKNOWN_TIME)
        self.is_open = False
