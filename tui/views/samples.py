"""View 6: what did the model write?"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
from rich.segment import Segment
from textual.binding import Binding

from grpotop.analysis.filters import matches
from grpotop.collecting import grouped_by
from grpotop.formatting import count
from grpotop.model.run import Run
from grpotop.model.sample import Sample, SamplePage, SampleRequest, StudyRequest
from grpotop.model.series import EMPTY, Ints, Series
from grpotop.model.terms import Role
from grpotop.samples.patterns import Pattern, compiled
from grpotop.samples.step import distinct_parts, how_to_get_samples, prompt_label
from grpotop.samples.text import SIGNAL_NAMES, SIGNALS, excerpt
from grpotop.tui.view_data import ViewData
from grpotop.tui.views.base import SteppedView
from grpotop.tui.views.list_view import ListAndTextView
from grpotop.widgets.cells import Line, component_label, marked_paragraph, paragraph, span
from grpotop.widgets.key_groups import COPIES, LISTS, MOVE, OPENS
from grpotop.widgets.panes.list_pane import Heading, Rows
from grpotop.widgets.panes.text_pane import TextContent
from grpotop.widgets.theme.palette import Palette
from grpotop.widgets.transcript import match_style, score_text, transcript

_NUMBER_CELLS = 10
_BY_PROMPT, _BEST, _WORST, _LONGEST = "by prompt", "best first", "worst first", "longest first"
_Samples = tuple[Sample, ...]


@dataclass(frozen=True)
class Sought:
    """The samples to list: those that match a pattern, or else those that show a sign of degenerate text."""

    pattern: str = ""
    signal: Role | None = None
    phrase: str = ""
    """The words that the pattern stands for, if it was not typed."""

    @property
    def label(self) -> str:
        if self.signal:
            return SIGNAL_NAMES[self.signal]
        return f"“{self.phrase}”" if self.phrase else f"/{self.pattern}"

    @property
    def compiled(self) -> Pattern | None:
        return compiled(self.pattern) if self.pattern else None

    def is_in(self, sample: Sample) -> bool:
        if self.signal:
            return SIGNALS[self.signal](excerpt(sample.completion), excerpt(sample.prompt))
        return compiled(self.pattern).occurs_in(sample.completion)

    def shares(self, run: Run) -> Series:
        if run.samples and self.signal:
            return run.samples.curves.get(run.samples.roles.get(self.signal, ""), EMPTY)
        return (
            run.samples.counts[self.pattern].shares
            if run.samples and self.pattern in run.samples.counts
            else EMPTY
        )


class SamplesView(ListAndTextView, SteppedView):
    """A row's key is its sample's index."""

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
        self.sought: Sought | None = None
        self._order, self._reversed, self._folded = _BY_PROMPT, False, True
        self._opens_on_last = False

    def seek(self, sought: Sought, shares: Series) -> None:
        """List only those samples, from the cursor's step, or else from where most have it."""
        self.sought, data = sought, self.dashboard.data
        shares = shares.between(data.options.first_step, data.options.last_step)
        if len(shares) and not (data.choices.cursor is not None and shares.at(data.choices.cursor)):
            self.park(int(shares.steps[len(shares) - 1 - shares.values[::-1].argmax()]))
        self.dashboard.redraw()

    def study_request(self, data: ViewData) -> StudyRequest:
        request = super().study_request(data)
        if not self.sought or self.sought.pattern in ("", *request.patterns):
            return request
        return replace(request, patterns=(self.sought.pattern, *request.patterns))

    def sample_request(self, data: ViewData) -> SampleRequest:
        return SampleRequest((data.choices.cursor,))

    def own_modes(self, data: ViewData) -> list[str]:
        return [f"only {self.sought.label}"] if self.sought else []

    def cursor_stops(self, data: ViewData) -> Ints:
        steps = data.run.samples.steps if data.run.samples else ()
        return np.array(steps, np.int64) if steps else data.logged_steps

    def step_back(self) -> bool:
        if super().step_back():
            return True
        self.sought = None  # Esc goes on back to the page that led here.
        return False

    def rows(self, data: ViewData) -> Rows:
        palette, page = data.palette, _page(data)
        if not page or not page.samples:
            return Rows("Samples", if_empty="None to show." if page else "")
        samples, pattern = page.samples, self.sought.compiled if self.sought else None
        total = "sum" if samples[0].reward_is_sum else "reward"

        def heading(width: int) -> Line:
            parts = "".join(
                component_label(name, cells - 1).rjust(cells) for name, cells in _columns(samples, width)
            )
            return [span(f"{total:>7}{'advantage':>{_NUMBER_CELLS}}{parts}  completion", palette.quiet)]

        def draw(key: str, width: int) -> Line:
            sample = samples[int(key)]
            parts = "".join(
                score_text(sample.rewards.get(name)).rjust(cells) for name, cells in _columns(samples, width)
            )
            ink = (
                palette.ink(palette.line(1 if sample.advantage < 0 else 0))
                if sample.advantage
                else palette.plain
            )
            return [
                Segment(score_text(sample.reward).rjust(7), palette.strong),
                Segment(score_text(sample.advantage).rjust(_NUMBER_CELLS), ink),
                Segment(f"{parts}  ", palette.quiet),
                *_preview(sample.completion, pattern, width - 19 - len(parts), palette),
            ]

        def passes(query: str, key: str) -> bool:
            return matches(query, f"{samples[int(key)].prompt} {samples[int(key)].completion}")

        keys = _ordered(samples, self.sought, self._order, self._reversed)
        listed = [key for key in keys if isinstance(key, str)]
        is_awaited = self._opens_on_last and page.request.steps == (data.choices.cursor,)
        self._opens_on_last &= not is_awaited
        from_the_end = (key for key in reversed(listed) if passes(self.list_pane.filter_text, key))
        title = _title(page, data.choices.cursor, len(listed))
        return Rows(
            f"{title}, {self._order}{', reversed' if self._reversed else ''}",
            keys,
            draw,
            passes,
            highlighted=next(from_the_end, None) if is_awaited else None,
            subject=(page.run_key, self._order, self._reversed, self.sought and (self.sought, page.step)),
            columns=heading,
            if_empty="None at this step. n and N go to the next and the previous match.",
        )

    def text(self, data: ViewData, key: str | None) -> TextContent:
        page, keys, palette = _page(data), self.list_pane.row_keys, data.palette
        if not page or not page.samples:
            why = (page.trouble or how_to_get_samples(data.run)) if page else "Loading…"
            return TextContent("Samples", lambda width: paragraph(why, width, palette.plain))
        if key is None or key not in keys:
            return TextContent("", lambda width: [])
        sample, warning = page.samples[int(key)], page.trouble or page.caveat
        pattern, is_folded = self.sought.compiled if self.sought else None, self._folded

        def lines(width: int) -> list[Line]:
            warned = paragraph(warning, width, palette.ink(palette.warning)) if warning else []
            return [*warned, *transcript(sample, pattern, is_folded, palette, width)]

        title = f"Sample {keys.index(key) + 1} of {len(keys)}"
        title += "; advantages are computed from the rewards" if page.computed_advantages else ""
        return TextContent(title, lines, (page.run_key, page.step, key), match_style(palette))

    def on_list_pane_highlighted(self) -> None:
        self._stay_on_this_step()

    def on_text_pane_scrolled(self) -> None:
        self._stay_on_this_step()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "next_match" or self.sought is not None

    def action_next_match(self, direction: int) -> None:
        data, keys = self.dashboard.data, self.list_pane.row_keys
        if not self.sought or not (page := _page(data)) or page.step is None:
            return
        is_shown = page.request.steps == (data.choices.cursor,)
        if is_shown and keys and self.list_pane.highlighted != keys[-1 if direction > 0 else 0]:
            self.list_pane.action_move(direction)
            return
        shares, here = self.sought.shares(data.run), page.step if is_shown else data.choices.cursor or 0
        further = shares.steps[(shares.values > 0) & ((shares.steps - here) * direction > 0)]
        if len(further):
            self._opens_on_last = direction < 0
            self.park(int(further[0 if direction > 0 else -1]))
        elif data.run.samples and data.run.samples.done == 1 and len(shares):
            self.dashboard.tell(f"No {'later' if direction > 0 else 'earlier'} step has a match.")
        else:
            self.dashboard.tell("The other steps are still being searched.")

    def action_open(self) -> None:
        self._stay_on_this_step()
        self.dashboard.focus_pane(self.text_pane)

    def action_sort(self) -> None:
        page = _page(self.dashboard.data)
        orders = [
            _BY_PROMPT,
            _BEST,
            _WORST,
            _LONGEST,
            *(f"by {name}" for name in _components(page.samples if page else ())),
        ]
        self._order = orders[(orders.index(self._order) + 1) % len(orders) if self._order in orders else 0]
        self._reversed = False
        self.dashboard.redraw()

    def action_reverse(self) -> None:
        self._reversed = not self._reversed
        self.dashboard.redraw()

    def action_fold(self) -> None:
        self._folded = not self._folded
        self.dashboard.redraw()

    def action_copy(self, with_prompt: bool) -> None:
        page, key = _page(self.dashboard.data), self.list_pane.highlighted
        if page and key and int(key) < len(page.samples):
            sample = page.samples[int(key)]
            text = f"{sample.prompt}\n\n{sample.completion}" if with_prompt else sample.completion
            self.app.copy_to_clipboard(text.encode(errors="replace").decode())
            self.dashboard.tell(f"Sent {count(len(text), 'character')} to the clipboard.")

    def _stay_on_this_step(self) -> None:
        """Once the user starts on a step's samples, newer ones must not take their place."""
        page = _page(self.dashboard.data)
        if self.dashboard.choices.cursor is None and page and page.step is not None:
            self.park(page.step)


