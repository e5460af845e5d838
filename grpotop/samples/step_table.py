"""One step's samples as columns of numbers, without their text. Digests and the audit are made from these."""

import math
from collections import defaultdict
from collections.abc import Mapping
from functools import cached_property

import numpy as np
from msgspec import Struct

from grpotop.collecting import map_skipping_repeats
from grpotop.interpret.sample_fields import TOTAL_KEYS
from grpotop.interpret.vocabulary import names_the_outcome
from grpotop.model.sample import Extra
from grpotop.model.series import Floats, Ints
from grpotop.samples.audit.final_answer import ends_in_truth
from grpotop.samples.groups import Grouping, advantages, group_key, usable
from grpotop.samples.reading.batch import SampleBatch
from grpotop.samples.reading.extras import extra_text

# The values of the limits below are our own choice.

MOST_SLICE_VALUES = 20
"""An extra column divides the data into slices if it has at most this many values, and all are short."""
_LONGEST_SLICE_VALUE = 80


class StepTable(Struct, frozen=True, eq=False, dict=True):
    """Each array has an entry for each sample. A number that is not known is NaN."""

    group_keys: Ints
    text_hashes: Ints
    truth_hashes: Ints
    lengths: Floats
    """The length of each completion, in characters."""
    rewards: Floats
    scores: Mapping[str, Floats]
    """Each column of rewards, including the total if the dump has a column for it."""
    dumped_advantages: Floats
    ends_in_truth: Floats
    """1 where the final answer is the ground truth, and 0 where it is something else."""
    slice_rows: Mapping[str, Mapping[str, list[int]]]
    """For each extra column with few values, the rows that have each value."""
    crowded_columns: frozenset[str]

    def __len__(self) -> int:
        return len(self.group_keys)

    @cached_property
    def groups(self) -> Grouping:
        return Grouping(self.group_keys)

    @cached_property
    def advantages(self) -> Floats:
        """The dump's own advantages, or computed ones where it has none."""
        computed = advantages(self.groups, self.rewards)
        return np.where(np.isnan(self.dumped_advantages), computed, self.dumped_advantages)

    @cached_property
    def components(self) -> dict[str, Floats]:
        """The scores of the reward functions, which are all the columns of rewards but the total."""
        return {
            name: scores
            for name, scores in self.scores.items()
            if not (name in TOTAL_KEYS and self.equals_total(name))
        }

    @cached_property
    def outcomes(self) -> Floats:
        """The first score that each sample has from a component such as `accuracy`."""
        outcomes = np.full(len(self), np.nan)
        for name in filter(names_the_outcome, self.scores):
            outcomes = np.where(np.isnan(outcomes), self.scores[name], outcomes)
        return outcomes

    def equals_total(self, name: str) -> bool:
        return np.array_equal(self.scores[name], self.rewards, equal_nan=True)


class StepTableBuilder:
    """Builds a table from a step's samples, which arrive in batches."""

    def __init__(self) -> None:
        self.group_keys: list[int] = []
        self._text_hashes: list[int] = []
        self._truth_hashes: list[int] = []
        self._lengths: list[int] = []
        self._rewards: list[float] = []
        self._advantages: list[float] = []
        self._ends_in_truth: list[bool | None] = []
        self._scores: dict[str, list[float]] = defaultdict(list)
        self._slice_rows: dict[str, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
        self._crowded_columns: set[str] = set()

    def add_batch(self, batch: SampleBatch) -> None:
        first_row = len(self.group_keys)
        completions = batch.unmasked_completions
        self.group_keys += map_skipping_repeats(group_key, batch.groups)
        self._text_hashes += map(hash, completions)
        self._truth_hashes += map(hash, batch.truths)
        self._lengths += map(len, completions)
        self._rewards += batch.rewards.tolist()
        self._advantages += batch.advantages.tolist()
        for completion, truth, prompt in zip(completions, batch.truths, batch.prompts, strict=True):
            self._ends_in_truth.append(None if truth is None else ends_in_truth(completion, truth, prompt))
        for name, scores in batch.scores.items():
            self._scores[name] += _gap(self._scores[name], first_row) + scores.tolist()
        for row, extras in enumerate(batch.extras, first_row):
            for column, value in extras.items():
                if column not in self._crowded_columns:
                    self._add_to_slice(column, value, row)

    def table(self) -> StepTable:
        row_count = len(self.group_keys)
        return StepTable(
            group_keys=np.array(self.group_keys, np.int64),
            text_hashes=np.array(self._text_hashes, np.int64),
            truth_hashes=np.array(self._truth_hashes, np.int64),
            lengths=np.array(self._lengths, float),
            rewards=usable(np.array(self._rewards)),
            scores={
                name: usable(np.array(scores + _gap(scores, row_count)))
                for name, scores in self._scores.items()
            },
            dumped_advantages=usable(np.array(self._advantages)),
            ends_in_truth=np.array(self._ends_in_truth, float),
            slice_rows=self._slice_rows,
            crowded_columns=frozenset(self._crowded_columns),
        )

    def _add_to_slice(self, column: str, value: Extra, row: int) -> None:
        text = extra_text(value)
        rows_by_value = self._slice_rows[column]
        rows_by_value[text].append(row)
        if len(rows_by_value) > MOST_SLICE_VALUES or len(text) > _LONGEST_SLICE_VALUE:
            self._crowded_columns.add(column)
            del self._slice_rows[column]


def _gap(scores: list[float], row_count: int) -> list[float]:
    """Return the missing scores of the rows, up to `row_count`, that came without a column."""
    return [math.nan] * (row_count - len(scores))
