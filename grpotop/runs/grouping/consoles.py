"""Joins a job's console files to each other, and to the output folder that they lie in."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from grpotop.formats.console import twin_of
from grpotop.interpret.agreement import share_most_metrics
from grpotop.runs.found_log import FoundLog
from grpotop.runs.group import Group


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
    """Join a file that has only progress bars to the one beside it whose rows lack them."""
    group_of_console = _consoles(groups)
    rows_without_bars: dict[Path, list[FoundLog]] = defaultdict(list)
    for found in group_of_console:
        if found.log.steps_inferred and not found.log.bar:
            rows_without_bars[found.path.parent].append(found)
    if not rows_without_bars:
        return
    for guest in groups:
        if guest.is_console_without_rows and any(found.log.bar for found in guest.logs):
            partner = _partner_of_bars(guest.home.path, rows_without_bars[guest.home.path.parent])
            if partner:
                group_of_console[partner].current.absorb(guest)


def _partner_of_bars(bars: Path, siblings: Sequence[FoundLog]) -> FoundLog | None:
    """Choose the file with the same stem. The only file will do too, unless the bars have a job number."""
    candidates = [found for found in siblings if found.path.stem == bars.stem]
    if not candidates and not any(map(str.isdigit, bars.name)):
        candidates = list(siblings)
    return candidates[0] if len(candidates) == 1 else None


def join_consoles_inside_folders(groups: Sequence[Group]) -> None:
    """Join the only console in an output folder to it. If their values differ, it is a relaunch."""
    consoles_by_folder: dict[Path, list[Group]] = defaultdict(list)
    for group in groups:
        if group.logs and group.is_console:
            consoles_by_folder[group.home.path.parent].append(group)
    for host in groups:
        consoles = consoles_by_folder.get(host.home.path, [])
        if len(consoles) == 1 and host.home.is_output_folder and _may_be_its_console(host, consoles[0]):
            host.absorb(consoles[0])


def _may_be_its_console(host: Group, console: Group) -> bool:
    if any(format.is_console for format in host.formats):
        return False
    log = console.logs[0].log
    return not log.metrics or any(share_most_metrics(log, found.log) for found in host.logs)


def _consoles(groups: Sequence[Group]) -> dict[FoundLog, Group]:
    return {found: group for group in groups for found in group.logs if found.log.format.is_console}
