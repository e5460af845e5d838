"""Identifies the group of samples that answer one prompt, and computes advantages within each group."""

import math
import zlib
from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from grpotop.model.sample import Sample
from grpotop.model.series import Floats, Ints, Mask

# Larger rewards are ignored, because the sums of their powers would overflow.
_LARGEST_REWARD = 1e50
# This is added to each standard deviation, so that equal rewards give an advantage of 0 and no error.
_EPSILON = 1e-6


def group_key(group: str) -> int:
    """Hash a group's prompt to 63 bits. Unlike `hash`, this gives the same number in every process."""
    data = group.encode(errors="replace")
    return (zlib.crc32(data) << 31) ^ zlib.adler32(data)


def reward_or_nan(sample: Sample) -> float:
    return math.nan if sample.reward is None else sample.reward


class Grouping:
    """Some samples sorted into groups, for statistics within each group.

    Each method takes an array with an entry for each sample, ignores the entries that are NaN, and returns an
    array with an entry for each group. Indexing that with `indices` gives each sample its group's entry.
    """

    def __init__(self, keys: Ints) -> None:
        self.keys, self.indices, self.sizes = np.unique(keys, return_inverse=True, return_counts=True)

    def counts(self, holds: Mask) -> Ints:
        return np.bincount(self.indices[holds], minlength=len(self.keys))

    def sums(self, values: Floats) -> Floats:
        known = np.where(np.isnan(values), 0, values)
        return np.bincount(self.indices, known, minlength=len(self.keys)).astype(float)

    def means(self, values: Floats) -> Floats:
        """Return each group's mean, which is NaN if it has no values."""
        counts = self.counts(~np.isnan(values))
        return self.sums(values) / np.where(counts > 0, counts, np.nan)

    def highest(self, values: Floats) -> Floats:
        """Return each group's highest value, which is NaN if it has none."""
        highest = np.full(len(self.keys), np.nan)
        np.fmax.at(highest, self.indices, values)
        return highest

    def lowest(self, values: Floats) -> Floats:
        return -self.highest(-values)

    def ranges(self, values: Floats) -> Floats:
        return self.highest(values) - self.lowest(values)

    def deviations(self, values: Floats) -> Floats:
        """Return, for each sample, its value less its group's mean. It is exactly 0 in a flat group."""
        is_flat = (self.ranges(values) == 0)[self.indices] & ~np.isnan(values)
        return np.where(is_flat, 0, values - self.means(values)[self.indices])


def usable(scores: Floats) -> Floats:
    """Replace the scores that are infinite, or too large to square, with NaN."""
    return np.where(np.abs(scores) < _LARGEST_REWARD, scores, np.nan)


def advantages(groups: Grouping, rewards: Floats) -> Floats:
    """Compute each reward's distance from its group's mean, in standard deviations, as GRPO does."""
    deviations = groups.deviations(usable(rewards))
    degrees_of_freedom = np.maximum(1, groups.counts(~np.isnan(deviations)) - 1)
    spreads = np.sqrt(groups.sums(deviations**2) / degrees_of_freedom)
    scaled: Floats = deviations / (spreads[groups.indices] + _EPSILON)
    return scaled


def with_advantages(samples: Sequence[Sample]) -> list[Sample]:
    """Return one step's samples with advantages computed from the rewards in each group."""
    groups = Grouping(np.array([hash(sample.group) for sample in samples], np.int64))
    computed = advantages(groups, np.array([reward_or_nan(sample) for sample in samples]))
    results = []
    for sample, advantage in zip(samples, computed.tolist(), strict=True):
        results.append(replace(sample, advantage=None if math.isnan(advantage) else advantage))
    return results
