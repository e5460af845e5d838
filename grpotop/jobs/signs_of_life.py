"""The facts in a run's files that show whether it is alive, and how long a run may go without new data.

Every limit here is our own choice.
"""

from msgspec import Struct

from grpotop.model.ending import Ending

START_UP_SECONDS = 1800
"""How long a job may take to load its model and log its first step."""

# A run whose job is running has stalled once its silence exceeds a multiple of its usual gap between arrivals
# of data, a multiple of its longest gap, and a floor. The limits are wide, because evaluation and saving make
# some steps many times the usual length.
_STALL_USUAL_GAPS = 10
_STALL_USUAL_GAPS_OF_CHECKPOINTS = 2
_STALL_LONGEST_GAPS = 2
_STALL_FLOOR_SECONDS = 60

# A run with no known job is called quiet much sooner, because nothing else shows that it is alive.
_QUIET_USUAL_GAPS = 3
_QUIET_USUAL_GAPS_OF_CHECKPOINTS = 1.25
_QUIET_FLOOR_SECONDS = 15
_LONGEST_GRACE_SECONDS = 900


class SignsOfLife(Struct, frozen=True):
    """What a run's files say of its state. Times are by this machine's clock."""

    finished: bool = False
    has_steps_left: bool = False
    """Whether the run is surely short of the step at which a log says that it should stop."""
    updated_at: float | None = None
    """When the run last advanced by a step."""
    is_step_undated: bool = False
    """Whether `updated_at` is only the time of a console's last line, which came long after its last step."""
    usual_gap_seconds: float | None = None
    """The usual time from one arrival of data to the next."""
    longest_gap_seconds: float = 0.0
    least_launch_seconds: float = 0.0
    """A lower bound on the last launch's training time, if `updated_at` is only a file's time. Otherwise 0.
    """
    checkpoints_only: bool = False
    bar_moved_at: float | None = None
    """When a progress bar last moved. An evaluation's bar moves while the step does not."""
    ending: Ending | None = None
    ending_at: float | None = None
    has_files: bool = True
    """False for a job that has not written a log yet."""


def is_fresh(signs: SignsOfLife, now: float) -> bool:
    """Tell whether a run with no known job has had data lately enough to be called live."""
    usual_gap = signs.usual_gap_seconds
    if signs.updated_at is None or usual_gap is None:
        return False
    if signs.checkpoints_only:
        # Saves can be hours apart, and the last one does not show that its job is still there.
        allowed_silence = min(_QUIET_USUAL_GAPS_OF_CHECKPOINTS * usual_gap, _LONGEST_GRACE_SECONDS)
    else:
        allowed_silence = min(_QUIET_USUAL_GAPS * usual_gap, usual_gap + _LONGEST_GRACE_SECONDS)
    silence = now - max(signs.updated_at, signs.bar_moved_at or 0)
    return silence < max(_QUIET_FLOOR_SECONDS, allowed_silence)


def is_overdue(signs: SignsOfLife, started_at: float, now: float, resumed_at: float | None = None) -> bool:
    """Tell whether a job that started at `started_at` has been silent for so long that it has stalled.

    If Slurm suspended the job, the silence counts only from `resumed_at`.
    """
    updated_at = signs.updated_at or started_at
    silence = now - max(updated_at, started_at, signs.bar_moved_at or 0, resumed_at or 0)
    if signs.usual_gap_seconds is None:
        return not signs.checkpoints_only and silence > START_UP_SECONDS

    gap_multiple = _STALL_USUAL_GAPS_OF_CHECKPOINTS if signs.checkpoints_only else _STALL_USUAL_GAPS
    allowed_silence = max(
        _STALL_FLOOR_SECONDS,
        gap_multiple * signs.usual_gap_seconds,
        _STALL_LONGEST_GAPS * signs.longest_gap_seconds,
    )
    # A job gets extra time until it logs its first step. A relaunch's start-up lines update the console's
    # modification time, which makes the previous launch's last step look recent. So that step counts as this
    # job's only if the job has had time to train up to it.
    has_logged_a_step = updated_at - signs.least_launch_seconds > started_at
    if not has_logged_a_step:
        allowed_silence += START_UP_SECONDS
    return silence > allowed_silence
