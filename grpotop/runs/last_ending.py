"""Tells the ending of a run's last launch from those that a resume has overtaken."""

from collections.abc import Sequence

from grpotop.formats.console import twin_of
from grpotop.interpret.launches import COPY_SECONDS
from grpotop.model.ending import Cause
from grpotop.runs.found_log import FoundLog


def most_telling(ended_consoles: Sequence[FoundLog]) -> FoundLog | None:
    """Choose among consoles that tell of one ending: a cause beats none, and an original beats a copy."""

    def order(found: FoundLog) -> tuple[bool, bool, float]:
        has_no_cause = found.log.ending is not None and found.log.ending.cause is Cause.UNKNOWN
        return has_no_cause, found.is_console_copy, -found.reading.modified_at

    return min(ended_consoles, key=order, default=None)


def was_resumed(ended: FoundLog, logs: Sequence[FoundLog], present_step: int | None) -> bool:
    """Tell whether another log went on after this console's ending: to a later step, or at a later time.

    The steps must decide where they can, as copied files all have much the same time.
    """
    twins = [found for found in logs if found.path == twin_of(ended.path)]
    sure_steps = [step for step in map(_sure_step, [ended, *twins]) if step is not None]
    reached = max(sure_steps, default=None)
    ended_at = ended.reading.ended_at or ended.reading.modified_at
    for other in logs:
        is_same_job = other is ended or (other in twins and ended.log.bar is not None)
        if is_same_job or other.step is None:
            continue
        if _went_on(other, min(other.step, present_step or 0), reached, ended_at):
            return True
    return False


def _sure_step(found: FoundLog) -> int | None:
    if found.log.steps_inferred and not found.log.bar:
        return None
    return found.step


def _went_on(found: FoundLog, step: int, ended_at_step: int | None, ended_at: float) -> bool:
    if ended_at_step is not None:
        if step > ended_at_step + 1 and found.reading.modified_at > ended_at - COPY_SECONDS:
            return True
        if found.log.format.is_checkpoint:
            return False  # Checkpoints are slow to copy, so their times count only where the steps cannot.
    return min(found.updated_at or 0, found.reading.modified_at) > ended_at + COPY_SECONDS
