"""Python's tracebacks, taken apart. Several processes may be printing theirs at once."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import PurePath

from grpotop.jobs.endings.lines import ConsoleLine
from grpotop.trainers.recognition import PROGRAMS, TRAINER_OF_PACKAGE

_HEADER = re.compile(r"Traceback \(most recent call last\)(?::$| ─+╮$)")
_FRAME = re.compile(r' *File "(?P<path>[^"]+)", line (?P<line>\d+)(?:, in (?P<function>.+))?')
_BOXED_FRAME = re.compile(r"│ (?P<path>/\S+\.py):(?P<line>\d+) in (?P<function>\S+)")
_DUMPED_FRAME = re.compile(r' *File "(?P<path>[^"]+)", line \d+ in (?P<function>.+)')
# Other output can fall between the frames, but seldom starts as the name of an exception does.
_ERROR = re.compile(
    r"(?:(?:[\w<>]+\.)+\w+|_?[A-Z]\w*(?:Error|Exception|Interrupt|Exit|Iteration)|_?(?:[A-Z][a-z]+){2,}|Exception)"
    r"(?:\([\w.]+\))?(?:: |:?$)"
)
_CHAIN = re.compile(
    r"During handling of the above exception|The above exception was the direct cause| +\+-\+-+ 1 -+$"
)
# A script that does not compile gets one frame, with no function and no header.
_UNCOMPILED = re.compile(r'  File "[^"]+\.py", line \d+$')
# Ray puts the worker's frames after this, with no header of their own.
_REMOTE = re.compile(r"(?:^|: )ray::\S+\(\) \(pid=")
_UNCAUGHT = re.compile("Error executing job with overrides")
_IGNORED = re.compile("Exception ignored |--- Logging error ---|Error in atexit|Exception in thread")
_ENTRY_POINTS = ("<module>", "_run_module_as_main")
_LIBRARY = re.compile(r"/(?:site|dist)-packages/|/lib/python[\d.]+/|^<|\.pyx$|/bin/[^/]+$")
_SCORER = re.compile("reward|score|verif|grader", re.IGNORECASE)
_ENGINES = frozenset(
    {"vllm", "sglang", "deepspeed", "megatron", "torch", "ray", "accelerate", "transformers"}
)
TRAINING_WORD = re.compile(
    r"(?<![a-z])(?:train|grpo(?!top)|ppo|rloo|dapo|finetun"
    rf"|(?:{'|'.join(PROGRAMS)})(?![a-z]))",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Frame:
    path: str
    line: int
    function: str

    @property
    def folders(self) -> set[str]:
        """Of an installed package, only those inside it: its environment can have any name."""
        return set(PurePath(self.path.rpartition("-packages/")[2]).parts[:-1])

    @property
    def is_users(self) -> bool:
        return not _LIBRARY.search(self.path)

    @property
    def is_of_training(self) -> bool:
        is_named_for_it = TRAINING_WORD.search(f"{PurePath(self.path).name} {self.function}")
        return bool(is_named_for_it) or not self.folders.isdisjoint(TRAINER_OF_PACKAGE)

    @property
    def is_of_engine(self) -> bool:
        return not self.folders.isdisjoint(_ENGINES)


@dataclass
class Traceback:
    """With those that are chained to it."""

    start: ConsoleLine
    before: str
    """What its process printed last."""
    frames: list[Frame] = field(default_factory=list)
    errors: list[ConsoleLine] = field(default_factory=list)
    """The last is the one that went on up. Wrappers that only carry a worker's error are left out."""
    reaches_top: bool = False
    is_open: bool = True
    awaits_first_frame: bool = True

    @property
    def is_ignored(self) -> bool:
        return bool(_IGNORED.search(self.before))

    @property
    def is_certainly_uncaught(self) -> bool:
        """Hydra says so, and torch puts the rank before only those that end a process."""
        by_rank = self.start.rank is not None and self.reaches_top and not self.start.from_worker
        return by_rank or bool(_UNCAUGHT.search(self.before))

    @property
    def is_uncaught(self) -> bool:
        """A caught one starts where it was caught. One from a program that is being scored starts at the
        top too, but has nothing to do with training."""
        from_top = self.reaches_top and not self.start.from_worker and not self.is_ignored
        return self.is_certainly_uncaught or (from_top and (self.is_of_training or self.is_of_engine))

    @property
    def is_of_training(self) -> bool:
        return any(frame.is_of_training for frame in self.frames)

    @property
    def is_of_engine(self) -> bool:
        return any(frame.is_of_engine for frame in self.frames)

    @property
    def is_of_scorer(self) -> bool:
        """Whether it was caught inside a reward function, which may be one of the trainer's own."""
        first = self.frames[0] if self.frames else None
        return bool(first and _SCORER.search(f"{'/'.join(PurePath(first.path).parts[-3:])} {first.function}"))

    @property
    def trainer(self) -> str | None:
        found = {name for frame in self.frames for name in frame.folders}
        return next((trainer for package, trainer in TRAINER_OF_PACKAGE.items() if package in found), None)

    @property
    def users_frame(self) -> Frame | None:
        """The innermost. A trainer that is run from its clone is the user's only if nothing else is."""
        outside = [frame for frame in self.frames if frame.is_users]
        own = [frame for frame in outside if frame.folders.isdisjoint({*TRAINER_OF_PACKAGE, *_ENGINES})]
        return next(reversed(own or outside), None)


def tracebacks(lines: Iterable[ConsoleLine]) -> list[Traceback]:
    found: list[Traceback] = []
    latest: dict[str, Traceback] = {}
    before: dict[str, str] = {}
    for line in lines:
        current, said = latest.get(line.speaker), before.get(line.speaker, "")
        before[line.speaker] = line.text
        starts = _HEADER.search(line.text) and not line.text.startswith(("│", "┃"))
        if starts or _REMOTE.search(line.text):
            if not current or not (_CHAIN.match(said) or (current.is_open and not starts)):
                current = latest[line.speaker] = Traceback(line, said)
                found.append(current)
            current.is_open = current.awaits_first_frame = True
        elif current and current.is_open:
            _extend(current, line)
        elif _UNCOMPILED.match(line.text):
            current = latest[line.speaker] = Traceback(line, said, reaches_top=True)
            found.append(current)
            _extend(current, line)
    return [one for one in found if one.errors]


def _extend(traceback: Traceback, line: ConsoleLine) -> None:
    if match := _FRAME.match(line.text) or _BOXED_FRAME.match(line.text):
        frame = Frame(match["path"], int(match["line"][:9]), match["function"] or "")
        traceback.reaches_top |= traceback.awaits_first_frame and frame.function in _ENTRY_POINTS
        traceback.awaits_first_frame = False
        traceback.frames.append(frame)
    elif _ERROR.match(line.text):
        traceback.errors.append(line)
        traceback.is_open = False


def is_foreign_dump(lines: Iterable[ConsoleLine]) -> bool:
    """Whether the stacks that follow `Fatal Python error` are those of a program that does not train."""
    frames = (_DUMPED_FRAME.match(line.text) for line in lines)
    dumped = [Frame(frame["path"], 0, frame["function"]) for frame in frames if frame]
    return bool(dumped) and not any(frame.is_of_training or frame.is_of_engine for frame in dumped)
