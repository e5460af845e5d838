"""The lines of a console log, and the text under them that says how the job ended."""

from collections.abc import Sequence
from pathlib import Path

from rich.segment import Segment
from rich.style import Style

from grpotop.analysis.summary import outcome_text, place_text, slurm_text
from grpotop.model.ending import Ending
from grpotop.model.run import ConsoleWarning, Run
from grpotop.model.snapshot import ConsoleRow
from grpotop.tui.view_data import ViewData
from grpotop.widgets.cells import Line, paragraph, span
from grpotop.widgets.theme.palette import Palette

# The cells of a row that are taken by its leading symbol and by the ellipsis of a truncated line.
_ROW_MARGINS = 4


def decisive_offset(run: Run, path: Path) -> int | None:
    """Return the offset of the line that shows why the job ended, if that line is in this log."""
    if run.ending and run.ending.source == path:
        return run.ending.offset
    return None


def console_line(row: ConsoleRow, query: str, palette: Palette, width: int, *, is_decisive: bool) -> Line:
    """Draw a line of the log, and highlight the first match of `query`.

    If the match would be beyond the right edge, the start of the line is cut off. `is_decisive` marks the
    line that shows why the job ended.
    """
    style = _style_of(row, palette, is_decisive=is_decisive)
    symbol = Segment(_symbol_of(row, is_decisive=is_decisive), style)
    start = row.text.lower().find(query.lower())
    if not query or start < 0:
        return [symbol, Segment(row.text[:width], style)]
    end = start + len(query)
    before = row.text[:start]
    if end > width - _ROW_MARGINS:
        before = "…" + before[-(width // 3) :]
    match = Segment(row.text[start:end], palette.ink(palette.warning, reverse=True))
    return [symbol, Segment(before, style), match, Segment(row.text[end : end + width], style)]


def _style_of(row: ConsoleRow, palette: Palette, *, is_decisive: bool) -> Style:
    if row.is_error or is_decisive:
        return palette.ink(palette.critical, bold=is_decisive)
    if row.is_metrics or row.is_bar:
        return palette.quiet
    return palette.plain


def _symbol_of(row: ConsoleRow, *, is_decisive: bool) -> str:
    if is_decisive:
        return "‼ "
    if row.is_error:
        return "! "
    return "  "


def warning_lines(
    warnings: Sequence[ConsoleWarning], chosen: str | None, palette: Palette, width: int
) -> list[Line]:
    """Draw one line for each warning, with its count. The one whose text is `chosen` stands out."""
    count_width = max((len(f"{warning.count:,}") for warning in warnings), default=0)
    lines = []
    for warning in warnings:
        times = Segment(f"{warning.count:>{count_width},}× ", palette.ink(palette.warning))
        lines.append([times, span(warning.text, palette.strong if warning.text == chosen else palette.plain)])
    return lines


def console_details(data: ViewData, row: ConsoleRow | None, width: int) -> list[Line]:
    """Draw the job's Slurm status, how the job ended, and the full text of the highlighted line."""
    run = data.run
    palette = data.palette
    lines = []
    if run.slurm:
        lines += paragraph(slurm_text(run, data.now), width, palette.quiet)
    if run.ending:
        lines += _ending_lines(run, run.ending, width, palette)
    if row:
        lines += paragraph(row.text, width, palette.quiet)
    return lines


def _ending_lines(run: Run, ending: Ending, width: int, palette: Palette) -> list[Line]:
    if ending.line is not None:
        headline = f"{outcome_text(run)} ({place_text(ending)})"
    else:
        headline = f"{outcome_text(run)}. {ending.evidence}"
    lines = paragraph(headline, width, palette.strong)
    if ending.frame:
        lines += paragraph(f"Your code: {ending.frame}", width, palette.plain)
    return lines + paragraph(ending.advice, width, palette.plain)
