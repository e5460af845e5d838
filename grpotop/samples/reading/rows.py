"""Converts a dump's row to a sample, by deciding which columns hold its text and its rewards."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache

from grpotop.interpret.sample_fields import (
    ADVANTAGE_KEYS,
    COMPLETION_KEYS,
    GROUP_KEYS,
    PROMPT_KEYS,
    TOTAL_KEYS,
    TRUTH_KEYS,
    may_be_reward_column,
)
from grpotop.interpret.vocabulary import kind_keys, marks_evaluation
from grpotop.model.sample import Sample
from grpotop.parsing import Row, as_number
from grpotop.samples.reading.masking import masked_text
from grpotop.samples.reading.shapes import first_of, flattened
from grpotop.samples.reading.transcripts import plain_text, text_of, turns_of

_KEYS_WITH_OWN_FIELD = frozenset({*PROMPT_KEYS, *COMPLETION_KEYS, *ADVANTAGE_KEYS, *TRUTH_KEYS, *GROUP_KEYS})


@dataclass(frozen=True)
class Scoring:
    """What a run's log says of its reward functions."""

    components: tuple[str, ...] = ()
    """The names of the reward functions."""
    weights: tuple[tuple[str, float], ...] = ()
    """The weight of each reward function by name, where weights fit the logged rewards."""
    listed_weights: tuple[float, ...] = ()
    """The weights in the run's settings. They are in the same order as a dump's reward columns."""


@dataclass(frozen=True)
class _NumberColumns:
    """The meaning of each numeric column in a dump's rows."""

    rewards: tuple[str, ...]
    """Each reward function's column, and that of the total if there is one."""
    total: str | None
    weights: Mapping[str, float]
    extras: tuple[str, ...]


def completion_of(row: Row) -> str:
    return plain_text(first_of(row, COMPLETION_KEYS))


def training_rows(rows: Iterable[Row]) -> list[Row]:
    """Make a flat row for each sample, and leave out those that are marked as an evaluation's."""
    kept = []
    for row in rows:
        kept += [flat for flat in flattened(row) if not _is_evaluation(flat)]
    return kept


def as_sample(row: Row, scoring: Scoring) -> Sample:
    """Make a sample from a flat row."""
    prompt_turns = turns_of(first_of(row, PROMPT_KEYS))
    completion_turns = turns_of(first_of(row, COMPLETION_KEYS))
    prompt = text_of(prompt_turns)
    number_names = [name for name, cell in row.items() if not isinstance(cell, str | list | dict)]
    columns = _number_columns(tuple(number_names), scoring)
    rewards = {name: _score(row[name]) for name in columns.rewards}
    return Sample(
        prompt_turns=prompt_turns,
        completion_turns=completion_turns,
        prompt=prompt,
        completion=text_of(completion_turns),
        group=prompt or f"group {first_of(row, GROUP_KEYS)}",
        reward=_total_reward(rewards, columns),
        rewards=rewards,
        advantage=_advantage(first_of(row, ADVANTAGE_KEYS)),
        ground_truth=_ground_truth(row),
        extras=_extras(row, columns),
        reward_is_sum=columns.total is None and not columns.weights and len(rewards) > 1,
    )


def _is_evaluation(row: Row) -> bool:
    return any(marks_evaluation(key, row[key]) for key in _kind_keys(tuple(row)))


@lru_cache(maxsize=64)
def _kind_keys(keys: tuple[str, ...]) -> list[str]:
    """Cache the result of `kind_keys`, since all the rows of a dump have the same keys."""
    return kind_keys(keys)


@lru_cache(maxsize=64)
def _number_columns(names: tuple[str, ...], scoring: Scoring) -> _NumberColumns:
    """Classify a row's numeric columns as rewards or extras, and choose the weights of the rewards."""
    total = _total_column(names, scoring)
    rewards = _reward_columns(names, total, scoring)
    weights = dict(scoring.weights)
    if len(scoring.listed_weights) == len(rewards):
        weights = dict(zip(rewards, scoring.listed_weights, strict=True))
    taken = _KEYS_WITH_OWN_FIELD.union(rewards)
    extras = tuple(name for name in names if name not in taken and not name.endswith("step"))
    return _NumberColumns(rewards, total, weights, extras)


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


def _score(cell: object) -> float:
    """Read a reward function's score, or NaN if the function gave none."""
    score = as_number(cell)
    return math.nan if score is None else score


def _total_reward(rewards: Mapping[str, float], columns: _NumberColumns) -> float | None:
    """Take the dump's own total, or else add up the weighted scores."""
    if columns.total is not None:
        return rewards[columns.total]
    if not rewards:
        return None
    return sum(
        score * columns.weights.get(name, 1) for name, score in rewards.items() if not math.isnan(score)
    )


def _advantage(cell: object) -> float | None:
    """Read an advantage. Some trainers repeat it for each token, in nested lists that are padded with 0."""
    while isinstance(cell, list) and cell and isinstance(cell[0], list):
        cell = cell[0]
    if isinstance(cell, list):
        first_unpadded = next(filter(None, cell), 0)
        return as_number(first_unpadded)
    return as_number(cell)


def _ground_truth(row: Row) -> str | None:
    cell = first_of(row, TRUTH_KEYS)
    if cell is None:
        return None
    return masked_text(str(cell))


def _extras(row: Row, columns: _NumberColumns) -> dict[str, float]:
    extras = {}
    for name in columns.extras:
        value = as_number(row[name])
        if value is not None:
            extras[name] = value
    return extras
