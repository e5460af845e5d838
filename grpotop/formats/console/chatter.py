"""Measures how long a console went on printing after its last step.

A hung job's sampler may print warnings for hours, so the file's own time does not date the step. The times
in those lines do. Only their differences count, since their time zone is unknown.
"""

import re
from dataclasses import dataclass

from grpotop.model.ending import Excerpt

BAR_COUNT = re.compile(rb"%\|[^|\n]{0,900}\| *(?P<count>[\d.]+\w?)/(?P<total>[\d.]+\w?)")
"""The count of any progress bar, whoever draws it."""
SAMPLER_AT_WORK = re.compile(rb" throughput(?:(?<=generation throughput)| \(token/s\)): [1-9]")
"""What vLLM and SGLang print while they generate, as in a validation that draws no bar."""

_FIRST_LINE = re.compile(rb"[\r\n]*[^\r\n]*")
# It begins with the colon, for speed. A progress bar's elapsed and remaining times have a `<` between them.
_TIME_OF_DAY = re.compile(rb":(?<=(?<![\d<])(\d\d):)([0-5]\d):([0-5]\d)(?![\d<])")
_DAY_SECONDS = 24 * 3600
_TIME_ZONE_STEP_SECONDS = 15 * 60
# Both are our own choice.
_CLOCK_SLACK_SECONDS = 120
_LONGEST_PAUSE_SECONDS = 25 * 60  # Any two time zones in one log would differ by more.


@dataclass(frozen=True)
class Chatter:
    """Both times are the least that the lines prove, and run up to the file's last write."""

    seconds_since_step: float
    seconds_since_other_bar: float | None
    """Since some other progress bar, such as an evaluation's, moved. None if none has since the step."""


def chatter_in(last_words: Excerpt, written_at: float) -> Chatter:
    """Measure what a console printed from its last sign of progress on."""
    text = last_words.data
    seconds_since_step = _seconds_spanned(text, written_at)
    work_at = _last_sign_of_work(text)
    if work_at is None:
        return Chatter(seconds_since_step, None)
    return Chatter(seconds_since_step, _seconds_spanned(text[work_at:], written_at))


def _last_sign_of_work(text: bytes) -> int | None:
    """Find where a bar last showed a new count, or the sampler was at work.

    The text's first line is the step itself, and does not count.
    """
    first_line = _FIRST_LINE.match(text)
    step_ends_at = first_line.end() if first_line else 0
    offsets = [offset for offset in _moves_of_bars(text) if offset > step_ends_at]
    reports = list(SAMPLER_AT_WORK.finditer(text, step_ends_at))
    if reports:
        offsets.append(text.rfind(b"\n", 0, reports[-1].start()) + 1)  # Its time is at the start of its line.
    return max(offsets, default=None)


def _moves_of_bars(text: bytes) -> list[int]:
    """List the offsets at which a bar shows another count than it did before."""
    count_by_total: dict[bytes, bytes] = {}
    offsets = []
    for bar in BAR_COUNT.finditer(text):
        if count_by_total.get(bar["total"]) != bar["count"]:
            offsets.append(bar.start())
        count_by_total[bar["total"]] = bar["count"]
    return offsets


def _seconds_spanned(text: bytes, written_at: float) -> float:
    """Add up the gaps between the times of day in a text, going back from the last."""
    times = [
        3600 * int(hours) + 60 * int(minutes) + int(seconds)
        for hours, minutes, seconds in _TIME_OF_DAY.findall(text)
    ]
    # A time that a model wrote, or that is no clock's, does not fit the file's time in any zone.
    if not times or not _fits_in_some_zone(times[-1], written_at):
        return 0.0
    earliest = times[-1]
    span = 0.0
    for time_of_day in reversed(times):
        gap = (earliest - time_of_day) % _DAY_SECONDS
        if gap <= _LONGEST_PAUSE_SECONDS:
            earliest = time_of_day
            span += gap
    return span


def _fits_in_some_zone(time_of_day: int, moment: float) -> bool:
    """Tell whether a clock in some time zone showed about this time of day at `moment`."""
    offset = (moment - time_of_day) % _TIME_ZONE_STEP_SECONDS
    return min(offset, _TIME_ZONE_STEP_SECONDS - offset) <= _CLOCK_SLACK_SECONDS
