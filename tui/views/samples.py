"""View 6: what did the model write?"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from textual.binding import Binding

from grpotop.analysis.filters import matches
from grpotop.formatting import count
from grpotop.model.sample import Sample, SamplePage, SampleRequest, StudyRequest
from grpotop.model.series import Ints, Series
from grpotop.samples.caveats import how_to_get_samples
from grpotop.samples.patterns import Pattern
from grpotop.tui.view_data import ViewData
from grpotop.tui.views.base import SteppedView, next_in_cycle
from grpotop.tui.views.content.sample_filter import SampleFilter
from grpotop.tui.views.content.sample_table import (
    SampleOrder,
    SampleTable,
    order_names,
    sample_keys,
    samples_title,
)
from grpotop.tui.views.list_view import ListAndTextView, plain_text
from grpotop.widgets.cells import Line, paragraph
from grpotop.widgets.key_groups import COPIES, LISTS, MOVE, OPENS
from grpotop.widgets.panes.list_pane import ListContent
from grpotop.widgets.panes.text_pane import TextContent
from grpotop.widgets.transcript import match_style, transcript


class SamplesView(ListAndTextView, SteppedView):
    """The samples of the cursor's step. A row's key is its sample's index."""

    KEY = "6"
    TAB = "Samples"
    PAGE = "samples"
    BINDINGS = [
        Binding("n", "next_match(1)", "match", tooltip="next, previous match, across steps", group=LISTS),
        Binding("N", "next_match(-1)", "match", group=LISTS),
        Binding("s", "sort", "sort", tooltip="change the order", group=LISTS),
        Binding("r", "reverse", tooltip="reverse the order", group=LISTS),
        Binding("c", "copy(False)", "copy", tooltip=COPIES, group=LISTS),
        Binding("C", "copy(True)", tooltip="copy the prompt and the completion", group=LISTS),
        Binding("z", "fold", tooltip="unfold or fold long turns", group=LISTS),
        Binding("enter", "open", "open", tooltip=OPENS, group=MOVE),
    ]

    def __init__(self) -> None:
        super().__init__()
        self.sample_filter: SampleFilter | None = None
        self._order = SampleOrder()
        self._is_folded = True
        self._opens_on_last = False
        """Whether the step that is being read should open on its last match, as after `N`."""

    @property
    def _pattern(self) -> Pattern | None:
        return self.sample_filter.compiled if self.sample_filter else None

    def show_only(self, sample_filter: SampleFilter, shares: Series) -> None:
        """List only the sought samples. If the cursor's step has none, go to the step that has most."""
        self.sample_filter = sample_filter
        data = self.dashboard.data
        shares = shares.between(data.options.first_step, data.options.last_step)
        cursor_has_some = data.choices.cursor is not None and shares.at(data.choices.cursor)
        if len(shares) and not cursor_has_some:
            newest_first = shares[::-1]
            self.park(int(newest_first.steps[newest_first.values.argmax()]))
        self.dashboard.redraw()

    def study_request(self, data: ViewData) -> StudyRequest:
        request = super().study_request(data)
        if (
            self.sample_filter
            and self.sample_filter.pattern
            and self.sample_filter.pattern not in request.patterns
        ):
            return replace(request, patterns=(self.sample_filter.pattern, *request.patterns))
        return request

    def sample_request(self, data: ViewData) -> SampleRequest:
        return SampleRequest((data.choices.cursor,))

    def own_modes(self, data: ViewData) -> list[str]:
        return [f"only {self.sample_filter.label}"] if self.sample_filter else []

    def cursor_stops(self, data: ViewData) -> Ints:
        summary = data.run.samples
        if summary and summary.steps:
            return np.array(summary.steps, np.int64)
        return data.logged_steps

    def step_back(self) -> bool:
        if super().step_back():
            return True
        self.sample_filter = None  # Esc goes on back to the page that led here.
        return False

    def rows(self, data: ViewData) -> ListContent:
        page = _page_of(data)
        if page is None:
            return ListContent("Samples")
        if not page.samples:
            return ListContent("Samples", if_empty="None to show.")
        keys = sample_keys(page, self.sample_filter, self._order)
        listed = [key for key in keys if isinstance(key, str)]
        highlighted = None
        if self._opens_on_last and _is_of_cursor(page, data):
            self._opens_on_last = False
            highlighted = self._last_that_passes(page, listed)
        # The highlight keeps its place from step to step, unless the list is of matches.
        step_of_matches = page.step if self.sample_filter else None
        table = SampleTable(page, self._pattern, data.palette)
        return ListContent(
            f"{samples_title(page, data.choices.cursor, len(listed))}, {self._order.label}",
            keys,
            table.row,
            passes=lambda query, key: _passes(query, page.samples[int(key)]),
            highlighted=highlighted,
            subject=(page.run_key, self._order, self.sample_filter, step_of_matches),
            columns=table.heading,
            if_empty="None at this step. n and N go to the next and the previous match.",
        )

    def text(self, data: ViewData, key: str | None) -> TextContent:
        palette = data.palette
        page = _page_of(data)
        if page is None:
            return plain_text("Samples", "Loading…", palette)
        if not page.samples:
            return plain_text("Samples", page.trouble or how_to_get_samples(data.run), palette)
        keys = self.list_pane.row_keys
        if key is None or key not in keys:
            return TextContent("", lambda width: [])
        sample = page.samples[int(key)]
        warning = page.trouble or page.caveat

        def lines(width: int) -> list[Line]:
            warning_lines = paragraph(warning, width, palette.ink(palette.warning)) if warning else []
            return warning_lines + transcript(sample, self._pattern, self._is_folded, palette, width)

        title = f"Sample {keys.index(key) + 1} of {len(keys)}"
        if page.computed_advantages:
            title += "; advantages are computed from the rewards"
        return TextContent(title, lines, (page.run_key, page.step, key), match_style(palette))

    def on_list_pane_highlighted(self) -> None:
        self._stay_on_this_step()

    def on_text_pane_scrolled(self) -> None:
        self._stay_on_this_step()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "next_match" or self.sample_filter is not None

    def action_next_match(self, direction: int) -> None:
        """Go to the next or the previous match, in this step or else in another."""
        data = self.dashboard.data
        page = _page_of(data)
        if self.sample_filter is None or page is None or page.step is None:
            return
        if not _is_of_cursor(page, data):
            self._go_to_step_with_match(self.sample_filter, data.choices.cursor or 0, direction)
        elif self._can_move(direction):
            self.list_pane.action_move(direction)
        else:
            self._go_to_step_with_match(self.sample_filter, page.step, direction)

    def action_open(self) -> None:
        self._stay_on_this_step()
        self.dashboard.focus_pane(self.text_pane)

    def action_sort(self) -> None:
        names = order_names(_page_of(self.dashboard.data))
        self._order = SampleOrder(next_in_cycle(names, self._order.name))
        self.dashboard.redraw()

    def action_reverse(self) -> None:
        self._order = replace(self._order, is_reversed=not self._order.is_reversed)
        self.dashboard.redraw()

    def action_fold(self) -> None:
        self._is_folded = not self._is_folded
        self.dashboard.redraw()

    def action_copy(self, with_prompt: bool) -> None:
        page = _page_of(self.dashboard.data)
        key = self.list_pane.highlighted
        if page is None or key is None or int(key) >= len(page.samples):
            return
        sample = page.samples[int(key)]
        text = f"{sample.prompt}\n\n{sample.completion}" if with_prompt else sample.completion
        self.send_to_clipboard(text, count(len(text), "character"))

    def _last_that_passes(self, page: SamplePage, keys: Sequence[str]) -> str | None:
        """Return the last key that the list's filter lets through."""
        for key in reversed(keys):
            if _passes(self.list_pane.filter_text, page.samples[int(key)]):
                return key
        return None

    def _can_move(self, direction: int) -> bool:
        """Tell whether the list has a row beyond the highlighted one."""
        keys = self.list_pane.row_keys
        if not keys:
            return False
        end_of_list = keys[-1] if direction > 0 else keys[0]
        return self.list_pane.highlighted != end_of_list

    def _go_to_step_with_match(self, sample_filter: SampleFilter, from_step: int, direction: int) -> None:
        """Move the cursor to the nearest step in that direction that has a match, or say why not."""
        run = self.dashboard.data.run
        shares = sample_filter.shares(run)
        steps = shares.steps[shares.values > 0]
        nearest_first = steps[steps > from_step] if direction > 0 else steps[steps < from_step][::-1]
        if len(nearest_first):
            self._opens_on_last = direction < 0
            self.park(int(nearest_first[0]))
        elif run.samples and run.samples.done == 1 and len(shares):
            self.dashboard.show_toast(f"No {'later' if direction > 0 else 'earlier'} step has a match.")
        else:
            self.dashboard.show_toast("The other steps are still being searched.")

    def _stay_on_this_step(self) -> None:
        """Park the cursor, so that newer samples do not replace those that the user has started on."""
        page = _page_of(self.dashboard.data)
        if self.dashboard.choices.cursor is None and page and page.step is not None:
            self.park(page.step)


def _page_of(data: ViewData) -> SamplePage | None:
    """Return the selected run's page of samples, or None if it has not been read yet."""
    for page in data.snapshot.samples:
        is_whole_step = page.request.group_key is None
        if is_whole_step and page.run_key == data.run.key:
            return page
    return None


def _is_of_cursor(page: SamplePage, data: ViewData) -> bool:
    """Tell whether a page answers the cursor's present step. After a move, the old one shows for a while."""
    return page.request.steps == (data.choices.cursor,)


def _passes(query: str, sample: Sample) -> bool:
    return matches(query, f"{sample.prompt} {sample.completion}")
