"""Keeps what a job has printed since it last made progress, in bounded memory."""

from msgspec.structs import replace

from grpotop.formats.console.prefixes import opening_after
from grpotop.model.ending import Excerpt

# The size of the most recent output that is kept in full. This and the sizes below are our own choice.
_MOST_LATEST_BYTES = 512 << 10
# Of older output, only the text around the first tracebacks is kept, since those show the root cause.
_MOST_TRACEBACKS = 4
_BYTES_BEFORE_TRACEBACK = 4 << 10
_BYTES_FROM_TRACEBACK = 60 << 10
_TRACEBACK_HEADER = b"Traceback (most"


class LastWords:
    def __init__(self) -> None:
        self._tracebacks: list[Excerpt] = []
        self._latest = Excerpt(b"", offset=0, line=1)

    def add(self, data: bytes, progress_offset: int) -> None:
        """Append the next bytes of the console, and discard everything before `progress_offset`."""
        latest = _extended(self._latest, data)
        self._tracebacks = [excerpt for excerpt in self._tracebacks if excerpt.offset >= progress_offset]
        if progress_offset > latest.offset:
            latest = _without_first_bytes(latest, progress_offset - latest.offset)
        excess = len(latest.data) - _MOST_LATEST_BYTES
        if excess > 0:
            self._keep_tracebacks(replace(latest, data=latest.data[:excess]))
            latest = _without_first_bytes(latest, excess)
        self._latest = latest

    def excerpts(self, partial_line: bytes) -> tuple[Excerpt, ...]:
        """Return the kept text, followed by `partial_line`.

        Adjacent excerpts are joined, so no line is split.
        """
        joined: list[Excerpt] = []
        for excerpt in (*self._tracebacks, _extended(self._latest, partial_line)):
            if joined and _end_of(joined[-1]) == excerpt.offset:
                joined[-1] = _extended(joined[-1], excerpt.data)
            else:
                joined.append(excerpt)
        return tuple(joined)

    def _keep_tracebacks(self, dropped: Excerpt) -> None:
        """Save the stretches around any tracebacks in text that is about to be dropped."""
        position = 0
        if self._tracebacks and _end_of(self._tracebacks[-1]) == dropped.offset:
            # The last saved excerpt ends where this text begins, so first fill it up to its full size.
            unfinished = self._tracebacks[-1]
            position = max(0, _BYTES_BEFORE_TRACEBACK + _BYTES_FROM_TRACEBACK - len(unfinished.data))
            self._tracebacks[-1] = _extended(unfinished, dropped.data[:position])
        while len(self._tracebacks) < _MOST_TRACEBACKS:
            header_at = dropped.data.find(_TRACEBACK_HEADER, position)
            if header_at < 0:
                return
            start = max(position, header_at - _BYTES_BEFORE_TRACEBACK)
            position = header_at + _BYTES_FROM_TRACEBACK
            self._tracebacks.append(
                _without_first_bytes(replace(dropped, data=dropped.data[:position]), start)
            )


def _end_of(excerpt: Excerpt) -> int:
    return excerpt.offset + len(excerpt.data)


def _extended(excerpt: Excerpt, data: bytes) -> Excerpt:
    return replace(excerpt, data=excerpt.data + data)


def _without_first_bytes(excerpt: Excerpt, length: int) -> Excerpt:
    """Drop the first `length` bytes of an excerpt, and update its offset and line number to match."""
    dropped = excerpt.data[:length]
    return Excerpt(
        data=excerpt.data[length:],
        offset=excerpt.offset + length,
        line=excerpt.line + dropped.count(b"\n"),
        line_opening=opening_after(excerpt.line_opening, dropped),
    )
