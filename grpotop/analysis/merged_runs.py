"""Follows a run from one snapshot to the next when it is merged into another run."""

from collections.abc import Hashable

from grpotop.model.run import Run
from grpotop.model.snapshot import Snapshot


def successors(before: Snapshot, after: Snapshot) -> dict[str, str]:
    """Map the key of each run that was merged into another run to the key of that other run.

    A console log, for example, is merged with its output folder once the first checkpoint is saved.
    """
    remaining_keys = {run.key for run in after.runs}
    gone_runs = [run for run in before.runs if run.key not in remaining_keys]
    if not gone_runs:
        return {}
    key_by_identifier = {}
    for run in after.runs:
        for identifier in _identifiers(run):
            key_by_identifier[identifier] = run.key

    new_keys = {}
    for run in gone_runs:
        for identifier in _identifiers(run):
            if identifier in key_by_identifier:
                new_keys[run.key] = key_by_identifier[identifier]
                break
    return new_keys


def _identifiers(run: Run) -> list[Hashable]:
    """List a run's file paths, process ids and Slurm job id, by which it is recognised after a merge."""
    identifiers: list[Hashable] = [source.path for source in run.sources]
    identifiers += [console.path for console in run.consoles]
    identifiers += run.pids
    if run.slurm:
        identifiers.append(run.slurm.id)
    return identifiers
