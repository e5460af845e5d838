"""`grpotop check`"""

import textwrap
import time
from collections.abc import Sequence

from grpotop.analysis.summary import (
    evidence_text,
    guesses_text,
    sampling_text,
    skipped_lines,
    slurm_text,
    span_text,
    step_text,
)
from grpotop.commands.loading import loaded_monitor
from grpotop.commands.output import describe, encodable, print_json
from grpotop.errors import warn
from grpotop.formatting import printable
from grpotop.model.run import Finding, Kind, Run, Severity, State
from grpotop.model.sample import StudyRequest
from grpotop.model.terms import Role
from grpotop.trainers import is_training_metric

# Our own choice. A console can hold back nine rows, each of ten steps.
_YOUNG_STEPS, _YOUNG_STEPS_OF_A_LIVE_RUN = 10, 100


def check(paths: Sequence[str], fail_on: str, *, as_json: bool) -> int:
    """Exit with 1 for a finding, and otherwise with 2 if a path that was named could not be checked."""
    with loaded_monitor(paths, with_health=True) as monitor:
        keys = [run.key for run in monitor.snapshot.runs]
        runs = monitor.load_samples(keys, StudyRequest(is_bounded=True)).runs
        if as_json:
            print_json(map(_as_json, runs))
        else:
            print("\n\n".join("\n".join(_report(run)) for run in runs))
        named = monitor.snapshot.searched if paths else ()
        unchecked = {path: reason for path in named if (reason := _why_unchecked(monitor.runs_at(path)))}
    for path, reason in unchecked.items():
        warn(f"{path} was not checked: {reason}")
    limit = Severity[fail_on.upper()]
    if any(finding.severity >= limit for run in runs for finding in run.health.findings):
        return 1
    return 2 if unchecked else 0


def _why_unchecked(runs: Sequence[Run]) -> str | None:
    if not runs:
        return "no run could be read from it"
    if any(Role.REWARD in run.roles.names or _is_young(run) for run in runs):
        return None
    return "no reward was found in it"


def _is_young(run: Run) -> bool:
    """Say whether a run has had no time yet to log a training row."""
    if run.progress.state is State.FINISHED or any(map(is_training_metric, run.metrics)):
        return False
    is_live = run.progress.state is State.LIVE
    return (run.progress.step or 0) <= (_YOUNG_STEPS_OF_A_LIVE_RUN if is_live else _YOUNG_STEPS)


def _as_json(run: Run) -> dict[str, object]:
    return {
        **describe(run),
        "findings": [_finding_as_json(finding) for finding in run.health.findings],
        "passed": [kind.value for kind in run.health.passed],
        "skipped": {kind.value: reason for kind, reason in run.health.skipped.items()},
        "errors": {kind.value: error for kind, error in run.health.errors.items()},
        "assessed": run.health.unassessed is None,
        "unassessed": run.health.unassessed,
        "sampled": bool(sampling_text(run)),
        "normal": run.health.normal,
    }


def _finding_as_json(finding: Finding) -> dict[str, object]:
    part_of = finding.part_of.value if finding.part_of else None
    return {
        **vars(finding),
        "kind": finding.kind.value,
        "severity": finding.severity.label,
        "part_of": part_of,
        "message": encodable(finding.message),
    }


def _report(run: Run) -> list[str]:
    health = run.health
    lines = [printable(f"{run.name}: {run.progress.state.value}, step {step_text(run)}")]
    if run.is_starting:
        lines[0] += " of an earlier launch; the new one has logged nothing"
    if run.slurm:
        lines[0] += printable(f", {slurm_text(run, time.time())}")
    if run.ending and not any(finding.kind is Kind.DIED for finding in health.findings):
        lines.append(_wrapped(f"{run.ending.summary}: {evidence_text(run.ending)}", "  "))
    for finding in health.findings:
        indent = "      " if finding.part_of else "  "
        lines.append(f"{indent}{finding.severity.label}: {finding.kind.value}, {span_text(finding)}")
        lines += [_wrapped(text, indent + "  ") for text in (finding.message, finding.advice)]
    if health.unassessed:
        lines.append(_wrapped(f"not assessed: {health.unassessed}", "  ", hanging="    "))
    elif not health.findings and not health.errors:
        lines.append(f"  no findings; {len(health.passed)} checks ran, and {len(health.skipped)} could not")
    notes = [
        *(f"error: the {kind.value} check failed: {error}" for kind, error in health.errors.items()),
        *(f"guessed: {text}" for text in filter(None, [guesses_text(run)])),
        *(f"samples: {text}" for text in filter(None, [sampling_text(run)])),
        *(f"normal: {text}" for text in health.normal),
        *(f"skipped: {text}" for text in skipped_lines(health)),
        *(f"problem: {text}" for text in run.problems),
    ]
    return lines + [_wrapped(note, "  ", hanging="    ") for note in notes]


def _wrapped(text: str, indent: str, hanging: str | None = None) -> str:
    return textwrap.fill(
        printable(text),
        100,
        initial_indent=indent,
        subsequent_indent=hanging or indent,
        break_on_hyphens=False,
    )
