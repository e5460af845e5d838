"""View 6, first page: what did the model write?"""

from collections.abc import Sequence
from functools import partial

from msgspec.structs import replace
from textual.binding import Binding

from grpotop.formatting import count
from grpotop.model.sample import SamplePage, SampleRequest, StudyRequest
from grpotop.model.series import Ints, Series, nearest
from grpotop.samples.caveats import how_to_get_samples
from grpotop.samples.cut_off import cut_off_in
from grpotop.samples.patterns import Pattern
from grpotop.samples.query import SampleQuery
from grpotop.tui import timeline
from grpotop.tui.view_data import ViewData
from grpotop.tui.views.base import SteppedView, next_in_cycle
from grpotop.tui.views.content.matching_steps import MatchingSteps
from grpotop.tui.views.content.sample_filter import SampleFilter
from grpotop.tui.views.content.sample_search import SampleSearch, passes_query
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
from grpotop.widgets.panes.list_pane import ListContent, ListPane
from grpotop.widgets.panes.text_pane import NO_TEXT, TextContent
from grpotop.widgets.transcript import match_style, transcript

# The list leaves more of the view to texts of this many characters, and more still to one that is being read.
_LONG_TEXT = 1500
_LIST_SHARE_ABOVE_LONG_TEXTS = 1 / 3
_LIST_SHARE_WHILE_READING = 1 / 5


class SamplesView(ListAndTextView, SteppedView):
    """The samples of the cursor's step. A row's key is its sample's index."""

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
        self._last_search: SampleSearch | None = None
        self._awaits_first_match = False
        """Whether to move to a step that has a match, as soon as the search has found one."""

    @property
    def _search(self) -> SampleSearch | None:
        """The search across steps, as long as the list's filter is still the one that began it."""
        search = self._last_search
        return search if search and search.text == self.list_pane.filter_text else None

    @property
    def _pattern(self) -> Pattern | None:
        return self.sample_filter.compiled if self.sample_filter else None

    @property
    def _matching_steps(self) -> MatchingSteps:
        return MatchingSteps(self.dashboard.data, self.sample_filter, self._search)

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
        """Also count the matches of the filter and the search, so that `n` and `N` can find their steps."""
        request = super().study_request(data)
        if self._search:
            request = replace(request, query=self._search.text)
        if self.sample_filter is None:
            return request
        pattern = self.sample_filter.pattern
        if pattern and pattern not in request.patterns:
            return replace(request, patterns=(pattern, *request.patterns))
        return replace(request, with_answers=self.sample_filter.showing is not None)

    def sample_request(self, data: ViewData) -> SampleRequest:
        showing = self.sample_filter.showing if self.sample_filter else None
        return SampleRequest((data.choices.cursor,), showing=showing)

    def own_modes(self, data: ViewData) -> list[str]:
        modes = [f"only {self.sample_filter.label}"] if self.sample_filter else []
        if self._search:
            modes.append(self._search.progress_text(data.run))
        return modes

    def cursor_stops(self, data: ViewData) -> Ints:
        return timeline.steps_with_samples(data)

    def list_share(self, data: ViewData) -> float:
        if self.screen.focused is self.text_pane:
            return _LIST_SHARE_WHILE_READING
        page = _page_of(data)
        if page and any(len(sample.completion) > _LONG_TEXT for sample in page.samples):
            return _LIST_SHARE_ABOVE_LONG_TEXTS
        return self.LIST_SHARE

    def show_data(self, data: ViewData) -> None:
        super().show_data(data)
        if self._awaits_first_match:
            self.call_later(self._go_to_first_match)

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
        cut_off = cut_off_in(page, data.run)
        cut_marks = dict.fromkeys(cut_off.indices, "cut?" if cut_off.is_guess else "cut")
        table = SampleTable(page, self._pattern, cut_marks, data.palette)
        return ListContent(
            f"{samples_title(page, data.choices.cursor, len(listed))}, {self._order.label}",
            keys,
            table.row,
            passes=partial(passes_query, page),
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
            return NO_TEXT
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

    def on_list_pane_filter_accepted(self, message: ListPane.FilterAccepted) -> None:
        """Begin to search every step for what was typed, or say what is wrong with it."""
        page = _page_of(self.dashboard.data)
        mistake = SampleQuery.parse(message.text).mistake(page.samples) if page and page.samples else None
        if mistake:
            self.dashboard.show_toast(mistake)
        self._last_search = SampleSearch(message.text) if message.text and not mistake else None
        self._awaits_first_match = self._last_search is not None and not self.list_pane.row_keys
        self.dashboard.redraw()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "next_match" or self.sample_filter is not None or self._search is not None

    def action_next_match(self, direction: int) -> None:
        """Go to the next or the previous match, moving to another step when this one has no more."""
        data = self.dashboard.data
        page = _page_of(data)
        if page is None or page.step is None:
            return
        if not _is_for_current_cursor(page, data):
            # The cursor's step is still loading, so continue from there and not from the page on screen.
            self._go_to_step_with_match(data.choices.cursor or 0, direction)
        elif self._can_move(direction):
            self.list_pane.action_move(direction)
        else:
            self._go_to_step_with_match(page.step, direction)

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
            if passes_query(page, self.list_pane.filter_text, key):
                return key
        return None

    def _can_move(self, direction: int) -> bool:
        """Return whether the list has another row in that direction from the highlighted one."""
        keys = self.list_pane.row_keys
        if not keys:
            return False
        end_of_list = keys[-1] if direction > 0 else keys[0]
        return self.list_pane.highlighted != end_of_list

    def _go_to_first_match(self) -> None:
        """Move to the nearest step with a match of a new search, if one has been found by now."""
        if self._search is None:
            self._awaits_first_match = False
        steps = self._matching_steps.found
        if self._awaits_first_match and len(steps):
            self._awaits_first_match = False
            cursor = self.dashboard.choices.cursor
            self.place_cursor(int(steps[-1]) if cursor is None else nearest(steps, cursor))

    def _go_to_step_with_match(self, from_step: int, direction: int) -> None:
        """Move the cursor to the nearest step in that direction that has a match, or say why not."""
        step = self._matching_steps.next_after(from_step, direction)
        if step is not None:
            self._highlight_last_on_load = direction < 0
            self.place_cursor(step)
        elif self._matching_steps.are_all_found:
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
