"""The rows of the page `audit`, and the text under them."""

from collections.abc import Mapping

import numpy as np
from msgspec import Struct
from rich.segment import Segment

from grpotop.formatting import count, number
from grpotop.model.audit import Answer, Standing
from grpotop.model.finding import Severity
from grpotop.samples.caveats import how_to_get_samples
from grpotop.tui.view_data import ViewData
from grpotop.tui.views.content.distributions import length_distribution, reward_distribution
from grpotop.widgets.cells import Line, fitted, paragraph, span
from grpotop.widgets.panels.distribution import DistributionPanel, entries_between, nearest_step
from grpotop.widgets.theme.glyphs import SEVERITY, share_sparkline, sparkline
from grpotop.widgets.theme.palette import Palette

# These widths were chosen by eye. A narrow row gives its room to the words, and has a short sparkline.
_QUESTION_WIDTH = 42
_VERDICT_WIDTH = 56
_NARROWEST_SPARKLINE = 6
_LEAST_WIDTH_FOR_SPARKLINE = 90
_WIDEST_SPARKLINE = 30
_SPARKLINE_COLOUR = 0


class AuditRow(Struct, frozen=True):
    answer: Answer
    distribution: DistributionPanel | None = None
    """It is drawn in place of the answer's series."""


def audit_rows(data: ViewData) -> dict[str, AuditRow]:
    """List the rows by their keys: the questions, the distributions, and then the components and slices."""
    summary = data.run.samples
    if summary is None or not summary.answers:
        return {}
    rows = [AuditRow(answer) for answer in summary.answers if not answer.section]
    panels = {
        "How are the rewards spread?": reward_distribution(data),
        "How many characters do answers have?": length_distribution(data),
    }
    rows += [_distribution_row(question, panel) for question, panel in panels.items() if panel]
    rows += [AuditRow(answer) for answer in summary.answers if answer.section]
    return {f"{row.answer.section} {row.answer.question}": row for row in rows}


def _distribution_row(question: str, panel: DistributionPanel) -> AuditRow:
    step = nearest_step(panel.distribution, panel.cursor)
    entries = entries_between(panel.distribution, step, step)
    values = np.repeat(panel.distribution.values[entries], panel.distribution.counts[entries])
    lowest, median, highest = (number(value, 3) for value in np.quantile(values, [0, 0.5, 1]))
    detail = (
        "Each row of the picture is a range of values, shaded by its share of the samples at each step. The "
        "bars are the histogram at the cursor, which ← and → move."
    )
    spread = f"All {lowest}" if lowest == highest else f"{lowest} to {highest}, median {median},"
    verdict = f"{spread} at step {step}"
    return AuditRow(Answer(question, verdict, detail=detail), panel)


def audit_title(data: ViewData) -> str:
    summary = data.run.samples
    title = "What the reward pays for"
    if summary is None or not summary.answers:
        return title
    title += f", from {count(summary.samples_read, 'sample')}"
    return f"{title}; reading, {summary.done:.0%}" if summary.done < 1 else title


def why_no_audit(data: ViewData) -> str:
    summary = data.run.samples
    if summary is None or (summary.steps and not summary.trouble):
        return "Reading the samples…"
    return summary.trouble or how_to_get_samples(data.run)


def audit_line(rows: Mapping[str, AuditRow], palette: Palette, key: str, width: int) -> Line:
    """Draw one row: a mark if it is worth a look, the question, the verdict and a sparkline."""
    answer = rows[key].answer
    is_notable = answer.standing is Standing.NOTABLE
    mark = f"{SEVERITY[Severity.WARNING]} " if is_notable else "  "
    verdict_styles = {
        Standing.NOTABLE: palette.ink(palette.warning, bold=True),
        Standing.CALM: palette.plain,
        Standing.UNKNOWN: palette.quiet,
    }
    # In a narrow list, the verdict gets the sparkline's room.
    reserved_width = _NARROWEST_SPARKLINE if width >= _LEAST_WIDTH_FOR_SPARKLINE else 0
    room = width - len(mark) - reserved_width - 1
    question_width = min(_QUESTION_WIDTH, room * 3 // 5)
    verdict_width = min(_VERDICT_WIDTH, room - question_width)
    sparkline_width = min(_WIDEST_SPARKLINE, room - question_width - verdict_width + reserved_width)
    question = f"  {answer.question}" if answer.section else answer.question
    draw_bars = share_sparkline if answer.is_share else sparkline
    bars = draw_bars(answer.series, sparkline_width) if reserved_width else ""
    return [
        Segment(mark, palette.ink(palette.warning)),
        *fitted([span(question, palette.plain)], question_width - 1, palette.plain),
        Segment(" ", palette.plain),
        *fitted([span(answer.verdict, verdict_styles[answer.standing])], verdict_width, palette.plain),
        Segment(f" {bars}", palette.ink(palette.line(_SPARKLINE_COLOUR))),
    ]


def audit_details(data: ViewData, answer: Answer, width: int) -> list[Line]:
    palette = data.palette
    lines = paragraph(f"{answer.verdict}.", width, palette.strong)
    lines += paragraph(answer.detail, width, palette.plain)
    if answer.matches.values.any():
        lines += [[], *paragraph("Enter opens the samples that show it.", width, palette.quiet)]
    summary = data.run.samples
    if summary and summary.trouble:
        lines += [[], *paragraph(f"Left out: {summary.trouble}", width, palette.ink(palette.warning))]
    return lines
