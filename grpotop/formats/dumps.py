"""Dumps of completions, as far as they stand in for a run that has no log. `grpotop.samples` reads them."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from grpotop.interpret.sample_fields import ADVANTAGE_KEYS, PROMPT_KEYS, TOTAL_KEYS, holds_samples
from grpotop.interpret.vocabulary import names_a_reward
from grpotop.model.log import Format, Home, Log
from grpotop.model.series import Series
from grpotop.parsing import BOM, parse_json

DUMP_FOLDER = re.compile(r"(?:train_)?(?:completions|rollouts?|samples|generations|dumps)(?:_data)?")
STEP_IN_NAME = re.compile(r"(?:step|iter|iteration)s?[_=-]?(\d{1,15})", re.IGNORECASE)
_NUMBER = re.compile(r"\d{1,15}")
_STEP_FIELD = re.compile(
    rb'(?<!\\)"(?:global_step|gen_step|grpo_step|train_step|step|iteration|iter)": ?\[?"?(\d{1,15})'
)


@dataclass(frozen=True)
class NumberedDumps:
    """A folder's files of samples, whose names differ only in a step."""

    steps: tuple[int, ...]
    newest: Path


def _home(path: Path, log: Log) -> Home:
    """Take a lone file for its own home. A folder with a name such as `rollouts` lies in its run's folder."""
    if not log.identity:
        return Home(path)
    folder = Path(log.identity)
    if DUMP_FOLDER.fullmatch(folder.name):
        return Home(folder.parent)
    return Home(folder)


SAMPLES = Format("samples", file_names="", precision=0, home_of=_home, holds_only_samples=True)


def log_of_dumps(steps: Collection[int], folder: Path | None) -> Log:
    """Make a log that knows of samples only their steps, and their folder if they are many files."""
    distinct_steps = np.unique(list(steps))
    rows = Series(distinct_steps, np.full(len(distinct_steps), np.nan))
    return Log(SAMPLES, rows=rows, identity=str(folder or ""))


def is_dump(head: bytes) -> bool:
    """Tell whether a file of JSON Lines that begins with `head` holds scored samples, unlike a data set."""
    row = parse_json(head.removeprefix(BOM).partition(b"\n")[0])
    if not isinstance(row, dict):
        return _opens_a_very_long_sample(head)
    is_scored = any(names_a_reward(key) or key in (*TOTAL_KEYS, *ADVANTAGE_KEYS, "traces") for key in row)
    is_batch = isinstance(row.get("step"), list)
    return holds_samples(row) and (is_scored or is_batch)


def _opens_a_very_long_sample(head: bytes) -> bool:
    if not head.startswith(b'{"') or b"\n" in head:
        return False
    return any(f'"{key}"'.encode() in head for key in (*PROMPT_KEYS, "content", "traces"))


def step_in(line: bytes) -> int | None:
    """Find the step in a line of samples, without parsing it."""
    match = _STEP_FIELD.search(line)
    return int(match[1]) if match else None


def steps_in_names(names: list[str]) -> list[int]:
    """Find the steps in names that differ only in their numbers.

    A step is the number after a word such as "step", or else the last of those that vary most.
    """
    if STEP_IN_NAME.search(names[0]):
        return [int(match[1]) for match in map(STEP_IN_NAME.search, names) if match]
    numbers_by_name = [map(int, _NUMBER.findall(name)) for name in names]
    numbers_by_place = list(zip(*numbers_by_name, strict=False))
    return list(max(reversed(numbers_by_place), key=lambda numbers: len(set(numbers)), default=()))


def name_shape(name: str) -> str:
    """Blank the numbers in a name, so that all of a numbered series have the same."""
    return _NUMBER.sub("0", name)
