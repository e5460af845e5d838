"""Recognises dumps of completions, and makes a placeholder log for a run that has nothing else.

The samples themselves are read by `grpotop.samples`.
"""

import re
from collections.abc import Collection
from pathlib import Path

import numpy as np
from msgspec import Struct

from grpotop.interpret.sample_fields import ADVANTAGE_KEYS, PROMPT_KEYS, TOTAL_KEYS, TRACES_KEY, holds_samples
from grpotop.interpret.sample_steps import StepField, choose_step_field, steps_in_names
from grpotop.interpret.vocabulary import is_evaluation_word, may_be_step, names_a_reward, words
from grpotop.model.log import Format, Home, Log
from grpotop.model.series import Series
from grpotop.parsing import BOM, Row, as_step, parse_json

DUMP_FOLDER = re.compile(r"(?:train_)?(?:completions|rollouts?|samples|generations|dumps)(?:_data)?")
_SCORE_KEYS = frozenset({*TOTAL_KEYS, *ADVANTAGE_KEYS, TRACES_KEY})
_OPENING_KEYS = (*PROMPT_KEYS, "content", TRACES_KEY)
"""However long a sample is, one of these keys comes near its start."""
# Enough lines to see that a field is a counter within a step, and not the step. Our own choice.
_LINES_TO_CHOOSE_A_STEP = 32


class NumberedDumps(Struct, frozen=True):
    """The dumps in one folder whose names differ only in their step, such as `1.jsonl` and `2.jsonl`."""

    steps: tuple[int, ...]
    newest: Path


def _home(path: Path, log: Log) -> Home:
    """Find the home of a run that has only dumps.

    A lone file is its own home. A folder with a name such as `rollouts` lies in its run's folder.
    """
    if not log.identity:
        return Home(path)
    folder = Path(log.identity)
    if DUMP_FOLDER.fullmatch(folder.name):
        return Home(folder.parent)
    return Home(folder)


SAMPLES = Format("samples", file_names="", precision=0, home_of=_home, holds_only_samples=True)


def log_of_dumps(steps: Collection[int], folder: Path | None) -> Log:
    """Make a log that has a row for each of the dumps' steps, and no metrics.

    `folder` is the dumps' folder, or None for a single file.
    """
    distinct_steps = np.unique(list(steps))
    rows = Series(distinct_steps, np.full(len(distinct_steps), np.nan))
    return Log(SAMPLES, rows=rows, identity=str(folder or ""))


def is_dump(head: bytes) -> bool:
    """Tell whether a JSON Lines file holds a run's samples. Those have scores or steps, unlike a data set."""
    first_line = head.removeprefix(BOM).partition(b"\n")[0]
    row = parse_json(first_line)
    if not isinstance(row, dict):
        return _opens_a_very_long_sample(head)
    if not holds_samples(row):
        return False
    is_scored = any(names_a_reward(key) or key in _SCORE_KEYS for key in row)
    return is_scored or _has_a_column_of_steps(row)


def step_field_of(head: bytes, last_line: bytes) -> StepField | None:
    """Choose the field that holds the step, in a dump that begins with `head`."""
    first_lines = head.lstrip().split(b"\n", _LINES_TO_CHOOSE_A_STEP)[:_LINES_TO_CHOOSE_A_STEP]
    return choose_step_field([*first_lines, last_line])


def first_and_last_step(name: str, head: bytes, last_line: bytes) -> tuple[int, ...]:
    """Return the steps of a dump's first and last rows, or else any step in the file's name."""
    field = step_field_of(head, last_line)
    # A field with a vague name, such as `batch` or `episode`, is trusted only if its value changes.
    if field and (field.is_sure or field.spans_steps):
        return field.first_step, field.last_step
    return steps_in_names([name])


def names_evaluation_dumps(path: str) -> bool:
    """Tell whether any word in a dump's path, such as `eval` or `val`, marks it as an evaluation's."""
    return any(is_evaluation_word(word) for word in words(path))


def _has_a_column_of_steps(row: Row) -> bool:
    """Tell whether a row has a list of steps, as a batch stored by column does."""
    for key, cell in row.items():
        if may_be_step(key) and isinstance(cell, list) and cell and as_step(cell[0]) is not None:
            return True
    return False


def _opens_a_very_long_sample(head: bytes) -> bool:
    """Tell whether `head` is the start of a sample whose line is longer than `head` itself."""
    if not head.startswith(b'{"') or b"\n" in head:
        return False
    return any(f'"{key}"'.encode() in head for key in _OPENING_KEYS)
