"""Finds the step of dumped samples: in a field of each line, or in the name of each file.

The names that can mean a step come from `vocabulary`, as they do for logs.
"""

import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import groupby

from msgspec import Struct

from grpotop.interpret.step_column import choose_step_key, steps_in
from grpotop.interpret.vocabulary import STEP_WORDS, WEAK_STEP_WORDS, StepRank, step_rank
from grpotop.parsing import Row

# A line may hold a whole batch, or be cut short, so fields are searched for and the line is not parsed.
_OPENING_QUOTE = rb'"(?<!\\")'  # An escaped quote is part of a string, and cannot begin a key.
_WHOLE_NUMBER = rb'": ?\[?"?(\d{1,15})(?:\.0|/\d+)?"?\s*[,\]}]'  # As in 7, 7.0, "7/100" or ["7", "7"].
_NUMBER_FIELD = re.compile(_OPENING_QUOTE + rb"([\w/. -]{1,40})" + _WHOLE_NUMBER)

_NUMBER = re.compile(r"\d{1,15}")
_LABELLED_NUMBER = re.compile(r"([a-z]*)[_=-]?(\d{1,15})")
_WRITER_WORDS = frozenset({"rank", "worker", "shard", "process", "proc", "gpu", "node"})
"""In a file's name, the number after one of these identifies the writing process, as in `rank3`."""


# Steps in a field of each line.


class StepField(Struct, frozen=True):
    """The field that holds the step in a file of samples."""

    key: str
    first_step: int
    last_step: int
    is_column: bool
    """Whether the field's value is a list, because each line holds a whole batch by column."""

    @property
    def is_sure(self) -> bool:
        """Whether the key can only mean a step, unlike `episode` or `batch`."""
        return _rank(self.key) < StepRank.WEAK

    @property
    def spans_steps(self) -> bool:
        return self.first_step != self.last_step


def choose_step_field(lines: Sequence[bytes]) -> StepField | None:
    """Choose the field that holds the step, from the first lines of a file and its last."""
    rows = [_counters_in(line) for line in lines]
    key = _choose_key(rows)
    if key is None:
        return None
    steps = steps_in(rows, key)
    is_column = re.search(_OPENING_QUOTE + re.escape(key.encode()) + rb'": ?\[', lines[0]) is not None
    return StepField(key, steps[0], steps[-1], is_column)


def step_in(line: bytes, key: str) -> int | None:
    """Find the step in a line of samples, without parsing it."""
    match = _field_pattern(key).search(line)
    return int(match[1]) if match else None


@lru_cache(maxsize=64)
def _field_pattern(key: str) -> re.Pattern[bytes]:
    return re.compile(_OPENING_QUOTE + re.escape(key.encode()) + _WHOLE_NUMBER)


def _choose_key(rows: Sequence[Row]) -> str | None:
    """Choose the step among the first row's counters. Only those with the best rank are considered."""
    if not rows[0]:
        return None
    best_rank = min(map(_rank, rows[0]))
    keys = [key for key in rows[0] if _rank(key) is best_rank]
    if best_rank < StepRank.WEAK:
        return choose_step_key(rows, keys)
    return _slowest_counter(rows, keys)


def _rank(key: str) -> StepRank:
    """Return `step_rank(key)`, or the worst rank for a name that cannot mean the step."""
    return step_rank(key) or max(StepRank)


def _counters_in(line: bytes) -> Row:
    """Collect the whole numbers in a line whose names may mean a step."""
    counters: Row = {}
    for name, number in _NUMBER_FIELD.findall(line):
        key = name.decode()
        if step_rank(key):
            counters.setdefault(key, int(number))
    return counters


def _slowest_counter(rows: Sequence[Row], keys: Sequence[str]) -> str | None:
    """Choose the step among weak names, such as `episode` and `update`.

    Such a field may also number the samples within a step. All samples of a step share that step, so the
    counter that changes least often wins. If no field counts up, a constant one is chosen, because the file
    may hold only one step so far.
    """
    # Consecutive repeats are collapsed, so 1, 1, 2, 2 becomes 1, 2.
    values_by_key = {key: [value for value, _ in groupby(steps_in(rows, key))] for key in keys}
    counters = []
    for key, values in values_by_key.items():
        if choose_step_key([{key: value} for value in values], [key]):
            counters.append(key)
    if counters:
        return min(counters, key=lambda key: len(values_by_key[key]))
    for key, values in values_by_key.items():
        if len(values) == 1:
            return key
    return None


# Steps in the names of files.


class NumberInNames(Struct, frozen=True):
    """One numeric part of file names that differ only in their numbers.

    For `step_10_rank0` and `step_20_rank0`, the first has the label `step` and the values 10 and 20.
    """

    label: str
    """The word before the number, which may be empty."""
    values: tuple[int, ...]
    """The number's value in each of the names."""

    @property
    def is_surely_step(self) -> bool:
        return self.label.removesuffix("s").endswith(STEP_WORDS)

    @property
    def is_labelled_as_step(self) -> bool:
        return self.is_surely_step or self.label in WEAK_STEP_WORDS

    @property
    def is_writer(self) -> bool:
        return self.label in _WRITER_WORDS

    @property
    def is_likely_step(self) -> bool:
        """Whether it is labelled as a step, or else varies between files and is not a process number."""
        varies = len(set(self.values)) > 1
        return self.is_labelled_as_step or (varies and not self.is_writer)


def choose_step_number(names: Sequence[str]) -> NumberInNames | None:
    """Choose the number that is the step, in file names that differ only in their numbers.

    A number after a word such as `step` wins at once. Otherwise the one with the most distinct values wins,
    and a process's number is the last resort. Ties go to a label such as `batch`, and then to the last
    number.
    """
    numbers = _numbers_in(names)
    for number in numbers:
        if number.is_surely_step:
            return number

    def step_likelihood(number: NumberInNames) -> tuple[bool, int, bool]:
        return not number.is_writer, len(set(number.values)), number.is_labelled_as_step

    return max(reversed(numbers), key=step_likelihood, default=None)


def steps_in_names(names: Sequence[str]) -> tuple[int, ...]:
    """Return the step in each of some numbered file names, or an empty tuple if they have no number."""
    number = choose_step_number(names)
    return number.values if number else ()


def name_shape(name: str) -> str:
    """Replace each number in a name with 0, so that `step_10.json` and `step_20.json` compare equal."""
    return _NUMBER.sub("0", name)


def _numbers_in(names: Sequence[str]) -> list[NumberInNames]:
    labels = [label for label, _ in _LABELLED_NUMBER.findall(names[0].lower())]
    values_by_name = [map(int, _NUMBER.findall(name)) for name in names]
    values_by_position = zip(*values_by_name, strict=False)
    return [NumberInNames(label, values) for label, values in zip(labels, values_by_position, strict=False)]
