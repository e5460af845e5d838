"""The runs that are marked for comparison.

Each marked run has a slot, which is the number of its line in the charts. Runs that share a slot, such as the
seeds of one configuration, are drawn as one line.
"""

from collections.abc import Mapping, Sequence

from grpotop.model.run import Run

MAX_LINES = 26  # Each line is named by a letter.

Marks = Mapping[str, int]
"""The slot of each marked run, by the run's key. A slot gives a line its letter and its colour."""


def free_slot(marked: Marks) -> int:
    """Return the lowest slot that no run has."""
    taken = set(marked.values())
    slot = 0
    while slot in taken:
        slot += 1
    return slot


def is_marked(marked: Marks, runs: Sequence[Run]) -> bool:
    """Return whether all these runs are marked and share one slot."""
    slots = {marked.get(run.key) for run in runs}
    return len(slots) == 1 and None not in slots


def toggled(marked: Marks, runs: Sequence[Run]) -> Marks:
    """Return the marks with these runs in one shared slot, or without them if they already share one."""
    keys = [run.key for run in runs]
    others = {key: slot for key, slot in marked.items() if key not in keys}
    if is_marked(marked, runs):
        return others
    return others | dict.fromkeys(keys, free_slot(others))


def all_toggled(marked: Marks, run_groups: Sequence[Sequence[Run]]) -> Marks:
    """Return marks that give each group of runs a slot, or no marks if `marked` is exactly that already."""
    wanted = {}
    for slot, runs in enumerate(run_groups[:MAX_LINES]):
        for run in runs:
            wanted[run.key] = slot
    return {} if wanted == marked else wanted
