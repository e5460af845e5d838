"""Reduces one step's samples to a digest: reward statistics for each group, and the text of a few groups."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from grpotop.interpret.vocabulary import names_the_outcome
from grpotop.model.audit import StepAudit
from grpotop.model.sample import Sample
from grpotop.model.series import Floats, Ints
from grpotop.model.terms import Role
from grpotop.samples.audit import Auditor
from grpotop.samples.groups import advantages, group_key, reward_or_nan
from grpotop.samples.kept_texts import KeptText, TextKeeper
from grpotop.samples.labels import prompt_label
from grpotop.samples.text import SIGNALS, excerpt

# The values of the thresholds below are our own choice.

# Hashing a long prompt is slow. The samples of a group are mostly adjacent, so a small cache is enough.
_MAX_CACHED_GROUP_KEYS = 64
# A step's fingerprint is a hash of this many of its first samples.
_FINGERPRINTED_SAMPLES = 16


@dataclass(frozen=True, eq=False)
class PromptGroups:
    """Reward statistics for one step, as arrays with an entry for each prompt.

    A sample's *score* is its outcome component, such as `accuracy`, or its total reward if it has none.
    """

    keys: Ints
    sizes: Ints
    mean_rewards: Floats
    reward_ranges: Floats
    lowest_scores: Floats
    mean_scores: Floats
    highest_scores: Floats


@dataclass(frozen=True, eq=False)
class Digest:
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
        self._auditor = Auditor()
        self._group_key_cache: dict[str, int] = {}
        # These four have an entry for each sample.
        self._group_keys: list[int] = []
        self._rewards: list[float] = []
        self._scores: list[float] = []
        self._completion_hashes: list[int] = []
        self._components: dict[str, list[float]] = defaultdict(list)
        self._differ_from_total: set[str] = set()

    def add(self, samples: Iterable[Sample]) -> None:
        """Record the rewards and prompt labels of some samples, and offer their text to the `TextKeeper`."""
        for sample in samples:
            key = self._cached_group_key(sample.group)
            if key not in self._labels and len(self._labels) < self._most_labels:
                self._labels[key] = prompt_label(sample)
            self._keeper.offer(sample, key, row=len(self._group_keys))

            reward = reward_or_nan(sample)
            self._group_keys.append(key)
            self._rewards.append(reward)
            self._scores.append(_score(sample))
            self._completion_hashes.append(hash(sample.completion))
            self._auditor.add(sample, key, self._completion_hashes[-1])
            for name, value in sample.rewards.items():
                self._components[name].append(value)
                if value != reward:
                    self._differ_from_total.add(name)

    def digest(self, *, is_whole: bool) -> Digest:
        texts = self._kept_texts()
        groups = _group_statistics(
            np.array(self._group_keys, np.int64), np.array(self._rewards), np.array(self._scores)
        )
        return Digest(
            count=len(self._group_keys),
            is_whole=is_whole,
            fingerprint=self._fingerprint(),
            reward=_mean_without_nan(self._rewards),
            components={name: _mean_without_nan(values) for name, values in self._components.items()},
            copies_of_total=frozenset(self._components.keys() - self._differ_from_total),
            groups=groups,
            duplicates=self._duplicate_share(),
            signals=_signal_shares(texts),
            audit=self._auditor.audit(texts),
            texts=texts,
            texts_cut=self._count_cut_texts(),
        )

    def _cached_group_key(self, group: str) -> int:
        if group not in self._group_key_cache:
            if len(self._group_key_cache) > _MAX_CACHED_GROUP_KEYS:
                self._group_key_cache.clear()
            self._group_key_cache[group] = group_key(group)
        return self._group_key_cache[group]

    def _kept_texts(self) -> tuple[KeptText, ...]:
        """List the kept completions, each with the dump's own advantage or else a computed one."""
        if not self._keeper.groups:
            return ()
        computed_advantages = advantages(self._group_keys, self._rewards)
        texts = []
        for key, group in self._keeper.groups.items():
            for completion in group.completions:
                advantage = completion.advantage
                if advantage is None:
                    advantage = computed_advantages[completion.row]
                texts.append(KeptText(completion.text, group.prompt, key, advantage))
        return tuple(texts)

    def _count_cut_texts(self) -> int:
        groups = self._keeper.groups.values()
        return sum(completion.is_cut for group in groups for completion in group.completions)

    def _fingerprint(self) -> int:
        first = slice(_FINGERPRINTED_SAMPLES)
        return hash((*self._group_keys[first], *self._completion_hashes[first]))

    def _duplicate_share(self) -> float:
        """Return the share of completions that repeat another in their group, or NaN if none has text."""
        if set(self._completion_hashes) <= {hash("")}:
            return math.nan
        distinct = set(zip(self._group_keys, self._completion_hashes, strict=True))
        return 1 - len(distinct) / len(self._group_keys)


def _score(sample: Sample) -> float:
    """Return the first outcome component, such as `accuracy`, or the total reward if there is none."""
    for name, value in sample.rewards.items():
        if names_the_outcome(name) and not math.isnan(value):
            return value
    return reward_or_nan(sample)


def _signal_shares(texts: Sequence[KeptText]) -> dict[Role, float]:
    """Compute the share of texts that show each sign of degenerate text. Empty if all are blank."""
    if not any(text.completion for text in texts):
        return {}
    excerpts = [(excerpt(text.completion), excerpt(text.prompt)) for text in texts]
    shares = {}
    for role, shows_signal in SIGNALS.items():
        shares[role] = sum(shows_signal(completion, prompt) for completion, prompt in excerpts) / len(texts)
    return shares


def _mean_without_nan(values: Sequence[float]) -> float:
    known = [value for value in values if not math.isnan(value)]
    if not known:
        return math.nan
    return sum(known) / len(known)


def _group_statistics(keys: Ints, rewards: Floats, scores: Floats) -> PromptGroups:
    """Compute each group's statistics, ignoring samples whose reward or score is not finite."""
    finite_rows = np.flatnonzero(np.isfinite(rewards) & np.isfinite(scores))
    # Sorting by key makes each group one slice of the arrays, which `reduceat` can reduce in one call.
    rows_by_group = finite_rows[keys[finite_rows].argsort(kind="stable")]
    rewards = rewards[rows_by_group]
    scores = scores[rows_by_group]
    distinct_keys, starts, sizes = np.unique(keys[rows_by_group], return_index=True, return_counts=True)
    with np.errstate(all="ignore"):  # Huge rewards may overflow.
        return PromptGroups(
            keys=distinct_keys,
            sizes=sizes,
            mean_rewards=np.add.reduceat(rewards, starts) / sizes,
            reward_ranges=np.maximum.reduceat(rewards, starts) - np.minimum.reduceat(rewards, starts),
            lowest_scores=np.minimum.reduceat(scores, starts),
            mean_scores=np.add.reduceat(scores, starts) / sizes,
            highest_scores=np.maximum.reduceat(scores, starts),
        )
