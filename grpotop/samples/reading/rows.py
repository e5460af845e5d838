"""Decides which of a dump's rows are training samples, and which of their columns hold the rewards."""

from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from itertools import groupby, islice
from types import NoneType

from msgspec import Struct

from grpotop.interpret.sample_fields import (
    ADVANTAGE_KEYS,
    COMPLETION_KEYS,
    GROUP_KEYS,
    PROMPT_KEYS,
    TEXT_KEYS,
    TOTAL_KEYS,
    TRUTH_KEYS,
    may_be_reward_column,
)
from grpotop.interpret.vocabulary import kind_keys, marks_evaluation
from grpotop.parsing import Row, as_number
from grpotop.samples.reading.shapes import first_of, flattened, is_flat
from grpotop.samples.reading.transcripts import plain_text

_KEYS_WITH_OWN_FIELD = frozenset({*TEXT_KEYS, *ADVANTAGE_KEYS, *TRUTH_KEYS, *GROUP_KEYS})
_NOT_NUMBERS: dict[type, type] = {str: str, list: list, dict: dict, NoneType: NoneType}
# A worker can pause between stretches, so they are kept short. The value is our own choice.
_MOST_ROWS_IN_A_STRETCH = 128


class Scoring(Struct, frozen=True):
    """What a run's log says of its reward functions."""

    components: tuple[str, ...] = ()
    """The names of the reward functions."""
    weights: tuple[tuple[str, float], ...] = ()
    """The weight of each reward function by name, where weights fit the logged rewards."""
    listed_weights: tuple[float, ...] = ()
    """The weights in the run's settings. They are in the same order as a dump's reward columns."""


class Columns(Struct, frozen=True):
    """The meaning of the columns in some rows. A column that they lack is None."""

    prompt: str | None
    completion: str | None
    group: str | None
    rewards: tuple[str, ...]
    """Each reward function's column, and that of the total if there is one."""
    total: str | None
    weights: Mapping[str, float]
    advantage: str | None
    truth: str | None
    extras: tuple[str, ...]


def completion_of(row: Row) -> str:
    return plain_text(first_of(row, COMPLETION_KEYS))


def training_rows(rows: Iterable[Row]) -> list[Row]:
    """Make a flat row for each sample, and leave out those that are marked as an evaluation's."""
    kept = []
    for row in rows:
        kept += [flat for flat in flattened(row) if not _is_evaluation(flat)]
    return kept


def alike_training_rows(rows: Iterable[Row]) -> Iterator[list[Row]]:
    """Yield the `training_rows` in order, in stretches that have the same columns of the same types."""
    for stretch in _stretches(rows):
        if is_flat(stretch[0]) and not _kind_keys(tuple(stretch[0])):
            yield stretch  # This is the usual case, and one row has shown it for all.
        else:
            yield from _stretches(training_rows(stretch))


def _stretches(rows: Iterable[Row]) -> Iterator[list[Row]]:
    for _, stretch in groupby(rows, key=_shape_of):
        while part := list(islice(stretch, _MOST_ROWS_IN_A_STRETCH)):
            yield part


def _shape_of(row: Row) -> tuple[object, ...]:
    """Return a row's names and the types of its cells. All numbers count as one type."""
    return (*row, *map(_NOT_NUMBERS.get, map(type, row.values())))


def _is_evaluation(row: Row) -> bool:
    return any(marks_evaluation(key, row[key]) for key in _kind_keys(tuple(row)))


@lru_cache(maxsize=64)
def _kind_keys(keys: tuple[str, ...]) -> list[str]:
    """Cache the result of `kind_keys`, since all the rows of a dump have the same keys."""
    return kind_keys(keys)


def columns_of(row: Row, scoring: Scoring) -> Columns:
    """Classify a row's columns as rewards or extras, and choose the weights of the rewards."""
    names = _number_columns(row)
    total = _total_column(names, scoring)
    rewards = _reward_columns(names, total, scoring)
    weights = dict(scoring.weights)
    if len(scoring.listed_weights) == len(rewards):
        weights = dict(zip(rewards, scoring.listed_weights, strict=True))
    taken = _KEYS_WITH_OWN_FIELD.union(rewards)
    return Columns(
        prompt=_first_filled(row, PROMPT_KEYS),
        completion=_first_filled(row, COMPLETION_KEYS),
        group=_first_filled(row, GROUP_KEYS),
        rewards=rewards,
        total=total,
        weights=weights,
        advantage=_first_filled(row, ADVANTAGE_KEYS),
        truth=_first_filled(row, TRUTH_KEYS),
        extras=tuple(name for name in row if name not in taken and not name.endswith("step")),
    )


def _number_columns(row: Row) -> tuple[str, ...]:
    """Name the columns that hold numbers. A dump that has its total in quotes has the other scores so too."""
    quotes_numbers = isinstance(first_of(row, TOTAL_KEYS), str)
    names = []
    for name, cell in row.items():
        is_quoted_number = quotes_numbers and (name in TOTAL_KEYS or as_number(cell) is not None)
        if not isinstance(cell, list | dict) and (is_quoted_number or not isinstance(cell, str)):
            names.append(name)
    return tuple(names)


def _first_filled(row: Row, names: Iterable[str]) -> str | None:
    return next((name for name in names if row.get(name) is not None), None)


def _total_column(names: tuple[str, ...], scoring: Scoring) -> str | None:
    """Find the column of the total reward, ignoring a reward function that has a name such as `reward`."""
    for name in TOTAL_KEYS:
        if name in names and name not in scoring.components:
            return name
    return None


def _reward_columns(names: tuple[str, ...], total: str | None, scoring: Scoring) -> tuple[str, ...]:
    """Pick the total and the reward functions known from the log. If none is known, guess by name."""
    if not set(names).isdisjoint(scoring.components):
        return tuple(name for name in names if name in (total, *scoring.components))
    return tuple(name for name in names if name not in _KEYS_WITH_OWN_FIELD and may_be_reward_column(name))
