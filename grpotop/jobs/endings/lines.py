"""A console's last lines, each without what launchers and progress bars put before it."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from grpotop.formats.console.prefixes import opening_after, without_prefixes_or_bar
from grpotop.model.ending import Excerpt
from grpotop.trainers import TRAINERS

_MAX_LINE_BYTES = 16 << 10
_GROUP_MARGIN = re.compile(r"^ +\| ")  # Of an ExceptionGroup.
_FENCE = re.compile(r"```\w*$")
_QUOTES = [
    (re.compile(one.console.sample_start), re.compile(one.console.sample_end))
    for one in TRAINERS
    if one.console.sample_start
]


@dataclass(frozen=True)
class ConsoleLine:
    text: str
    number: int
    offset: int
    speaker: str
    rank: int | None
    from_worker: bool
    process: str
    """These four are as in `prefixes.Line`. The main process has no `process`, but may have a `speaker`."""


def console_lines(excerpts: Iterable[Excerpt]) -> list[ConsoleLine]:
    """Leaves out the model's words: samples that a trainer prints between markers, and fenced code."""
    lines: list[ConsoleLine] = []
    quoting: dict[str, tuple[re.Pattern[str], list[ConsoleLine]]] = {}
    for line in _all_lines(excerpts):
        if line.speaker in quoting:
            end, quoted = quoting[line.speaker]
            quoted.append(line)
            if end.match(line.text):
                del quoting[line.speaker]
        elif found := next((end for start, end in _QUOTES if start.match(line.text)), None):
            quoting[line.speaker] = found, []
        elif not line.process and _FENCE.match(line.text):
            quoting[line.speaker] = _FENCE, []
        else:
            lines.append(line)
    for _, quoted in quoting.values():  # The job's own last lines may follow a sample that it never finished.
        lines += [line for line in quoted if not line.process]
    return sorted(lines, key=lambda line: line.offset)


def _all_lines(excerpts: Iterable[Excerpt]) -> Iterator[ConsoleLine]:
    for excerpt in excerpts:
        offset, number = excerpt.offset, excerpt.line
        opening = excerpt.line_opening
        for raw in excerpt.data.splitlines(keepends=True):
            if (line := _parsed(raw, opening, number, offset)).text:
                yield line
            offset, number = offset + len(raw), number + raw.count(b"\n")
            opening = opening_after(opening, raw)


def _parsed(raw: bytes, opening: bytes, number: int, offset: int) -> ConsoleLine:
    line = without_prefixes_or_bar(raw[:_MAX_LINE_BYTES].decode(errors="replace"), opening)
    text = _GROUP_MARGIN.sub("", line.text)
    return ConsoleLine(text, number, offset, line.speaker, line.rank, line.from_worker, line.process)
