"""Parses a console's last lines, removing launchers' prefixes and any text that the model generated."""

import re
from collections.abc import Iterable, Iterator

from msgspec import Struct, field

from grpotop.formats.console.prefixes import opening_after, without_prefixes_or_bar
from grpotop.model.ending import Excerpt
from grpotop.trainers.recognition import CONSOLE_SYNTAXES

_MAX_LINE_BYTES = 16 << 10
_EXCEPTION_GROUP_MARGIN = re.compile(r"^ +\| ")
_SLURM_MESSAGE = re.compile(rb"(?<=[\w}])slurmstepd\S{0,64}: error: ")
_CODE_FENCE = re.compile(r"```\w*$")
_SAMPLE_END_BY_START = {
    re.compile(syntax.sample_start): re.compile(syntax.sample_end)
    for syntax in CONSOLE_SYNTAXES
    if syntax.sample_start
}


class ConsoleLine(Struct, frozen=True):
    text: str
    number: int
    offset: int
    speaker: str
    """Identifies the process that printed the line, since the output of several may be interleaved."""
    rank: int | None
    from_worker: bool
    """Whether it was copied from a Ray actor or a vLLM engine."""
    from_main_process: bool
    """Whether it has neither a rank nor an actor's tag."""

    @property
    def is_in_table(self) -> bool:
        """Tell whether the line is a row of a drawn table, as the completions that a trainer prints are."""
        return self.text.startswith(("│", "┃"))


class _Quotation(Struct):
    """A printed sample or fenced block of code that has begun and not yet ended."""

    end: re.Pattern[str]
    lines: list[ConsoleLine] = field(default_factory=list)


def console_lines(excerpts: Iterable[Excerpt]) -> list[ConsoleLine]:
    """List the lines that the job itself printed.

    Printed samples are left out, because a model can generate anything, including a traceback.
    """
    lines: list[ConsoleLine] = []
    open_quotations: dict[str, _Quotation] = {}
    for line in _all_lines(excerpts):
        quotation = open_quotations.get(line.speaker)
        if quotation:
            quotation.lines.append(line)
            if quotation.end.match(line.text):
                del open_quotations[line.speaker]
        elif end := _end_of_quotation_begun_by(line):
            open_quotations[line.speaker] = _Quotation(end)
        else:
            lines.append(line)

    # The job's own last lines may follow a sample that it never finished printing.
    for quotation in open_quotations.values():
        lines += [line for line in quotation.lines if line.from_main_process]
    return sorted(lines, key=lambda line: line.offset)


def _end_of_quotation_begun_by(line: ConsoleLine) -> re.Pattern[str] | None:
    """If a line begins a printed sample or fenced code, return the pattern of the line that will end it."""
    for start, end in _SAMPLE_END_BY_START.items():
        if start.match(line.text):
            return end
    if line.from_main_process and _CODE_FENCE.match(line.text):
        return _CODE_FENCE
    return None


def _all_lines(excerpts: Iterable[Excerpt]) -> Iterator[ConsoleLine]:
    """Yield every non-empty line. A carriage return also ends a line, but only a newline is counted."""
    for excerpt in excerpts:
        offset = excerpt.offset
        number = excerpt.line
        opening = excerpt.line_opening
        for raw in excerpt.data.splitlines(keepends=True):
            line = _parse_line(raw, opening, number, offset)
            if line.text:
                yield line
            offset += len(raw)
            number += raw.count(b"\n")
            opening = opening_after(opening, raw)


def _parse_line(raw: bytes, opening: bytes, number: int, offset: int) -> ConsoleLine:
    # Slurm writes to the job's file by itself, so its message may begin in the middle of another line.
    slurm_message = _SLURM_MESSAGE.search(raw)
    if slurm_message:
        raw = raw[slurm_message.start() :]
    line = without_prefixes_or_bar(raw[:_MAX_LINE_BYTES].decode(errors="replace"), opening)
    return ConsoleLine(
        text=_EXCEPTION_GROUP_MARGIN.sub("", line.text),
        number=number,
        offset=offset,
        speaker=line.speaker,
        rank=line.rank,
        from_worker=line.from_worker,
        from_main_process=not line.process,
    )
