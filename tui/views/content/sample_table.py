"""The table of one step's samples: its order, its title and its lines."""

import math
from collections.abc import Mapping, Sequence
from itertools import chain

from msgspec import Struct
from rich.segment import Segment
from rich.style import Style

from grpotop.collecting import grouped_by
from grpotop.formatting import count
from grpotop.interpret.vocabulary import without_reward_ending
from grpotop.memo import remembered
from grpotop.model.sample import Sample, SamplePage
from grpotop.samples.labels import distinct_parts, prompt_label
from grpotop.samples.patterns import Pattern
from grpotop.tables import GAP, Alignment, TableColumn, width_for
from grpotop.tui.views.content.sample_filter import SampleFilter, first_match_start
from grpotop.widgets.cells import Line, component_label, marked_paragraph, span, width_of
from grpotop.widgets.panes.list_pane import Heading
from grpotop.widgets.theme.palette import Palette
from grpotop.widgets.transcript import match_style, score_text

_BY_PROMPT = "by prompt"
_BEST_FIRST = "best first"
_WORST_FIRST = "worst first"
_LONGEST_FIRST = "longest first"
_BY_COMPONENT_PREFIX = "by "

# These widths are our own choice.
_REWARD_WIDTH = 7
_ADVANTAGE_WIDTH = 10
_LENGTH_WIDTH = 7
_CUT_WIDTH = len(" cut?")
_SCORE_WIDTH = 9
_WIDEST_COMPONENT_COLUMN = 20

_POSITIVE_ADVANTAGE_COLOUR = 0
_NEGATIVE_ADVANTAGE_COLOUR = 1
# A preview reads this many characters for each cell, because collapsing white space shortens the text.
_CHARACTERS_PER_PREVIEW_CELL = 4
# An upper limit on the cells that one character takes, even when it is shown as an escape sequence.
_MAX_CELLS_PER_CHARACTER = 8


class SampleOrder(Struct, frozen=True):
    """How the samples are sorted."""

    name: str = _BY_PROMPT
    is_reversed: bool = False

    @property
    def label(self) -> str:
        return f"{self.name}, reversed" if self.is_reversed else self.name


def order_names(page: SamplePage | None) -> list[str]:
    """List the orders in which a page's samples can be sorted."""
    names = [_BY_PROMPT, _BEST_FIRST, _WORST_FIRST, _LONGEST_FIRST]
    if page:
        names += [_BY_COMPONENT_PREFIX + component for component in _components(page)]
    return names


@remembered
def sample_keys(
    page: SamplePage, sample_filter: SampleFilter | None, order: SampleOrder
) -> Sequence[str | Heading]:
    """List the keys of the samples to show, in order. A sample's key is its index in the page."""
    samples = page.samples
    indices = sample_filter.indices_in(page) if sample_filter else list(range(len(samples)))
    if order.name != _BY_PROMPT:
        indices.sort(key=lambda index: _sort_key(samples[index], order.name), reverse=order.is_reversed)
        return [str(index) for index in indices]
    if order.is_reversed:
        indices.reverse()
    return _grouped_by_prompt(samples, indices)


def _grouped_by_prompt(samples: Sequence[Sample], indices: Sequence[int]) -> list[str | Heading]:
    """List the samples' keys by group, each under a heading with the distinctive part of its prompt."""
    groups = grouped_by(lambda index: samples[index].group, indices)
    first_samples = [samples[group[0]] for group in groups]
    labels = distinct_parts([prompt_label(sample) or sample.group for sample in first_samples])
    keys: list[str | Heading] = []
    for label, group in zip(labels, groups, strict=True):
        keys.append(Heading(label))
        keys += map(str, group)
    return keys


def _sort_key(sample: Sample, order_name: str) -> tuple[float, ...]:
    """Return a sample's sort key. The lowest comes first."""
    if order_name == _LONGEST_FIRST:
        return (-len(sample.completion),)
    reward = _lowest_if_missing(sample.reward)
    advantage = sample.advantage or 0
    if order_name == _BEST_FIRST:
        return (-reward, -advantage)
    if order_name == _WORST_FIRST:
        return (reward, advantage)
    component = order_name.removeprefix(_BY_COMPONENT_PREFIX)
    return (-_lowest_if_missing(sample.rewards.get(component)),)


def _lowest_if_missing(score: float | None) -> float:
    return -math.inf if score is None or math.isnan(score) else score


def samples_title(page: SamplePage, cursor: int | None, listed_count: int) -> str:
    """Return the list's title, such as `3 of 64 samples from step 40, the nearest to 42`."""
    title = f"{count(len(page.samples), 'sample')} from step {page.step}"
    if listed_count != len(page.samples):
        title = f"{listed_count} of {title}"
    if cursor is None:
        return f"{title}, the newest"
    if cursor != page.step:
        return f"{title}, the nearest to {cursor}"
    return title


