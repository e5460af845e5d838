"""Reads some rows that have the same columns, a column at a time.

Most samples are only counted, and a column of numbers is far quicker to read than an object for each row.
"""

import math
from collections.abc import Sequence
from functools import cached_property
from types import NoneType

import numpy as np

from grpotop.collecting import map_skipping_repeats
from grpotop.model.sample import Extra, Sample, Turn
from grpotop.model.series import Floats
from grpotop.parsing import Row, as_number
from grpotop.samples.reading.extras import extras_of
from grpotop.samples.reading.masking import masked_short_text
from grpotop.samples.reading.rows import Scoring, columns_of
from grpotop.samples.reading.transcripts import text_of, turns_of, unmasked_text


class SampleBatch:
    """Each list and each array has an entry for each sample. A number that is missing is NaN."""

    def __init__(self, rows: Sequence[Row], scoring: Scoring) -> None:
        self._rows = rows
        self._columns = columns_of(rows[0], scoring)

    def __len__(self) -> int:
        return len(self._rows)

    def sample(self, index: int) -> Sample:
        """Make one whole sample, with any keys in its text masked."""
        columns = self._columns
        completion_turns = turns_of(self._completion_cells[index])
        advantage = float(self.advantages[index])
        has_reward = bool(columns.rewards)
        return Sample(
            prompt_turns=self._prompt_turns[index],
            completion_turns=completion_turns,
            prompt=self.prompts[index],
            completion=text_of(completion_turns),
            group=self.groups[index],
            reward=float(self.rewards[index]) if has_reward else None,
            rewards={name: float(scores[index]) for name, scores in self.scores.items()},
            advantage=None if math.isnan(advantage) else advantage,
            ground_truth=self.truths[index],
            extras=self.extras[index],
            reward_is_sum=columns.total is None and not columns.weights and len(columns.rewards) > 1,
        )

    def samples(self) -> list[Sample]:
        return [self.sample(index) for index in range(len(self))]

    @cached_property
    def prompts(self) -> list[str]:
        return map_skipping_repeats(text_of, self._prompt_turns)

    @cached_property
    def groups(self) -> list[str]:
        """What the samples of one group share: their prompt, or its id where the dump has no text."""
        ids = self._cells(self._columns.group)
        return [prompt or f"group {group_id}" for prompt, group_id in zip(self.prompts, ids, strict=True)]

    @cached_property
    def unmasked_completions(self) -> list[str]:
        """The completions, to be measured and compared. They may hold keys, so they must not be kept."""
        return list(map(unmasked_text, self._completion_cells))

    @cached_property
    def truths(self) -> list[str | None]:
        cells = self._cells(self._columns.truth)
        return [None if cell is None else masked_short_text(str(cell)) for cell in cells]

    @cached_property
    def extras(self) -> list[dict[str, Extra]]:
        if not self._columns.extras:
            return [{}] * len(self)
        return [extras_of(row, self._columns.extras) for row in self._rows]

    @cached_property
    def scores(self) -> dict[str, Floats]:
        """Each reward function's scores, and the total if the dump has a column for it."""
        return {name: _numbers(self._cells(name)) for name in self._columns.rewards}

    @cached_property
    def rewards(self) -> Floats:
        """The dump's own totals, or else the sums of the weighted scores."""
        columns = self._columns
        if columns.total is not None:
            return self.scores[columns.total]
        totals = np.zeros(len(self)) if columns.rewards else np.full(len(self), np.nan)
        with np.errstate(all="ignore"):  # Huge scores may overflow.
            for name, scores in self.scores.items():
                totals += np.where(np.isnan(scores), 0, scores * columns.weights.get(name, 1))
        return totals

    @cached_property
    def advantages(self) -> Floats:
        cells = self._cells(self._columns.advantage)
        if isinstance(cells[0], list):
            cells = list(map(_first_advantage, cells))
        return _numbers(cells)

    @cached_property
    def _prompt_turns(self) -> list[tuple[Turn, ...]]:
        return map_skipping_repeats(turns_of, self._cells(self._columns.prompt))

    @cached_property
    def _completion_cells(self) -> list[object]:
        return self._cells(self._columns.completion)

    def _cells(self, column: str | None) -> list[object]:
        if column is None:
            return [None] * len(self)
        return [row[column] for row in self._rows]


def _numbers(cells: Sequence[object]) -> Floats:
    if set(map(type, cells)) <= {float, NoneType}:
        return np.array(cells, float)
    return np.array([as_number(cell) for cell in cells], float)


def _first_advantage(cell: object) -> object:
    """Read an advantage that is repeated for each token, in nested lists that are padded with 0."""
    while isinstance(cell, list) and cell and isinstance(cell[0], list):
        cell = cell[0]
    return next(filter(None, cell), 0) if isinstance(cell, list) else cell
