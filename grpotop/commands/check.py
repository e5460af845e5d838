"""`grpotop check`, which says what is going wrong in each run."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from grpotop.commands.arguments import add_json_flag, add_paths
from grpotop.commands.check_report import report
from grpotop.commands.json_output.health import health_json
from grpotop.commands.json_output.runs import print_json, unread_json
from grpotop.commands.loading import loaded_monitor, print_unread
from grpotop.errors import ERROR_EXIT_CODE, warn
from grpotop.interpret.vocabulary import is_training_metric
from grpotop.model.finding import Severity
from grpotop.model.run import Run, State
from grpotop.model.sample import StudyRequest
from grpotop.model.terms import Role
from grpotop.monitor import Monitor

# Up to these steps, a run may not have logged its first training row yet. Trainers often log every ten steps,
# and a live job's console can hold nine such rows in its output buffer.
_STEPS_BEFORE_FIRST_ROW = 10
_STEPS_BEFORE_FIRST_ROW_WHILE_LIVE = 100

_FINDING_EXIT_CODE = 1


def add_arguments(parser: ArgumentParser) -> None:
    add_paths(parser)
    add_json_flag(parser)
    parser.add_argument(
        "--fail-on", choices=("warning", "critical"), default="critical", help="default: critical"
    )
    parser.add_argument(
        "--verbose", action="store_true", help="also say what passed, was skipped or is normal"
    )


def run(options: Namespace) -> int:
    """Print a report on each run.

    The exit code is 1 if a diagnosis or a finding reaches `--fail-on`. Otherwise it is 2 if a path that the
    user named could not be checked, and 0 if all could.
    """
    with loaded_monitor(options.paths, with_health=True, warns_of_unread_files=False) as monitor:
        keys = [run.key for run in monitor.snapshot.runs]
        runs = monitor.load_samples(keys, StudyRequest(is_bounded=True)).runs
        if options.json:
            print_json(map(health_json, runs), unread=unread_json(monitor.snapshot))
        else:
            print("\n\n".join(report(run, is_verbose=options.verbose) for run in runs))
            print_unread(monitor.snapshot, lists_all=options.verbose)
        unchecked = _unchecked_paths(monitor) if options.paths else {}
    for path, reason in unchecked.items():
        warn(f"{path} was not checked: {reason}")
    failing_severity = Severity[options.fail_on.upper()]
    if any(_has_alarm(run, failing_severity) for run in runs):
        return _FINDING_EXIT_CODE
    if unchecked:
        return ERROR_EXIT_CODE
    return 0


def _has_alarm(run: Run, least_severity: Severity) -> bool:
    return any(alarm.severity >= least_severity for alarm in run.health.alarms)


def _unchecked_paths(monitor: Monitor) -> dict[Path, str]:
    """Return the searched paths that hold nothing to check, each with the reason."""
    reasons = {}
    for path in monitor.snapshot.searched:
        runs = monitor.runs_at(path)
        if not runs:
            reasons[path] = "no run could be read from it"
            continue
        has_reward = any(Role.REWARD in run.roles.names for run in runs)
        may_log_reward_later = any(_is_too_early_for_metrics(run) for run in runs)
        if not has_reward and not may_log_reward_later:
            reasons[path] = "no reward was found in it"
    return reasons


def _is_too_early_for_metrics(run: Run) -> bool:
    """Return whether an unfinished run has no training metrics, and too few steps to expect any."""
    if run.progress.state is State.FINISHED or any(map(is_training_metric, run.metrics)):
        return False
    step = run.progress.step or 0
    if run.progress.state is State.LIVE:
        return step <= _STEPS_BEFORE_FIRST_ROW_WHILE_LIVE
    return step <= _STEPS_BEFORE_FIRST_ROW
