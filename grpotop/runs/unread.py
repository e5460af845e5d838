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
    files_of_runs = _files_of(runs)
    unread = []
    for path, reason in reasons.items():
        if path in files_of_runs:
            continue
        # A file that only mentions training is no news if it is one more stream of a known job.
        if reason == ONLY_A_MENTION and (
            _is_twin_of_known_file(path, files_of_runs, reasons) or _is_side_log(path, run_paths)
        ):
            continue
        unread.append(UnreadFile(path, reason))
    return tuple(sorted(unread, key=lambda file: (file.reason == ONLY_A_MENTION, file.path)))


def _files_of(runs: Sequence[Run]) -> set[Path]:
    sources = {source.path for run in runs for source in run.sources}
    return sources | {console.path for run in runs for console in run.consoles}


def _is_twin_of_known_file(path: Path, files_of_runs: set[Path], reasons: Mapping[Path, str]) -> bool:
    """Tell whether a job's other stream is part of a run. An unread pair is counted once, by its stdout."""
    twin = twin_of(path)
    return twin in files_of_runs or (twin in reasons and "err" in path.suffix)


def _is_side_log(path: Path, run_paths: set[Path]) -> bool:
    """Tell whether a file is a copy of a console, or lies in a run's folder or just below it."""
    return is_console_copy(path) or path.parent in run_paths or path.parent.parent in run_paths
