"""The rows of findings, and the text under them: one finding in full, and what was checked."""

from rich.segment import Segment

from grpotop.analysis.summary import guesses_text, sampling_text, skipped_lines, span_text
from grpotop.model.finding import Finding, Health
from grpotop.model.run import Run
from grpotop.widgets.cells import Line, paragraph, span
from grpotop.widgets.theme.glyphs import SEVERITY
from grpotop.widgets.theme.palette import Palette

# A row that is no wider than this shows only the severity's symbol, without its name.
_NARROW_ROW_WIDTH = 90
_SEVERITY_WIDTH = len("critical ")
# Longer lines are hard to read.
_WIDEST_PARAGRAPH = 120


def finding_row(finding: Finding, palette: Palette, width: int) -> Line:
    """Draw a finding as one row. A finding that is part of another is indented under it."""
    label = f"{SEVERITY[finding.severity]} "
    if width > _NARROW_ROW_WIDTH:
        label += finding.severity.label.ljust(_SEVERITY_WIDTH)
    if finding.part_of:
        label = f" ╰ {label}"
    line = [
        Segment(label, palette.ink(palette.of_severity(finding.severity))),
        span(finding.message, palette.plain),
    ]
    if not finding.active:
        line.append(Segment(" (recovered)", palette.quiet))
    return line


def why_no_findings(health: Health) -> str:
    if not health.is_checked:
        return "Checking…"
    if health.unassessed:
        return f"Not assessed: {health.unassessed}."
    failed = f", and {len(health.errors)} failed" if health.errors else ""
    return f"Nothing found by {len(health.passed)} checks; {len(health.skipped)} were skipped{failed}."


def health_details(run: Run, finding: Finding | None, palette: Palette, width: int) -> list[Line]:
    """Draw the highlighted finding in full, followed by which checks passed, failed or were skipped."""
    width = min(width, _WIDEST_PARAGRAPH)
    lines = _finding_lines(finding, width, palette) if finding else []
    for title, texts in _coverage_sections(run).items():
        if any(texts):
            lines.append([Segment(title, palette.heading)])
            for text in texts:
                lines += paragraph(text, width, palette.quiet, indent=2)
    return lines


def _finding_lines(finding: Finding, width: int, palette: Palette) -> list[Line]:
    where = f"{finding.metric or 'The job'}, {span_text(finding)}. Enter shows it."
    return [
        *paragraph(finding.message, width, palette.strong),
        *paragraph(where, width, palette.quiet),
        *paragraph(finding.advice, width, palette.plain),
        [],
    ]


def _coverage_sections(run: Run) -> dict[str, list[str]]:
    """Map each section's title to its paragraphs. A section that does not apply has only empty texts."""
    health = run.health
    # With no findings, the empty list's own message already says that the run was not assessed.
    unassessed = [health.unassessed] if health.unassessed and health.findings else []
    return {
        "Failed, by a fault of grpotop's": [
            f"{kind.value}: {error}" for kind, error in health.errors.items()
        ],
        "Not assessed": unassessed,
        "Guessed from names": [guesses_text(run)],
        "Samples": [sampling_text(run)],
        "Normal here": list(health.normal),
        "Checked, and fine": [", ".join(kind.value for kind in health.passed)],
        "Skipped": skipped_lines(health),
    }
