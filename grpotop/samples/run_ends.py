"""The early and the late steps of a run, which the trends and the audit compare."""

from collections.abc import Sequence

# The steps are divided into this many parts. The number is our own choice.
_PARTS_PER_RUN = 5


def early_and_late(steps: Sequence[int]) -> tuple[Sequence[int], Sequence[int]]:
    """Return the first and the last part of some ascending steps. Each has at least one step."""
    steps_per_end = max(1, len(steps) // _PARTS_PER_RUN)
    return steps[:steps_per_end], steps[-steps_per_end:]
