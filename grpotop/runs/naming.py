"""Short names for runs, told apart where they collide."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

from grpotop.collecting import grouped_by
from grpotop.runs.group import Group
from grpotop.trainers.recognition import LAUNCH_FOLDERS

# A file with such a name is known by its folder.
_GENERIC_STEM = re.compile(r"(?:train(?:ing)?[_-]?)?(?:log|out|output|stdout|stderr|nohup|metrics|history)?")
# A folder with such a name says nothing without its parent.
_GENERIC_FOLDER = re.compile("|".join((*LAUNCH_FOLDERS, r"version_\d+|tensorboard|logs?")))
_JOB_NUMBER_SUFFIX = re.compile(r"\.[oe]?\d+")
_TEXT_AND_NUMBER = re.compile(r"(\D*)(\d{1,18}(?:\.\d{1,18})?(?:e-\d{1,2})?)?")


def run_names(groups: Sequence[Group]) -> list[str]:
    """Give each group a short name that no other has."""
    names = [_short_name(group) for group in groups]
    for indices in grouped_by(names.__getitem__, range(len(names))):
        if len(indices) == 1:
            continue
        paths = {groups[index].home.path for index in indices}
        holders = Counter(part for path in paths for part in set(path.parts))
        for index in indices:
            names[index] = _told_apart(names[index], groups[index].home.path, holders, len(paths))
    return _numbered(names)


@lru_cache(maxsize=1 << 14)
def natural_order(name: str) -> list[tuple[str, float]]:
    """Return a key that sorts run-2 before run-10, and 0.0005 before 0.002."""
    return [(text, float(number or -1)) for text, number in _TEXT_AND_NUMBER.findall(name.lower())]


def _short_name(group: Group) -> str:
    logged_names = [found.log.name for found in group.logs if found.log.name]
    if logged_names and not group.home.is_output_folder:
        return logged_names[0]
    path = group.home.path
    if not group.home_is_a_file:
        return _folder_name(path)
    if _GENERIC_STEM.fullmatch(path.stem.lower()):
        return _folder_name(path.parent)
    if _JOB_NUMBER_SUFFIX.fullmatch(path.suffix):
        return path.name
    return path.stem


def _folder_name(folder: Path) -> str:
    if _GENERIC_FOLDER.fullmatch(folder.name):
        return f"{folder.parent.name}/{folder.name}"
    return folder.name or str(folder)


def _told_apart(name: str, path: Path, holders: Counter[str], namesakes: int) -> str:
    """Add to a name the nearest part of its path that no namesake has, or else all that they do not share.

    `holders` counts the paths that have each part.
    """
    parts = [part for part in path.parts if holders[part] == 1][-1:]
    if not parts:
        parts = [part for part in path.parts if holders[part] < namesakes]
    parts = [part for part in parts if part != name]
    if parts == [path.name]:
        return f"{name}/{path.name}"
    return "/".join([*parts, name])


def _numbered(names: Sequence[str]) -> list[str]:
    """Number the second and later of equal names."""
    times_seen: Counter[str] = Counter()
    distinct_names = []
    for name in names:
        times_seen[name] += 1
        distinct_names.append(name if times_seen[name] == 1 else f"{name} ({times_seen[name]})")
    return distinct_names
