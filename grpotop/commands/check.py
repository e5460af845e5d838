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
from grpotop.errors import warn
from grpotop.formatting import printable
from grpotop.interpret.vocabulary import is_training_metric
from grpotop.model.finding import Finding, Kind, Severity
from grpotop.model.run import Run, State
from grpotop.model.sample import StudyRequest
from grpotop.model.terms import Role
from grpotop.monitor import Monitor

# Up to these steps, a run may have had no time to log a training row. Both are our own choice: trainers
# often log every ten steps, and a live console can hold back nine such rows.
_YOUNG_STEPS = 10
_YOUNG_STEPS_WHILE_LIVE = 100

_LINE_WIDTH = 100


def add_arguments(parser: ArgumentParser) -> None:
    add_paths(parser)
    add_json_flag(parser)
    parser.add_argument(
        "--fail-on", choices=("warning", "critical"), default="critical", help="default: critical"
    )


def run(options: Namespace) -> int:
    """Report on each run. Return 1 for a finding, or else 2 if a path that was named could not be checked."""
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
        return 1
    if unchecked:
        return 2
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
        elif not any(Role.REWARD in run.roles.names or _is_young(run) for run in runs):
            reasons[path] = "no reward was found in it"
    return reasons


def _is_young(run: Run) -> bool:
    """Tell whether a run has had no time yet to log a training row."""
    if run.progress.state is State.FINISHED or any(map(is_training_metric, run.metrics)):
        return False
    step = run.progress.step or 0
    if run.progress.state is State.LIVE:
        return step <= _YOUNG_STEPS_WHILE_LIVE
    return step <= _YOUNG_STEPS


def _report(run: Run) -> str:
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
    """Write out a finding. One that is part of another's story is indented under that one."""
    indent = 6 if finding.part_of else 2
    return [
        " " * indent + f"{finding.severity.label}: {finding.kind.value}, {span_text(finding)}",
        _wrap(finding.message, indent=indent + 2),
        _wrap(finding.advice, indent=indent + 2),
    ]


def _notes(run: Run) -> list[str]:
    """List what a reader needs in order to trust the findings, or the lack of them."""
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
