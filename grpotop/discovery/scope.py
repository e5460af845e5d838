"""Where to look for runs."""

import os
import stat
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from grpotop.errors import UsageError
from grpotop.files import cause


@dataclass(frozen=True)
class Scope:
    folders: tuple[Path, ...] = ()
    files: tuple[Path, ...] = ()
    includes_jobs: bool = False
    """Whether the user's jobs add their runs, wherever those are."""

    def has(self, path: Path) -> bool:
        return not self._places.isdisjoint((path, *path.parents))

    @cached_property
    def _places(self) -> frozenset[Path]:
        return frozenset((*self.folders, *self.files))


def current_folder() -> Path:
    try:
        return Path.cwd()
    except OSError as error:
        raise UsageError(f"the current folder: {cause(error)}") from None


def resolved(path: str) -> tuple[Path, bool]:
    """Its real path, and whether it is a folder."""
    try:
        is_folder = stat.S_ISDIR(os.stat(path).st_mode)
    except OSError as error:
        raise UsageError(f"{path}: {cause(error)}") from None
    return Path(os.path.realpath(path)), is_folder
