"""One folder's entries, sorted into what may be a log, what is worth entering, and the rest."""

import os
import re
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from grpotop.discovery.numbered_dumps import numbered_dumps
from grpotop.files import cause
from grpotop.formats.dumps import NumberedDumps
from grpotop.formats.registry import has_usual_name, is_one_log, may_be_log
from grpotop.formats.trainer_state import CHECKPOINT_FOLDER, STATE_NAME
from grpotop.trainers.recognition import BULK_FOLDERS, HIDDEN_FOLDERS

_SKIPPED_FOLDERS = re.compile(
    r"\..*|__pycache__|site-packages|node_modules|(?:hf_|huggingface_|pip_|unsloth_compiled_)?cache"
    r"|media|(?:models|datasets)--.*|" + "|".join(BULK_FOLDERS)
)
_PROMISING_FOLDER = re.compile(
    r"out|run|log|checkpoint|ckpt|exp|result|save|train|grpo|wandb|board", re.IGNORECASE
)
_MARKS_OF_TOOLING = frozenset({"pyvenv.cfg", "conda-meta", "CACHEDIR.TAG"})
_MAX_ENTRIES = 50_000
_MAX_LIKELY_FILES = 2000
_MAX_OTHER_FILES = 100


def is_promising(folder: Path) -> bool:
    return bool(_PROMISING_FOLDER.search(folder.name) or _PROMISING_FOLDER.search(folder.parent.name))


@dataclass(frozen=True)
class FolderContents:
    likely_files: tuple[str, ...] = ()
    other_files: tuple[str, ...] = ()
    states: tuple[Path, ...] = ()
    """Where this folder's trainer states are, or will be once a save ends."""
    folders: tuple[Path, ...] = ()
    is_one_log: bool = False
    dumps: NumberedDumps | None = None
    trouble: str | None = None
    written_at: Mapping[str, float] = field(default_factory=dict, compare=False)
    """For each of those paths, as it was when the folder was listed."""
    changed_at: float = field(default=0.0, compare=False)
    """The later of its own time and its files'."""


class Folder:
    """`depth_left` and `not_before` are for the search, which hands them on to what is inside.

    The search also sets `is_forgotten`, once the folder has gone.
    """

    def __init__(self, path: Path, depth_left: int, not_before: float, *, is_root: bool) -> None:
        self.path, self.depth_left, self.is_root = path, depth_left, is_root
        self.not_before = not_before
        self.is_forgotten = False
        self.result = FolderContents()
        self._stamp: tuple[int, int] | None = None
        self._confirmed = False

    def is_listed_as(self, status: os.stat_result) -> bool:
        return self._confirmed and self._stamp == (status.st_ino, status.st_mtime_ns)

    def poll(self) -> bool:
        try:
            status = os.stat(self.path)
            stamp = status.st_ino, status.st_mtime_ns
            if self.is_listed_as(status):
                return False
            contents = self._list(status.st_mtime)
            # An entry made in the same clock tick as a listing leaves the stamp as it was.
            self._confirmed = stamp == self._stamp or abs(time.time() - status.st_mtime) > 3600
            self._stamp = stamp
        except OSError as error:
            self._stamp = None
            contents = FolderContents(trouble=None if isinstance(error, FileNotFoundError) else cause(error))
        if contents != self.result:
            self.result = contents
        return False

    def _list(self, changed_at: float) -> FolderContents:
        with os.scandir(self.path) as scan:
            entries = sorted(islice(scan, _MAX_ENTRIES), key=lambda entry: entry.name)
        if not self.is_root and any(entry.name in _MARKS_OF_TOOLING for entry in entries):
            return FolderContents()
        if is_one_log(self.path, [entry.name for entry in entries]):
            return FolderContents(is_one_log=True)
        dumps, dump_names = numbered_dumps(self.path, [entry.name for entry in entries])
        likely: list[os.DirEntry[str]] = []
        others: list[os.DirEntry[str]] = []
        states, folders, written_at = [], [], {}
        for entry in entries:
            if entry.name in dump_names:
                continue
            if entry.name == STATE_NAME:
                states.append(Path(entry.path))
                written_at[entry.path] = _written_at(entry)
            elif CHECKPOINT_FOLDER.fullmatch(entry.name):
                states.append(Path(entry.path, STATE_NAME))
                written_at[str(states[-1])] = _written_at(entry)
            elif _is_folder(entry):
                if entry.name in HIDDEN_FOLDERS or not _SKIPPED_FOLDERS.fullmatch(entry.name):
                    folders.append(Path(_real_path(entry)))
            elif may_be_log(entry.name):
                (likely if has_usual_name(entry.name) else others).append(entry)
        is_crowded = len(entries) == _MAX_ENTRIES or len(likely) > _MAX_LIKELY_FILES
        likely, others = likely[-_MAX_LIKELY_FILES:], others[:_MAX_OTHER_FILES]
        files = tuple(map(_real_path, likely)), tuple(map(_real_path, others))
        written_at.update({_real_path(entry): _written_at(entry) for entry in (*likely, *others)})
        trouble = "too many entries to search them all" if is_crowded else None
        return FolderContents(
            *files,
            tuple(states),
            tuple(folders),
            dumps=dumps,
            trouble=trouble,
            written_at=written_at,
            changed_at=max([changed_at, *written_at.values()]),
        )


def _is_folder(entry: os.DirEntry[str]) -> bool:
    try:
        return entry.is_dir()
    except OSError:  # A link that leads to itself.
        return False


def _written_at(entry: os.DirEntry[str]) -> float:
    try:
        return entry.stat().st_mtime
    except OSError:
        return 0.0


def _real_path(entry: os.DirEntry[str]) -> str:
    """Everything is known by its real path, so links neither loop nor show a run twice."""
    return os.path.realpath(entry.path) if entry.is_symlink() else entry.path
