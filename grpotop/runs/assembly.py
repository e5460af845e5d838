"""Turns a group of logs into a `Run`."""

from collections.abc import Collection, Sequence

from msgspec import Struct
from msgspec.structs import replace

from grpotop.analysis.summary import evidence_text
from grpotop.formats.console import CONSOLE, PANE
from grpotop.interpret.lengths import with_completion_length, without_false_truncation
from grpotop.interpret.roles import CustomRoles, assign_roles
from grpotop.interpret.trainer import positive_run_setting, trainer_of
from grpotop.jobs.signs_of_life import SignsOfLife
from grpotop.model.ending import Cause, Ending
from grpotop.model.log import Home, Log
from grpotop.model.reading import ONLY_A_BAR, ONLY_A_MENTION
from grpotop.model.run import ConsoleFile, Origin, Progress, Roles, Run, State
from grpotop.model.terms import Setting
from grpotop.runs.found_log import FoundLog
from grpotop.runs.launches import LaunchList, known_settings, sort_into_launches
from grpotop.runs.merge import merged_clock, merged_metrics
from grpotop.runs.pace import last_step_time, pace_of
from grpotop.trainers.record import Knob, Names
from grpotop.trainers.settings import positive_setting


class UserNames(Struct, frozen=True):
    """The metric roles and the extra settings that the user's configuration names."""

    roles: CustomRoles = ()
    settings: Names = ()


def assemble(home: Home, logs: Sequence[FoundLog], user_names: UserNames) -> tuple[Run, SignsOfLife]:
    """Build a run from a group's logs. Also return the signs of life from which its state is judged.

    The run's state is left as `QUIET` here, because the true state depends on the time and on its jobs.
    """
    logs = _logs_to_merge(logs)
    launches = sort_into_launches(logs)
    run = _merged_run(home, logs, launches, user_names)

    limit = _step_limit(run, launches)
    is_finished = _is_finished(run, launches, limit)
    ended_console = None if is_finished else launches.ended_console
    ending = ended_console.log.ending if ended_console else None
    pace = pace_of(run, logs, launches.current)
    updated_at = last_step_time(logs, launches.step)
    signs = SignsOfLife(
        finished=is_finished,
        has_steps_left=_has_steps_left(launches, limit),
        updated_at=updated_at,
        is_step_undated=_is_step_undated(logs, updated_at),
        usual_gap_seconds=pace.usual_gap_seconds,
        longest_gap_seconds=pace.longest_gap_seconds,
        least_launch_seconds=_least_launch_seconds(run, logs, pace.seconds_per_step),
        checkpoints_only=run.checkpoints_only,
        bar_moved_at=_last_bar_movement(logs),
        ending=ending,
        ending_at=ended_console.reading.ended_at if ended_console else None,
    )
    run = replace(
        run,
        progress=Progress(State.QUIET, launches.step, limit, pace.seconds_per_step, updated_at),
        ending=ending,
        consoles=_consoles(logs, ended_console),
    )
    if is_finished and launches.ended_console:
        run = _with_late_failure(run, launches.ended_console.log.ending)
    if ending and not run.metrics:
        # With no metrics, only the traceback can show which trainer this is.
        run = replace(run, roles=Roles(ending.trainer))
    return run, signs


def _logs_to_merge(logs: Sequence[FoundLog]) -> Sequence[FoundLog]:
    """Leave out sample dumps unless there is no other log. They may be of an evaluation or an old launch."""
    logs_without_dumps = [found for found in logs if not found.log.format.holds_only_samples]
    return logs_without_dumps or logs


def _has_steps_left(launches: LaunchList, limit: int | None) -> bool:
    """Tell whether a run is short of its step limit, even allowing for steps that it has not logged."""
    furthest_possible_step = (launches.step or 0) + _max_unlogged_steps(launches.current)
    return limit is not None and furthest_possible_step < limit


def _is_step_undated(logs: Sequence[FoundLog], updated_at: float | None) -> bool:
    """Tell whether `updated_at` comes from a console that went on printing long after its last step."""
    return any(found.hides_time_of_step and found.updated_at == updated_at for found in logs)


def _last_bar_movement(logs: Sequence[FoundLog]) -> float | None:
    """Return when a progress bar last moved in any of the logs."""
    return max(filter(None, (found.reading.bar_moved_at for found in logs)), default=None)


def _with_late_failure(run: Run, ending: Ending | None) -> Run:
    """Mention a failure after a finished run's last step, since its model may not have been saved."""
    if ending is None or ending.cause is Cause.CANCELLED:
        return run
    problem = f"the job failed after its last step: {evidence_text(ending)}"
    return replace(run, read_problems=(*run.read_problems, problem))


def _merged_run(home: Home, logs: Sequence[FoundLog], launches: LaunchList, user_names: UserNames) -> Run:
    """Build a run with the merged metrics, settings and clock of its logs, but no progress or ending."""
    metrics = merged_metrics(launches.remainders)
    run = Run(
        key=home.identity,
        ids=_lasting_ids(home, logs),
        name=home.path.name,
        path=home.path,
        metrics=metrics,
        valueless=_valueless(launches.current, metrics),
        roles=assign_roles(metrics, user_names.roles),
        settings=_merged_settings(logs, launches.current),
        extra_settings=user_names.settings,
        clock=merged_clock(launches.remainders),
        launches=launches.launches,
        steps_inferred=any(log.steps_inferred and log.metrics for log in launches.remainders),
        sources=tuple(Origin(found.path, found.log.format.name, found.log.last_step) for found in logs),
        is_only_in_a_pane=all(found.log.launch_id for found in logs),
        checkpoints_only=all(found.log.format.is_checkpoint for found in logs),
        rounded=any(found.log.format.rounded for found in logs),
        read_problems=_read_problems(logs, has_metrics=bool(metrics)),
        replaced_rows=launches.replaced_rows,
        loaded=min(found.reading.loaded for found in logs),
    )
    return without_false_truncation(with_completion_length(run))


