"""Lists one folder, and classifies its entries as possible logs, subfolders to search, or neither."""

import os
import re
import time
from collections.abc import Iterable, Mapping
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
# A folder with one of these entries is a virtual environment or a cache.
_TOOLING_MARKERS = frozenset({"pyvenv.cfg", "conda-meta", "CACHEDIR.TAG"})

# The values of the thresholds below are our own choice.

# These limits bound the cost of listing a huge folder, such as a data set.
_MAX_ENTRIES = 50_000
_MAX_LIKELY_FILES = 2000
_MAX_OTHER_FILES = 100
# A folder whose modification time is this far from now is assumed not to be changing, even with clock skew.
_LONG_AGO_SECONDS = 3600


def is_promising(folder: Path) -> bool:
    """Tell whether the name of a folder, or of its parent, suggests that it holds runs."""
    return bool(_PROMISING_FOLDER.search(folder.name) or _PROMISING_FOLDER.search(folder.parent.name))


@dataclass(frozen=True)
class FolderContents:
    """The entries of a folder that matter to the search. Files are strings, which are faster than paths."""

    likely_files: tuple[str, ...] = ()
    """The files whose names are usual for a log."""
    other_files: tuple[str, ...] = ()
    """The files with unusual names that could still be logs."""
    states: tuple[Path, ...] = ()
    """The paths of the trainer states in this folder and its checkpoints. Some may not be written yet."""
    folders: tuple[Path, ...] = ()
    is_one_log: bool = False
    """Whether the folder's files together are one log, as in an MLflow run."""
    dumps: NumberedDumps | None = None
    trouble: str | None = None
    written_at: Mapping[str, float] = field(default_factory=dict, compare=False)
    """The time of each file and state, as it was when the folder was listed."""
    changed_at: float = field(default=0.0, compare=False)
    """The latest modification time of the folder and its listed files."""

    def file_names(self) -> set[str]:
        return {*self.likely_files, *self.other_files}


class Folder:
    """A source whose `result` is the current contents of one folder.

    `depth_left`, `not_before` and `is_forgotten` are set by the search, on the monitor's thread.
    """

    def __init__(self, path: Path, depth_left: int, not_before: float, *, is_root: bool) -> None:
        self.path = path
        self.depth_left = depth_left
        """How many levels of folders are searched under this one."""
        self.not_before = not_before
        """Files under this folder that were last written before this are left unread."""
        self.is_forgotten = False
        self.result = FolderContents()
        self._is_root = is_root
        self._listed_version: tuple[int, int] | None = None
        self._is_listing_confirmed = False

    def is_up_to_date(self, status: os.stat_result) -> bool:
        """Tell whether the last listing still holds, given the folder's status now."""
        return self._is_listing_confirmed and self._listed_version == _version(status)

    def poll(self) -> bool:
        """List the folder again if it may have changed. Return False, as no work is ever left waiting."""
        contents = self._current_contents()
        # An unchanged folder keeps the same object, by which the search sees that nothing has changed.
        if contents is not self.result and contents != self.result:
            self.result = contents
        return False

    def _current_contents(self) -> FolderContents:
        """Return the last listing if it still holds, or else a new one, which may report an error."""
        try:
            status = os.stat(self.path)
            if self.is_up_to_date(status):
                return self.result
            contents = self._list(status.st_mtime)
        except OSError as error:
            self._listed_version = None
            return FolderContents(trouble=None if isinstance(error, FileNotFoundError) else cause(error))
        self._record_listed_version(status)
        return contents

    def _record_listed_version(self, status: os.stat_result) -> None:
        """Record which version of the folder was listed, and whether that listing can be trusted.

        An entry created in the same clock tick as the listing does not change the folder's modification time.
        A recently changed folder is therefore trusted only after a second listing of the same version.
        """
        is_second_listing = _version(status) == self._listed_version
        changed_long_ago = abs(time.time() - status.st_mtime) > _LONG_AGO_SECONDS
        self._is_listing_confirmed = is_second_listing or changed_long_ago
        self._listed_version = _version(status)

    def _list(self, modified_at: float) -> FolderContents:
        """Read the folder's entries and classify them. A virtual environment or a cache counts as empty."""
        with os.scandir(self.path) as scan:
            entries = sorted(islice(scan, _MAX_ENTRIES), key=lambda entry: entry.name)
        names = [entry.name for entry in entries]
        if not self._is_root and not _TOOLING_MARKERS.isdisjoint(names):
            return FolderContents()
        if is_one_log(self.path, names):
            return FolderContents(is_one_log=True)

        dumps, dump_names = numbered_dumps(self.path, names)
        found = _classify_entries(entry for entry in entries if entry.name not in dump_names)
        likely_files = _times_by_real_path(found.likely_files[-_MAX_LIKELY_FILES:])
        other_files = _times_by_real_path(found.other_files[:_MAX_OTHER_FILES])
        written_at = {**found.state_times, **likely_files, **other_files}
        is_crowded = len(entries) == _MAX_ENTRIES or len(found.likely_files) > _MAX_LIKELY_FILES
        return FolderContents(
            likely_files=tuple(likely_files),
            other_files=tuple(other_files),
            states=tuple(map(Path, found.state_times)),
            folders=tuple(found.folders),
            dumps=dumps,
            trouble="too many entries to search them all" if is_crowded else None,
            written_at=written_at,
            changed_at=max([modified_at, *written_at.values()]),
        )


@dataclass
class _ClassifiedEntries:
    likely_files: list[os.DirEntry[str]] = field(default_factory=list)
    other_files: list[os.DirEntry[str]] = field(default_factory=list)
    folders: list[Path] = field(default_factory=list)
    state_times: dict[str, float] = field(default_factory=dict)
    """The path of each trainer state, and when it or its checkpoint was written."""


def _classify_entries(entries: Iterable[os.DirEntry[str]]) -> _ClassifiedEntries:
    """Classify entries as trainer states, subfolders or possible logs, and leave out the rest."""
    found = _ClassifiedEntries()
    for entry in entries:
        name = entry.name
        if name == STATE_NAME:
            found.state_times[entry.path] = _written_at(entry)
        elif CHECKPOINT_FOLDER.fullmatch(name):
            found.state_times[os.path.join(entry.path, STATE_NAME)] = _written_at(entry)
        elif _is_folder(entry):
            if name in HIDDEN_FOLDERS or not _SKIPPED_FOLDERS.fullmatch(name):
                found.folders.append(Path(_real_path(entry)))
        elif may_be_log(name):
            files = found.likely_files if has_usual_name(name) else found.other_files
            files.append(entry)
    return found


def _version(status: os.stat_result) -> tuple[int, int]:
    """Return a folder's inode and modification time, which show a replacement or a change of entries."""
    return status.st_ino, status.st_mtime_ns


def _times_by_real_path(entries: Iterable[os.DirEntry[str]]) -> dict[str, float]:
    return {_real_path(entry): _written_at(entry) for entry in entries}


def _is_folder(entry: os.DirEntry[str]) -> bool:
    try:
        return entry.is_dir()
    except OSError:  # For example, a symlink loop.
        return False


def _written_at(entry: os.DirEntry[str]) -> float:
    try:
        return entry.stat().st_mtime
    except OSError:
        return 0.0


def _real_path(entry: os.DirEntry[str]) -> str:
    """Return an entry's path with symlinks resolved, so that links cause no loops and no duplicate runs."""
    return os.path.realpath(entry.path) if entry.is_symlink() else entry.path
