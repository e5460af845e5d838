"""The lines of a console that bear on how its last launch ended."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from grpotop.jobs.endings.lines import ConsoleLine
from grpotop.jobs.endings.matching import signature_of
from grpotop.jobs.endings.signature import ClueKind, Fatality, Signature
from grpotop.jobs.endings.signatures import LAUNCHER_EXIT
from grpotop.jobs.endings.tracebacks import Traceback, begins_foreign_dump
from grpotop.model.ending import Cause

_LAUNCHER_EXIT = re.compile(LAUNCHER_EXIT)
# Only a job that is starting prints these.
_START_UP_LINE = re.compile(
    r"Loading (?:checkpoint shards|weights|safetensors checkpoint)"
    r"|Started a local Ray instance|Connecting to existing Ray"
    r"|Setting OMP_NUM_THREADS|Setting ds_accelerator|Initializing an? V?\d? ?LLM engine"
    r"|wandb: Tracking run|\*\*\* Running training|Start time of running main"
)


@dataclass(frozen=True)
class Clue:
    """A line that has a signature, or the error at the end of a traceback."""

    line: ConsoleLine
    signature: Signature | None
    """None for an exception that the table does not know."""
    traceback: Traceback | None = None

    @property
    def kind(self) -> ClueKind:
        return self.signature.kind if self.signature else ClueKind.ERROR

    @property
    def cause(self) -> Cause:
        return self.signature.cause if self.signature else Cause.EXCEPTION

    @property
    def fatality(self) -> Fatality:
        return self.signature.fatality if self.signature else Fatality.NONE

    @property
    def is_certainly_fatal(self) -> bool:
        """Tell whether this proves that the job is over, even if a process of it is still there."""
        if self.traceback:
            return self.traceback.is_certainly_uncaught
        if self.fatality is Fatality.CERTAIN_FROM_ANY_PROCESS:
            return True
        return self.fatality is Fatality.CERTAIN and not self.line.from_worker

    @property
    def is_fatal(self) -> bool:
        """Tell whether this shows that the job is over, unless its process is seen to live on."""
        if self.is_certainly_fatal or self.is_uncaught:
            return True
        return self.fatality is Fatality.PROBABLE and not self.line.from_worker

    @property
    def is_uncaught(self) -> bool:
        return self.traceback is not None and self.traceback.is_uncaught

    @property
    def is_harmless(self) -> bool:
        return self.traceback is not None and self.traceback.is_harmless


def clues_of_last_launch(lines: Sequence[ConsoleLine], tracebacks: Sequence[Traceback]) -> list[Clue]:
    """List the clues in the order of their lines, without those of earlier launches or of other commands."""
    clues = _all_clues(lines, tracebacks)
    for line in lines:
        if _START_UP_LINE.search(line.text) and not line.is_in_table:
            clues = _without_launch_before(line, clues)
    return _without_other_commands(clues)


def _all_clues(lines: Sequence[ConsoleLine], tracebacks: Sequence[Traceback]) -> list[Clue]:
    clues = [_clue_of(traceback) for traceback in tracebacks if not traceback.is_ignored]
    error_lines = {line for traceback in tracebacks for line in traceback.errors}
    for index, line in enumerate(lines):
        signature = signature_of(line.text)
        if signature and line not in error_lines and not begins_foreign_dump(lines, index):
            clues.append(Clue(line, signature))
    return sorted(clues, key=lambda clue: clue.line.offset)


def _clue_of(traceback: Traceback) -> Clue:
    """Choose the error that stands for a chain of exceptions.

    A known error says more than whatever was raised in handling it. Otherwise the last real error is taken.
    """
    chain = [Clue(line, signature_of(line.text), traceback) for line in traceback.errors]
    for clue in chain:
        if clue.signature and clue.kind in (ClueKind.ERROR, ClueKind.STOP):
            return clue
    for clue in reversed(chain):
        if clue.kind is not ClueKind.WRAPPER:
            return clue
    return chain[-1]


def _without_launch_before(start_up_line: ConsoleLine, clues: list[Clue]) -> list[Clue]:
    """Drop the clues before a start-up line, if they show a death and so the line begins another launch."""
    before = [clue for clue in clues if clue.line.offset < start_up_line.offset]
    after = clues[len(before) :]
    if not any(clue.is_fatal for clue in before):
        return clues

    # A slower rank of the same launch may still be starting when another has died. Then the launcher has not
    # yet reported the death, and its report is all that follows.
    launcher_has_reported = any(clue.is_certainly_fatal and not clue.traceback for clue in before)
    only_launcher_follows = bool(after) and all(clue.kind is ClueKind.WRAPPER for clue in after)
    if only_launcher_follows and not launcher_has_reported:
        return clues
    return after


def _without_other_commands(clues: list[Clue]) -> list[Clue]:
    """Keep the clues of the last command that trained.

    A crash after a launcher has exited is another command's. If that one trains too, it is a relaunch, and
    replaces all before it. Otherwise it is the batch script's next command, such as an evaluation.
    """
    kept: list[Clue] = []
    launcher_has_exited = False
    for clue in clues:
        is_crash = clue.is_uncaught and clue.kind is ClueKind.ERROR
        if launcher_has_exited and is_crash:
            if clue.traceback and clue.traceback.is_of_training:
                kept = [clue]
                launcher_has_exited = False
            continue
        kept.append(clue)
        if _LAUNCHER_EXIT.search(clue.line.text):
            launcher_has_exited = True
    return kept
