"""Picks the unread files that the user should hear of, which are those that no listed run accounts for."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from grpotop.formats.console import is_console_copy, twin_of
from grpotop.model.reading import ONLY_A_MENTION
from grpotop.model.run import Run
from grpotop.model.snapshot import UnreadFile


def unread_files(reasons: Mapping[Path, str], runs: Sequence[Run]) -> tuple[UnreadFile, ...]:
    """List the files in `reasons` that are no part of any run. Those with a particular reason come first."""
    if not reasons:
        return ()
    run_paths = {run.path for run in runs}
    files_of_runs = {source.path for run in runs for source in run.sources}
    files_of_runs |= {console.path for run in runs for console in run.consoles}

    def is_side_log(path: Path) -> bool:
        """Tell whether a file is only a further stream of a job that is listed, or is counted already."""
        twin = twin_of(path)
        if twin in files_of_runs or (twin in reasons and "err" in path.suffix):
            return True
        return is_console_copy(path) or path.parent in run_paths or path.parent.parent in run_paths

    unread = []
    for path, reason in reasons.items():
        if path not in files_of_runs and not (reason == ONLY_A_MENTION and is_side_log(path)):
            unread.append(UnreadFile(path, reason))
    return tuple(sorted(unread, key=lambda file: (file.reason == ONLY_A_MENTION, file.path)))
