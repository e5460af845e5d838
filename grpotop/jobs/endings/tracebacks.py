"""Finds Python's tracebacks among a console's lines. Several processes may be printing theirs at once."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence

from msgspec import Struct, field

from grpotop.jobs.endings.frames import StackFrame, parse_frame
from grpotop.jobs.endings.lines import ConsoleLine
from grpotop.trainers.recognition import TRAINER_OF_PACKAGE

_HEADER = re.compile(r"Traceback \(most recent call last\)(?::$| ─+╮$)")
# This matches the line that ends a stack, such as `ValueError: bad input`. Other output can fall between the
# frames, but it seldom begins with something that looks like an exception's name.
_ERROR_LINE = re.compile(
    r"""(?: (?:[\w<>]+\.)+\w+                                       # A name with its module.
          | _?[A-Z]\w*(?:Error|Exception|Interrupt|Exit|Iteration)  # A name with a usual ending.
          | _?(?:[A-Z][a-z]+){2,}                                   # Any other name of a class.
          | Exception )
        (?:\([\w.]+\))?                                             # Ray adds the class that it wraps.
        (?::\ |:?$)""",
    re.VERBOSE,
)
# One of these comes before a traceback that continues the previous one. The last is an ExceptionGroup's.
_CHAIN_LINK = re.compile(
    r"During handling of the above exception|The above exception was the direct cause| +\+-\+-+ 1 -+$"
)
# A script that does not compile gets one frame, with no function and no header.
_UNCOMPILED_SCRIPT = re.compile(r'  File "[^"]+\.py", line \d+$')
# Ray puts a worker's frames after this, with no header of their own.
_RAY_WORKER_HEADER = re.compile(r"(?:^|: )ray::\S+\(\) \(pid=")
# torch raises a worker's error again in the main process, and quotes the worker's traceback under this.
_DATA_LOADER_HEADER = "Original Traceback"
_HYDRA_FAILURE = "Error executing job with overrides"
# Python prints one of these before an exception that does not end the process.
_IGNORED_NOTICE = re.compile("Exception ignored |--- Logging error ---|Error in atexit|Exception in thread")
_NATIVE_CRASH = "Fatal Python error"
_MAX_STACK_DUMP_LINES = 200  # Our own choice: enough for the stacks of the first few threads.


class Traceback(Struct):
    """A traceback, together with those that are chained to it."""

    start: ConsoleLine
    previous_text: str
    """The line that the same process printed just before it."""
    frames: list[StackFrame] = field(default_factory=list)
    errors: list[ConsoleLine] = field(default_factory=list)
    """The exceptions of the chain. The last is the one that propagated."""
    reaches_top: bool = False
    """Whether the stack starts at the program's entry point. A caught exception's starts at the handler."""
    awaits_error: bool = True
    awaits_first_frame: bool = True

    def begin_chained_stack(self) -> None:
        """Expect another stack and its error, as the next part of the chain."""
        self.awaits_error = True
        self.awaits_first_frame = True

    def add_line(self, line: ConsoleLine) -> None:
        """Add a frame, or the error that ends the stack. Any other line is ignored."""
        frame = parse_frame(line.text)
        if frame:
            if self.awaits_first_frame and frame.is_entry_point:
                self.reaches_top = True
            self.awaits_first_frame = False
            self.frames.append(frame)
        elif _ERROR_LINE.match(line.text):
            self.errors.append(line)
            self.awaits_error = False

    @property
    def is_ignored(self) -> bool:
        """Tell whether Python reported this exception as ignored, as in "Exception ignored in ..."."""
        return bool(_IGNORED_NOTICE.search(self.previous_text))

    @property
    def is_certainly_uncaught(self) -> bool:
        """Tell whether Hydra or torch confirms that this exception ended a process.

        torch prefixes a traceback with the rank, as in `[rank0]:`, only if nothing caught the exception.
        """
        if _HYDRA_FAILURE in self.previous_text:
            return True
        return self.start.rank is not None and self._is_from_top_of_main_process

    @property
    def is_uncaught(self) -> bool:
        """Tell whether this ended the trainer, as far as the text shows."""
        if self.is_certainly_uncaught:
            return True
        if self.is_ignored or not self._is_from_top_of_main_process:
            return False
        # Generated code that a reward function runs can crash too, but its stack has no training frames.
        return self.is_of_training or self._passes_through_engine

    @property
    def is_harmless(self) -> bool:
        """Tell whether this seems to come from a reward function, or from a program that one ran.

        Such an exception did not stop training.
        """
        if self.is_uncaught:
            return False
        if self.frames and self.frames[0].is_of_scorer:
            return True
        return not self._passes_through_engine and self.trainer is None

    @property
    def is_of_training(self) -> bool:
        return any(frame.is_of_training for frame in self.frames)

    @property
    def trainer(self) -> str | None:
        """Name the trainer whose package the stack passes through."""
        folders = {folder for frame in self.frames for folder in frame.folders}
        for package, trainer in TRAINER_OF_PACKAGE.items():
            if package in folders:
                return trainer
        return None

    @property
    def users_frame(self) -> StackFrame | None:
        """Find the innermost frame in the user's own code.

        A frame in a git clone of a trainer or an engine is used only if there is no other uninstalled code.
        """
        uninstalled = [frame for frame in self.frames if not frame.is_in_library]
        own = [frame for frame in uninstalled if not frame.is_in_trainer and not frame.is_in_engine]
        candidates = own or uninstalled
        return candidates[-1] if candidates else None

    @property
    def _is_from_top_of_main_process(self) -> bool:
        return self.reaches_top and not self.start.from_worker

    @property
    def _passes_through_engine(self) -> bool:
        return any(frame.is_in_engine for frame in self.frames)


class _ProcessTracebacks:
    """Collects the tracebacks in the lines of one process."""

    def __init__(self) -> None:
        self.found: list[Traceback] = []
        self._previous_text = ""

    def add_line(self, line: ConsoleLine) -> None:
        """Begin a new traceback with this line, add the line to the open one, or ignore it."""
        is_in_stack = bool(self.found) and self.found[-1].awaits_error
        if _HEADER.search(line.text) and not line.is_in_table:
            is_from_worker = line.text.startswith(_DATA_LOADER_HEADER) and bool(self.found)
            self._begin_stack(line, continues_previous=is_from_worker or self._follows_chain_link())
        elif _RAY_WORKER_HEADER.search(line.text):
            self._begin_stack(line, continues_previous=is_in_stack or self._follows_chain_link())
        elif is_in_stack:
            self.found[-1].add_line(line)
        elif _UNCOMPILED_SCRIPT.match(line.text):
            self.found.append(Traceback(line, self._previous_text, reaches_top=True))
            self.found[-1].add_line(line)
        self._previous_text = line.text

    def _follows_chain_link(self) -> bool:
        return bool(self.found) and bool(_CHAIN_LINK.match(self._previous_text))

    def _begin_stack(self, header: ConsoleLine, *, continues_previous: bool) -> None:
        if continues_previous:
            self.found[-1].begin_chained_stack()
        else:
            self.found.append(Traceback(header, self._previous_text))


def find_tracebacks(lines: Iterable[ConsoleLine]) -> list[Traceback]:
    """List the tracebacks that include their final error line, in the order in which they began."""
    by_speaker: defaultdict[str, _ProcessTracebacks] = defaultdict(_ProcessTracebacks)
    for line in lines:
        by_speaker[line.speaker].add_line(line)
    complete: list[Traceback] = []
    for process in by_speaker.values():
        complete += [traceback for traceback in process.found if traceback.errors]
    return sorted(complete, key=lambda traceback: traceback.start.offset)


def may_hold_a_traceback(text: str) -> bool:
    """Tell quickly whether a long text has a traceback's header or a frame anywhere."""
    return "Traceback (most" in text or 'File "' in text


def is_crash_of_other_program(lines: Sequence[ConsoleLine], index: int) -> bool:
    """Tell whether the line at `index` is a "Fatal Python error" from a program other than the trainer.

    That is so if the stacks that follow have no frame in training code or in an engine.
    """
    if not lines[index].text.startswith(_NATIVE_CRASH):
        return False
    dump = lines[index : index + _MAX_STACK_DUMP_LINES]
    frames = [frame for line in dump if (frame := parse_frame(line.text))]
    return bool(frames) and not any(frame.is_of_training or frame.is_in_engine for frame in frames)
