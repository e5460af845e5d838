"""View 6, third page: which prompts were learned, and which never?"""

from functools import partial

from msgspec.structs import replace
from textual.binding import Binding

from grpotop.analysis.filters import matches
from grpotop.memo import remembered
from grpotop.model.sample import PromptHistory, SampleRequest, SampleSummary, StudyRequest
from grpotop.model.x_unit import XUnit
from grpotop.tui.view_data import ViewData
from grpotop.tui.views.content.prompt_table import (
    PromptTable,
    answers_side_by_side,
    prompts_title,
    visit_row,
    why_no_prompts,
)
from grpotop.tui.views.list_view import ListAndTextView, plain_text
from grpotop.widgets.chart.chart import ChartPanel
from grpotop.widgets.chart.spec import Chart, Trace
from grpotop.widgets.key_groups import MOVE, OPENS
from grpotop.widgets.panes.list_pane import ListContent
from grpotop.widgets.panes.panel_grid import Panel
from grpotop.widgets.panes.text_pane import TextContent

_HELP = (
    "Enter shows its early and late answers side by side. Solved or failed goes by the component that is "
    "named for the outcome, such as accuracy, if there is one. The figures are the whole reward."
)


class PromptsView(ListAndTextView):
    """A list of all prompts or, once the user opens a prompt, a list of its visits.

    A visit is a step at which the prompt was sampled, and its row's key is that step.
    """

    BINDINGS = [Binding("enter", "open", "follow", tooltip=OPENS, group=MOVE)]

    _opened_key: str | None = None
    _key_to_highlight: str | None = None
    """The row to highlight at the next draw, after switching between prompts and visits."""

    def study_request(self, data: ViewData) -> StudyRequest:
        return replace(super().study_request(data), with_prompts=True)

    def sample_request(self, data: ViewData) -> SampleRequest | None:
        """Request the open prompt's answers at its first visit and at the highlighted visit."""
        opened = _prompt(data, self._opened_key)
        visit = self.list_pane.highlighted
        if opened is None or visit is None:
            return None
        return SampleRequest((opened.rewards.first_step, int(visit)), opened.key)

    def rows(self, data: ViewData) -> ListContent:
        opened = _prompt(data, self._opened_key)
        rows = _visit_rows(data, opened) if opened else _prompt_rows(data)
        rows = replace(rows, highlighted=self._key_to_highlight)
        self._key_to_highlight = None
        return rows

    def text(self, data: ViewData, key: str | None) -> TextContent:
        opened = _prompt(data, self._opened_key)
        if opened:
            pages = [page for page in data.snapshot.samples if page.request.group_key == opened.key]
            return TextContent(
                "Its first answers, beside those of the highlighted visit",
                partial(answers_side_by_side, pages, data.palette),
                subject=(opened.key, key),
            )
        prompt = _prompt(data, key)
        text = f"{prompt.label}\n\n{_HELP}" if prompt else ""
        return plain_text("Prompt", text, data.palette, subject=key)

    def chart(self, data: ViewData, key: str | None) -> Panel | None:
        prompt = _prompt(data, key)
        if prompt is None or _prompt(data, self._opened_key):
            return None
        trace = Trace("", prompt.rewards, colour=0, is_raw=True)
        chart = Chart("Mean reward at each visit", (trace,), shows_trend=False)
        return ChartPanel(chart, replace(data.options, x_unit=XUnit.STEPS))

    def go_back(self) -> bool:
        """Move the focus from the text to the list, or else return from the visits to the list of prompts."""
        if super().go_back():
            return True
        if self._opened_key is None:
            return False
        self._key_to_highlight = self._opened_key
        self._opened_key = None
        self.dashboard.redraw()
        return True

    def action_open(self) -> None:
        """List the highlighted prompt's visits. If they are already listed, focus the answers."""
        data = self.dashboard.data
        if _prompt(data, self._opened_key):
            self.dashboard.focus_pane(self.text_pane)
            return
        prompt = _prompt(data, self.list_pane.highlighted)
        if prompt:
            self.list_pane.filter_text = ""
            self._opened_key = str(prompt.key)
            self._key_to_highlight = str(prompt.rewards.last_step)
            self.dashboard.redraw()


def _prompt_rows(data: ViewData) -> ListContent:
    prompts = _prompts_by_key(data.run.samples) if data.run.samples else {}
    table = PromptTable(prompts, data.palette)
    return ListContent(
        prompts_title(data.run, prompts),
        table.keys_by_fate(),
        table.row,
        passes=lambda query, key: matches(query, f"{prompts[key].fate.value} {prompts[key].label}"),
        subject=data.run.key,
        columns=table.heading,
        if_empty=why_no_prompts(data.run),
    )


def _visit_rows(data: ViewData, prompt: PromptHistory) -> ListContent:
    return ListContent(
        prompt.label,
        [str(step) for step in prompt.rewards.steps.tolist()],
        lambda key, width: visit_row(prompt, int(key), data.palette),
        subject=prompt.key,
    )


def _prompt(data: ViewData, key: str | None) -> PromptHistory | None:
    """Return the selected run's prompt with that key, if it has one."""
    if key is None or data.run.samples is None:
        return None
    return _prompts_by_key(data.run.samples).get(key)


@remembered
def _prompts_by_key(summary: SampleSummary) -> dict[str, PromptHistory]:
    return {str(prompt.key): prompt for prompt in summary.prompts or ()}
