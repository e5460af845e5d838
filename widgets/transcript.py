"""A sample as a transcript: its scores, and then each turn under its label."""

import math
from functools import lru_cache

from rich.segment import Segment
from rich.style import Style

from grpotop.formatting import count
from grpotop.model.sample import Extra, Sample, Turn
from grpotop.samples.labels import spoken_prompt
from grpotop.samples.patterns import Pattern
from grpotop.samples.reading.extras import extra_text
from grpotop.widgets.cells import Line, marked_paragraph, paragraph, span
from grpotop.widgets.theme.glyphs import value_text
from grpotop.widgets.theme.palette import Palette

# A folded turn shows this many lines at each end. Short turns are not folded, since it would save little.
_LINES_KEPT_AT_EACH_END = 4
_MOST_LINES_LEFT_UNFOLDED = 10
# A longer turn has its middle left out, because wrapping all of it would make the app unresponsive.
_CHARACTERS_KEPT_AT_EACH_END = 30_000
# The ground truth is shown on one line, with its whitespace collapsed. Only this many times the line's width
# is taken from it, which leaves enough text to fill the line after collapsing.
_GROUND_TRUTH_WIDTHS = 4
_LONGEST_EXTRA = 200
_TURN_INDENT = 2


def match_style(palette: Palette) -> Style:
    """Return the style of text that matches a search."""
    return palette.ink(palette.warning, reverse=True)


def score_text(value: float | None) -> str:
    """Format a score. NaN is shown as missing, since it means that a reward function skipped the sample."""
    if value is not None and math.isnan(value):
        return value_text(None)
    return value_text(value)


@lru_cache(maxsize=8)
def transcript(
    sample: Sample, pattern: Pattern | None, is_folded: bool, palette: Palette, width: int
) -> list[Line]:
    """Draw a whole sample, with the matches of `pattern` marked in its completion."""
    lines = _score_lines(sample, palette, width)
    if sample.ground_truth is not None:
        truth = " ".join(sample.ground_truth[: _GROUND_TRUTH_WIDTHS * width].split())
        lines.append([Segment("Ground truth ", palette.heading), span(truth, palette.plain)])
    if sample.prompt:
        lines.append([Segment("Prompt", palette.heading)])
        for turn in spoken_prompt(sample):
            lines += _turn_lines(turn, None, palette.quiet, palette, width, may_fold=is_folded)
    lines.append([Segment("Completion", palette.heading)])
    return lines + completion_lines(sample, pattern, is_folded, palette, width)


def completion_lines(
    sample: Sample, pattern: Pattern | None, is_folded: bool, palette: Palette, width: int
) -> list[Line]:
    """Draw the turns of a sample's completion. The last turn is the answer, and is never folded."""
    if not sample.completion:
        return [[Segment("The dump has no text for it.", palette.quiet)]]
    turns = sample.completion_turns
    if len(turns) == 1 and turns[0].label == "assistant":  # A lone answer needs no label.
        turns = (Turn("", turns[0].text),)
    lines = []
    for index, turn in enumerate(turns):
        is_answer = index == len(turns) - 1
        lines += _turn_lines(
            turn, pattern, palette.plain, palette, width, may_fold=is_folded and not is_answer
        )
    return lines


def _score_lines(sample: Sample, palette: Palette, width: int) -> list[Line]:
    """Draw a sample's rewards, advantage and extra columns as one wrapped paragraph."""
    scores: dict[str, float | None] = dict(sample.rewards)
    if sample.advantage is not None:
        scores["advantage"] = sample.advantage
    texts = [f"{name} {score_text(value)}" for name, value in scores.items()]
    texts += [f"{name} {_extra_in_short(value)}" for name, value in sample.extras.items()]
    return paragraph("   ".join(texts), width, palette.quiet) if texts else []


def _extra_in_short(value: Extra) -> str:
    if isinstance(value, float):
        return score_text(value)
    text = extra_text(value)
    ellipsis = "…" if len(text) > _LONGEST_EXTRA else ""
    return " ".join(text[:_LONGEST_EXTRA].split()) + ellipsis


def _turn_lines(
    turn: Turn, pattern: Pattern | None, style: Style, palette: Palette, width: int, *, may_fold: bool
) -> list[Line]:
    """Draw one turn, indented under its label if it has one. A turn with a match in it is not folded."""
    text = _without_middle(turn.text)
    matches = pattern.spans(text) if pattern else []
    indent = _TURN_INDENT if turn.label else 0
    body = marked_paragraph(text, matches, width - indent, style, match_style(palette))
    if may_fold and not matches:
        body = _folded(body, palette)
    lines = [[Segment(" " * indent, style), *line] for line in body]
    if turn.label:
        lines.insert(0, [span(f"‹{turn.label}›", palette.ink(palette.accent))])
    return lines


def _without_middle(text: str) -> str:
    """Replace the middle of a very long text with a note."""
    kept = _CHARACTERS_KEPT_AT_EACH_END
    left_out = len(text) - 2 * kept
    if left_out <= 0:
        return text
    return f"{text[:kept]}\n… {count(left_out, 'character')} more: press c to copy …\n{text[-kept:]}"


def _folded(lines: list[Line], palette: Palette) -> list[Line]:
    """Replace the middle lines of a long turn with a note that says how many are hidden."""
    if len(lines) <= _MOST_LINES_LEFT_UNFOLDED:
        return lines
    kept = _LINES_KEPT_AT_EACH_END
    note = Segment(f"… {count(len(lines) - 2 * kept, 'line')} more: z unfolds", palette.ink(palette.accent))
    return [*lines[:kept], [note], *lines[-kept:]]
