"""View 6, second page: what changed in the completions?"""

from dataclasses import dataclass, replace

from rich.segment import Segment
from textual.binding import Binding

from grpotop.errors import UsageError
from grpotop.model.sample import PATTERN_PREFIX, SampleSummary, StudyRequest, Trends
from grpotop.model.series import EMPTY, Series
from grpotop.samples.patterns import compiled
from grpotop.samples.phrases import onset
from grpotop.samples.step import coverage_text, how_to_get_samples
from grpotop.samples.text import SIGNAL_NAMES, SIGNALS
from grpotop.tui import timeline
from grpotop.tui.prompt import SearchPrompt
from grpotop.tui.view_data import ViewData
from grpotop.tui.views.base import ZoomedView
from grpotop.tui.views.list_view import ListAndTextView
from grpotop.tui.views.samples import Sought
from grpotop.widgets.cells import Line, marked_paragraph, padded, paragraph, span
from grpotop.widgets.chart.chart import ChartPanel
from grpotop.widgets.chart.spec import Chart, Trace
from grpotop.widgets.key_groups import LISTS, MOVE, OPENS
from grpotop.widgets.panes.list_pane import Heading, Rows
from grpotop.widgets.panes.panel_grid import Panel
from grpotop.widgets.panes.text_pane import TextContent
from grpotop.widgets.theme.glyphs import sparkline
from grpotop.widgets.transcript import match_style

_CLEAR_ADVANTAGE = 0.2  # In standard deviations of a group's rewards. Our own choice.
_LEAST_SIGNAL = 0.05


@dataclass(frozen=True)
class _Trend:
    section: str
    label: str
    shares: Series
    before: float | None
    after: float | None
    onset_step: int | None
    sought: Sought | None
    metric: str
    """The name under which it is pinned."""
    advantage: float | None = None
    example: str = ""


