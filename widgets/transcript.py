"""A sample as a transcript: its scores, and then each turn under its label."""

import math
from functools import lru_cache

from rich.segment import Segment
from rich.style import Style

from grpotop.formatting import count
from grpotop.model.sample import Sample, Turn
from grpotop.samples.patterns import Pattern
from grpotop.samples.step import spoken_prompt
from grpotop.widgets.cells import Line, marked_paragraph, paragraph, span
from grpotop.widgets.theme.glyphs import value_text
from grpotop.widgets.theme.palette import Palette

_FOLDED_LINES = 8
_MOST_CHARACTERS = 60_000  # Of one turn. Wrapping more would hold up the keys.


def match_style(palette: Palette) -> Style:
    return palette.ink(palette.warning, reverse=True)


def score_text(value: float | None) -> str:
    """A function that does not apply to a sample gives NaN."""
    return value_text(None if value is None or math.isnan(value) else value)


@lru_cache(maxsize=8)
def transcript(
    sample: Sample, pattern: Pattern | None, is_folded: bool, palette: Palette, width: int
) -> list[Line]:
    scores = {**sample.rewards, **({} if sample.advantage is None else {"advantage": sample.advantage})}
    facts = [f"{name} {score_text(value)}" for name, value in {**scores, **sample.extras}.items()]
    lines = paragraph("   ".join(facts), width, palette.quiet) if facts else []
    if sample.ground_truth is not None:
        truth = " ".join(sample.ground_truth[: 4 * width].split())
        lines.append([Segment("Ground truth ", palette.heading), span(truth, palette.plain)])
    if sample.prompt:
        lines.append([Segment("Prompt", palette.heading)])
        for turn in spoken_prompt(sample):
            lines += _turn(turn, None, is_folded, palette.quiet, palette, width)
    return [
        *lines,
        [Segment("Completion", palette.heading)],
        *completion_lines(sample, pattern, is_folded, palette, width),
    ]


def completion_lines(
    sample: Sample, pattern: Pattern | None, is_folded: bool, palette: Palette, width: int
) -> list[Line]:
    """The last turn is the answer, and is never folded."""
    turns = sample.completion_turns
    if not sample.completion:
        return [[Segment("The dump has no text for it.", palette.quiet)]]
    if len(turns) == 1 and turns[0].label == "assistant":
        turns = (Turn("", turns[0].text),)
    return [
        line
        for index, turn in enumerate(turns, 1)
        for line in _turn(turn, pattern, is_folded and index < len(turns), palette.plain, palette, width)
    ]


def _turn(
    turn: Turn, pattern: Pattern | None, may_fold: bool, style: Style, palette: Palette, width: int
) -> list[Line]:
    text, indent = turn.text, 2 if turn.label else 0
    if len(text) > _MOST_CHARACTERS:
        half = _MOST_CHARACTERS // 2
        text = (
            f"{text[:half]}\n… {count(len(text) - 2 * half, 'character')} more, which c copies "
            f"…\n{text[-half:]}"
        )
    spans = pattern.spans(text) if pattern else []
    body = marked_paragraph(text, spans, width - indent, style, match_style(palette))
    if may_fold and not spans and len(body) > _FOLDED_LINES + 2:
        half = _FOLDED_LINES // 2
        fold = Segment(
            f"… {count(len(body) - 2 * half, 'line')} more: z unfolds", palette.ink(palette.accent)
        )
        body = [*body[:half], [fold], *body[-half:]]
    label = [[span(f"‹{turn.label}›", palette.ink(palette.accent))]] if turn.label else []
    return [*label, *([Segment(" " * indent, style), *line] for line in body)]
