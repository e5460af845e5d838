"""The rows of view 7, and the text under them: a diagnosis or a finding in full, or what was checked."""

from msgspec import Struct
from rich.segment import Segment

from grpotop.analysis.summary import (
    guesses_text,
    headline,
    onset_text,
    sampling_text,
    skipped_lines,
    span_text,
)
from grpotop.formatting import count
from grpotop.model.diagnosis import Certainty, Diagnosis
from grpotop.model.finding import Finding
from grpotop.model.health import Concern, Health
from grpotop.model.run import Run
from grpotop.widgets.cells import Line, paragraph, span
from grpotop.widgets.theme.glyphs import SEVERITY
from grpotop.widgets.theme.palette import Palette

# A row that is no wider than this shows only the severity's symbol, without its name.
_NARROW_ROW_WIDTH = 90
_SEVERITY_WIDTH = len("critical ")
# Longer lines are hard to read.
_WIDEST_PARAGRAPH = 120


class HealthRow(Struct, frozen=True):
    """A diagnosis or a finding or, with no concern, the row that sums up what was checked."""

    concern: Concern | None = None
    under: Diagnosis | None = None
    """The diagnosis that explains this row's finding."""


def health_rows(health: Health) -> dict[str, HealthRow]:
    """List the rows by their keys. A diagnosis has its symptoms under it, and what was checked is last."""
    rows = {}
    for concern in health.concerns:
        rows[_key_of(concern)] = HealthRow(concern)
        if isinstance(concern, Diagnosis):
            rows.update({_key_of(finding): HealthRow(finding, under=concern) for finding in concern.findings})
    if health.is_checked:
        rows["checks"] = HealthRow()
    return rows


def _key_of(concern: Concern) -> str:
    return f"{concern.name} {concern.metric}" if isinstance(concern, Finding) else concern.name


def row_line(row: HealthRow, health: Health, palette: Palette, width: int) -> Line:
    """Draw one row. A finding is indented under the diagnosis or the finding that it belongs to."""
    concern = row.concern
    if concern is None:
        return [span(coverage_text(health), palette.quiet if health.concerns else palette.plain)]
    severity_style = palette.ink(palette.of_severity(concern.severity))
    label = f"{SEVERITY[concern.severity]} "
    if width > _NARROW_ROW_WIDTH:
        label += concern.severity.label.ljust(_SEVERITY_WIDTH)
    if isinstance(concern, Diagnosis):
        return [Segment(label, severity_style), span(headline(concern), palette.strong)]
    if row.under:
        line = [Segment("  ╰ ", palette.quiet), span(concern.message, palette.quiet)]
    else:
        indent = " ╰ " if concern.part_of else ""
        line = [Segment(indent + label, severity_style), span(concern.message, palette.plain)]
    if not concern.active:
        line.append(Segment(" (recovered)", palette.quiet))
    return line


def coverage_text(health: Health) -> str:
    """Say in one line how much was checked."""
    if health.unassessed:
        return f"Not assessed: {health.unassessed}."
    passed = count(len(health.passed), "check")
    opening = f"{passed} passed, and" if health.concerns else f"Nothing found by {passed};"
    failed = f", and {len(health.errors)} failed" if health.errors else ""
    return f"{opening} {len(health.skipped)} could not run{failed}."


def details_title(row: HealthRow) -> str:
    if row.concern is None:
        return "What was checked"
    title = row.concern.title
    return title[0].upper() + title[1:]


def health_details(run: Run, row: HealthRow, palette: Palette, width: int) -> list[Line]:
    """Draw the highlighted row in full."""
    width = min(width, _WIDEST_PARAGRAPH)
    if isinstance(row.concern, Diagnosis):
        return _diagnosis_lines(row.concern, width, palette)
    if row.concern:
        return _finding_lines(row.concern, row.under, width, palette)
    lines = []
    for title, texts in _coverage_sections(run).items():
        if any(texts):
            lines.append([Segment(title, palette.heading)])
            for text in texts:
                lines += paragraph(text, width, palette.quiet, indent=2)
    return lines


def _diagnosis_lines(diagnosis: Diagnosis, width: int, palette: Palette) -> list[Line]:
    """Draw a diagnosis. Its advice comes before its evidence, so that a short pane shows it."""
    lines = [
        *paragraph(diagnosis.message, width, palette.strong),
        *paragraph(diagnosis.advice, width, palette.plain),
        [],
    ]
    sureness = "Shown" if diagnosis.certainty is Certainty.SHOWN else "Likely"
    lines.append([Segment(f"{sureness}, {onset_text(diagnosis)}", palette.heading)])
    for sentence in diagnosis.evidence:
        first, *rest = paragraph(sentence, width - 2, palette.plain)
        lines.append([Segment("• ", palette.quiet), *first])
        lines += [[Segment("  ", palette.plain), *line] for line in rest]
    if diagnosis.findings:
        titles = dict.fromkeys(finding.title for finding in diagnosis.findings)
        lines += [[], *paragraph(f"Also caused by this: {', '.join(titles)}.", width, palette.quiet)]
    return lines


def _finding_lines(finding: Finding, cause: Diagnosis | None, width: int, palette: Palette) -> list[Line]:
    where = f"{finding.metric or 'The job'}, {span_text(finding)}. Enter shows it."
    advice = f"This is a symptom. Its cause: {headline(cause)}." if cause else finding.advice
    return [
        *paragraph(finding.message, width, palette.strong),
        *paragraph(where, width, palette.quiet),
        *paragraph(advice, width, palette.plain),
    ]


def _coverage_sections(run: Run) -> dict[str, list[str]]:
    """Map each section's title to its paragraphs. A section that does not apply has only empty texts."""
    health = run.health
    return {
        "Failed, by a fault of grpotop's": [
            f"{name.title}: {error}" for name, error in health.errors.items()
        ],
        "Guessed from names": [guesses_text(run)],
        "Samples": [sampling_text(run)],
        "Normal here": list(health.normal),
        "Looked for, and not found": [", ".join(kind.title for kind in health.passed)],
        "Could not be looked for": skipped_lines(health, lambda kind: kind.title),
    }