class TrendsView(ListAndTextView, ZoomedView):
    KEY = "6"
    PAGE = "trends"
    BINDINGS = [
        Binding("slash", "ask_pattern", "pattern", tooltip="on trends, chart a pattern's share", group=LISTS),
        Binding("enter", "open", "samples", tooltip=OPENS, group=MOVE),
        Binding("space", "pin", "pin", tooltip="pin the metric", group=MOVE),
    ]

    _has_new_pattern = False

    def study_request(self, data: ViewData) -> StudyRequest:
        steps = (data.options.first_step, data.options.last_step) if timeline.is_zoomed(data) else None
        return replace(super().study_request(data), steps=steps)

    def rows(self, data: ViewData) -> Rows:
        palette, summary, trends = data.palette, data.run.samples, self._trends(data)

        def layout(width: int) -> tuple[int, int]:
            """The cells for the phrase, and for its sparkline."""
            room = max(3, width - (36 if width > 70 else 13))
            spark_cells = min(30, room // 3)
            return min(room - spark_cells, 44), spark_cells

        def heading(width: int) -> Line:
            cells, spark_cells = layout(width)
            more = f"{'from step':>11}{'advantage':>11}" if width > 70 else ""
            return [Segment(f"{'':{cells}}{'share of completions':>{spark_cells + 13}}{more}", palette.quiet)]

        def draw(key: str, width: int) -> Line:
            trend, (cells, spark_cells) = trends[key], layout(width)
            pin = "★" if trend.metric in data.choices.pins else ""
            has_risen = (trend.after or 0) >= (trend.before or 0)
            line = [
                span(padded(pin + trend.label, cells - 1) + " ", palette.plain),
                Segment(
                    sparkline(trend.shares, spark_cells), palette.ink(palette.line(0 if has_risen else 1))
                ),
                Segment(f"{_share(trend.before):>6} → {_share(trend.after):>4}", palette.plain),
            ]
            advantage = "" if trend.advantage is None else f"{round(trend.advantage, 1) + 0.0:+.1f}"
            if width > 70:
                since = "" if trend.onset_step is None else trend.onset_step
                line += [Segment(f"{since:>11}", palette.quiet), Segment(f"{advantage:>11}", palette.strong)]
            return line

        keys: list[str | Heading] = []
        for section in dict.fromkeys(trend.section for trend in trends.values()):
            keys += [Heading(section), *(key for key, trend in trends.items() if trend.section == section)]
        typed = PATTERN_PREFIX + data.choices.pattern
        highlighted, self._has_new_pattern = typed if self._has_new_pattern else None, False
        title, if_empty = _title(summary, _compared(data)), _why_empty(data)
        return Rows(
            title,
            keys,
            draw,
            highlighted=highlighted,
            subject=data.run.key,
            columns=heading,
            if_empty=if_empty,
        )

    def text(self, data: ViewData, key: str | None) -> TextContent:
        palette, summary, trend = data.palette, data.run.samples, self._trends(data).get(key or "")

        def lines(width: int) -> list[Line]:
            found = paragraph(_explained(trend), width, palette.plain) if trend else []
            if trend and trend.example and trend.sought and trend.sought.compiled:
                start = max(
                    0, next((start for start, _ in trend.sought.compiled.spans(trend.example, 1)), 0) - 200
                )
                example = ("…" if start else "") + trend.example[start : start + 500].strip()
                marks = trend.sought.compiled.spans(example)
                found += [[], *marked_paragraph(example, marks, width, palette.quiet, match_style(palette))]
            if summary and summary.trouble:
                found += [[], *paragraph(f"Left out: {summary.trouble}", width, palette.ink(palette.warning))]
            return (
                [*found, [], *paragraph(coverage_text(summary), width, palette.quiet)]
                if summary and summary.steps
                else found
            )

        return TextContent(trend.label if trend else "", lines, (data.run.key, key))

    def chart(self, data: ViewData, key: str | None) -> Panel | None:
        trend = self._trends(data).get(key or "")
        if not trend or not len(trend.shares):
            return None
        chart = Chart(trend.label, (Trace("", trend.shares, 4),), as_percent=True)
        return ChartPanel(chart, replace(data.options, by_time=False, log=False), data.choices.cursor)

    def step_back(self) -> bool:
        choices = self.dashboard.choices
        if super().step_back():
            return True
        self.dashboard.choices = replace(choices, pattern="")
        return bool(choices.pattern)

    async def action_ask_pattern(self) -> None:
        await self.dashboard.ask(SearchPrompt(self._count, "Regular expression"))

    async def action_open(self) -> None:
        trend = self._trends(self.dashboard.data).get(self.list_pane.highlighted or "")
        if trend and trend.sought:
            await self.dashboard.open_matches(trend.sought, trend.shares)

    def action_pin(self) -> None:
        if trend := self._trends(self.dashboard.data).get(self.list_pane.highlighted or ""):
            self.dashboard.toggle_pin(trend.metric)

    def _count(self, pattern: str) -> None:
        try:
            compiled(pattern)
        except UsageError as error:
            self.dashboard.tell(str(error))
        else:
            self._has_new_pattern = bool(pattern)
            self.dashboard.choices = replace(self.dashboard.choices, pattern=pattern)

    def _trends(self, data: ViewData) -> dict[str, _Trend]:
        summary, compared = data.run.samples, _compared(data)
        if not summary or not summary.steps:
            return {}

        def between_ends(
            section: str, label: str, shares: Series, sought: Sought | None, metric: str
        ) -> _Trend:
            shares = shares.between(data.options.first_step, data.options.last_step)
            ends = (shares.between(*steps).values for steps in (compared.early, compared.late))
            before, after = (float(values.mean()) if len(values) else None for values in ends)
            has_moved = before is not None and after is not None and abs(after - before) >= 0.1
            since = onset(shares, before or 0, after or 0) if has_moved else None
            return _Trend(section, label, shares, before, after, since, sought, metric)

        trends = {}
        discovered = {phrase.pattern for phrase in compared.phrases}
        for pattern in self.study_request(data).patterns:
            count = summary.counts.get(pattern)
            if (pattern == data.choices.pattern or pattern not in discovered) and not (
                count and count.trouble
            ):
                progress = "" if count and count.done == 1 else f"  counting {count.done if count else 0:.0%}"
                shares, metric = count.shares if count else EMPTY, PATTERN_PREFIX + pattern
                trends[metric] = between_ends(
                    "Your patterns", f"/{pattern}{progress}", shares, Sought(pattern), metric
                )
        for phrase in sorted(compared.phrases, key=lambda one: one.share_after < one.share_before):
            trends[phrase.pattern] = _Trend(
                "Rose" if phrase.share_after > phrase.share_before else "Fell",
                f"“{phrase.text}”",
                phrase.shares,
                phrase.share_before,
                phrase.share_after,
                phrase.onset_step,
                Sought(phrase.pattern, phrase=phrase.text),
                PATTERN_PREFIX + phrase.pattern,
                phrase.advantage,
                phrase.example,
            )
        for role, label in SIGNAL_NAMES.items():
            metric = summary.roles.get(role, "")
            trend = between_ends(
                "Signs of degenerate text",
                label,
                summary.curves.get(metric, EMPTY),
                Sought(signal=role) if role in SIGNALS else None,
                metric,
            )
            if max(trend.before or 0, trend.after or 0) >= _LEAST_SIGNAL:
                trends[metric] = trend
        return trends


def _compared(data: ViewData) -> Trends:
    summary = data.run.samples
    if not summary:
        return Trends()
    return (summary.trends_in_range or Trends()) if timeline.is_zoomed(data) else summary.trends


def _title(summary: SampleSummary | None, compared: Trends) -> str:
    title = "What changed in the completions"
    if compared.late > compared.early:
        early, late = (
            f"{first}-{last}" if last > first else first for first, last in (compared.early, compared.late)
        )
        title += f", from steps {early} to {late}"
    return f"{title}; reading, {summary.done:.0%}" if summary and summary.done < 1 else title


def _why_empty(data: ViewData) -> str:
    summary = data.run.samples
    if not summary or summary.done < 1:
        return "Reading the samples…"
    if not summary.steps:
        return summary.trouble or how_to_get_samples(data.run)
    if _compared(data).late <= _compared(data).early:
        return "It takes samples from two steps to see a change."
    return (
        "No phrase of up to four words changed its share by 20 points, beyond noise. / counts one of your "
        "own."
    )


def _share(share: float | None) -> str:
    return "" if share is None else f"{share:.0%}"


def _explained(trend: _Trend) -> str:
    if trend.before is None or trend.after is None:
        return ""
    text = (
        f"In {_share(trend.before)} of the early completions, and in {_share(trend.after)} of the late ones."
    )
    if trend.advantage is not None:
        if abs(trend.advantage) < _CLEAR_ADVANTAGE:
            text += " Within a group it makes little difference, so the reward does not pay for it directly."
        else:
            verb, meaning = (
                ("beat", "pays for it") if trend.advantage > 0 else ("lose to", "works against it")
            )
            text += f" Within a group, those that have it {verb} those that do not, so the reward {meaning}."
    return text
