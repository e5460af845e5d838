"""The lines of a console that bear on how its last launch ended."""

import re
from collections.abc import Sequence

from msgspec import Struct

from grpotop.jobs.endings.lines import ConsoleLine
from grpotop.jobs.endings.matching import signature_of
from grpotop.jobs.endings.signature import ClueKind, Fatality, Signature
from grpotop.jobs.endings.signatures import LAUNCHER_EXIT
from grpotop.jobs.endings.tracebacks import Traceback, is_crash_of_other_program
from grpotop.model.ending import Cause

_LAUNCHER_EXIT = re.compile(LAUNCHER_EXIT)
# Only a job that is starting prints these.
_START_UP_LINE = re.compile(
    r"Loading (?:checkpoint shards|weights|safetensors checkpoint)"
    r"|Started a local Ray instance|Connecting to existing Ray"
    r"|Setting OMP_NUM_THREADS|Setting ds_accelerator|Initializing an? V?\d? ?LLM engine"
    r"|wandb: Tracking run|\*\*\* Running training|Start time of running main"
)


class Clue(Struct, frozen=True):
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
        """Tell whether this clue proves that the job is over, even if one of its processes is still alive."""
        if self.traceback:
            return self.traceback.is_certainly_uncaught
        if self.fatality is Fatality.CERTAIN_FROM_ANY_PROCESS:
            return True
        return self.fatality is Fatality.CERTAIN and not self.line.from_worker

    @property
    def is_fatal(self) -> bool:
        """Tell whether this clue shows that the job is over, or probably is."""
        if self.is_certainly_fatal or self.is_uncaught:
            return True
        return self.fatality is Fatality.PROBABLE and not self.line.from_worker

    @property
    def may_be_a_crash(self) -> bool:
        """Tell whether this shows that some program, not necessarily the trainer, failed or was killed."""
        if self.traceback:
            return self.traceback.reaches_top
        return self.cause is Cause.SIGNAL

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
    """Make a clue of each traceback and of each other line that has a signature, in file order."""
    clues = [_clue_of(traceback) for traceback in tracebacks if not traceback.is_ignored]
    error_lines = {line for traceback in tracebacks for line in traceback.errors}
    for index, line in enumerate(lines):
        signature = signature_of(line.text)
        if signature and line not in error_lines and not is_crash_of_other_program(lines, index):
            clues.append(Clue(line, signature))
    return sorted(clues, key=lambda clue: clue.line.offset)


def _clue_of(traceback: Traceback) -> Clue:
    """Make the clue for a traceback, choosing one error from its chain of exceptions.

    The first known error or stop request is preferred, since it says more than whatever was raised while
    handling it. Otherwise the last error that is not a mere wrapper is used.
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
    """Drop the clues before a start-up line if any is fatal, since the line then begins a new launch."""
    before = [clue for clue in clues if clue.line.offset < start_up_line.offset]
    after = clues[len(before) :]
    if not any(clue.is_fatal for clue in before):
        return clues

    # The exception is a slow rank that prints a start-up line after another rank of the same launch has died.
    # In that case the launcher's report of the death comes after the line, and no other clue does.
    launcher_has_reported = any(clue.is_certainly_fatal and not clue.traceback for clue in before)
    only_launcher_follows = bool(after) and all(clue.kind is ClueKind.WRAPPER for clue in after)
    if only_launcher_follows and not launcher_has_reported:
        return clues
    return after


def _without_other_commands(clues: list[Clue]) -> list[Clue]:
    """Drop the crashes of commands that ran after training, and the clues from before a relaunch.

    A crash that follows the launcher's exit comes from another command. If its traceback shows training, it
    is a relaunch, and replaces all the earlier clues. Otherwise it is the batch script's next command, such
    as an evaluation, and is ignored.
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
