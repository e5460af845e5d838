"""Which runs are marked for comparison. Each has a slot, and those that share one are drawn as one line."""

import itertools
from collections.abc import Mapping, Sequence

from grpotop.model.run import Run

MOST_LINES = 26  # Each has a letter.

Marks = Mapping[str, int]
"""Slots by the runs' keys."""


def free_slot(marked: Marks) -> int:
    taken = set(marked.values())
    return next(slot for slot in itertools.count() if slot not in taken)


def is_marked(marked: Marks, runs: Sequence[Run]) -> bool:
    """As one line."""
    slots = {marked.get(run.key) for run in runs}
    return len(slots) == 1 and None not in slots


def toggled(marked: Marks, runs: Sequence[Run]) -> Marks:
    keys = [run.key for run in runs]
    others = {key: slot for key, slot in marked.items() if key not in keys}
    return others if is_marked(marked, runs) else {**others, **dict.fromkeys(keys, free_slot(others))}


def all_toggled(marked: Marks, lines: Sequence[Sequence[Run]]) -> Marks:
    """Just these lines, or none if they are what is marked."""
    wanted = {run.key: slot for slot, runs in enumerate(lines[:MOST_LINES]) for run in runs}
    return {} if wanted == marked else wanted
