"""Identifies the group of samples that answer one prompt, and computes advantages within each group."""

import math
import zlib
from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import replace
from statistics import fmean

from grpotop.model.sample import Sample

# Larger rewards are ignored, because squaring a much larger one would overflow.
_LARGEST_REWARD = 1e100
# This is added to each standard deviation, so that equal rewards give an advantage of 0 and no error.
_EPSILON = 1e-6


def group_key(group: str) -> int:
    """Hash a group's prompt to 63 bits. Unlike `hash`, this gives the same number in every process."""
    data = group.encode(errors="replace")
    return (zlib.crc32(data) << 31) ^ zlib.adler32(data)


def reward_or_nan(sample: Sample) -> float:
    return math.nan if sample.reward is None else sample.reward


def advantages(groups: Sequence[Hashable], rewards: Sequence[float]) -> list[float]:
    """Compute each reward's distance from its group's mean, in standard deviations, as GRPO does."""
    usable_rewards: dict[Hashable, list[float]] = defaultdict(list)
    for group, reward in zip(groups, rewards, strict=True):
        if abs(reward) < _LARGEST_REWARD:  # This also rules out NaN.
            usable_rewards[group].append(reward)
    means = {group: fmean(values) for group, values in usable_rewards.items()}
    spreads = {group: _standard_deviation(values, means[group]) for group, values in usable_rewards.items()}

    results = []
    for group, reward in zip(groups, rewards, strict=True):
        if group in means:
            results.append((reward - means[group]) / (spreads[group] + _EPSILON))
        else:
            results.append(math.nan)
    return results


def with_advantages(samples: Sequence[Sample]) -> list[Sample]:
    """Return one step's samples with advantages computed from the rewards in each group."""
    groups = [sample.group for sample in samples]
    rewards = [reward_or_nan(sample) for sample in samples]
    results = []
    for sample, advantage in zip(samples, advantages(groups, rewards), strict=True):
        results.append(replace(sample, advantage=None if math.isnan(advantage) else advantage))
    return results


def _standard_deviation(values: Sequence[float], mean: float) -> float:
    if len(values) < 2:
        return 0.0
    squares = sum((value - mean) ** 2 for value in values)
    return math.sqrt(squares / (len(values) - 1))
