"""One frame of a Python stack, and what its path and function say of the code that it is in."""

import re
from pathlib import PurePath

from msgspec import Struct

from grpotop.interpret.vocabulary import names_a_training_program
from grpotop.trainers.recognition import TRAINER_OF_PACKAGE

# Python's own form, and the boxed one that Rich prints.
_FRAME = re.compile(r' *File "(?P<path>[^"]+)", line (?P<line>\d{1,9})(?:,? in (?P<function>.+))?')
_BOXED_FRAME = re.compile(r"│ (?P<path>/\S+\.py):(?P<line>\d{1,9}) in (?P<function>\S+)")
_LIBRARY_PATH = re.compile(r"/(?:site|dist)-packages/|/lib/python[\d.]+/|^<|\.pyx$|/bin/[^/]+$")
_SCORER_WORD = re.compile("reward|score|verif|grader", re.IGNORECASE)
# A scorer is reward code. It is recognised by its function's name or by the last parts of its path, as in
# `utils/reward_score/a.py`.
_SCORER_PATH_PARTS = 3
_ENGINE_PACKAGES = frozenset(
    {"vllm", "sglang", "deepspeed", "megatron", "torch", "ray", "accelerate", "transformers"}
)
_ENTRY_POINTS = ("<module>", "_run_module_as_main")


class StackFrame(Struct, frozen=True):
    path: str
    line: int
    function: str

    @property
    def folders(self) -> set[str]:
        """Return the folder names in the path. Those up to `site-packages` are left out.

        A virtual environment can have any name, even that of a trainer.
        """
        path_in_environment = self.path.rpartition("-packages/")[2]
        return set(PurePath(path_in_environment).parts[:-1])

    @property
    def is_entry_point(self) -> bool:
        return self.function in _ENTRY_POINTS

    @property
    def is_in_library(self) -> bool:
        """Tell whether the code is in the standard library or in an installed package."""
        return bool(_LIBRARY_PATH.search(self.path))

    @property
    def is_in_trainer(self) -> bool:
        return not self.folders.isdisjoint(TRAINER_OF_PACKAGE)

    @property
    def is_in_engine(self) -> bool:
        """Tell whether the code is in a library that trainers are built on, such as torch or vLLM."""
        return not self.folders.isdisjoint(_ENGINE_PACKAGES)

    @property
    def is_of_training(self) -> bool:
        """Tell whether the code is a trainer's, or is named as a training script or function would be."""
        return self.is_in_trainer or names_a_training_program(f"{PurePath(self.path).name} {self.function}")

    @property
    def is_of_scorer(self) -> bool:
        """Tell whether the code is named as a reward function would be. It may be the trainer's own."""
        names = [*PurePath(self.path).parts[-_SCORER_PATH_PARTS:], self.function]
        return any(map(_SCORER_WORD.search, names))


def parse_frame(line: str) -> StackFrame | None:
    match = _FRAME.match(line) or _BOXED_FRAME.match(line)
    if match is None:
        return None
    return StackFrame(match["path"], int(match["line"]), match["function"] or "")
