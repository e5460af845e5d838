"""What is kept of one step's samples: their numbers by group, and the text of a few groups."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from grpotop.analysis.samples.step import advantages, group_key, prompt_label
from grpotop.analysis.samples.text import CHARACTERS_FOR_PHRASES, SIGNALS, excerpt
from grpotop.metric_names import names_the_outcome
from grpotop.sample_model import Sample
from grpotop.series import Floats, Ints
from grpotop.terms import Role

_FEWEST_GROUPS, _USUAL_GROUP_SIZE, _LARGEST_GROUP = 3, 8, 16
_CHARACTERS_A_GROUP = 64_000  # Of long transcripts, only a group's first few are kept.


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
        self._text_characters, self._labels, self._most_labels = text_characters, labels, most_labels
        self._keys: dict[str, int] = {}
        self._groups: list[int] = []
        self._rewards: list[float] = []
        self._scores: list[float] = []
        self._hashes: list[int] = []
        self._components: dict[str, list[float]] = defaultdict(list)
        self._differ_from_total: set[str] = set()
        self._kept: list[tuple[int, str, float | None]] = []
        self._kept_prompts: dict[int, str] = {}
        self._kept_sizes: Counter[int] = Counter()
        self._kept_characters: Counter[int] = Counter()
        self._texts_cut = 0
        self._signals: Counter[Role] = Counter()
        self._planned_characters = 0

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
            self._keep_text(sample, key)
            self._groups.append(key)
            self._rewards.append(reward)
            self._scores.append(score)
            self._hashes.append(hash(sample.completion))

    def digest(self, *, is_whole: bool) -> Digest:
        computed = advantages(self._groups, self._rewards) if self._kept else []
        texts = tuple(
            KeptText(
                text,
                self._kept_prompts[self._groups[row]],
                self._groups[row],
                computed[row] if given is None else given,
            )
            for row, text, given in self._kept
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
            signals={role: self._signals[role] / len(texts) for role in SIGNALS if has_text},
            texts=texts,
            texts_cut=self._texts_cut,
        )

    def _keep_text(self, sample: Sample, key: int) -> None:
        """Whole groups are kept, as they come, so that a phrase can be weighed within its group."""
        if key not in self._kept_prompts:
            has_room = (
                self._planned_characters < self._text_characters or len(self._kept_prompts) < _FEWEST_GROUPS
            )
            if not self._text_characters or not has_room:
                return
            self._kept_prompts[key] = excerpt(sample.prompt, CHARACTERS_FOR_PHRASES)
            usual_length = min(len(sample.completion), CHARACTERS_FOR_PHRASES)
            self._planned_characters += len(self._kept_prompts[key]) + _USUAL_GROUP_SIZE * usual_length
        if self._kept_sizes[key] >= _LARGEST_GROUP or self._kept_characters[key] >= _CHARACTERS_A_GROUP:
            return
        text = excerpt(sample.completion, CHARACTERS_FOR_PHRASES)
        self._kept_sizes[key] += 1
        self._kept_characters[key] += len(text)
        self._texts_cut += len(sample.completion) > CHARACTERS_FOR_PHRASES
        self._kept.append((len(self._groups), text, sample.advantage))
        ends, prompt_ends = excerpt(text), excerpt(self._kept_prompts[key])
        self._signals.update(role for role, shows in SIGNALS.items() if shows(ends, prompt_ends))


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
