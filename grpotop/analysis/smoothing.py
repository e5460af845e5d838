"""Long series reduced to what a screen can show, without hiding a spike or lagging behind."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from grpotop.model.series import Floats, Ints

# The line may wobble by about this share of the chart's height. Our own choice, by eye.
_ACCEPTED_WOBBLE = 0.015
_MAX_WIDTH_SHARE = 0.035
_LEAST_POINTS = 20


@dataclass(frozen=True)
class Bins:
    """The points that fall into each occupied column."""

    columns: Ints
    low: Floats
    high: Floats
    mean: Floats


def binned(edges: Ints, values: Floats) -> Bins:
    """Column `i` holds `values[edges[i]:edges[i + 1]]`, which must be finite."""
    columns = np.flatnonzero(np.diff(edges))
    starts, counts, inside = edges[columns], np.diff(edges)[columns], values[: edges[-1]]
    low, high = np.minimum.reduceat(inside, starts), np.maximum.reduceat(inside, starts)
    with np.errstate(over="ignore", invalid="ignore"):
        mean = np.nan_to_num(np.add.reduceat(inside, starts) / counts)
    return Bins(columns, low, high, np.clip(mean, low, high))


def smoothed(x: Floats, y: Floats, strength: float) -> Floats:
    """A centred local line through `y`, which is scaled to about [0, 1].

    It is wider the noisier the points are, so a clean curve stays as it is. Fitting a line, not a
    level, keeps the newest end from lagging.
    """
    if len(y) < _LEAST_POINTS or not strength:
        return y
    y = _without_lone_spikes(y)
    noise = float(np.sqrt(np.mean(np.diff(y, 2) ** 2) / 6))
    # Averaging over a Gaussian of width w divides the noise by the root of about 3.5 w.
    width = min((noise / _ACCEPTED_WOBBLE) ** 2 / 3.5, max(1.5, _MAX_WIDTH_SHARE * len(y))) * strength
    if width < 0.4:
        return y
    kernel = _gaussian(round(width, 1))

    def blur(values: Floats) -> Floats:
        return np.convolve(values, kernel)[len(kernel) // 2 :][: len(values)]

    weight = blur(np.ones(len(y)))
    mean_x, mean_y = blur(x) / weight, blur(y) / weight
    spread = blur(x * x) / weight - mean_x**2
    slope = (blur(x * y) / weight - mean_x * mean_y) / np.maximum(spread, 1e-12)
    # At the ends, half the slope is enough to keep up without swinging after the last point.
    return np.clip(mean_y + 0.5 * slope * (x - mean_x), y.min(), y.max())


def _without_lone_spikes(y: Floats) -> Floats:
    """The band shows a spike. The line should not be dragged after it."""
    before, after = np.append(y[1], y[:-1]), np.append(y[1:], y[-2])
    middle = np.minimum(np.maximum(y, np.minimum(before, after)), np.maximum(before, after))
    excess = np.abs(y - middle)
    usual = np.sort(np.abs(np.diff(y)))[int(0.85 * (len(y) - 1))]
    spikes = excess > 4 * usual
    return np.where(spikes, middle, y) if spikes.mean() <= 0.05 else y


@lru_cache(maxsize=64)
def _gaussian(width: float) -> Floats:
    reach = int(3 * width) + 1
    return np.exp(-0.5 * (np.arange(-reach, reach + 1) / width) ** 2)
