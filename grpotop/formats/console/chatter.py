"""How long a console went on printing after its last step.

A hung job's sampler may print warnings for hours, so the file's own time does not date the step. The times
in those lines do. Only their differences count, since their time zone is unknown.
"""

import re
from dataclasses import dataclass

from grpotop.model.ending import Excerpt

ANY_BAR = re.compile(rb"%\|[^|\n]{0,900}\| *([\d.]+\w?/[\d.]+\w?)")
ENGINE_AT_WORK = re.compile(rb" throughput(?:(?<=generation throughput)| \(token/s\)): [1-9]")
"""What vLLM and SGLang print while they generate, as in a validation that draws no bar."""
# A progress bar's elapsed and remaining times have a `<` between them.
_TIME_OF_DAY = re.compile(rb":(?<=(?<![\d<])(\d\d):)([0-5]\d):([0-5]\d)(?![\d<])")
_DAY_SECONDS = 24 * 3600
_TIME_ZONE_STEP_SECONDS = 15 * 60
# All are our own choice.
_CLOCK_SLACK_SECONDS = 120
_LONGEST_PAUSE_SECONDS = 25 * 60  # Less than any two time zones in one log would differ by.


@dataclass(frozen=True)
class Chatter:
    """Both times are the least that the lines prove, and run up to the file's last write."""

    seconds_since_step: float = 0.0
    seconds_since_other_bar: float | None = None
    """Since some other progress bar, such as an evaluation's, moved. None if none has since the step."""


def chatter_in(last_words: Excerpt, written_at: float) -> Chatter:
    """Measure what a console printed from its last sign of progress on."""
    text = last_words.data
    bar_moved_at = _last_move_of_a_bar(text)
    since_bar = None if bar_moved_at is None else _seconds_spanned(text[bar_moved_at:], written_at)
    return Chatter(_seconds_spanned(text, written_at), since_bar)


def _last_move_of_a_bar(text: bytes) -> int | None:
    """Find where a bar last showed a new count, or the sampler was at work.

    The text's first line is the step itself, and does not count.
    """
    first_line = re.match(rb"[\r\n]*[^\r\n]*", text)
    step_ends_at = first_line.end() if first_line else 0
    count_by_total: dict[bytes, bytes] = {}
    moved_at = None
    for bar in ANY_BAR.finditer(text):
        count, _, total = bar[1].partition(b"/")
        if bar.start() > step_ends_at and count_by_total.get(total) != count:
            moved_at = bar.start()
        count_by_total[total] = count
    for report in ENGINE_AT_WORK.finditer(text, step_ends_at):
        moved_at = max(moved_at or 0, text.rfind(b"\n", 0, report.start()) + 1)
    return moved_at


def _seconds_spanned(text: bytes, written_at: float) -> float:
    """Add up the gaps between the times of day in a text, going back from the last."""
    times = [
        3600 * int(hours) + 60 * int(minutes) + int(seconds)
        for hours, minutes, seconds in _TIME_OF_DAY.findall(text)
    ]
    # A time that a model wrote, or that is no clock's, does not fit the file's time in any zone.
    if not times or not _fits_in_some_zone(times[-1], written_at):
        return 0.0
    earliest, span = times[-1], 0
    for time_of_day in reversed(times):
        gap = (earliest - time_of_day) % _DAY_SECONDS
        if gap <= _LONGEST_PAUSE_SECONDS:
            earliest, span = time_of_day, span + gap
    return float(span)


def _fits_in_some_zone(time_of_day: int, moment: float) -> bool:
    offset = (moment - time_of_day) % _TIME_ZONE_STEP_SECONDS
    return min(offset, _TIME_ZONE_STEP_SECONDS - offset) <= _CLOCK_SLACK_SECONDS
