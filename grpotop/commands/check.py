"""`grpotop check`, which says what is going wrong in each run."""

import textwrap
import time
from argparse import ArgumentParser, Namespace
from pathlib import Path

from grpotop.analysis.summary import (
    evidence_text,
    guesses_text,
    sampling_text,
    skipped_lines,
    slurm_text,
    span_text,
    step_text,
)
from grpotop.commands.arguments import add_json_flag, add_paths
from grpotop.commands.json_output import health_json, print_json
from grpotop.commands.loading import loaded_monitor
from grpotop.errors import ERROR_EXIT_CODE, warn
from grpotop.formatting import printable
from grpotop.interpret.vocabulary import is_training_metric
from grpotop.model.finding import Finding, Kind, Severity
from grpotop.model.run import Run, State
from grpotop.model.sample import StudyRequest
from grpotop.model.terms import Role
from grpotop.monitor import Monitor

# Up to these steps, a run may not have logged its first training row yet. Trainers often log every ten steps,
# and a live job's console can hold nine such rows in its output buffer.
_STEPS_BEFORE_FIRST_ROW = 10
_STEPS_BEFORE_FIRST_ROW_WHILE_LIVE = 100

_FINDING_EXIT_CODE = 1
_LINE_WIDTH = 100


def add_arguments(parser: ArgumentParser) -> None:
    add_paths(parser)
    add_json_flag(parser)
    parser.add_argument(
        "--fail-on", choices=("warning", "critical"), default="critical", help="default: critical"
    )


def run(options: Namespace) -> int:
    """Print a report on each run.

    The exit code is 1 if a finding reaches `--fail-on`. Otherwise it is 2 if a path that the user named could
    not be checked, and 0 if all could.
    """
    with loaded_monitor(options.paths, with_health=True) as monitor:
        keys = [run.key for run in monitor.snapshot.runs]
        runs = monitor.load_samples(keys, StudyRequest(is_bounded=True)).runs
        if options.json:
            print_json(map(health_json, runs))
        else:
            print("\n\n".join(map(_report, runs)))
        unchecked = _unchecked_paths(monitor) if options.paths else {}
    for path, reason in unchecked.items():
        warn(f"{path} was not checked: {reason}")
    failing_severity = Severity[options.fail_on.upper()]
    if any(_has_finding(run, failing_severity) for run in runs):
        return _FINDING_EXIT_CODE
    if unchecked:
        return ERROR_EXIT_CODE
    return 0


def _has_finding(run: Run, least_severity: Severity) -> bool:
    return any(finding.severity >= least_severity for finding in run.health.findings)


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


def _report(run: Run) -> str:
    """Write one run's report: its headline, how it ended, its findings, and the notes on them."""
    lines = [_headline(run)]
    has_death_finding = any(finding.kind is Kind.DIED for finding in run.health.findings)
    if run.ending and not has_death_finding:
        lines.append(_wrap(f"{run.ending.summary}: {evidence_text(run.ending)}", indent=2))
    for finding in run.health.findings:
        lines += _finding_lines(finding)
    lines += [_wrap(note, indent=2, hanging=2) for note in _notes(run)]
    return "\n".join(lines)


def _headline(run: Run) -> str:
    headline = f"{run.name}: {run.progress.state.value}, step {step_text(run)}"
    if run.is_starting:
        headline += " of an earlier launch; the new one has logged nothing"
    if run.slurm:
        headline += f", {slurm_text(run, time.time())}"
    return printable(headline)


def _finding_lines(finding: Finding) -> list[str]:
    """Format a finding. A finding that is part of another one is indented further, to sit under it."""
    indent = 6 if finding.part_of else 2
    return [
        " " * indent + f"{finding.severity.label}: {finding.kind.value}, {span_text(finding)}",
        _wrap(finding.message, indent=indent + 2),
        _wrap(finding.advice, indent=indent + 2),
    ]


def _notes(run: Run) -> list[str]:
    """List the notes below a run's findings, such as which checks were skipped and what was guessed."""
    health = run.health
    notes = []
    if health.unassessed:
        notes.append(f"not assessed: {health.unassessed}")
    elif not health.findings and not health.errors:
        notes.append(f"no findings; {len(health.passed)} checks ran, and {len(health.skipped)} could not")
    texts_by_label = {
        "error": [f"the {kind.value} check failed: {error}" for kind, error in health.errors.items()],
        "guessed": [guesses_text(run)],
        "samples": [sampling_text(run)],
        "normal": list(health.normal),
        "skipped": skipped_lines(health),
        "problem": list(run.problems),
    }
    for label, texts in texts_by_label.items():
        notes += [f"{label}: {text}" for text in texts if text]
    return notes


def _wrap(text: str, *, indent: int, hanging: int = 0) -> str:
    """Wrap a paragraph. The lines after its first are indented by `hanging` more."""
    return textwrap.fill(
        printable(text),
        _LINE_WIDTH,
        initial_indent=" " * indent,
        subsequent_indent=" " * (indent + hanging),
        break_on_hyphens=False,
    )
