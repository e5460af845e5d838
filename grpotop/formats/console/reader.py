"""Reads a console log as it grows, and keeps what is needed to tell how and when its job stopped."""

import re
from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from grpotop.formats.base import Reader
from grpotop.formats.console import CONSOLE
from grpotop.formats.console.chatter import BAR_COUNT, SAMPLER_AT_WORK
from grpotop.formats.console.last_words import LastWords
from grpotop.formats.console.progress_bars import LONGEST_BAR
from grpotop.formats.console.recorder import Recorder
from grpotop.formats.console.scanning import Chunk, Position
from grpotop.interpret.log_builder import LogBuilder
from grpotop.line_patterns import LinePattern
from grpotop.model.log import Log
from grpotop.trainers.record import Names

# A sampler's throughput report counts as activity only within this many bytes of the end. Our own choice.
_RECENT_BYTES = 8192
_LINE_END = re.compile(rb"\r?\n")


class ConsoleReader(Reader):
    format = CONSOLE
    interpreter: LogBuilder

    def __init__(self, head: bytes, extra_settings: Names, patterns: Sequence[LinePattern] = ()) -> None:
        self.interpreter = LogBuilder(self.format, extra_settings)
        self._recorder = Recorder(self.interpreter, patterns)
        self._position = Position()
        self._last_words = LastWords()
        self._partial_line = b""
        self._latest_activity = b""
        self._awaits_line_end = False

    @staticmethod
    def recognises(head: bytes) -> bool:
        return True

    @property
    def has_rows(self) -> bool:
        return self._recorder.has_rows

    @property
    def has_misread_end(self) -> bool:
        return self._recorder.has_misread_end

    def use_steps(self, steps_by_offset: Mapping[int, int]) -> None:
        """Give the dicts at some offsets these steps. The mapping may grow while the console is read."""
        self._recorder.known_steps = steps_by_offset

    def feed(self, data: bytes) -> int:
        line_end = _LINE_END.match(data) if self._awaits_line_end else None
        self._awaits_line_end = self._awaits_line_end and not data
        if line_end is None:
            return self._read_lines(data)
        # `finish` has already read this line as complete, so its line end must not count as an empty line.
        self._advance_past(line_end[0])
        return line_end.end() + self._read_lines(data[line_end.end() :])

    def finish(self, tail: bytes) -> int:
        used = 0
        if self._recorder.is_complete_record(tail.decode(errors="replace")):
            self._recorder.read_chunk(Chunk(tail + b"\n", self._position))
            self._advance_past(tail)
            self._awaits_line_end = True
            used = len(tail)
        else:
            self._partial_line = tail
        self._recorder.finish()
        return used

    def logs(self) -> tuple[Log, ...]:
        last_words = self._last_words.excerpts(self._partial_line)
        return (replace(self._recorder.log(), last_words=last_words, latest_activity=self._latest_activity),)

    def _read_lines(self, data: bytes) -> int:
        """Read the complete lines, and a progress bar that follows them. Return how many bytes they take."""
        end = max(data.rfind(b"\n"), data.rfind(b"\r")) + 1
        self._recorder.read_chunk(Chunk(data[:end], self._position))
        if len(data) - end < LONGEST_BAR:
            partial_line = data[end:].decode(errors="replace")
            if self._recorder.read_unterminated_bar(partial_line, self._position.offset + end):
                end = len(data)
        self._update_latest_activity(data, end)
        self._advance_past(data[:end])
        self._partial_line = b""
        return end

    def _advance_past(self, data: bytes) -> None:
        self._position = self._position.after(data)
        self._last_words.add(data, self._recorder.progress_offset)

    def _update_latest_activity(self, data: bytes, end: int) -> None:
        """Update the token that changes whenever any bar moves or the sampler reports its throughput.

        The token is the last bar's count, or the current offset in the file. Only its changes have meaning.
        """
        last_bar = BAR_COUNT.match(data, max(0, data.rfind(b"%|")))
        if last_bar:
            self._latest_activity = last_bar["count"] + b"/" + last_bar["total"]
        if SAMPLER_AT_WORK.search(data, max(0, end - _RECENT_BYTES), end):
            self._latest_activity = b"%d" % (self._position.offset + end)
