"""View 7: what is going wrong, what is not, and what could not be checked."""

from rich.segment import Segment

from grpotop.analysis.summary import skipped_lines, span_text
from grpotop.model import Finding, Health
from grpotop.tui.scene import Scene
from grpotop.tui.state import View
from grpotop.tui.views.page import Page
from grpotop.widgets.cells import Line, paragraph, span
from grpotop.widgets.glyphs import SEVERITY
from grpotop.widgets.listing import Rows
from grpotop.widgets.palette import Palette
from grpotop.widgets.reader import Article


def page(scene: Scene) -> Page:
    palette, health, findings = scene.palette, scene.run.health, _findings(scene)
    chosen = highlighted_finding(scene)

    def draw(key: str, width: int) -> Line:
        finding = findings[key]
        label = (
            f"{SEVERITY[finding.severity]} {finding.severity.label:9}"
            if width > 90
            else f"{SEVERITY[finding.severity]} "
        )
        return [
            Segment(
                " ╰ " * bool(finding.part_of) + label, palette.ink(palette.of_severity(finding.severity))
            ),
            span(finding.message, palette.plain),
            Segment("" if finding.active else " (recovered)", palette.quiet),
        ]

    def lines(width: int) -> list[Line]:
        width = min(width, 120)
        return [*(_explained(chosen, width, palette) if chosen else []), *_coverage(health, width, palette)]

    if health.findings:
        if_empty = "No finding matches."
    else:
        if_empty = f"Nothing found by {len(health.passed)} checks; {len(health.skipped)} were skipped."
    key = _key(chosen) if chosen else None
    rows = Rows(
        scene.titled("Findings", View.HEALTH),
        list(findings),
        draw,
        key,
        if_empty=if_empty if health != Health() else "Checking…",
    )
    return Page(rows, Article(chosen.kind.value if chosen else "Checks", lines, (scene.run.key, key)))


def highlighted_finding(scene: Scene) -> Finding | None:
    findings = _findings(scene)
    return findings.get(scene.state.item or "") or next(iter(findings.values()), None)


def _key(finding: Finding) -> str:
    return f"{finding.kind.value} {finding.metric}"


def _findings(scene: Scene) -> dict[str, Finding]:
    return {
        _key(one): one
        for one in scene.run.health.findings
        if scene.passes(View.HEALTH, _key(one), one.message)
    }


def _explained(finding: Finding, width: int, palette: Palette) -> list[Line]:
    return [
        *paragraph(finding.message, width, palette.strong),
        *paragraph(f"{finding.metric}, {span_text(finding)}. Enter shows it.", width, palette.quiet),
        *paragraph(finding.advice, width, palette.plain),
        [],
    ]


def _coverage(health: Health, width: int, palette: Palette) -> list[Line]:
    passed = [", ".join(kind.value for kind in health.passed)] if health.passed else []
    sections = {
        "Normal here": list(health.normal),
        "Checked, and fine": passed,
        "Skipped": skipped_lines(health),
    }
    lines: list[Line] = []
    for title, texts in sections.items():
        if texts:
            body = [line for text in texts for line in paragraph(text, width, palette.quiet, indent=2)]
            lines += [[Segment(title, palette.heading)], *body]
    return lines
