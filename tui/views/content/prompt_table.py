"""The table of prompts, the visits of one prompt, and its answers side by side."""

from collections.abc import Mapping, Sequence
from itertools import zip_longest

from msgspec import Struct
from rich.segment import Segment

from grpotop.collecting import grouped_by
from grpotop.formatting import count, number
from grpotop.limits import MAX_PROMPTS
from grpotop.model.run import Run
from grpotop.model.sample import Fate, PromptHistory, Sample, SamplePage
from grpotop.samples.caveats import how_to_get_samples
from grpotop.widgets.cells import Line, fitted, span
from grpotop.widgets.panes.list_pane import Heading
from grpotop.widgets.theme.glyphs import sparkline
from grpotop.widgets.theme.palette import Palette
from grpotop.widgets.transcript import completion_lines, score_text

# A row that is no wider than this has no sparkline.
_NARROW_ROW_WIDTH = 70
_SPARKLINE_WIDTH = 10
# All answers are laid out again for every frame, so a very large group shows only its best answers.
_MAX_ANSWERS = 16
_COLUMN_SEPARATOR = " │ "


class PromptTable(Struct, frozen=True):
    """The table of prompts, built for one frame."""

    prompts: Mapping[str, PromptHistory]
    palette: Palette

    def keys_by_fate(self) -> list[str | Heading]:
        """List the prompts' keys, grouped under a heading for each `Fate` with its number of prompts."""
        keys: list[str | Heading] = []
        for section in grouped_by(lambda key: self.prompts[key].fate, self.prompts):
            fate = self.prompts[section[0]].fate
            keys += [Heading(f"{fate.value.capitalize()}: {len(section)}"), *section]
        return keys

    def heading(self, width: int) -> Line:
        text = f"{'visits':>6}{'first':>8}{'latest':>8}"
        if width > _NARROW_ROW_WIDTH:
            text += " " * (1 + _SPARKLINE_WIDTH)
        return [Segment(f"{text}  prompt", self.palette.quiet)]

    def row(self, key: str, width: int) -> Line:
        palette = self.palette
        prompt = self.prompts[key]
        rewards = prompt.rewards
        line = [
            Segment(f"{len(rewards):>6}{number(rewards.values[0], 3):>8}", palette.quiet),
            Segment(f"{number(rewards.values[-1], 3):>8}", palette.strong),
        ]
        if width > _NARROW_ROW_WIDTH:
            curve = sparkline(rewards, min(_SPARKLINE_WIDTH, len(rewards)))
            line.append(Segment(" " + curve.ljust(_SPARKLINE_WIDTH), palette.ink(palette.line(0))))
        return [*line, span(f"  {prompt.label[:width]}", palette.plain)]


def prompts_title(run: Run, prompts: Mapping[str, PromptHistory]) -> str:
    title = count(len(prompts), "prompt")
    if len(prompts) == MAX_PROMPTS:
        title = f"The {MAX_PROMPTS:,} most visited prompts"
    if run.samples and run.samples.done < 1:
        return f"{title}; reading, {run.samples.done:.0%}"
    if {prompt.fate for prompt in prompts.values()} == {Fate.SEEN_ONCE}:
        return "Prompts never repeat in this run, so none has a history"
    return title


def why_no_prompts(run: Run) -> str:
    """Return the message for an empty list of prompts."""
    summary = run.samples
    if summary and summary.done == 1:
        if not summary.steps:
            return summary.trouble or how_to_get_samples(run)
        if summary.prompts is not None:
            return "The dumps have no prompts with rewards."
    return "Reading the samples…"


def visit_row(prompt: PromptHistory, step: int, palette: Palette) -> Line:
    reward = score_text(prompt.rewards.at(step))
    return [Segment(f"step {step:<8}", palette.plain), Segment(f"mean reward {reward}", palette.quiet)]


def answers_side_by_side(pages: Sequence[SamplePage], palette: Palette, width: int) -> list[Line]:
    """Draw a prompt's answers at two steps in two columns, with each step's best answer first."""
    if len(pages) < 2:
        return [[Segment("Loading…", palette.quiet)]]
    early, late = pages
    column_width = (width - len(_COLUMN_SEPARATOR)) // 2
    separator = Segment(_COLUMN_SEPARATOR, palette.ink(palette.border))
    early_answers = _answer_blocks(early, column_width, palette)
    late_answers = _answer_blocks(late, column_width, palette)
    lines = _ground_truth_lines(early.samples, palette)
    for left_block, right_block in zip_longest(early_answers, late_answers, fillvalue=()):
        for left, right in zip_longest(left_block, right_block, fillvalue=()):
            lines.append([*fitted(list(left), column_width, palette.plain), separator, *right])
    return lines


def _ground_truth_lines(samples: Sequence[Sample], palette: Palette) -> list[Line]:
    for sample in samples:
        if sample.ground_truth:
            return [[Segment("Ground truth ", palette.heading), span(sample.ground_truth, palette.plain)]]
    return []


def _answer_blocks(page: SamplePage, width: int, palette: Palette) -> list[list[Line]]:
    """Lay out each of a page's best answers under a heading."""
    best_first = sorted(page.samples, key=lambda sample: -(sample.reward or 0))
    blocks = []
    for sample in best_first[:_MAX_ANSWERS]:
        heading = [Segment(f"Step {page.step}, reward {score_text(sample.reward)}", palette.heading)]
        answer = completion_lines(sample, pattern=None, is_folded=True, palette=palette, width=width)
        blocks.append([heading, *answer])
    return blocks
