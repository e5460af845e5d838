"""Separates the ending of a run's last launch from the endings of launches that were later resumed."""

from collections.abc import Sequence

from grpotop.formats.console import twin_of
from grpotop.interpret.launches import COPY_SECONDS
from grpotop.model.ending import Cause
from grpotop.runs.found_log import FoundLog


def most_informative_console(ended_consoles: Sequence[FoundLog]) -> FoundLog | None:
    """Choose among logs that report the same ending.

    A known cause comes first, then a console, then an original before a copy, and then the newest file.
    """

    def order(found: FoundLog) -> tuple[bool, bool, bool, float]:
        has_no_cause = found.log.ending is not None and found.log.ending.cause is Cause.UNKNOWN
        return (
            has_no_cause,
            not found.log.format.is_console,
            found.is_console_copy,
            -found.reading.modified_at,
        )

    return min(ended_consoles, key=order, default=None)


def was_resumed(ended: FoundLog, logs: Sequence[FoundLog], present_step: int | None) -> bool:
    """Tell whether any other log continued after the ending in the console `ended`."""
    twins = [found for found in logs if found.path == twin_of(ended.path)]
    reliable_steps = [step for step in map(_reliable_step, [ended, *twins]) if step is not None]
    ended_at_step = max(reliable_steps, default=None)
    ended_at = ended.reading.ended_at or ended.reading.modified_at
    for other in logs:
        # The twin is the same job's other stream, such as the `.out` beside an `.err`.
        is_same_job = other is ended or (other in twins and ended.log.bar is not None)
        if is_same_job or other.step is None:
            continue
        if _continued_after_ending(other, min(other.step, present_step or 0), ended_at_step, ended_at):
            return True
    return False


def _reliable_step(found: FoundLog) -> int | None:
    """Return a log's furthest step, or None if that step was only inferred by counting rows."""
    if found.log.steps_inferred and not found.log.bar:
        return None
    return found.step


def _continued_after_ending(found: FoundLog, step: int, ended_at_step: int | None, ended_at: float) -> bool:
    """Tell whether the log `found`, which has got to `step`, continued past an ending.

    Steps are compared first where they are known, because copied files all have much the same time. Otherwise
    the log must have advanced clearly later than `ended_at`.
    """
    modified_at = found.reading.modified_at
    if ended_at_step is not None:
        step_in_progress = ended_at_step + 1  # A job can log this step to one file, and die before the next.
        is_older_than_ending = modified_at <= ended_at - COPY_SECONDS
        if step > step_in_progress and not is_older_than_ending:
            return True
        if found.log.format.is_checkpoint:
            return False  # Checkpoints are slow to copy, so their times count only where the steps cannot.
    last_advanced_at = min(found.updated_at or 0, modified_at)
    return last_advanced_at > ended_at + COPY_SECONDS
