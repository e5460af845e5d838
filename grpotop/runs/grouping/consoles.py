"""Joins a job's console files to each other, and to the output folder that they lie in."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from grpotop.formats.console import twin_of
from grpotop.interpret.agreement import share_most_metrics
from grpotop.runs.found_log import FoundLog
from grpotop.runs.group import Group

# This matches `job48213.err`, `job.e7` and `slurm-7.err`, but not `qwen2.5.err` or `llama-8b.err`.
_JOB_NUMBER = re.compile(
    r"""\d{3,}                                       # A long number.
      | \.[oe]\d+$                                   # The suffix that PBS adds.
      | (?<![a-z\d]) (?<!\d\.) \d+ (?![a-z\d]|\.\d)  # A number that is no part of a word or a version.
    """,
    re.VERBOSE | re.IGNORECASE,
)
_DIGIT = re.compile(r"\d")


def join_twins(groups: Sequence[Group]) -> None:
    """Join a job's `.out` and `.err`, of which one has the rows and the other may have the ending."""
    group_of_path = {found.path: group for found, group in _consoles(groups).items()}
    for path, guest in group_of_path.items():
        if not guest.is_console_without_rows:
            continue
        twin = twin_of(path)
        if twin in group_of_path and group_of_path[twin].logs:
            group_of_path[twin].absorb(guest)


def join_bars(groups: Sequence[Group]) -> None:
    """Join a console that has only progress bars to a console in the same folder that has only rows.

    tqdm writes to stderr, so a job whose two streams go to different files has its bars apart from its rows.
    """
    group_of_console = _consoles(groups)
    rows_without_bars: dict[Path, list[FoundLog]] = defaultdict(list)
    for found in group_of_console:
        if found.log.steps_inferred and not found.log.bar:
            rows_without_bars[found.path.parent].append(found)
    if not rows_without_bars:
        return
    for guest in groups:
        if guest.is_console_without_rows and any(found.log.bar for found in guest.logs):
            partner = _console_for_bars(guest.home.path, rows_without_bars[guest.home.path.parent])
            if partner:
                group_of_console[partner].current.absorb(guest)


def _console_for_bars(bars_path: Path, siblings: Sequence[FoundLog]) -> FoundLog | None:
    """Choose which console in the same folder holds the rows for a file of progress bars.

    A console with the same stem is preferred, as `train.log` is for `train.err`. Failing that, a lone
    console is accepted unless the names suggest two jobs. Return None if the choice is ambiguous.
    """
    same_stem = [found for found in siblings if found.path.stem == bars_path.stem]
    if len(same_stem) == 1:
        return same_stem[0]
    if len(siblings) == 1 and not _names_suggest_two_jobs(bars_path.name, siblings[0].path.name):
        return siblings[0]
    return None


def _names_suggest_two_jobs(bars_name: str, rows_name: str) -> bool:
    """Tell whether the bars' file has a job number, or both names have digits, like `run2` and `run1`."""
    if _JOB_NUMBER.search(bars_name):
        return True
    return bool(_DIGIT.search(bars_name) and _DIGIT.search(rows_name))


def join_consoles_inside_folders(groups: Sequence[Group]) -> None:
    """Join a console to the output folder that it lies in, if it is the only console there.

    Their values need not agree. Where they differ, the two are later treated as separate launches of one run.
    """
    consoles_by_folder: dict[Path, list[Group]] = defaultdict(list)
    for group in groups:
        if group.logs and group.is_console:
            consoles_by_folder[group.home.path.parent].append(group)
    for host in groups:
        consoles = consoles_by_folder.get(host.home.path, [])
        if len(consoles) == 1 and host.home.is_output_folder and _may_be_console_of(host, consoles[0]):
            host.absorb(consoles[0])


def _may_be_console_of(host: Group, console: Group) -> bool:
    """Tell whether `host` lacks a console with rows, and `console` has no metrics or much the same ones."""
    if any(format.is_console for format in host.formats):
        return False
    log = console.logs[0].log
    return not log.metrics or any(share_most_metrics(log, found.log) for found in host.logs)


def _consoles(groups: Sequence[Group]) -> dict[FoundLog, Group]:
    """Map each console log to the group that holds it."""
    return {found: group for group in groups for found in group.logs if found.log.format.is_console}
