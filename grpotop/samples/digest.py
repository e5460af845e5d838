"""What is kept of one step's samples: their numbers by group, and the text of a few groups."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from grpotop.interpret.vocabulary import names_the_outcome
from grpotop.model.sample import Sample
from grpotop.model.series import Floats, Ints
from grpotop.model.terms import Role
from grpotop.samples.kept_texts import TextKeeper
from grpotop.samples.step import advantages, group_key, prompt_label
from grpotop.samples.text import SIGNALS, excerpt


@dataclass(frozen=True)
class KeptText:
    completion: str
    prompt: str
    group: int
    advantage: float


@dataclass(frozen=True, eq=False)
class PromptGroups:
    """An entry for each prompt. A score is the component named for the outcome, or else the reward."""

    keys: Ints
    sizes: Ints
    mean_rewards: Floats
    reward_ranges: Floats
    lowest_scores: Floats
    mean_scores: Floats
    highest_scores: Floats


@dataclass(frozen=True, eq=False)
class Digest:
    count: int
    is_whole: bool
    fingerprint: int
    reward: float
    components: Mapping[str, float]
    copies_of_total: frozenset[str]
    groups: PromptGroups
    duplicates: float
    signals: Mapping[Role, float]
    texts: tuple[KeptText, ...]
    texts_cut: int
    """How many of those lack their middle."""


class DigestBuilder:
    """Takes a step's samples in batches, and holds on to little of them."""

    def __init__(self, text_characters: int, labels: dict[int, str], most_labels: int) -> None:
        """`labels` is shared between steps, and gets one for each new prompt."""
        self._labels, self._most_labels = labels, most_labels
        self._keys: dict[str, int] = {}
        self._groups: list[int] = []
        self._rewards: list[float] = []
        self._scores: list[float] = []
        self._hashes: list[int] = []
        self._components: dict[str, list[float]] = defaultdict(list)
        self._differ_from_total: set[str] = set()
        self._keeper = TextKeeper(text_characters)

    def add(self, samples: Iterable[Sample]) -> None:
        for sample in samples:
            if (key := self._keys.get(sample.group)) is None:
                if len(self._keys) > 64:
                    self._keys.clear()
                key = self._keys[sample.group] = group_key(sample.group)
            if key not in self._labels and len(self._labels) < self._most_labels:
                self._labels[key] = prompt_label(sample)
            reward = score = math.nan if sample.reward is None else sample.reward
            for name, value in reversed(list(sample.rewards.items())):
                self._components[name].append(value)
                score = value if names_the_outcome(name) and not math.isnan(value) else score
                if value != reward:
                    self._differ_from_total.add(name)
            self._keeper.offer(sample, key, row=len(self._groups))
            self._groups.append(key)
            self._rewards.append(reward)
            self._scores.append(score)
            self._hashes.append(hash(sample.completion))

    def digest(self, *, is_whole: bool) -> Digest:
        kept = self._keeper.groups
        computed = advantages(self._groups, self._rewards) if kept else []
        texts = tuple(
            KeptText(
                one.text, group.prompt, key, computed[one.row] if one.advantage is None else one.advantage
            )
            for key, group in kept.items()
            for one in group.completions
        )
        distinct = len(set(zip(self._groups, self._hashes, strict=True)))
        has_text = any(text.completion for text in texts)
        return Digest(
            count=len(self._groups),
            is_whole=is_whole,
            fingerprint=hash((*self._groups[:16], *self._hashes[:16])),
            reward=_mean(self._rewards),
            components={name: _mean(values) for name, values in reversed(self._components.items())},
            copies_of_total=frozenset(self._components.keys() - self._differ_from_total),
            groups=_by_group(
                np.array(self._groups, np.int64), np.array(self._rewards), np.array(self._scores)
            ),
            duplicates=1 - distinct / len(self._groups) if set(self._hashes) - {hash("")} else math.nan,
            signals=_signal_shares(texts) if has_text else {},
            texts=texts,
            texts_cut=sum(one.is_cut for group in kept.values() for one in group.completions),
        )


def _signal_shares(texts: Sequence[KeptText]) -> dict[Role, float]:
    ends = [(excerpt(text.completion), excerpt(text.prompt)) for text in texts]
    return {role: sum(shows(*pair) for pair in ends) / len(ends) for role, shows in SIGNALS.items()}


def _mean(values: list[float]) -> float:
    known = [value for value in values if not math.isnan(value)]
    return sum(known) / len(known) if known else math.nan


def _by_group(keys: Ints, rewards: Floats, scores: Floats) -> PromptGroups:
    order = np.flatnonzero(np.isfinite(rewards) & np.isfinite(scores))
    order = order[keys[order].argsort(kind="stable")]
    rewards, scores = rewards[order], scores[order]
    unique, starts, sizes = np.unique(keys[order], return_index=True, return_counts=True)
    with np.errstate(all="ignore"):
        return PromptGroups(
            keys=unique,
            sizes=sizes,
            mean_rewards=np.add.reduceat(rewards, starts) / sizes,
            reward_ranges=np.maximum.reduceat(rewards, starts) - np.minimum.reduceat(rewards, starts),
            lowest_scores=np.minimum.reduceat(scores, starts),
            mean_scores=np.add.reduceat(scores, starts) / sizes,
            highest_scores=np.maximum.reduceat(scores, starts),
        )
