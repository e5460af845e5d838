"""Notes when a file's steps, progress bars and ending arrive, which is what tells whether its job lives."""

import statistics
from collections import deque
from dataclasses import replace

from grpotop.model.log import Log
from grpotop.model.reading import Reading

# Both are our own choice.
_REMEMBERED_GAPS = 15
_FIRST_GAP_SECONDS = 20.0  # Stands in for the usual gap until a second arrival gives a real one.


class Arrivals:
    def __init__(self) -> None:
        self._gaps: deque[float] = deque(maxlen=_REMEMBERED_GAPS)

    def with_times(self, reading: Reading, before: Reading, raw_logs: tuple[Log, ...]) -> Reading:
        """Add to a new reading the times of what has changed. `raw_logs` still have their last words."""
        if [log.ending for log in reading.logs] != [log.ending for log in before.logs]:
            reading = replace(reading, ended_at=reading.modified_at)
        if before.loaded < 1:  # It is being read for the first time, so nothing in it is news.
            return _with_time_of_last_step(reading, raw_logs)

        if not any(log.metrics or log.bar for log in reading.logs):
            reading = _with_time_of_last_step(reading, raw_logs)
        elif _positions(reading) != _positions(before):
            reading = self._with_arrival(_with_time_of_last_step(reading, raw_logs))
        if [log.latest_activity for log in reading.logs] != [log.latest_activity for log in before.logs]:
            reading = replace(reading, bar_moved_at=reading.read_at)
        return reading

    def _with_arrival(self, reading: Reading) -> Reading:
        if reading.seen_advancing_at:
            self._gaps.append(reading.read_at - reading.seen_advancing_at)
        usual_gap = statistics.median_high(self._gaps) if self._gaps else _FIRST_GAP_SECONDS
        return replace(reading, seen_advancing_at=reading.read_at, usual_gap_seconds=usual_gap)


def _positions(reading: Reading) -> list[tuple[int | None, int | None]]:
    """List the step of each log's last row, and that of its bar."""
    return [(log.last_step, log.bar.step if log.bar else None) for log in reading.logs]


def _with_time_of_last_step(reading: Reading, raw_logs: tuple[Log, ...]) -> Reading:
    """Note when a file's last step was written, which for a console may be long before its last line."""
    consoles = [log for log in raw_logs if log.last_words]
    if not consoles or reading.loaded < 1:
        return replace(reading, stepped_at=reading.modified_at)

    from grpotop.formats.console.chatter import chatter_in  # Its patterns are slow to compile.

    chatter = chatter_in(consoles[0].last_words[-1], reading.modified_at)
    reading = replace(reading, stepped_at=reading.modified_at - chatter.seconds_since_step)
    if chatter.seconds_since_other_bar is None:
        return reading
    last_written_at = min(reading.modified_at, reading.read_at)
    return replace(reading, bar_moved_at=last_written_at - chatter.seconds_since_other_bar)
