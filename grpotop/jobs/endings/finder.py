"""Finds a job's ending in what its console printed last."""

import re
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from grpotop.console_text import safe_line, without_escapes
from grpotop.interpret.vocabulary import LAUNCHERS, names_a_training_program, program_words
from grpotop.jobs.endings.clues import Clue, clues_of_last_launch
from grpotop.jobs.endings.lines import ConsoleLine, console_lines
from grpotop.jobs.endings.matching import may_hold_a_signature
from grpotop.jobs.endings.root_cause import root_cause
from grpotop.jobs.endings.tracebacks import Traceback, find_tracebacks, may_hold_a_traceback
from grpotop.jobs.endings.wording import WORDING, plain_ending
from grpotop.model.ending import Cause, Ending, Excerpt
from grpotop.model.log import Log

_MAX_EVIDENCE_CHARACTERS = 600
_MAX_EXCEPTION_NAME_CHARACTERS = 60
# The reports of torchrun, DeepSpeed and the shell quote the command that failed, and so may a script's echo.
_QUOTES_THE_COMMAND = re.compile(
    r"^\S+ FAILED$|exits with return code|: line \d+: |\.py\b.* --\w|python\S* -m "
)


def ending_of(log: Log, source: Path) -> Ending | None:
    """Say why the job that wrote a console or a tracker's file stopped. Return None if the log does not."""
    if not log.failure:
        return find_ending(log.last_words, source, is_over=log.has_job_ended)
    ending = find_ending(log.last_words, source, is_over=True) or plain_ending(Cause.UNKNOWN, log.failure)
    return replace(ending, source=source, line=None, offset=None, is_certain=True)


def find_ending(excerpts: Sequence[Excerpt], source: Path, *, is_over: bool = False) -> Ending | None:
    """Say why a job stopped, from what it printed after it last made progress.

    Return None unless those lines show that the job is over. If `is_over` says so already, the last crash of
    any program is enough.
    """
    if not any(map(_may_hold_a_clue, excerpts)):
        return None
    lines = console_lines(excerpts)
    tracebacks = find_tracebacks(lines)
    clues = clues_of_last_launch(lines, tracebacks)
    crashes = [clue for clue in clues if clue.may_be_a_crash]
    if any(clue.is_fatal for clue in clues):
        clue = root_cause(clues)
    elif is_over and crashes:
        clue = crashes[-1]
    else:
        return None

    return Ending(
        cause=clue.cause,
        summary=_summary(clue),
        evidence=safe_line(clue.line.text)[:_MAX_EVIDENCE_CHARACTERS],
        advice=_advice(clue),
        source=source,
        line=clue.line.number,
        offset=clue.line.offset,
        rank=clue.line.rank,
        frame=_location_in_user_code(clue),
        is_certain=any(clue.is_certainly_fatal for clue in clues),
        of_training=_was_training(source, lines, tracebacks),
        trainer=_first_named_trainer(tracebacks),
    )


def _may_hold_a_clue(excerpt: Excerpt) -> bool:
    """Tell quickly whether an excerpt could hold a clue, to avoid parsing the lines of one that cannot."""
    text = without_escapes(excerpt.data.decode(errors="replace"))
    return may_hold_a_traceback(text) or may_hold_a_signature(text)


def _summary(clue: Clue) -> str:
    """Name the cause in a few words. For an exception with no summary of its own, use its class name."""
    if clue.signature and clue.signature.summary:
        return clue.signature.summary
    if clue.cause is not Cause.EXCEPTION:
        return WORDING[clue.cause].summary
    qualified_name = clue.line.text.partition(":")[0]  # Such as `requests.exceptions.ConnectionError`.
    class_name = qualified_name.rpartition(".")[2]
    return safe_line(class_name[:_MAX_EXCEPTION_NAME_CHARACTERS])


def _advice(clue: Clue) -> str:
    if clue.signature and clue.signature.advice:
        return clue.signature.advice
    return WORDING[clue.cause].advice


def _location_in_user_code(clue: Clue) -> str | None:
    """Say where the user's own code was when an exception was raised, as `rewards.py:7, in score`."""
    if clue.cause is not Cause.EXCEPTION or clue.traceback is None:
        return None
    frame = clue.traceback.users_frame
    if frame is None:
        return None
    location = f"{frame.path}:{frame.line}"
    if frame.function:
        location += f", in {frame.function}"
    return safe_line(location)


def _was_training(source: Path, lines: Sequence[ConsoleLine], tracebacks: Sequence[Traceback]) -> bool:
    """Tell whether the job was training, by its tracebacks, its command or the name of its console."""
    if any(traceback.is_of_training for traceback in tracebacks):
        return True
    commands = [line.text for line in lines if _QUOTES_THE_COMMAND.search(line.text)]
    if any(word in LAUNCHERS for command in commands for word in program_words(command)):
        return True
    return any(map(names_a_training_program, [source.name, *commands]))


def _first_named_trainer(tracebacks: Sequence[Traceback]) -> str | None:
    for traceback in tracebacks:
        if traceback.trainer:
            return traceback.trainer
    return None
