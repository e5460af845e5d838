"""Which runs are marked for comparison. Each has a slot, and those that share one are drawn as one line."""

from collections.abc import Mapping, Sequence

from grpotop.model.run import Run

MOST_LINES = 26  # Each line is named by a letter.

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
    """Tell whether these runs are all marked, and as one line."""
    slots = {marked.get(run.key) for run in runs}
    return len(slots) == 1 and None not in slots


def toggled(marked: Marks, runs: Sequence[Run]) -> Marks:
    """Mark these runs as one line, or unmark them if they are that already."""
    keys = [run.key for run in runs]
    others = {key: slot for key, slot in marked.items() if key not in keys}
    if is_marked(marked, runs):
        return others
    return others | dict.fromkeys(keys, free_slot(others))


def all_toggled(marked: Marks, lines: Sequence[Sequence[Run]]) -> Marks:
    """Mark just these lines, each given as its runs, or none if they are what is marked already."""
    wanted = {}
    for slot, runs in enumerate(lines[:MOST_LINES]):
        for run in runs:
            wanted[run.key] = slot
    return {} if wanted == marked else wanted
