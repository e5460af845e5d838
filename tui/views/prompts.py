"""View 6, third page: which prompts were learned, and which never?"""

from collections import Counter
from dataclasses import replace
from itertools import zip_longest

from rich.segment import Segment
from textual.binding import Binding

from grpotop.analysis.filters import matches
from grpotop.formatting import count, number
from grpotop.memo import remembered
from grpotop.model.sample import Fate, PromptHistory, SamplePage, SampleRequest, SampleSummary, StudyRequest
from grpotop.samples.prompts import MOST_PROMPTS
from grpotop.samples.step import how_to_get_samples
from grpotop.tui.view_data import ViewData
from grpotop.tui.views.list_view import ListAndTextView
from grpotop.widgets.cells import Line, fitted, paragraph, span
from grpotop.widgets.chart.chart import ChartPanel
from grpotop.widgets.chart.spec import Chart, Trace
from grpotop.widgets.key_groups import MOVE, OPENS
from grpotop.widgets.panes.list_pane import Heading, Rows
from grpotop.widgets.panes.panel_grid import Panel
from grpotop.widgets.panes.text_pane import TextContent
from grpotop.widgets.theme.glyphs import sparkline
from grpotop.widgets.theme.palette import Palette
from grpotop.widgets.transcript import completion_lines, score_text

_SPARK_CELLS = 10
_HELP = (
    "Enter shows its early and late answers side by side. Solved or failed goes by the component that is "
    "named for the outcome, such as accuracy, if there is one. The figures are the whole reward."
)


