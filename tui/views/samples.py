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
        self._highlight_last_on_load = False
        """Whether to highlight the last match when the requested step has loaded. `N` sets this."""

    @property
    def _pattern(self) -> Pattern | None:
        return self.sample_filter.compiled if self.sample_filter else None

    def show_only(self, sample_filter: SampleFilter, shares: Series) -> None:
        """List only the samples that match `sample_filter`.

        `shares` is the fraction of samples that match at each step. If the cursor's step has no match, the
        cursor moves to the step in view with the highest fraction, or the newest of several.
        """
        self.sample_filter = sample_filter
        data = self.dashboard.data
        shares = shares.between(data.options.first_step, data.options.last_step)
        cursor_step_has_matches = data.choices.cursor is not None and shares.at(data.choices.cursor)
        if len(shares) and not cursor_step_has_matches:
            newest_first = shares[::-1]
            self.place_cursor(int(newest_first.steps[newest_first.values.argmax()]))
        self.dashboard.redraw()

    def study_request(self, data: ViewData) -> StudyRequest:
        """Also count the filter's pattern, so that `n` and `N` can find the steps that have matches."""
        request = super().study_request(data)
        pattern = self.sample_filter.pattern if self.sample_filter else ""
        if pattern and pattern not in request.patterns:
            return replace(request, patterns=(pattern, *request.patterns))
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

    def go_back(self) -> bool:
        if super().go_back():
            return True
        # Clear the filter but return False, so that the same Esc also returns to the page that set the
        # filter.
        self.sample_filter = None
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
        if self._highlight_last_on_load and _is_for_current_cursor(page, data):
            self._highlight_last_on_load = False
            highlighted = self._last_key_matching_query(page, listed)
        # The list resets its highlight when `subject` changes. The step is part of the subject only while a
        # filter is set, so an unfiltered list keeps its position from step to step.
        step_of_matches = page.step if self.sample_filter else None
        table = SampleTable(page, self._pattern, data.palette)
        return ListContent(
            f"{samples_title(page, data.choices.cursor, len(listed))}, {self._order.label}",
            keys,
            table.row,
            passes=lambda query, key: _matches_query(query, page.samples[int(key)]),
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
        self._stop_following_newest()

    def on_text_pane_scrolled(self) -> None:
        self._stop_following_newest()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "next_match" or self.sample_filter is not None

    def action_next_match(self, direction: int) -> None:
        """Go to the next or the previous match, moving to another step when this one has no more."""
        data = self.dashboard.data
        page = _page_of(data)
        if self.sample_filter is None or page is None or page.step is None:
            return
        if not _is_for_current_cursor(page, data):
            # The cursor's step is still loading, so continue from there and not from the page on screen.
            self._go_to_step_with_match(self.sample_filter, data.choices.cursor or 0, direction)
        elif self._can_move(direction):
            self.list_pane.action_move(direction)
        else:
            self._go_to_step_with_match(self.sample_filter, page.step, direction)

    def action_open(self) -> None:
        self._stop_following_newest()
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

    def _last_key_matching_query(self, page: SamplePage, keys: Sequence[str]) -> str | None:
        """Return the last of `keys` whose sample matches the text typed after `/`."""
        for key in reversed(keys):
            if _matches_query(self.list_pane.filter_text, page.samples[int(key)]):
                return key
        return None

    def _can_move(self, direction: int) -> bool:
        """Return whether the list has another row in that direction from the highlighted one."""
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
        is_search_complete = run.samples is not None and run.samples.done == 1 and len(shares) > 0
        if len(nearest_first):
            self._highlight_last_on_load = direction < 0
            self.place_cursor(int(nearest_first[0]))
        elif is_search_complete:
            self.dashboard.show_toast(f"No {'later' if direction > 0 else 'earlier'} step has a match.")
        else:
            self.dashboard.show_toast("The other steps are still being searched.")

    def _stop_following_newest(self) -> None:
        """Put the cursor on the shown step, so that newer samples do not replace those being read."""
        page = _page_of(self.dashboard.data)
        if self.dashboard.choices.cursor is None and page and page.step is not None:
            self.place_cursor(page.step)


def _page_of(data: ViewData) -> SamplePage | None:
    """Return the selected run's page of samples, or None if it has not been read yet."""
    for page in data.snapshot.samples:
        is_whole_step = page.request.group_key is None
        if is_whole_step and page.run_key == data.run.key:
            return page
    return None


def _is_for_current_cursor(page: SamplePage, data: ViewData) -> bool:
    """Return whether `page` was requested for the cursor's current step.

    After the cursor moves, the previous page stays on screen until the new one has loaded.
    """
    return page.request.steps == (data.choices.cursor,)


def _matches_query(query: str, sample: Sample) -> bool:
    return matches(query, f"{sample.prompt} {sample.completion}")