class SampleTable(Struct, frozen=True):
    """The table of samples, built for one frame. A row has the scores and the start of the completion."""

    page: SamplePage
    pattern: Pattern | None
    """The pattern whose matches are highlighted in the completions."""
    cut_marks: Mapping[int, str]
    """A mark for each sample that was cut off, by its index."""
    palette: Palette

    def heading(self, width: int) -> Line:
        total = "sum" if self.page.samples[0].reward_is_sum else "reward"
        text = total.rjust(_REWARD_WIDTH) + "advantage".rjust(_ADVANTAGE_WIDTH)
        for column in _component_columns(self.page, width):
            text += column.align(component_label(column.heading, column.width - 1))
        text += "chars".rjust(_LENGTH_WIDTH) + " " * self._cut_width
        return [span(f"{text}  completion", self.palette.quiet)]

    def row(self, key: str, width: int) -> Line:
        sample = self.page.samples[int(key)]
        palette = self.palette
        cells = [column.align(column.text(sample)) for column in _component_columns(self.page, width)]
        cut_mark = f" {self.cut_marks[int(key)]}" if int(key) in self.cut_marks else ""
        line = [
            Segment(score_text(sample.reward).rjust(_REWARD_WIDTH), palette.strong),
            Segment(score_text(sample.advantage).rjust(_ADVANTAGE_WIDTH), self._advantage_style(sample)),
            Segment("".join(cells) + str(len(sample.completion)).rjust(_LENGTH_WIDTH), palette.quiet),
            Segment(cut_mark.ljust(self._cut_width + GAP), palette.ink(palette.warning)),
        ]
        return line + self._preview(sample.completion, width - width_of(line))

    @property
    def _cut_width(self) -> int:
        return _CUT_WIDTH if self.cut_marks else 0

    def _advantage_style(self, sample: Sample) -> Style:
        if not sample.advantage:
            return self.palette.plain
        colour = _NEGATIVE_ADVANTAGE_COLOUR if sample.advantage < 0 else _POSITIVE_ADVANTAGE_COLOUR
        return self.palette.ink(self.palette.line(colour))

    def _preview(self, text: str, width: int) -> Line:
        """Draw the start of a text on one line. If the first match is far along, start shortly before it."""
        match_start = first_match_start(self.pattern, text) if self.pattern else 0
        start = match_start - width // 4 if match_start > width // 2 else 0
        end = start + _CHARACTERS_PER_PREVIEW_CELL * max(1, width)
        line = " ".join(text[start:end].split())
        if start:
            line = "…" + line
        matches = self.pattern.spans(line) if self.pattern else []
        # `marked_paragraph` wraps its text, so give it a width at which everything fits on the first line.
        unwrapped_width = _MAX_CELLS_PER_CHARACTER * len(line) + 2
        return marked_paragraph(
            line, matches, unwrapped_width, self.palette.plain, match_style(self.palette)
        )[0]


@remembered
def _components(page: SamplePage) -> list[str]:
    """List the reward's components, those that vary between samples first.

    A component that equals the total reward in every sample adds nothing, and is left out.
    """
    names = dict.fromkeys(chain.from_iterable(sample.rewards for sample in page.samples))
    varying = []
    constant = []
    for name in names:
        if all(sample.rewards.get(name) == sample.reward for sample in page.samples):
            continue
        # The scores are compared as text, so that NaN equals NaN.
        distinct_scores = {str(sample.rewards.get(name)) for sample in page.samples}
        if len(distinct_scores) > 1:
            varying.append(name)
        else:
            constant.append(name)
    return varying + constant


@remembered
def _component_columns(page: SamplePage, width: int) -> list[TableColumn[Sample]]:
    """Make a column for each reward component that fits.

    Columns are widened to fit their names only if that leaves about half of the row for the completion. The
    number of columns is limited so that the scores take about three fifths of the row at most.
    """
    components = _components(page)
    widths = [
        max(_SCORE_WIDTH, width_for(without_reward_ending(name), (), _WIDEST_COMPONENT_COLUMN))
        for name in components
    ]
    if _ADVANTAGE_WIDTH + sum(widths) >= width // 2:
        widths = [_SCORE_WIDTH] * len(components)
    room = width * 3 // 5 - _REWARD_WIDTH - _ADVANTAGE_WIDTH - _LENGTH_WIDTH
    max_columns = max(0, room // _SCORE_WIDTH)
    return list(map(_component_column, components[:max_columns], widths))


def _component_column(name: str, width: int) -> TableColumn[Sample]:
    return TableColumn(name, lambda sample: score_text(sample.rewards.get(name)), width, Alignment.RIGHT)
