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

    # If the job failed and then hung until it was stopped, the failure is the cause and the stop is not.
    earlier = _clues_before_stop(clues)
    error = _first_real_error(earlier)
    if error and any(clue.is_fatal for clue in earlier):
        return _timeout_before(error, earlier) or error

    # An earlier timeout or lost connection is also the cause, unless the scheduler reports something that
    # could have produced it, such as a node failure or a preemption.
    lost_contact = _first_lost_contact(earlier)
    if lost_contact and (verdict is None or verdict.cause is Cause.TIME_LIMIT):
        return lost_contact

    return verdict or _clearest_stop(clues) or _best_indirect_clue(clues)


def _first_of_kind(clues: Sequence[Clue], kind: ClueKind) -> Clue | None:
    return next((clue for clue in clues if clue.kind is kind), None)


def _is_request_to_stop_job(clue: Clue) -> bool:
    """Tell whether a clue is a request to stop the whole job.

    A worker's non-fatal request does not count, because workers often stop their own child processes.
    """
    return clue.kind is ClueKind.STOP and (clue.is_fatal or not clue.line.from_worker)


def _clues_before_stop(clues: Sequence[Clue]) -> Sequence[Clue]:
    """Return the clues that come before the scheduler or anyone else stopped the job."""
    for index, clue in enumerate(clues):
        if clue.kind is ClueKind.VERDICT or _is_request_to_stop_job(clue):
            return clues[:index]
    return clues


def _first_real_error(clues: Sequence[Clue]) -> Clue | None:
    """Choose the first uncaught error, or else the first with a signature, or else the first of any kind.

    Harmless errors, such as those of a reward function, are ignored.
    """
    errors = [clue for clue in clues if clue.kind is ClueKind.ERROR and not clue.is_harmless]
    uncaught = [clue for clue in errors if clue.is_uncaught]
    known = [clue for clue in errors if clue.signature]
    best = uncaught or known or errors
    return best[0] if best else None


def _timeout_before(error: Clue, clues: Sequence[Clue]) -> Clue | None:
    """Find an NCCL timeout or hang that had already ended the job when `error` began to be printed.

    Ranks that have fallen out of step fail in arbitrary ways, such as by asking for terabytes of memory.
    """
    error_start = error.traceback.start if error.traceback else error.line
    for clue in clues:
        is_timeout = clue.cause is Cause.NCCL and clue.fatality is Fatality.CERTAIN_FROM_ANY_PROCESS
        if is_timeout and clue.line.offset < error_start.offset:
            return clue
    return None


def _first_lost_contact(clues: Sequence[Clue]) -> Clue | None:
    """Find the first fatal clue that another process had died or hung, such as an NCCL timeout.

    A plain signal does not count, because stopping a job sends signals too.
    """
    for clue in clues:
        if clue.kind is ClueKind.CONSEQUENCE and clue.is_fatal and clue.cause is not Cause.SIGNAL:
            return clue
    return None


def _clearest_stop(clues: Sequence[Clue]) -> Clue | None:
    """Choose among the requests to stop. Prefer a cancellation to a signal, and then one with a traceback."""
    stops = filter(_is_request_to_stop_job, clues)
    return max(stops, key=lambda clue: (clue.cause is Cause.CANCELLED, bool(clue.traceback)), default=None)


def _best_indirect_clue(clues: Sequence[Clue]) -> Clue:
    """Choose the most informative clue when the clues show only that something failed, and not what."""
    for clue in clues:
        if clue.kind is ClueKind.CONSEQUENCE and not clue.is_harmless:
            return clue
    fatal = [clue for clue in clues if clue.is_fatal]
    for clue in fatal:
        # An exception that was raised inside the job says more than the launcher's report of it.
        if clue.is_uncaught and clue.signature and clue.fatality is Fatality.NONE:
            return clue
    return fatal[0]