class PromptsView(ListAndTextView):
    """It lists the prompts, or the visits of the one that is being followed."""

    KEY = "6"
    PAGE = "prompts"
    BINDINGS = [Binding("enter", "open", "follow", tooltip=OPENS, group=MOVE)]

    _followed_key: int | None = None
    _returns_to: str | None = None

    def study_request(self, data: ViewData) -> StudyRequest:
        return replace(super().study_request(data), with_prompts=True)

    def sample_request(self, data: ViewData) -> SampleRequest | None:
        prompt, key = self._followed(data), self.list_pane.highlighted
        return SampleRequest((prompt.rewards.first_step, int(key)), prompt.key) if prompt and key else None

    def rows(self, data: ViewData) -> Rows:
        prompt = self._followed(data)
        return self._visit_rows(prompt, data.palette) if prompt else self._prompt_rows(data)

    def text(self, data: ViewData, key: str | None) -> TextContent:
        palette, prompt = data.palette, self._followed(data)
        if prompt:
            pages = [page for page in data.snapshot.samples if page.request.group_key == prompt.key]
            title = "Its first answers, beside those of the highlighted visit"
            return TextContent(title, lambda width: _side_by_side(pages, width, palette), (prompt.key, key))
        prompt = _by_key(data).get(key or "")
        text = f"{prompt.label}\n\n{_HELP}" if prompt else ""
        return TextContent("Prompt", lambda width: paragraph(text, width, palette.plain), key)

    def chart(self, data: ViewData, key: str | None) -> Panel | None:
        prompt = None if self._followed(data) else _by_key(data).get(key or "")
        if not prompt:
            return None
        chart = Chart(
            "Mean reward at each visit", (Trace("", prompt.rewards, 0, is_raw=True),), shows_trend=False
        )
        return ChartPanel(chart, replace(data.options, by_time=False))

    def step_back(self) -> bool:
        if super().step_back():
            return True
        key, self._followed_key = self._followed_key, None
        self._returns_to = None if key is None else str(key)
        self.dashboard.redraw()
        return key is not None

    def action_open(self) -> None:
        if self._followed(self.dashboard.data):
            self.dashboard.focus_pane(self.text_pane)
        elif prompt := _by_key(self.dashboard.data).get(self.list_pane.highlighted or ""):
            self.list_pane.filter_text = ""
            self._followed_key, self._returns_to = prompt.key, str(prompt.rewards.last_step)
            self.dashboard.redraw()

    def _followed(self, data: ViewData) -> PromptHistory | None:
        return _by_key(data).get(str(self._followed_key))

    def _prompt_rows(self, data: ViewData) -> Rows:
        palette, prompts, summary = data.palette, _by_key(data), data.run.samples

        def heading(width: int) -> Line:
            spark = " " * (_SPARK_CELLS + 1) if width > 70 else ""
            return [Segment(f"{'visits':>6}{'first':>8}{'latest':>8}{spark}  prompt", palette.quiet)]

        def draw(key: str, width: int) -> Line:
            rewards = prompts[key].rewards
            spark = (
                " " + sparkline(rewards, min(_SPARK_CELLS, len(rewards))).ljust(_SPARK_CELLS)
                if width > 70
                else ""
            )
            return [
                Segment(f"{len(rewards):>6}{number(rewards.values[0], 3):>8}", palette.quiet),
                Segment(f"{number(rewards.values[-1], 3):>8}", palette.strong),
                Segment(spark, palette.ink(palette.line(0))),
                span(f"  {prompts[key].label[:width]}", palette.plain),
            ]

        fates = Counter(prompt.fate for prompt in prompts.values())
        keys: list[str | Heading] = []
        for fate, amount in fates.items():
            keys += [
                Heading(f"{fate.value.capitalize()}: {amount}"),
                *(key for key, one in prompts.items() if one.fate is fate),
            ]
        title = (
            f"The {MOST_PROMPTS:,} most visited prompts"
            if len(prompts) == MOST_PROMPTS
            else count(len(prompts), "prompt")
        )
        if summary and summary.done < 1:
            title += f"; reading, {summary.done:.0%}"
        elif set(fates) == {Fate.SEEN_ONCE}:
            title = "Prompts never repeat in this run, so none has a history"
        if_empty = "Reading the samples…"
        if summary and summary.done == 1 and (summary.prompts is not None or not summary.steps):
            if_empty = (
                "The dumps have no prompts with rewards." if summary.steps else how_to_get_samples(data.run)
            )
        highlighted, self._returns_to = self._returns_to, None
        return Rows(
            title,
            keys,
            draw,
            lambda query, key: matches(query, f"{prompts[key].fate.value} {prompts[key].label}"),
            highlighted,
            subject=data.run.key,
            columns=heading,
            if_empty=if_empty,
        )

    def _visit_rows(self, prompt: PromptHistory, palette: Palette) -> Rows:
        def draw(key: str, width: int) -> Line:
            reward = score_text(prompt.rewards.at(int(key)))
            return [Segment(f"step {key:<8}", palette.plain), Segment(f"mean reward {reward}", palette.quiet)]

        highlighted, self._returns_to = self._returns_to, None
        keys = list(map(str, prompt.rewards.steps.tolist()))
        return Rows(prompt.label, keys, draw, highlighted=highlighted, subject=prompt.key)


def _by_key(data: ViewData) -> dict[str, PromptHistory]:
    return _indexed(data.run.samples) if data.run.samples else {}


@remembered
def _indexed(summary: SampleSummary) -> dict[str, PromptHistory]:
    return {str(prompt.key): prompt for prompt in summary.prompts or ()}


def _side_by_side(pages: list[SamplePage], width: int, palette: Palette) -> list[Line]:
    """Each group has its best answer first."""
    if len(pages) < 2:
        return [[Segment("Loading…", palette.quiet)]]
    cells = (width - 3) // 2
    truth = next((one.ground_truth for one in pages[0].samples if one.ground_truth), None)
    lines: list[Line] = (
        [[Segment("Ground truth ", palette.heading), span(truth, palette.plain)]] if truth else []
    )
    groups = [sorted(page.samples, key=lambda one: -(one.reward or 0))[:16] for page in pages]
    for pair in zip_longest(*groups):
        columns = [
            [
                [Segment(f"Step {page.step}, reward {score_text(sample.reward)}", palette.heading)],
                *completion_lines(sample, None, True, palette, cells),
            ]
            if sample
            else []
            for page, sample in zip(pages, pair, strict=True)
        ]
        rule = Segment(" │ ", palette.ink(palette.border))
        lines += [
            [*fitted(left or [], cells, palette.plain), rule, *(right or [])]
            for left, right in zip_longest(*columns)
        ]
    return lines
