"""Chooses, among the clues of a job that is over, the one that is not merely the result of another."""

from collections.abc import Sequence

from grpotop.jobs.endings.clues import Clue
from grpotop.jobs.endings.signature import ClueKind, Fatality
from grpotop.model.ending import Cause


def root_cause(clues: Sequence[Clue]) -> Clue:
    """Choose the clue that ended the job. The clues are in order, and at least one of them is fatal."""
    verdict = _first_of_kind(clues, ClueKind.VERDICT)
    # Slurm reports its OOM killer only after the job has printed the errors that the kill caused.
    if verdict and verdict.cause is Cause.HOST_OOM:
        return verdict

    # A job that had already failed, and hung until it was stopped, ended by that failure.
    earlier = _before_it_was_stopped(clues)
    error = _first_real_error(earlier)
    if error and any(clue.is_fatal for clue in earlier):
        return error

    # The same holds for a timeout or a lost connection, unless the scheduler caused it by taking a node away.
    lost_contact = _first_lost_contact(earlier)
    if lost_contact and (verdict is None or verdict.cause is Cause.TIME_LIMIT):
        return lost_contact

    return verdict or _clearest_stop(clues) or _best_without_a_cause(clues)


def _first_of_kind(clues: Sequence[Clue], kind: ClueKind) -> Clue | None:
    return next((clue for clue in clues if clue.kind is kind), None)


def _is_stop_of_the_job(clue: Clue) -> bool:
    """Tell whether a clue is a request to stop the whole job. Workers often stop their own children."""
    return clue.kind is ClueKind.STOP and (clue.is_fatal or not clue.line.from_worker)


def _before_it_was_stopped(clues: Sequence[Clue]) -> Sequence[Clue]:
    """Return the clues that come before the scheduler or anyone else stopped the job."""
    for index, clue in enumerate(clues):
        if clue.kind is ClueKind.VERDICT or _is_stop_of_the_job(clue):
            return clues[:index]
    return clues


def _first_real_error(clues: Sequence[Clue]) -> Clue | None:
    """Choose an error that ended a process, or else a known one, or else any that a worker passed on."""
    errors = [clue for clue in clues if clue.kind is ClueKind.ERROR and not clue.is_harmless]
    uncaught = [clue for clue in errors if clue.is_uncaught]
    known = [clue for clue in errors if clue.signature]
    best = uncaught or known or errors
    return best[0] if best else None


def _first_lost_contact(clues: Sequence[Clue]) -> Clue | None:
    """Find a fatal sign that another process had gone. A bare signal is none, since stopping sends one."""
    for clue in clues:
        if clue.kind is ClueKind.CONSEQUENCE and clue.is_fatal and clue.cause is not Cause.SIGNAL:
            return clue
    return None


def _clearest_stop(clues: Sequence[Clue]) -> Clue | None:
    """Choose among the requests to stop: a cancellation before a signal, and then one with a traceback."""
    stops = filter(_is_stop_of_the_job, clues)
    return max(stops, key=lambda clue: (clue.cause is Cause.CANCELLED, bool(clue.traceback)), default=None)


def _best_without_a_cause(clues: Sequence[Clue]) -> Clue:
    """Choose the most telling clue where all of them say only that something failed."""
    for clue in clues:
        if clue.kind is ClueKind.CONSEQUENCE and not clue.is_harmless:
            return clue
    fatal = [clue for clue in clues if clue.is_fatal]
    for clue in fatal:
        # An exception that was raised inside the job says more than the launcher's report of it.
        if clue.is_uncaught and clue.signature and clue.fatality is Fatality.NONE:
            return clue
    return fatal[0]
