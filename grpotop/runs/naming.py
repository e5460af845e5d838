"""Gives runs short names, and makes names that collide distinct."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

from grpotop.collecting import grouped_by
from grpotop.formats.file_names import unpacked_name
from grpotop.model.terms import Settings
from grpotop.runs.group import Group
from grpotop.trainers.recognition import LAUNCH_FOLDERS
from grpotop.trainers.record import Knob
from grpotop.trainers.settings import setting

# A run in a file with a generic name, such as `train.log` or `nohup.out`, is named after the file's folder.
_GENERIC_STEM = re.compile(r"(?:train(?:ing)?[_-]?)?(?:log|out|output|stdout|stderr|nohup|metrics|history)?")
# A folder with a generic name, such as `version_0` or `logs`, is shown together with its parent.
_GENERIC_FOLDER = re.compile("|".join((*LAUNCH_FOLDERS, r"version_\d+|tensorboard|logs?")))
# A suffix such as that of `job.o1234` is kept in the name, since it distinguishes one job from the next.
_JOB_NUMBER_SUFFIX = re.compile(r"\.[oe]?\d+")
_TEXT_AND_NUMBER = re.compile(r"(\D*)(\d{1,18}(?:\.\d{1,18})?(?:e-\d{1,2})?)?")


def run_names(groups: Sequence[Group]) -> list[str]:
    """Give each group a short name that no other has."""
    names = [_short_name(group) for group in groups]
    for indices in grouped_by(names.__getitem__, range(len(names))):
        if len(indices) == 1:
            continue
        paths = {groups[index].home.path for index in indices}
        paths_with_part = Counter(part for path in paths for part in set(path.parts))
        for index in indices:
            names[index] = _disambiguated(names[index], groups[index].home.path, paths_with_part, len(paths))
    return _with_duplicates_numbered(names)


@lru_cache(maxsize=1 << 14)
def natural_order(name: str) -> list[tuple[str, float]]:
    """Return a key that sorts run-2 before run-10, and 0.0005 before 0.002."""
    return [(text, float(number or -1)) for text, number in _TEXT_AND_NUMBER.findall(name.lower())]


def _short_name(group: Group) -> str:
    """Name a group by the name in its settings, or else by its output folder, its tracker or its file."""
    for found in group.logs:
        chosen_name = _chosen_name(found.log.settings)
        if chosen_name:
            return chosen_name
    logged_names = [found.log.name for found in group.logs if found.log.name]
    if logged_names and not group.home.is_output_folder:
        return logged_names[0]
    path = group.home.path
    if not group.home_is_a_file:
        return _folder_name(path)
    path = path.with_name(unpacked_name(path.name))
    if _GENERIC_STEM.fullmatch(path.stem.lower()):
        return _folder_name(path.parent)
    if _JOB_NUMBER_SUFFIX.fullmatch(path.suffix):
        return path.name
    return path.stem


def _chosen_name(settings: Settings) -> str | None:
    """Return the name that a run was launched with. By default, some trainers repeat its folder."""
    name = setting(settings, Knob.RUN_NAME)
    if not isinstance(name, str) or name == setting(settings, Knob.OUTPUT_FOLDER):
        return None
    return name.strip()


def _folder_name(folder: Path) -> str:
    if _GENERIC_FOLDER.fullmatch(folder.name):
        return f"{folder.parent.name}/{folder.name}"
    return folder.name or str(folder)


def _disambiguated(name: str, path: Path, paths_with_part: Counter[str], path_count: int) -> str:
    """Extend a name that several runs share with the parts of this run's path that distinguish it.

    For example, `a/grpo` and `b/grpo` are both named "grpo", and become "a/grpo" and "b/grpo". The innermost
    part that is unique to this path is used. If there is none, all the parts that some other path lacks are
    used. `paths_with_part` counts how many of the `path_count` colliding paths contain each part.
    """
    parts = [part for part in path.parts if paths_with_part[part] == 1][-1:]
    if not parts:
        parts = [part for part in path.parts if paths_with_part[part] < path_count]
    parts = [part for part in parts if part != name]
    if parts == [path.name]:
        return f"{name}/{path.name}"
    return "/".join([*parts, name])


def _with_duplicates_numbered(names: Sequence[str]) -> list[str]:
    """Number the second and later of equal names."""
    times_seen: Counter[str] = Counter()
    distinct_names = []
    for name in names:
        times_seen[name] += 1
        distinct_names.append(name if times_seen[name] == 1 else f"{name} ({times_seen[name]})")
    return distinct_names
