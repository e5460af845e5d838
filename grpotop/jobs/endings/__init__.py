"""How a job ended, from what its console holds after the last sign of progress.

First something must show that the job is over: a launcher's or a scheduler's line, or a traceback that
nothing caught. Then the cause is the first error that is not merely the result of another.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from grpotop.console_text import safe_line
from grpotop.jobs.endings.lines import ConsoleLine, console_lines
from grpotop.jobs.endings.signatures import ADVICE, EXIT_CODE, LAUNCH, ClueKind, Signature, signature_of
from grpotop.jobs.endings.tracebacks import TRAINING_WORD, Traceback, is_foreign_dump, tracebacks
from grpotop.model.ending import Cause, Ending, Excerpt

_MAX_EVIDENCE_CHARACTERS = 600
_WORTH_READING = (
    b"Traceback",
    b"CANCELLED",
    b"rror",
    b"exit",
    b"signal",
    b": line ",
    b"Watchdog",
    b"failed",
    b"Could not",
)
_NAMES_THE_SCRIPT = re.compile(
    r"^\S+ FAILED$|exits with return code|: line \d+: |\.py\b.* --\w|python\S* -m "
)
_LAUNCHER_EXIT = re.compile(EXIT_CODE)
_NATIVE_CRASH = "Fatal Python error"
_SUMMARIES = {
    Cause.GPU_OOM: "GPU out of memory",
    Cause.HOST_OOM: "out of RAM",
    Cause.NCCL: "NCCL error",
    Cause.TIME_LIMIT: "time limit",
    Cause.PREEMPTED: "preempted",
    Cause.NODE_FAILURE: "node failure",
    Cause.CANCELLED: "cancelled",
    Cause.DISK_FULL: "disk full",
    Cause.EXCEPTION: "exception",
    Cause.SIGNAL: "stopped by a signal",
    Cause.UNKNOWN: "cause unknown",
}


@dataclass(frozen=True)
class _Clue:
    line: ConsoleLine
    signature: Signature | None
    """None for an exception that we know nothing about."""
    traceback: Traceback | None = None

    @property
    def weight(self) -> ClueKind:
        return self.signature.weight if self.signature else ClueKind.SPECIFIC

    @property
    def cause(self) -> Cause:
        return self.signature.cause if self.signature else Cause.EXCEPTION

    @property
    def is_certain(self) -> bool:
        """That the job is over."""
        if self.traceback:
            return self.traceback.is_certainly_uncaught
        is_nccl = self.cause is Cause.NCCL  # Its watchdog ends the process, whichever that is.
        return bool(self.signature and self.signature.fatal and (is_nccl or not self.line.from_worker))

    @property
    def is_uncaught(self) -> bool:
        return bool(self.traceback and self.traceback.is_uncaught)

    @property
    def is_fatal(self) -> bool:
        is_native_crash = self.line.text.startswith(_NATIVE_CRASH) and not self.line.from_worker
        return self.is_certain or self.is_uncaught or is_native_crash


def plain_ending(cause: Cause, evidence: str) -> Ending:
    """For one that no log shows."""
    return Ending(cause, _SUMMARIES[cause], evidence, ADVICE[cause])


def find_ending(excerpts: Sequence[Excerpt], source: Path) -> Ending | None:
    if not any(word in excerpt.data for excerpt in excerpts for word in _WORTH_READING):
        return None
    lines = console_lines(excerpts)
    found = tracebacks(lines)
    clues = _of_one_command(_of_last_launch(_clues(lines, found), lines))
    if not any(clue.is_fatal for clue in clues):
        return None
    ending = _described(_decisive(clues), source)
    scripts = (source.name, *(line.text for line in lines if _NAMES_THE_SCRIPT.search(line.text)))
    return replace(
        ending,
        is_certain=any(clue.is_certain for clue in clues),
        of_training=any(one.is_of_training for one in found) or any(map(TRAINING_WORD.search, scripts)),
        trainer=next(filter(None, (one.trainer for one in found)), None),
    )


def _clues(lines: Sequence[ConsoleLine], found: Sequence[Traceback]) -> list[_Clue]:
    in_tracebacks = {line for one in found for line in one.errors}
    clues = [_clue_of(one) for one in found if not one.is_ignored]
    for index, line in enumerate(lines):
        if line.text.startswith(_NATIVE_CRASH) and is_foreign_dump(lines[index : index + 200]):
            continue
        if line not in in_tracebacks and (signature := signature_of(line.text)):
            clues.append(_Clue(line, signature))
    return sorted(clues, key=lambda clue: clue.line.offset)


def _clue_of(traceback: Traceback) -> _Clue:
    """In a chain, a known error says more than whatever was raised in handling it."""
    chain = [_Clue(line, signature_of(line.text), traceback) for line in traceback.errors]
    telling = (clue for clue in chain if clue.signature and clue.weight in (ClueKind.SPECIFIC, ClueKind.STOP))
    real = (clue for clue in reversed(chain) if clue.weight is not ClueKind.WRAPPER)
    return next(telling, None) or next(real, chain[-1])


def _of_last_launch(clues: list[_Clue], lines: Iterable[ConsoleLine]) -> list[_Clue]:
    """A start-up line after a fatal one begins another launch.

    Or it comes from a slower rank of the same launch, and then the launcher has yet to have its say.
    """
    for start in (
        line.offset for line in lines if LAUNCH.search(line.text) and not line.text.startswith("│")
    ):
        before = [clue for clue in clues if clue.line.offset < start]
        after = clues[len(before) :]
        is_closed = any(clue.is_certain and not clue.traceback for clue in before)
        only_launcher_follows = bool(after) and all(clue.weight is ClueKind.WRAPPER for clue in after)
        if any(clue.is_fatal for clue in before) and (is_closed or not only_launcher_follows):
            clues = after
    return clues


def _of_one_command(clues: list[_Clue]) -> list[_Clue]:
    """An error after a launcher has exited is another command's: a relaunch, or else the script's next."""
    kept: list[_Clue] = []
    has_exited = False
    for clue in clues:
        if not (has_exited and clue.traceback and clue.is_uncaught and clue.weight is ClueKind.SPECIFIC):
            kept.append(clue)
            has_exited |= bool(_LAUNCHER_EXIT.search(clue.line.text))
        elif clue.traceback.is_of_training:
            kept, has_exited = [clue], False
    return kept


def _decisive(clues: list[_Clue]) -> _Clue:
    verdicts = [clue for clue in clues if clue.weight is ClueKind.VERDICT]
    stops = [
        clue
        for clue in clues
        if clue.weight is ClueKind.STOP and (clue.is_fatal or not clue.line.from_worker)
    ]
    if verdicts and verdicts[0].cause is Cause.HOST_OOM:
        return verdicts[0]
    stopped_at = min((clue.line.offset for clue in (*verdicts, *stops)), default=clues[-1].line.offset + 1)
    earlier = [clue for clue in clues if clue.line.offset < stopped_at]
    # A job that had already failed, and hung until it was stopped, ended by that failure.
    if any(clue.is_fatal for clue in earlier) and (error := _first_error(earlier)):
        return error
    # So it did by what follows from a failure, unless the scheduler took a node away first.
    if not verdicts or verdicts[0].cause is Cause.TIME_LIMIT:
        lost = (clue for clue in earlier if clue.weight is ClueKind.CONSEQUENCE and clue.is_fatal)
        if error := next((clue for clue in lost if clue.cause is not Cause.SIGNAL), None):
            return error
    if verdicts:
        return verdicts[0]
    if stops:
        return min(stops, key=lambda clue: (clue.cause is not Cause.CANCELLED, not clue.traceback))
    signals = (clue for clue in clues if clue.weight is ClueKind.CONSEQUENCE and not _is_caught(clue))
    fatal = [clue for clue in clues if clue.is_fatal]
    return next(signals, None) or next(
        (clue for clue in fatal if clue.is_uncaught and _is_inner(clue)), fatal[0]
    )


def _first_error(clues: list[_Clue]) -> _Clue | None:
    """One that ended a process, or else one from the worker whose failure was only passed on."""
    errors = [clue for clue in clues if clue.weight is ClueKind.SPECIFIC]
    uncaught = (clue for clue in errors if clue.is_uncaught)
    known = (clue for clue in errors if clue.signature and not _is_caught(clue))
    of_workers = (clue for clue in errors if not _is_caught(clue))
    return next(uncaught, None) or next(known, None) or next(of_workers, None)


def _is_caught(clue: _Clue) -> bool:
    """A traceback that never reaches the trainer or an engine is a scorer's, or a scored program's."""
    traceback = clue.traceback
    if not traceback or traceback.is_uncaught:
        return False
    return traceback.is_of_scorer or not (traceback.is_of_engine or traceback.trainer)


def _is_inner(clue: _Clue) -> bool:
    """Of the wrappers, those raised inside the job say more than the launcher's."""
    return bool(clue.signature and not clue.signature.fatal)


def _described(clue: _Clue, source: Path) -> Ending:
    line, signature, cause = clue.line, clue.signature, clue.cause
    if "device-side assert" in line.text:  # It hides the real error, but is an exception all the same.
        cause = Cause.EXCEPTION
    summary = _SUMMARIES[cause]
    if cause is Cause.EXCEPTION:
        summary = safe_line(line.text.partition(":")[0].rpartition(".")[2][:60])
    frame = clue.traceback.users_frame if clue.traceback and cause is Cause.EXCEPTION else None
    where = (
        safe_line(f"{frame.path}:{frame.line}" + (f", in {frame.function}" if frame.function else ""))
        if frame
        else None
    )
    return Ending(
        cause=cause,
        summary=(signature and signature.summary) or summary,
        evidence=safe_line(line.text)[:_MAX_EVIDENCE_CHARACTERS],
        advice=(signature and signature.advice) or ADVICE[cause],
        source=source,
        line=line.number,
        offset=line.offset,
        rank=line.rank,
        frame=where,
    )
