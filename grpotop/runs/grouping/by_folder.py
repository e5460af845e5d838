"""Joins logs by the folders that their settings name, or that their trainer made for each launch."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from grpotop.interpret.trainer import detect_trainer
from grpotop.limits import MAX_STEP
from grpotop.model.log import Format
from grpotop.runs.group import Group
from grpotop.runs.naming import natural_order
from grpotop.trainers.recognition import LAUNCH_FOLDERS
from grpotop.trainers.record import Knob
from grpotop.trainers.settings import positive_setting, setting

_LAUNCH_FOLDER = re.compile("|".join(LAUNCH_FOLDERS))


def join_by_named_folder(groups: Sequence[Group]) -> None:
    """Join a tracker's run to the output folder that its settings name."""
    trackers_by_folder: dict[Path, list[Group]] = defaultdict(list)
    for group in groups:
        named_folders = [found.named_folder for found in group.logs if found.named_folder]
        if named_folders and not group.home.is_output_folder:
            trackers_by_folder[named_folders[0]].append(group)
    for output in groups:
        if output.home.is_output_folder and output.home.path in trackers_by_folder:
            _join_last_run(output, trackers_by_folder[output.home.path])


def _join_last_run(output: Group, trackers: Sequence[Group]) -> None:
    """Merge into an output folder the newest tracker run that names it, and the launches that it resumed.

    A sweep may reuse one folder for all its runs. So an older tracker run is merged only if it began at an
    earlier step than the newer ones of its format, as the first part of a resumed run does.
    """
    earliest_step: dict[Format, int] = {}
    newest_first = sorted(trackers, key=lambda group: -max(found.started_at for found in group.logs))
    for tracker in newest_first:
        main_log = min(tracker.logs, key=lambda found: found.is_console_copy)  # Prefer the tracker's own log.
        if main_log.first_step is not None:
            format = main_log.log.format
            is_separate_run = format in earliest_step and main_log.first_step >= earliest_step[format]
            if is_separate_run:
                continue
            earliest_step[format] = main_log.first_step
        output.absorb(tracker)


def join_resumed_folders(groups: Sequence[Group]) -> None:
    """Join sibling launch folders, such as `exp_001` and `exp_002`, where the later resumed the earlier.

    Some trainers make a new folder for each launch. The run keeps the key of its first folder, and takes the
    path of its latest.
    """
    siblings: dict[Path, list[Group]] = defaultdict(list)
    for group in groups:
        folder = _launch_folder(group)
        if folder:
            siblings[folder.parent].append(group)
    for launches in siblings.values():
        launches.sort(key=lambda group: natural_order(str(group.home.path)))
        # All the pairs are found before any is merged, because merging moves logs between groups.
        resumes = [(group, _resumed_launch(group, launches[:index])) for index, group in enumerate(launches)]
        for group, resumed in resumes:
            if resumed:
                _continue_in_new_folder(resumed.current, group)


def _continue_in_new_folder(earlier: Group, later: Group) -> None:
    """Merge a launch into the run that it resumed. The key is kept, so that the run stays selected."""
    earlier.absorb(later)
    earlier.home = replace(later.home, key=earlier.home.identity)


def _launch_folder(group: Group) -> Path | None:
    """Return the launch folder that a group is in, if the trainer that wrote its logs makes such folders."""
    path = group.home.path
    for folder in (path, path.parent):
        if not _LAUNCH_FOLDER.fullmatch(folder.name):
            continue
        for found in group.logs:
            pattern = detect_trainer(found.log.metrics).files.launch_folder
            if pattern and re.fullmatch(pattern, folder.name):
                return folder
    return None


def _resumed_launch(group: Group, earlier_launches: Sequence[Group]) -> Group | None:
    """Find the earlier launch that `group` resumed, or return None if it started from scratch.

    The candidate is the launch that holds the checkpoint named in the settings, or else the previous launch.
    It must have got to within one logging interval of `group`'s first step.
    """
    first_step = _first_own_step(group)
    settings = {name: value for found in group.logs for name, value in found.log.settings.items()}
    interval = positive_setting(settings, Knob.LOG_INTERVAL) or _first_interval(group)
    if not earlier_launches or first_step is None or first_step <= interval:
        return None  # A launch that counts from the start is a new run, even if it loaded saved weights.

    checkpoint = setting(settings, Knob.RESUME)
    if isinstance(checkpoint, str):
        candidates = [launch for launch in earlier_launches if _contains_checkpoint(launch, Path(checkpoint))]
    else:
        candidates = [earlier_launches[-1]]
    for launch in candidates:
        last_step = max(found.step or 0 for found in launch.logs)
        if last_step + interval >= first_step:
            return launch
    return None


def _first_own_step(group: Group) -> int | None:
    """Find a launch's first step. Checkpoints are ignored, as their history includes earlier launches."""
    first_steps = [found.first_step for found in group.logs if not found.log.format.is_checkpoint]
    return min((step for step in first_steps if step is not None), default=None)


def _first_interval(group: Group) -> int:
    """Return the number of steps between a launch's first two rows.

    With fewer rows the interval is unknown. `MAX_STEP` is then returned, so that the launch is not taken for
    a resume.
    """
    steps = max((found.log.rows for found in group.logs), key=len).steps
    if len(steps) < 2:
        return MAX_STEP
    return int(steps[1] - steps[0])


def _contains_checkpoint(launch: Group, checkpoint: Path) -> bool:
    folder = _launch_folder(launch)
    return folder is not None and folder.name in checkpoint.parts
