"""Decides whether a run is alive, and if not, how it ended."""

from msgspec import Struct

from grpotop.jobs.endings.wording import plain_ending
from grpotop.jobs.running import RunJobs
from grpotop.jobs.signs_of_life import START_UP_SECONDS, SignsOfLife, is_fresh, is_overdue
from grpotop.model.ending import Cause, Ending
from grpotop.model.job import SlurmStatus
from grpotop.model.run import State

# A process still counts as running for this long after it ends, which gives us time to read its last step.
_LAST_READ_SECONDS = 0.9
# Data written later than this after a job's end must come from another job. The limit is longer under Slurm,
# which lets a job keep writing while it is being killed. These three times are our own choice.
_LATE_DATA_SECONDS = 10
_LATE_SLURM_DATA_SECONDS = 90

_CAUSE_OF_SLURM_STATE = {
    "TIMEOUT": Cause.TIME_LIMIT,
    "DEADLINE": Cause.TIME_LIMIT,
    "OUT_OF_MEMORY": Cause.HOST_OOM,
    "PREEMPTED": Cause.PREEMPTED,
    "NODE_FAIL": Cause.NODE_FAILURE,
    "BOOT_FAIL": Cause.NODE_FAILURE,
    "CANCELLED": Cause.CANCELLED,
    "FAILED": Cause.UNKNOWN,
}
# A log shows these whenever Slurm stops a job, whatever Slurm's reason was.
_VAGUE_CAUSES = (Cause.UNKNOWN, Cause.SIGNAL, Cause.CANCELLED, Cause.NCCL)


class JudgedState(Struct, frozen=True):
    state: State
    ending: Ending | None = None
    is_starting: bool = False
    """Whether a new launch has not logged anything yet, so that all the data is from an earlier launch."""


def judge_state(signs: SignsOfLife, jobs: RunJobs, now: float) -> JudgedState:
    """Decide a run's state from its files and its jobs."""
    if jobs.slurm and (jobs.slurm.is_queued or jobs.slurm.is_suspended):
        return JudgedState(State.QUEUED)
    if jobs.started_at is None or not _are_jobs_relevant(signs, jobs, jobs.started_at, now):
        return _judge_by_files(signs, now)

    is_starting = _is_newer_than_files(signs, jobs.started_at)
    if signs.finished and not is_starting:
        return JudgedState(State.FINISHED)
    # While a new launch is starting, any ending in the files belongs to the previous launch.
    ending = None if is_starting else signs.ending

    if _may_be_running(jobs, now):
        state = _state_while_running(signs, jobs, jobs.started_at, now)
        if ending is None or _has_survived(ending, jobs, state):
            return JudgedState(state, is_starting=is_starting)
    else:
        ending = _ending_of_ended_job(ending, signs, jobs.slurm)
        if ending is None:
            return JudgedState(State.ENDED)
    return JudgedState(_state_after(ending), ending, is_starting)


def _judge_by_files(signs: SignsOfLife, now: float) -> JudgedState:
    """Decide the state of a run that has no relevant job."""
    if signs.finished:
        return JudgedState(State.FINISHED)
    if signs.ending:
        return JudgedState(_state_after(signs.ending), signs.ending)
    if is_fresh(signs, now):
        return JudgedState(State.LIVE)
    return JudgedState(State.QUIET)


def _are_jobs_relevant(signs: SignsOfLife, jobs: RunJobs, started_at: float, now: float) -> bool:
    """Tell whether the jobs that claim a run should count in deciding its state."""
    if _was_written_after_the_end(signs, jobs):
        return False
    if not jobs.is_guess:
        return True

    # The match between job and run is only a guess. Such a job may keep the run live between rows, but is
    # ignored if the files show that the run is over, or if the run would count as stalled.
    if signs.ending or signs.finished:
        return False
    if jobs.ended_at and not jobs.is_trainer:
        return False
    last_alive_at = jobs.ended_at or now
    if signs.usual_gap_seconds is None:
        return last_alive_at - (signs.updated_at or 0) < START_UP_SECONDS
    return not is_overdue(signs, started_at, last_alive_at)


def _was_written_after_the_end(signs: SignsOfLife, jobs: RunJobs) -> bool:
    """Tell whether a run advanced after its jobs had ended, so that some unknown job must be training it."""
    if not jobs.ended_at or not signs.updated_at:
        return False
    allowed_seconds = _LATE_SLURM_DATA_SECONDS if jobs.slurm else _LATE_DATA_SECONDS
    return signs.updated_at > jobs.ended_at + allowed_seconds


def _is_newer_than_files(signs: SignsOfLife, started_at: float) -> bool:
    """Tell whether a job started after the last step and the last ending that the run's files hold."""
    if not signs.has_files or not signs.updated_at:
        return False
    return started_at > max(signs.updated_at, signs.ending_at or 0)


def _may_be_running(jobs: RunJobs, now: float) -> bool:
    if jobs.slurm and jobs.slurm.is_over:
        return False
    return not jobs.ended_at or now - jobs.ended_at < _LAST_READ_SECONDS


def _state_while_running(signs: SignsOfLife, jobs: RunJobs, started_at: float, now: float) -> State:
    resumed_at = jobs.slurm.resumed_at if jobs.slurm else None
    if signs.has_files and is_overdue(signs, started_at, now, resumed_at):
        return State.STALLED
    return State.LIVE


def _has_survived(ending: Ending, jobs: RunJobs, state: State) -> bool:
    """Tell whether to ignore an uncertain ending because the trainer is still running and has not stalled.

    A trainer can catch an exception, print its traceback and carry on.
    """
    return jobs.is_trainer and not ending.is_certain and state is State.LIVE


def _state_after(ending: Ending) -> State:
    return State.ENDED if ending.cause is Cause.CANCELLED else State.DIED


def _ending_of_ended_job(
    logged: Ending | None, signs: SignsOfLife, slurm: SlurmStatus | None
) -> Ending | None:
    """Choose the ending of a job that is no longer running, from its log and from Slurm's final state.

    Return None if nothing shows that the job stopped early.
    """
    if slurm and slurm.state in _CAUSE_OF_SLURM_STATE:
        slurm_cause = _CAUSE_OF_SLURM_STATE[slurm.state]
        if logged and _is_logged_cause_preferred(logged.cause, slurm_cause):
            return logged
        return plain_ending(slurm_cause, f"squeue gives job {slurm.id} as {slurm.state}")
    if logged:
        return logged
    if slurm and slurm.state == "COMPLETED":
        return None
    stopped_early = signs.has_steps_left or not signs.has_files
    if stopped_early:
        return plain_ending(Cause.UNKNOWN, "Its job has gone, and no log says why")
    return None


def _is_logged_cause_preferred(logged_cause: Cause, slurm_cause: Cause) -> bool:
    """Tell whether the cause in a log is at least as informative as the one that Slurm gives."""
    return logged_cause not in _VAGUE_CAUSES or slurm_cause in (logged_cause, Cause.UNKNOWN)
