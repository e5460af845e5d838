"""A metric's mean over the seeds of one configuration, and the band from its lowest seed to its highest."""

import weakref
from collections.abc import Sequence

import numpy as np
from msgspec import Struct

from grpotop.analysis.trend import tame
from grpotop.memo import remembered
from grpotop.model.series import Mask, Series, median, steps_of_any

# A seed that covers less than this share of the median seed's steps is left out of the mean, which it would
# cut short. It is our own choice.
_LEAST_SHARE_OF_MEDIAN_SPAN = 0.5


class SeedBand(Struct, frozen=True):
    """The minimum and maximum at each step, over the seeds whose logs cover that step, and their mean."""

    lowest: Series
    mean: Series
    """It is of the same seeds at every step. Otherwise the end of a poor seed would look like learning."""
    highest: Series


def seed_band(seeds: Sequence[Series]) -> SeedBand:
    """Return the band of a group's seeds, computing it again only if one of the series has changed.

    The cache lives as long as the first seed's series. That seed may have finished while the others keep
    producing new series. To avoid a leak, the cache holds only one band, and its key holds weak references.
    """
    cache = _band_cache_of(seeds[0])
    key = tuple(map(weakref.ref, seeds))
    if key not in cache:
        cache.clear()
        cache[key] = _compute_seed_band(seeds)
    return cache[key]


@remembered
def _band_cache_of(first_seed: Series) -> dict[tuple[weakref.ref[Series], ...], SeedBand]:
    """Return the mutable cache for a group's band. The decorator keeps one dict for each `first_seed`."""
    return {}


def _compute_seed_band(seeds: Sequence[Series]) -> SeedBand:
    """Interpolate every seed onto the union of their steps, and aggregate across seeds at each step."""
    steps = steps_of_any(seeds)
    values = np.array([np.interp(steps, seed.steps, tame(seed.values)) for seed in seeds])
    covers_step = np.array([(steps >= seed.first_step) & (steps <= seed.last_step) for seed in seeds])
    is_averaged = _seeds_to_average(covers_step)
    is_shared: Mask = np.logical_and.reduce(covers_step[is_averaged])
    return SeedBand(
        lowest=Series(steps, values.min(axis=0, where=covers_step, initial=np.inf)),
        mean=Series(steps, values[is_averaged].mean(axis=0))[is_shared],
        highest=Series(steps, values.max(axis=0, where=covers_step, initial=-np.inf)),
    )


def _seeds_to_average(covers_step: Mask) -> Mask:
    """Choose the seeds that are not far shorter than the rest, or only the longest if those share no step."""
    spans = covers_step.sum(axis=1)
    is_long_enough: Mask = spans >= _LEAST_SHARE_OF_MEDIAN_SPAN * median(spans)
    if covers_step[is_long_enough].all(axis=0).any():
        return is_long_enough
    is_longest: Mask = np.arange(len(spans)) == spans.argmax()
    return is_longest
