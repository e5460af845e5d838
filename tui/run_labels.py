"""What the keys that name, annotate and hide a run, or make it the baseline, do to the saved state."""

import time

from msgspec.structs import replace

from grpotop.model.run import Run
from grpotop.model.saved_state import BaselineChoice, SavedState
from grpotop.model.snapshot import Snapshot

MOST_NAME_CHARACTERS = 80
MOST_NOTE_CHARACTERS = 1000


def with_baseline(run: Run | None, state: SavedState) -> SavedState:
    return replace(state, baseline=BaselineChoice.of(run) if run else None)


def with_name(run: Run, name: str, state: SavedState) -> SavedState:
    """Give a run a name. An empty name, or the one that it was found with, removes the user's."""
    name = name.strip()
    return state.with_label(run, name="" if name == run.found_name else name)


def with_note(run: Run, note: str, state: SavedState) -> SavedState:
    return state.with_label(run, note=note.strip())


def with_hiding_toggled(run: Run, state: SavedState) -> SavedState:
    """Toggle whether a run is hidden. A stopped run is shown again if it is relaunched."""
    until_after = None if run.progress.state.is_going or run.is_hidden else time.time()
    return state.with_label(run, is_hidden=not run.is_hidden, hidden_until_after=until_after)


def without_hidden_runs(snapshot: Snapshot) -> Snapshot:
    """Leave out the hidden runs, unless there are no others, as when the user has opened one by its path."""
    visible = tuple(run for run in snapshot.runs if not run.is_hidden)
    if not visible or len(visible) == len(snapshot.runs):
        return snapshot
    return replace(snapshot, runs=visible, left_out_runs=tuple(run for run in snapshot.runs if run.is_hidden))