def _valueless(logs: Sequence[Log], metrics: Collection[str]) -> frozenset[str]:
    return frozenset(name for log in logs for name in log.valueless if name not in metrics)


def _merged_settings(logs: Sequence[FoundLog], current: Sequence[Log]) -> dict[str, Setting]:
    """Merge the settings of all the logs. On a conflict the `current` logs win, and the newest of those."""
    settings: dict[str, Setting] = {}
    for log in (*(found.log for found in logs), *reversed(current)):
        settings.update(known_settings(log.settings))
    return settings


def _read_problems(logs: Sequence[FoundLog], *, has_metrics: bool) -> tuple[str, ...]:
    """List the problems that were met in reading a run's files, each after its file's name."""
    messages = []
    for found in logs:
        problems = list(found.log.problems)
        if found.reading.trouble:
            problems.append(found.reading.trouble)
        if not has_metrics and found.reading.why_unread not in (None, ONLY_A_MENTION):
            problems.append(str(found.reading.why_unread))
        elif not has_metrics and found.log.format is CONSOLE and found.step:  # A pane holds no rows back.
            problems.append(ONLY_A_BAR)
        messages += [f"{found.path.name}: {problem}" for problem in problems]
    return tuple(messages)


def _step_limit(run: Run, launches: LaunchList) -> int | None:
    """Return the step at which the run should stop, or None if that is unknown."""
    limit = _stated_step_limit(run, launches.current)
    if limit and (launches.step or 0) > limit + 1:
        return None  # The run is already past the stated limit, so that number must mean something else.
    return limit


def _stated_step_limit(run: Run, current: Sequence[Log]) -> int | None:
    """Take the step limit from the newest log that states one, or else derive it from the run's settings."""
    trainer = trainer_of(run)
    for log in current:
        limit = log.bar.total if log.bar else positive_setting(log.settings, Knob.STEP_LIMIT, trainer)
        if limit:
            return int(limit)
    limit = positive_run_setting(run, Knob.STEP_LIMIT)
    if limit:
        return int(limit)
    if trainer.step_limit:
        return trainer.step_limit(run.settings)
    return None


def _is_finished(run: Run, launches: LaunchList, limit: int | None) -> bool:
    """Tell whether the last launch has reached the step limit, or a trustworthy log says that it finished."""
    if not run.last_launch.has_rows:
        return False  # An earlier stage may have finished, but this one ended before its first step.
    # Steps that were inferred by counting rows cannot be compared with the limit.
    has_true_steps = not run.steps_inferred or any(log.bar for log in launches.current)
    if limit and has_true_steps and (launches.step or 0) >= limit:
        return True
    finished_logs = [log for log in launches.current if log.finished and log.last_step == launches.step]
    return any(_is_finish_trustworthy(log, run, limit) for log in finished_logs)


def _is_finish_trustworthy(log: Log, run: Run, limit: int | None) -> bool:
    """Tell whether to trust a log's record of a clean finish. Some trackers write one after a crash too."""
    if not log.format.exits_cleanly_on_crash:
        return True
    if limit:
        return (log.last_step or 0) + 1 >= limit  # A trainer that counts from 0 stops one short.
    return not trainer_of(run).reports_success_on_crash


def _max_unlogged_steps(current: Sequence[Log]) -> int:
    """Return how many steps a job may have done since its last row, given its logging interval.

    A job that logs every 10 steps may be 9 steps past its last row. A progress bar shows every step, so with
    a bar the answer is 0.
    """
    if not current or any(log.bar for log in current):
        return 0
    steps = max((log.rows for log in current), key=len).steps
    if len(steps) < 2:
        return 0
    interval = int(steps[-1] - steps[-2])
    if steps[0] == 0:
        return interval  # A job that counts from 0 has done one step more than its step number.
    return interval - 1


def _least_launch_seconds(run: Run, logs: Sequence[FoundLog], seconds_per_step: float | None) -> float:
    """Give a lower bound on how long the last launch trained. `is_overdue` uses it to recognise a relaunch.

    It is needed only when the run is dated by nothing but its consoles' modification times, and is
    otherwise 0. The estimate from the current pace is halved, to be safely below the true time.
    """
    if not seconds_per_step or not all(found.is_undated_console for found in logs):
        return 0.0
    _, last_logged_step = run.extent
    steps_trained = max(0, last_logged_step - run.last_launch.first_step)
    return steps_trained * seconds_per_step / 2


def _consoles(logs: Sequence[FoundLog], ended: FoundLog | None) -> tuple[ConsoleFile, ...]:
    """List a run's console files, the most useful first.

    The console with the ending comes first. After that, originals come before copies, files with metrics
    before those without, and newer files before older.
    """

    def order(found: FoundLog) -> tuple[bool, bool, bool, float]:
        return found is not ended, found.is_console_copy, not found.log.metrics, -found.reading.modified_at

    consoles = sorted((found for found in logs if found.log.format.is_console), key=order)
    return tuple(
        ConsoleFile(found.path, found.log.step_offsets, found.is_console_copy, found.log.format is PANE)
        for found in consoles
    )


def _lasting_ids(home: Home, logs: Sequence[FoundLog]) -> frozenset[str]:
    """Collect the ids by which the saved state may know a run, now or after grpotop is opened again.

    A pane's name is given to other launches later, so its id is that of the launch itself.
    """
    pane_names = {found.home.identity for found in logs if found.log.launch_id}
    places = {home.identity, *(found.home.identity for found in logs)} - pane_names
    return frozenset(places | {found.log.launch_id for found in logs if found.log.launch_id})
