"""Records when a file's steps, progress bars and ending arrive. These times show whether its job is alive."""

import statistics
from collections import deque

from msgspec.structs import replace

from grpotop.model.log import Log
from grpotop.model.reading import Reading

# A gap is the time between two arrivals of new steps. The usual gap is the median of this many recent gaps.
_REMEMBERED_GAPS = 15
# The usual gap is assumed to be this long until a second arrival gives a measurement. Both values are our own
# choice.
_DEFAULT_GAP_SECONDS = 20.0


class Arrivals:
    """Timestamps the successive readings of one file, and measures how often new steps arrive."""

    def __init__(self) -> None:
        self._gaps: deque[float] = deque(maxlen=_REMEMBERED_GAPS)

    def with_times(self, reading: Reading, previous: Reading, raw_logs: tuple[Log, ...]) -> Reading:
        """Return `reading` with a timestamp for each thing that has changed since the `previous` reading.

        `raw_logs` are the logs as the reader made them. Unlike those of `reading`, they still hold a
        console's last lines.
        """
        if [log.ending for log in reading.logs] != [log.ending for log in previous.logs]:
            reading = replace(reading, ended_at=reading.modified_at)
        is_first_load = not previous.is_loaded
        if is_first_load:  # These steps were already in the file, so they do not count as arrivals.
            return _with_time_of_last_step(reading, raw_logs)

        has_rows_or_bar = any(log.metrics or log.bar for log in reading.logs)
        if not has_rows_or_bar:
            reading = _with_time_of_last_step(reading, raw_logs)
        elif _latest_steps(reading) != _latest_steps(previous):
            reading = self._record_arrival(_with_time_of_last_step(reading, raw_logs))
        if [log.latest_activity for log in reading.logs] != [log.latest_activity for log in previous.logs]:
            reading = replace(reading, bar_moved_at=reading.read_at)
        return reading

    def _record_arrival(self, reading: Reading) -> Reading:
        """Record the gap since the previous arrival, and return `reading` with its arrival times updated."""
        if reading.seen_advancing_at:
            self._gaps.append(reading.read_at - reading.seen_advancing_at)
        usual_gap = statistics.median_high(self._gaps) if self._gaps else _DEFAULT_GAP_SECONDS
        return replace(reading, seen_advancing_at=reading.read_at, usual_gap_seconds=usual_gap)


def _latest_steps(reading: Reading) -> list[tuple[int | None, int | None]]:
    """List, for each log, the step of its last row and the step of its progress bar."""
    return [(log.last_step, log.bar.step if log.bar else None) for log in reading.logs]


def _with_time_of_last_step(reading: Reading, raw_logs: tuple[Log, ...]) -> Reading:
    """Return `reading` with `stepped_at` set to the latest time at which its last step can have been written.

    That is normally the file's modification time. A console may go on printing long after its last step, so
    its last lines are used to date that step, and any other progress bar that has moved since.
    """
    console = next((log for log in raw_logs if log.last_words), None)
    if console is None or not reading.is_loaded:
        return replace(reading, stepped_at=reading.modified_at)

    from grpotop.formats.console.chatter import chatter_in, is_unusually_long  # Slow to import.

    last_lines = console.last_words[-1]
    chatter = chatter_in(last_lines, reading.modified_at)
    is_untimed = chatter.seconds_since_step == 0
    reading = replace(
        reading,
        stepped_at=reading.modified_at - chatter.seconds_since_step,
        has_untimed_chatter=is_untimed and is_unusually_long(last_lines, console.step_offsets),
    )
    if chatter.seconds_since_other_bar is None:
        return reading

    # Another bar, such as an evaluation's, has moved since that step. The job was alive at that time.
    last_written_at = min(reading.modified_at, reading.read_at)
    return replace(reading, bar_moved_at=last_written_at - chatter.seconds_since_other_bar)
