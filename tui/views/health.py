"""View 7: what is going wrong, what is not, and what could not be checked."""

from dataclasses import replace

from rich.segment import Segment
from textual.binding import Binding

from grpotop.analysis.filters import matches
from grpotop.analysis.summary import guesses_text, sampling_text, skipped_lines, span_text
from grpotop.model.run import Finding, Health, Kind, Run
from grpotop.model.series import Series
from grpotop.samples.text import SIGNALS
from grpotop.tui import timeline
from grpotop.tui.charts import metric_chart, reward_charts
from grpotop.tui.view_data import ViewData
from grpotop.tui.views.console import ConsoleView
from grpotop.tui.views.list_view import ListAndTextView
from grpotop.tui.views.samples import Sought
from grpotop.tui.views.time import TimeView
from grpotop.widgets.cells import Line, paragraph, span
from grpotop.widgets.key_groups import MOVE, OPENS
from grpotop.widgets.panes.list_pane import Rows
from grpotop.widgets.panes.panel_grid import Panel
from grpotop.widgets.panes.text_pane import TextContent
from grpotop.widgets.theme.glyphs import SEVERITY
from grpotop.widgets.theme.palette import Palette


class HealthView(ListAndTextView):
    KEY = "7"
    TAB = "Health"
    PAGE = "health"
    BINDINGS = [Binding("enter", "open", "open", tooltip=OPENS, group=MOVE)]

    def rows(self, data: ViewData) -> Rows:
        palette, health, findings = data.palette, data.run.health, _by_key(data.run.health)

        def draw(key: str, width: int) -> Line:
            finding = findings[key]
            label = f"{SEVERITY[finding.severity]} "
            if width > 90:
                label += finding.severity.label.ljust(9)
            return [
                Segment(
                    f" ╰ {label}" if finding.part_of else label,
                    palette.ink(palette.of_severity(finding.severity)),
                ),
                span(finding.message, palette.plain),
                Segment("" if finding.active else " (recovered)", palette.quiet),
            ]

        def passes(query: str, key: str) -> bool:
            return matches(query, f"{key} {findings[key].message}")

        return Rows(
            "Findings", list(findings), draw, passes, subject=data.run.key, if_empty=_no_findings(health)
        )

    def text(self, data: ViewData, key: str | None) -> TextContent:
        palette, health = data.palette, data.run.health
        finding = _by_key(health).get(key or "")

        def lines(width: int) -> list[Line]:
            width = min(width, 120)
            return [
                *(_explained(finding, width, palette) if finding else []),
                *_coverage(data.run, width, palette),
            ]

        return TextContent(finding.kind.value if finding else "Checks", lines, (data.run.key, key))

    def chart(self, data: ViewData, key: str | None) -> Panel | None:
        """Of the whole of this run alone, whatever is zoomed or marked elsewhere."""
        finding = _by_key(data.run.health).get(key or "")
        alone = replace(data, choices=replace(timeline.following(data.choices), marked={}))
        if not finding or not finding.metric:
            return reward_charts(alone)[0]
        panel = metric_chart(alone, finding.metric)
        marked = finding.start_step, finding.end_step, finding.severity
        return panel and replace(panel, chart=replace(panel.chart, marked=marked))

    async def action_open(self) -> None:
        dashboard = self.dashboard
        finding = _by_key(dashboard.data.run.health).get(self.list_pane.highlighted or "")
        if finding and finding.kind is Kind.SLOWDOWN:
            await dashboard.open_view(TimeView)
        elif finding and not finding.metric:
            await dashboard.open_view(ConsoleView)
        elif finding and (sought := _sought_for(finding, dashboard.data.run)):
            dashboard.choices = timeline.following(dashboard.choices)
            await dashboard.open_matches(*sought)
        elif finding:
            whole = replace(dashboard.data, choices=timeline.following(dashboard.choices))
            dashboard.choices = timeline.parked(whole, finding.start_step)
            await dashboard.select_metric(finding.metric)


def _sought_for(finding: Finding, run: Run) -> tuple[Sought, Series] | None:
    """The samples that show a finding, and their share at each step."""
    if not run.samples:
        return None
    if phrase := next((one for one in run.samples.trends.phrases if one.pattern == finding.pattern), None):
        return Sought(phrase.pattern, phrase=phrase.text), phrase.shares
    role = run.roles.role_of(finding.metric)
    if role in SIGNALS and role in run.samples.roles:
        return Sought(signal=role), run.samples.curves[run.samples.roles[role]].between(
            finding.start_step, finding.end_step
        )
    return None


def _by_key(health: Health) -> dict[str, Finding]:
    return {f"{finding.kind.value} {finding.metric}": finding for finding in health.findings}


def _no_findings(health: Health) -> str:
    if not health.is_checked:
        return "Checking…"
    if health.unassessed:
        return f"Not assessed: {health.unassessed}."
    failed = f", and {len(health.errors)} failed" if health.errors else ""
    return f"Nothing found by {len(health.passed)} checks; {len(health.skipped)} were skipped{failed}."


def _explained(finding: Finding, width: int, palette: Palette) -> list[Line]:
    return [
        *paragraph(finding.message, width, palette.strong),
        *paragraph(
            f"{finding.metric or 'The job'}, {span_text(finding)}. Enter shows it.", width, palette.quiet
        ),
        *paragraph(finding.advice, width, palette.plain),
        [],
    ]


def _coverage(run: Run, width: int, palette: Palette) -> list[Line]:
    health = run.health
    passed = [", ".join(kind.value for kind in health.passed)] if health.passed else []
    sections = {
        "Failed, by a fault of grpotop's": [
            f"{kind.value}: {error}" for kind, error in health.errors.items()
        ],
        "Not assessed": [health.unassessed] if health.unassessed and health.findings else [],
        "Guessed from names": [guesses_text(run)] if run.roles.guessed else [],
        "Samples": [sampling_text(run)] if sampling_text(run) else [],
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
