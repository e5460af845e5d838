"""Measures how long a console went on printing after its last step.

A hung job's sampler may print warnings for hours, so the file's modification time is not the time of the last
step. The timestamps in those lines show how much earlier the step was. Only differences between timestamps
are used, since their time zone is unknown.
"""

import re

import numpy as np
from msgspec import Struct

from grpotop.model.ending import Excerpt
from grpotop.model.series import Series

BAR_COUNT = re.compile(rb"%\|[^|\n]{0,900}\| *(?P<count>[\d.]+\w?)/(?P<total>[\d.]+\w?)")
"""The count of any progress bar, whoever draws it."""
SAMPLER_AT_WORK = re.compile(rb" throughput(?:(?<=generation throughput)| \(token/s\)): [1-9]")
"""What vLLM and SGLang print while they generate, as in a validation that draws no bar."""

_FIRST_LINE = re.compile(rb"[\r\n]*[^\r\n]*")
# Matches HH:MM:SS, but not the `01:02:03<04:05:06` of a progress bar. The pattern starts at the first colon
# and looks back for the hours, because a leading literal makes the search fast.
_TIME_OF_DAY = re.compile(rb":(?<=(?<![\d<])(\d\d):)([0-5]\d):([0-5]\d)(?![\d<])")
_DAY_SECONDS = 24 * 3600
_TIME_ZONE_STEP_SECONDS = 15 * 60
# How far the last timestamp may be from the file's modification time. Our own choice.
_CLOCK_SLACK_SECONDS = 120
# A longer gap between timestamps is ignored, as it may be a difference of time zones. Our own choice.
_LONGEST_PAUSE_SECONDS = 25 * 60
# The output since the last step is unusual if it is this many times the most that any recent step printed,
# and more than a few lines. All three are our own choice.
_UNUSUAL_OUTPUT_MULTIPLE = 2
_RECENT_STEPS = 100
_FEW_LINES_BYTES = 1000


class Chatter(Struct, frozen=True):
    """How long before the file's last write things happened. Both durations are lower bounds."""

    seconds_since_step: float
    seconds_since_other_bar: float | None
    """Since another bar moved or the sampler reported work. None if neither has happened since the step."""


def chatter_in(last_words: Excerpt, written_at: float) -> Chatter:
    """Measure the output since a console's last progress. `written_at` is the file's modification time."""
    text = last_words.data
    seconds_since_step = _seconds_spanned(text, written_at)
    activity_offset = _last_activity_offset(text)
    if activity_offset is None:
        return Chatter(seconds_since_step, None)
    return Chatter(seconds_since_step, _seconds_spanned(text[activity_offset:], written_at))


def is_unusually_long(last_words: Excerpt, step_offsets: Series) -> bool:
    """Tell whether a console has printed far more since its last step than it does between two steps."""
    recent_offsets = step_offsets.values[-_RECENT_STEPS:]
    if len(recent_offsets) < 2:
        return False
    bytes_since_step = last_words.offset + len(last_words.data) - recent_offsets[-1]
    most_bytes_in_a_step = np.diff(recent_offsets).max()
    return bool(bytes_since_step > max(_FEW_LINES_BYTES, _UNUSUAL_OUTPUT_MULTIPLE * most_bytes_in_a_step))


def _last_activity_offset(text: bytes) -> int | None:
    """Return the last offset at which a bar showed a new count or the sampler reported work, if any.

    The first line of `text` is the last training step itself, and is ignored.
    """
    first_line = _FIRST_LINE.match(text)
    step_ends_at = first_line.end() if first_line else 0
    offsets = [offset for offset in _offsets_of_bar_moves(text) if offset > step_ends_at]
    reports = list(SAMPLER_AT_WORK.finditer(text, step_ends_at))
    if reports:
        offsets.append(text.rfind(b"\n", 0, reports[-1].start()) + 1)  # Its time is at the start of its line.
    return max(offsets, default=None)


def _offsets_of_bar_moves(text: bytes) -> list[int]:
    """List the offsets at which a bar shows another count than it did before."""
    count_by_total: dict[bytes, bytes] = {}
    offsets = []
    for bar in BAR_COUNT.finditer(text):
        if count_by_total.get(bar["total"]) != bar["count"]:
            offsets.append(bar.start())
        count_by_total[bar["total"]] = bar["count"]
    return offsets


def _seconds_spanned(text: bytes, written_at: float) -> float:
    """Return the seconds that the timestamps in a text span, by adding up their gaps from the last one."""
    times = [
        3600 * int(hours) + 60 * int(minutes) + int(seconds)
        for hours, minutes, seconds in _TIME_OF_DAY.findall(text)
    ]
    # If the last timestamp does not match the file's own time, it may be a duration or a model's text.
    if not times or not _matches_in_some_time_zone(times[-1], written_at):
        return 0.0
    earliest = times[-1]
    span = 0.0
    for time_of_day in reversed(times):
        gap = (earliest - time_of_day) % _DAY_SECONDS
        if gap <= _LONGEST_PAUSE_SECONDS:
            earliest = time_of_day
            span += gap
    return span


def _matches_in_some_time_zone(time_of_day: int, moment: float) -> bool:
    """Tell whether a clock in some time zone showed about this time of day at `moment`."""
    offset = (moment - time_of_day) % _TIME_ZONE_STEP_SECONDS
    return min(offset, _TIME_ZONE_STEP_SECONDS - offset) <= _CLOCK_SLACK_SECONDS