def _page(data: ViewData) -> SamplePage | None:
    pages = (page for page in data.snapshot.samples if page.request.group_key is None)
    return next((page for page in pages if page.run_key == data.run.key), None)


@lru_cache(maxsize=2)
def _components(samples: _Samples) -> list[str]:
    """Those that vary come first. One that is the total over again is left out."""
    names = dict.fromkeys(name for sample in samples for name in sample.rewards)
    parts = [name for name in names if any(one.rewards.get(name) != one.reward for one in samples)]
    return sorted(parts, key=lambda name: len({str(one.rewards.get(name)) for one in samples}) == 1)


@lru_cache(maxsize=4)
def _columns(samples: _Samples, width: int) -> list[tuple[str, int]]:
    """As many components as leave half the row to the text, with the cells of each."""
    cells = {name: max(_NUMBER_CELLS, min(len(name), 18) + 2) for name in _components(samples)}
    if sum(cells.values()) >= width // 2 - 10:
        cells = dict.fromkeys(cells, _NUMBER_CELLS)
    return list(cells.items())[: max(0, (width * 3 // 5 - 17) // _NUMBER_CELLS)]


def _sort_key(order: str) -> Callable[[Sample], tuple[float, ...]]:
    def known(value: float | None) -> float:
        return -math.inf if value is None or math.isnan(value) else value

    if order == _LONGEST:
        return lambda sample: (-len(sample.completion),)
    if order in (_BEST, _WORST):
        sign = -1 if order == _BEST else 1
        return lambda sample: (sign * known(sample.reward), sign * (sample.advantage or 0))
    return lambda sample: (-known(sample.rewards.get(order.removeprefix("by "))),)


@lru_cache(maxsize=2)
def _ordered(
    samples: _Samples, sought: Sought | None, order: str, is_reversed: bool
) -> Sequence[str | Heading]:
    indices = [index for index, sample in enumerate(samples) if not sought or sought.is_in(sample)]
    if order != _BY_PROMPT:
        key = _sort_key(order)
        return list(map(str, sorted(indices, key=lambda index: key(samples[index]), reverse=is_reversed)))
    groups = grouped_by(lambda index: samples[index].group, reversed(indices) if is_reversed else indices)
    leads = (samples[members[0]] for members in groups)
    labels = distinct_parts([prompt_label(lead) or lead.group for lead in leads])
    rows: list[str | Heading] = []
    for label, members in zip(labels, groups, strict=True):
        rows += [Heading(label), *map(str, members)]
    return rows


def _title(page: SamplePage, cursor: int | None, listed: int) -> str:
    title = f"{count(len(page.samples), 'sample')} from step {page.step}"
    title = title if listed == len(page.samples) else f"{listed} of {title}"
    if cursor is None:
        return f"{title}, the newest"
    return title if cursor == page.step else f"{title}, the nearest to {cursor}"


def _preview(text: str, pattern: Pattern | None, width: int, palette: Palette) -> Line:
    """One line, which has the first match in sight."""
    start = next((start for start, _ in pattern.spans(text, 1)), 0) if pattern else 0
    start = start - width // 4 if start > width // 2 else 0
    line = ("…" if start else "") + " ".join(text[start : start + 4 * max(1, width)].split())
    spans = pattern.spans(line) if pattern else []
    return marked_paragraph(line, spans, 8 * len(line) + 2, palette.plain, match_style(palette))[0]
