"""Keeps what a job has printed since it last made progress, in bounded memory."""

from grpotop.model.ending import Excerpt

_MOST_BYTES = 512 << 10
# Of what falls out of that, the stretches round the first tracebacks are kept: the cause is there.
_MOST_TRACEBACKS, _BYTES_BEFORE, _BYTES_AFTER = 4, 4 << 10, 60 << 10


class LastWords:
    def __init__(self) -> None:
        self._earlier: list[Excerpt] = []
        self._latest = Excerpt(b"", 0, 1)

    @property
    def end(self) -> int:
        """The offset in the file of the next byte to be added."""
        return self._latest.offset + len(self._latest.data)

    def excerpts(self, open_line: bytes) -> tuple[Excerpt, ...]:
        latest = self._latest
        excerpts = [*self._earlier, Excerpt(latest.data + open_line, latest.offset, latest.line)]
        joined = excerpts[:1]
        for excerpt in excerpts[1:]:  # A line that lies across two of them must not be cut.
            last = joined[-1]
            if last.offset + len(last.data) == excerpt.offset:
                joined[-1] = Excerpt(last.data + excerpt.data, last.offset, last.line)
            else:
                joined.append(excerpt)
        return tuple(joined)

    def add(self, data: bytes, progress_at: int) -> None:
        """`progress_at` is the offset of the line that last showed progress."""
        latest = Excerpt(self._latest.data + data, self._latest.offset, self._latest.line)
        self._earlier = [excerpt for excerpt in self._earlier if excerpt.offset >= progress_at]
        if progress_at > latest.offset:
            latest = _from(latest, progress_at - latest.offset)
        if (excess := len(latest.data) - _MOST_BYTES) > 0:
            self._keep_tracebacks(latest, excess)
            latest = _from(latest, excess)
        self._latest = latest

    def _keep_tracebacks(self, excerpt: Excerpt, end: int) -> None:
        position = 0
        if self._earlier and (last := self._earlier[-1]).offset + len(last.data) == excerpt.offset:
            position = max(0, min(end, _BYTES_BEFORE + _BYTES_AFTER - len(last.data)))
            self._earlier[-1] = Excerpt(last.data + excerpt.data[:position], last.offset, last.line)
        while len(self._earlier) < _MOST_TRACEBACKS:
            found = excerpt.data.find(b"Traceback (most", position, end)
            if found < 0:
                return
            start = max(position, found - _BYTES_BEFORE)
            position = min(end, found + _BYTES_AFTER)
            kept = _from(excerpt, start)
            self._earlier.append(Excerpt(kept.data[: position - start], kept.offset, kept.line))


def _from(excerpt: Excerpt, start: int) -> Excerpt:
    return Excerpt(
        excerpt.data[start:], excerpt.offset + start, excerpt.line + excerpt.data.count(b"\n", 0, start)
    )
