"""A dump's row as a sample: which columns are its text, which are rewards, and which are neither."""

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
)
from grpotop.interpret.vocabulary import kind_keys, marks_evaluation, names_a_reward, words
from grpotop.model.sample import Sample
from grpotop.parsing import Row, as_number
from grpotop.samples.reading.masking import masked_text
from grpotop.samples.reading.shapes import first_of, flattened
from grpotop.samples.reading.transcripts import text_of, turns_of

_KNOWN_KEYS = frozenset({*PROMPT_KEYS, *COMPLETION_KEYS, *ADVANTAGE_KEYS, *TRUTH_KEYS, *GROUP_KEYS})
_NOT_REWARD_WORDS = """
    step iteration iter epoch id idx index uid rank seed version time timestamp len length lengths tokens
    turns entropy kl logprob logprobs logp temperature truncated finished advantage advantages gold answer
    mask count num n
"""


@dataclass(frozen=True)
class Scoring:
    """What a run's log says of its reward functions."""

    components: tuple[str, ...] = ()
    weights: tuple[tuple[str, float], ...] = ()
    listed_weights: tuple[float, ...] = ()
    """From the settings, in the order of the functions, which a dump's columns keep."""


def completion_of(row: Row) -> str:
    cell = first_of(row, COMPLETION_KEYS)
    if isinstance(cell, str) and not cell.startswith(("[{", "{")):
        return masked_text(cell)
    return text_of(turns_of(cell))


def training_rows(rows: Iterable[Row]) -> list[Row]:
    """In one flat form, and without those that are marked as an evaluation's."""
    flat = (one for row in rows for one in flattened(row))
    return [row for row in flat if not any(marks_evaluation(key, row[key]) for key in _kinds(tuple(row)))]


def as_sample(row: Row, scoring: Scoring) -> Sample:
    prompt, completion = turns_of(first_of(row, PROMPT_KEYS)), turns_of(first_of(row, COMPLETION_KEYS))
    numbers = {name: as_number(cell) for name, cell in row.items() if not isinstance(cell, str | list | dict)}
    reward_names, total_name = _reward_columns(tuple(numbers), scoring)
    rewards = {name: math.nan if (value := numbers[name]) is None else value for name in reward_names}
    weights = _weights(reward_names, scoring)
    weighted = (value * weights.get(name, 1) for name, value in rewards.items() if not math.isnan(value))
    truth, prompt_text = first_of(row, TRUTH_KEYS), text_of(prompt)
    others = (pair for pair in numbers.items() if pair[0] not in rewards and pair[0] not in _KNOWN_KEYS)
    return Sample(
        prompt_turns=tuple(prompt),
        completion_turns=tuple(completion),
        prompt=prompt_text,
        completion=text_of(completion),
        group=prompt_text or f"group {first_of(row, GROUP_KEYS)}",
        reward=rewards[total_name] if total_name else sum(weighted) if rewards else None,
        rewards=rewards,
        advantage=_advantage(first_of(row, ADVANTAGE_KEYS)),
        ground_truth=None if truth is None else masked_text(str(truth)),
        extras={name: value for name, value in others if value is not None and not name.endswith("step")},
        reward_is_sum=not total_name and not weights and len(rewards) > 1,
    )


@lru_cache(maxsize=64)
def _kinds(keys: tuple[str, ...]) -> list[str]:
    return kind_keys(keys)


@lru_cache(maxsize=64)
def _reward_columns(names: tuple[str, ...], scoring: Scoring) -> tuple[tuple[str, ...], str | None]:
    """Those that the log has as components, or else those that are not named for something else."""
    total = next((name for name in TOTAL_KEYS if name in names and name not in scoring.components), None)
    if any(name in scoring.components for name in names):
        return tuple(name for name in names if name in scoring.components or name == total), total
    unknown = (name for name in names if name not in _KNOWN_KEYS)
    not_rewards = set(_NOT_REWARD_WORDS.split())
    rewards = (name for name in unknown if names_a_reward(name) or not_rewards.isdisjoint(words(name)))
    return tuple(rewards), total


@lru_cache(maxsize=64)
def _weights(names: tuple[str, ...], scoring: Scoring) -> Mapping[str, float]:
    if len(scoring.listed_weights) == len(names):
        return dict(zip(names, scoring.listed_weights, strict=True))
    return dict(scoring.weights)


def _advantage(cell: object) -> float | None:
    """Some trainers repeat it for each token, and pad with 0."""
    while isinstance(cell, list) and cell and isinstance(cell[0], list):
        cell = cell[0]
    if isinstance(cell, list):
        cell = next((value for value in cell if value), 0)
    return as_number(cell)
