"""The table of trends, and the text under it."""

from collections.abc import Mapping, Sequence

from msgspec import Struct
from rich.segment import Segment
from rich.style import Style

from grpotop.model.sample import advantage_text
from grpotop.samples.caveats import coverage_text, how_to_get_samples
from grpotop.samples.patterns import Pattern
from grpotop.tui import timeline
from grpotop.tui.view_data import ViewData
from grpotop.tui.views.content.sample_filter import first_match_start
from grpotop.tui.views.content.trend_list import ShareChange, TrendRow, trends_in_view
from grpotop.widgets.cells import Line, marked_paragraph, padded, paragraph, span
from grpotop.widgets.theme.glyphs import sparkline
from grpotop.widgets.theme.palette import Palette
from grpotop.widgets.transcript import match_style

# A row that is no wider than this omits the columns for the onset step and the advantage.
_NARROW_ROW_WIDTH = 70
_WIDEST_LABEL = 44
_WIDEST_SPARKLINE = 30
_SHARES_WIDTH = len("  100% → 100%")
_FIGURE_WIDTH = 11

_RISING_COLOUR = 0
_FALLING_COLOUR = 1

# An example is cut to the first number of characters, and starts up to the second number before the match.
_EXAMPLE_LENGTH = 500
_EXAMPLE_LEAD_IN = 200
# An advantage below this, in standard deviations of a group's rewards, is described as making little
# difference. The limit is our own choice.
_MIN_CLEAR_ADVANTAGE = 0.2


class _TrendTableLayout(Struct, frozen=True):
    """The widths of a row's parts."""

    label_width: int
    sparkline_width: int
    has_figures: bool
    """Whether there is room for the columns of the onset step and the advantage."""


def _layout(width: int) -> _TrendTableLayout:
    """Give the sparkline up to a third of the width that the numbers leave, and the label the rest."""
    has_figures = width > _NARROW_ROW_WIDTH
    room = width - _SHARES_WIDTH
    if has_figures:
        room -= 2 * _FIGURE_WIDTH + 1
    room = max(3, room)
    sparkline_width = min(room // 3, _WIDEST_SPARKLINE)
    return _TrendTableLayout(min(room - sparkline_width, _WIDEST_LABEL), sparkline_width, has_figures)


class TrendTable(Struct, frozen=True):
    """The table of trends, built for one frame."""

    trends: Mapping[str, TrendRow]
    pins: Sequence[str]
    palette: Palette

    def heading(self, width: int) -> Line:
        layout = _layout(width)
        text = " " * layout.label_width + "share of completions".rjust(layout.sparkline_width + _SHARES_WIDTH)
        if layout.has_figures:
            text += "from step".rjust(_FIGURE_WIDTH) + "advantage".rjust(_FIGURE_WIDTH)
        return [Segment(text, self.palette.quiet)]

    def row(self, key: str, width: int) -> Line:
        layout = _layout(width)
        palette = self.palette
        trend = self.trends[key]
        change = trend.change
        label = f"★{trend.label}" if trend.metric in self.pins else trend.label
        line = [
            span(padded(label, layout.label_width - 1) + " ", palette.plain),
            Segment(sparkline(change.shares, layout.sparkline_width), _direction_style(change, palette)),
            Segment(f"{_share_text(change.before):>6} → {_share_text(change.after):>4}", palette.plain),
        ]
        if layout.has_figures:
            onset = "" if change.onset_step is None else str(change.onset_step)
            line.append(Segment(onset.rjust(_FIGURE_WIDTH), palette.quiet))
            line.append(Segment(advantage_text(trend.advantage).rjust(_FIGURE_WIDTH), palette.strong))
        return line


def _direction_style(change: ShareChange, palette: Palette) -> Style:
    """Choose a sparkline's style by whether the share rose or fell. It is muted if that is unknown."""
    if change.before is None or change.after is None:
        return palette.quiet
    colour = _RISING_COLOUR if change.after >= change.before else _FALLING_COLOUR
    return palette.ink(palette.line(colour))


def _share_text(share: float | None) -> str:
    return "" if share is None else f"{share:.0%}"


def trends_title(data: ViewData) -> str:
    """Return the list's title, with the step ranges that are compared and any reading progress."""
    trends = trends_in_view(data)
    title = "What changed in the completions"
    if trends.late > trends.early:
        title += f", from steps {_steps_text(*trends.early)} to {_steps_text(*trends.late)}"
    summary = data.run.samples
    if summary and summary.done < 1:
        title += f"; reading, {summary.done:.0%}"
    return title


def _steps_text(first: int, last: int) -> str:
    return f"{first}-{last}" if last > first else str(first)


def why_no_trends(data: ViewData) -> str:
    """Return the message for an empty list of trends."""
    summary = data.run.samples
    if summary is None or summary.done < 1:
        return "Reading the samples…"
    if not summary.steps:
        return summary.trouble or how_to_get_samples(data.run)
    if timeline.is_zoomed(data) and summary.trends_in_range is None:
        return "Reading the samples…"
    return f"{trends_in_view(data).why_no_phrases} / counts a phrase of your own."


def trend_details(data: ViewData, trend: TrendRow | None, width: int) -> list[Line]:
    """Explain a trend, show an example of it, and say how much of the samples was looked at."""
    palette = data.palette
    lines = []
    if trend:
        lines += paragraph(_explain_trend(trend), width, palette.plain)
        pattern = trend.sample_filter.compiled if trend.sample_filter else None
        if pattern and trend.example:
            lines += [[], *_example_lines(trend.example, pattern, width, palette)]
    summary = data.run.samples
    if summary and summary.trouble:
        lines += [[], *paragraph(f"Left out: {summary.trouble}", width, palette.ink(palette.warning))]
    if summary and summary.steps:
        lines += [[], *paragraph(coverage_text(summary), width, palette.quiet)]
    return lines


def _example_lines(completion: str, pattern: Pattern, width: int, palette: Palette) -> list[Line]:
    """Draw the part of a completion around its first match, with the matches highlighted."""
    start = max(0, first_match_start(pattern, completion) - _EXAMPLE_LEAD_IN)
    example = completion[start : start + _EXAMPLE_LENGTH].strip()
    if start:
        example = "…" + example
    return marked_paragraph(example, pattern.spans(example), width, palette.quiet, match_style(palette))


def _explain_trend(trend: TrendRow) -> str:
    change = trend.change
    if change.before is None or change.after is None:
        return ""
    text = f"In {change.before:.0%} of the early completions, and in {change.after:.0%} of the late ones."
    if trend.advantage is None:
        return text
    return f"{text} {_explain_advantage(trend.advantage)}"


def _explain_advantage(advantage: float) -> str:
    if abs(advantage) < _MIN_CLEAR_ADVANTAGE:
        return "Within a group it makes little difference, so the reward does not pay for it directly."
    if advantage > 0:
        return "Within a group, those that have it beat those that do not, so the reward pays for it."
    return "Within a group, those that have it lose to those that do not, so the reward works against it."
