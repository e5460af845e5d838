"""Reduces one step's samples to a digest: reward statistics for each group, and the text of a few groups."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
from msgspec import Struct

from grpotop.follow.slices import Work
from grpotop.model.audit import StepAudit
from grpotop.model.series import Floats, Ints, distinct
from grpotop.model.terms import Role
from grpotop.samples.audit.step import audit_step
from grpotop.samples.degenerate_text import find_signals
from grpotop.samples.kept_texts import KeptText, TextKeeper
from grpotop.samples.labels import prompt_label
from grpotop.samples.reading.batch import SampleBatch
from grpotop.samples.step_table import StepTable, StepTableBuilder

# A step's fingerprint is a hash of this many of its first samples. The value is our own choice.
_FINGERPRINTED_SAMPLES = 16


class PromptGroups(Struct, frozen=True, eq=False):
    """Reward statistics for one step, as arrays with an entry for each prompt.

    A sample's *score* is its outcome component, such as `accuracy`, or its total reward if it has none.
    The ground truth, where there is one, overrules the total.
    """

    keys: Ints
    sizes: Ints
    mean_rewards: Floats
    reward_ranges: Floats
    lowest_scores: Floats
    mean_scores: Floats
    highest_scores: Floats


class ValueCounts(Struct, frozen=True, eq=False):
    """The different values that a step's samples have, in ascending order, and how many have each."""

    values: Floats
    counts: Ints

    @classmethod
    def of(cls, values: Floats) -> "ValueCounts":
        return cls(*np.unique(values[~np.isnan(values)], return_counts=True))


class Digest(Struct, frozen=True, eq=False):
    """What is kept of one step's samples."""

    count: int
    is_whole: bool
    """False if only the start of the step's dump was read."""
    fingerprint: int
    """A hash of its first samples, which shows when a trainer has written one batch twice."""
    reward: float
    components: Mapping[str, float]
    """The mean of each column of rewards."""
    copies_of_total: frozenset[str]
    """The columns of rewards that equal the total in every sample."""
    groups: PromptGroups
    duplicates: float
    """The share of completions that repeat another in their group."""
    signals: Mapping[Role, float]
    """For each sign of degenerate text, the share of the kept texts that show it."""
    audit: StepAudit
    rewards: ValueCounts
    lengths: ValueCounts
    """The lengths of the completions, in characters. It is empty if the dump has no text."""
    texts: tuple[KeptText, ...]
    texts_cut: int
    """How many of the kept texts were too long, and had their middle removed."""


class DigestBuilder:
    """Builds a digest from a step's samples, which arrive in batches, without keeping all their text."""

    def __init__(self, text_characters: int, labels: dict[int, str], most_labels: int) -> None:
        """Start a digest that keeps about `text_characters` of text.

        `labels` maps group keys to prompt labels, and is shared by all steps. The builder adds each new
        prompt to it until it has `most_labels` entries.
        """
        self._labels = labels
        self._most_labels = most_labels
        self._keeper = TextKeeper(text_characters)
        self._table = StepTableBuilder()

    def add(self, batch: SampleBatch) -> Work[None]:
        """Record the numbers and prompt labels of some samples, and offer their text to the `TextKeeper`."""
        first_row = len(self._table.group_keys)
        self._table.add_batch(batch)
        for index, key in enumerate(self._table.group_keys[first_row:]):
            if key not in self._labels and len(self._labels) < self._most_labels:
                self._labels[key] = prompt_label(batch.sample(index))
            if self._keeper.may_keep(key):
                self._keeper.offer(batch.sample(index), key, first_row + index)
                yield
        yield

    def digest(self, *, is_whole: bool) -> Work[Digest]:
        table = self._table.table()
        texts = self._kept_texts(table)
        signals = _signal_shares(texts)
        yield
        first = slice(_FINGERPRINTED_SAMPLES)
        return Digest(
            count=len(table),
            is_whole=is_whole,
            fingerprint=hash((*table.group_keys[first].tolist(), *table.text_hashes[first].tolist())),
            reward=_mean_without_nan(table.rewards),
            components={name: _mean_without_nan(scores) for name, scores in table.scores.items()},
            copies_of_total=frozenset(filter(table.equals_total, table.scores)),
            groups=_group_statistics(table),
            duplicates=_duplicate_share(table),
            signals=signals,
            audit=audit_step(table, texts),
            rewards=ValueCounts.of(table.rewards),
            lengths=ValueCounts.of(table.lengths if table.lengths.any() else table.lengths[:0]),
            texts=texts,
            texts_cut=self._count_cut_texts(),
        )

    def _kept_texts(self, table: StepTable) -> tuple[KeptText, ...]:
        texts = []
        for key, group in self._keeper.groups.items():
            for completion in group.completions:
                advantage = float(table.advantages[completion.row])
                texts.append(KeptText(completion.text, group.prompt, key, advantage))
        return tuple(texts)

    def _count_cut_texts(self) -> int:
        groups = self._keeper.groups.values()
        return sum(completion.is_cut for group in groups for completion in group.completions)


def _duplicate_share(table: StepTable) -> float:
    """Return the share of completions that repeat another in their group, or NaN if none has text."""
    if not table.lengths.any():
        return math.nan
    return 1 - len(distinct(table.group_keys ^ table.text_hashes)) / len(table)


def _signal_shares(texts: Sequence[KeptText]) -> dict[Role, float]:
    """Compute the share of texts that show each sign of degenerate text. Empty if all are blank."""
    if not any(text.completion for text in texts):
        return {}
    found = find_signals([text.completion for text in texts], [text.prompt for text in texts])
    return {role: sum(shows_signal) / len(texts) for role, shows_signal in found.items()}


def _mean_without_nan(values: Floats) -> float:
    known = values[~np.isnan(values)]
    return float(known.mean()) if len(known) else math.nan


def _group_statistics(table: StepTable) -> PromptGroups:
    """Compute each group's statistics, ignoring the samples that have no reward."""
    groups = table.groups
    has_reward = ~np.isnan(table.rewards)
    scores = np.where(has_reward & ~np.isnan(table.outcomes), table.outcomes, _rewards_by_truth(table))
    sizes = groups.counts(has_reward)
    kept = sizes > 0
    return PromptGroups(
        keys=groups.keys[kept],
        sizes=sizes[kept],
        mean_rewards=groups.means(table.rewards)[kept],
        reward_ranges=groups.ranges(table.rewards)[kept],
        lowest_scores=groups.lowest(scores)[kept],
        mean_scores=groups.means(scores)[kept],
        highest_scores=groups.highest(scores)[kept],
    )


def _rewards_by_truth(table: StepTable) -> Floats:
    """Return the rewards, corrected where the ground truth shows that an answer is right or wrong.

    A total may pay a wrong answer well for its format, or pay a right one little.
    """
    rewards = np.where(table.ends_in_truth == 1, np.maximum(table.rewards, 1), table.rewards)
    return np.where(table.ends_in_truth == 0, np.minimum(rewards, 0), rewards)
