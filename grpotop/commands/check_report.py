"""The text that `grpotop check` prints about one run."""

import textwrap
import time
from collections.abc import Iterator

from grpotop.analysis.summary import (
    MISSING,
    age_text,
    evidence_text,
    guesses_text,
    headline,
    sampling_text,
    skipped_lines,
    slurm_text,
    span_text,
    step_text,
)
from grpotop.analysis.trend import SeriesSummary, summarise
from grpotop.analysis.validation import validation_score
from grpotop.formatting import count, duration, number, percent, printable
from grpotop.model.diagnosis import Diagnosis
from grpotop.model.finding import Finding, Kind, Severity
from grpotop.model.run import Run, State
from grpotop.model.terms import Role

_LINE_WIDTH = 100
# Without `--verbose`, only this many of the console's repeated warnings are listed, and long ones are cut.
_MOST_WARNINGS = 3
_MAIN_NUMBERS = {
    Role.REWARD: "reward",
    Role.EVAL_REWARD: "eval",
    Role.LENGTH: "length",
    Role.TRUNCATION: "truncated",
    Role.KL: "KL",
    Role.ENTROPY: "entropy",
}
_GAP = "   "


def report(run: Run, *, is_verbose: bool) -> str:
    """Write a run's report: its state and main numbers, its diagnoses, and the findings that remain."""
    lines = [_state_line(run), *_number_lines(run)]
    if run.note:
        lines.append(_wrap(f"your note: {run.note}", indent=2, hanging=2))
    has_death_finding = any(finding.kind is Kind.DIED for finding in run.health.findings)
    if run.ending and not has_death_finding:
        lines.append(_wrap(f"{run.ending.summary}: {evidence_text(run.ending)}", indent=2))
    for concern in run.health.concerns:
        if isinstance(concern, Diagnosis):
            lines += _diagnosis_lines(concern)
        elif is_verbose or (concern.severity > Severity.NOTE and not concern.part_of):
            lines += _finding_lines(concern)
        else:
            lines.append(_brief_finding_line(concern))
    lines += _warning_lines(run, is_verbose=is_verbose)
    lines += [_wrap(note, indent=2, hanging=2) for note in _notes(run, is_verbose=is_verbose)]
    return "\n".join(lines)


def _state_line(run: Run) -> str:
    line = f"{run.name}: {run.progress.state.value}, step {step_text(run)}"
    if run.is_starting:
        line += " of an earlier launch; the new one has logged nothing"
    elif run.progress.may_have_hung:
        line += ", but it may have hung"
    elif run.eta_seconds is not None:
        line += f", ETA {duration(run.eta_seconds)}"
    elif run.progress.state in (State.QUIET, State.STALLED) and run.progress.updated_at:
        line += f", which was {age_text(run, time.time())} ago"
    if run.slurm:
        line += f", {slurm_text(run, time.time())}"
    return printable(line)


def _number_lines(run: Run) -> list[str]:
    """Give each main metric's first and recent means, with its trend where that is known."""
    lines: list[str] = []
    for entry in _number_entries(run):
        if lines and len(lines[-1] + _GAP + entry) < _LINE_WIDTH:
            lines[-1] += _GAP + entry
        else:
            lines.append(f"  {entry}")
    return lines


def _number_entries(run: Run) -> Iterator[str]:
    for role, label in _MAIN_NUMBERS.items():
        if role not in run.roles.names:
            continue
        series = run.series(role)
        if role is Role.EVAL_REWARD and len(run.roles.validation) > 1 and (score := validation_score(run)):
            series = score.series
            label = printable(f"{label} ({score.label})")
        summary = summarise(series, is_evaluation=role is Role.EVAL_REWARD)
        yield f"{label} {_trend_text(summary, as_percent=role is Role.TRUNCATION)}"


def _trend_text(summary: SeriesSummary, *, as_percent: bool) -> str:
    def text_of(value: float | None) -> str:
        if value is None:
            return MISSING
        return percent(value, digits=2) if as_percent else number(value, digits=3)

    first, recent = text_of(summary.first), text_of(summary.recent)
    text = recent if first == recent else f"{first} → {recent}"
    return f"{text} ({summary.trend})" if summary.trend else text


def _diagnosis_lines(diagnosis: Diagnosis) -> list[str]:
    """Format a diagnosis, with its evidence and its advice, and then the findings that it explains."""
    lines = [
        _wrap(f"{diagnosis.severity.label}: {diagnosis.name}. {headline(diagnosis)}", indent=2, hanging=2)
    ]
    lines += [_wrap(f"- {sentence}", indent=4, hanging=2) for sentence in diagnosis.evidence]
    lines.append(_wrap(diagnosis.advice, indent=4))
    if diagnosis.findings:
        symptoms = [f"{finding.name} ({span_text(finding)})" for finding in diagnosis.findings]
        lines.append(_wrap(f"This explains: {', '.join(symptoms)}", indent=4, hanging=2))
    return lines


def _finding_lines(finding: Finding) -> list[str]:
    """Format a finding. A finding that is part of another one is indented further, to sit under it."""
    indent = 6 if finding.part_of else 2
    return [
        " " * indent + f"{finding.severity.label}: {finding.name}, {span_text(finding)}",
        _wrap(finding.message, indent=indent + 2),
        _wrap(finding.advice, indent=indent + 2),
    ]


def _brief_finding_line(finding: Finding) -> str:
    """Name a note, or a finding that is part of the one before, without its evidence and advice."""
    label = "with it" if finding.part_of else finding.severity.label
    return (
        " " * (4 if finding.part_of else 2)
        + f"{label}: {finding.title} ({finding.name}, {span_text(finding)})"
    )


def _warning_lines(run: Run, *, is_verbose: bool) -> list[str]:
    """List the warnings that the console repeats, the most frequent first."""
    warnings = run.repeated_warnings
    shown = warnings if is_verbose else warnings[:_MOST_WARNINGS]
    lines = []
    for warning in shown:
        text = f"console, {warning.count:,} times from {warning.path.name}:{warning.line}: {warning.text}"
        if not is_verbose:
            text = textwrap.shorten(text, 2 * _LINE_WIDTH - 10, placeholder="…")
        lines.append(_wrap(text, indent=2, hanging=2))
    if len(shown) < len(warnings):
        lines.append(f"  console: {count(len(warnings) - len(shown), 'more warning')}, which --verbose lists")
    return lines


def _notes(run: Run, *, is_verbose: bool) -> list[str]:
    """List the notes below a run's findings, such as how many checks could not run and what was guessed."""
    health = run.health
    notes = []
    if health.unassessed:
        notes.append(f"not assessed: {health.unassessed}")
    elif not health.alarms and not health.errors:
        found = "no warnings" if health.concerns else "no findings"
        notes.append(f"{found}; {len(health.passed)} checks ran, and {len(health.skipped)} could not")
    texts_by_label = {
        "error": [f"the {name.value} check failed: {error}" for name, error in health.errors.items()],
        "guessed": [guesses_text(run)],
        "problem": list(run.problems),
    }
    if is_verbose:
        texts_by_label |= {
            "samples": [sampling_text(run)],
            "normal": list(health.normal),
            "passed": [", ".join(kind.value for kind in health.passed)],
            "skipped": skipped_lines(health, lambda kind: kind.value),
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
