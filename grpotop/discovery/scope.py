"""Where to look for runs, and what each path that the user gave turns out to be."""

import os
import re
import stat
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

from msgspec import Struct

from grpotop.errors import UsageError
from grpotop.files import STANDARD_INPUT, cause

# A shell's `<(command)` is given as a path of the second kind.
_DESCRIPTOR_PATH = re.compile(r"/dev/stdin|/(?:dev|proc/self)/fd/(?P<number>\d{1,6})")


class Root(Struct, frozen=True):
    """A file or folder at which the search begins."""

    path: Path
    is_folder: bool
    descriptor: int | None = None
    """For a pipe that grpotop was started with, its file descriptor."""

    @classmethod
    def resolve(cls, name: str) -> "Root":
        """Find the real path of `name`, and whether it is a folder. This hangs if its mount does."""
        if name == STANDARD_INPUT:
            name = "/dev/stdin"
        try:
            descriptor = _descriptor_named(name)
            if descriptor is not None and not os.path.isfile(os.path.realpath(name)):
                return cls._of_pipe(name, descriptor)
            is_folder = stat.S_ISDIR(os.stat(name).st_mode)
        except (OSError, ValueError) as error:  # A name with a null byte is a `ValueError`.
            raise UsageError(f"{name}: {cause(error)}") from None
        return cls(Path(os.path.realpath(name)), is_folder)

    @classmethod
    def _of_pipe(cls, name: str, descriptor: int) -> "Root":
        os.fstat(descriptor)  # This raises if the descriptor is not open.
        if os.isatty(descriptor):
            raise UsageError(f"{name} is a terminal. Pipe a log in, as in: kubectl logs -f JOB | grpotop -")
        return cls(Path(name), is_folder=False, descriptor=descriptor)

    @classmethod
    def assume_folder(cls, name: str) -> "Root":
        """Treat a path that cannot be resolved as a folder. The search will report what is wrong with it."""
        return cls(Path(os.path.abspath(name)), is_folder=True)


class Scope(Struct, frozen=True, dict=True):
    """The folders and files that are searched."""

    folders: tuple[Path, ...] = ()
    files: tuple[Path, ...] = ()
    includes_jobs: bool = False
    """Whether the user's jobs add their runs, wherever those are."""
    pipes: tuple[tuple[Path, int], ...] = ()
    """Those of the files that are pipes, each with its file descriptor."""

    @classmethod
    def of(cls, roots: Iterable[Root], *, includes_jobs: bool) -> "Scope":
        distinct_roots = dict.fromkeys(roots)
        folders = tuple(root.path for root in distinct_roots if root.is_folder)
        files = tuple(root.path for root in distinct_roots if not root.is_folder)
        pipes = tuple((root.path, root.descriptor) for root in distinct_roots if root.descriptor is not None)
        return cls(folders, files, includes_jobs, pipes)

    def has(self, path: Path) -> bool:
        """Tell whether `path` is one of the roots, or lies under one."""
        return not self._roots.isdisjoint((path, *path.parents))

    @cached_property
    def _roots(self) -> frozenset[Path]:
        return frozenset((*self.folders, *self.files))


def _descriptor_named(name: str) -> int | None:
    """Return the file descriptor that a path such as `/dev/stdin` stands for."""
    match = _DESCRIPTOR_PATH.fullmatch(name)
    if match is None:
        return None
    return int(match["number"] or 0)


def current_folder() -> Path:
    try:
        return Path.cwd()
    except OSError as error:
        raise UsageError(f"the current folder: {cause(error)}") from None
