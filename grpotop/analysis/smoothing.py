"""Long series reduced to what a screen can show, without hiding a spike or lagging behind."""

from collections.abc import Iterable
from functools import lru_cache
from itertools import pairwise

import numpy as np
from msgspec import Struct

from grpotop.analysis.noise import curve_noise
from grpotop.model.series import Floats, Ints

# These thresholds are our own choice, made by eye. Widths are a Gaussian's standard deviation, in points.

# A line with fewer points than this is drawn as it is.
_FEWEST_POINTS = 20
# Smoothing aims to leave noise of about this share of the chart's height.
_ACCEPTED_WOBBLE = 0.015
# The width is capped at this share of the points, but the cap is never below `_LOWEST_WIDTH_CAP`.
_WIDTH_CAP_SHARE = 0.035
_LOWEST_WIDTH_CAP = 1.5
# A narrower Gaussian than this would change nothing that shows.
_NARROWEST_WIDTH = 0.4
# Only this share of the fitted slope is applied. That is enough not to lag at the ends of the line, and does
# not overreact to the last point.
_SLOPE_SHARE = 0.5

# A point is a spike if it lies beyond both of its neighbours by more than this many usual jumps.
_SPIKE_JUMPS = 4
# The usual jump is this quantile of the differences between neighbouring points.
_USUAL_JUMP_QUANTILE = 0.85
# If more than this share of the points are spikes, they are the curve's real shape, and are kept.
_MOST_SPIKE_SHARE = 0.05

# A Gaussian averages about this many points for each unit of its width: twice the root of pi.
_POINTS_PER_WIDTH = 3.5
# Beyond this many widths, a Gaussian's weight is negligible.
_REACH_IN_WIDTHS = 3
# This keeps a slope finite where points share their x.
_LEAST_VARIANCE = 1e-12


class Bins(Struct, frozen=True):
    """The lowest, highest and mean value in each column that has any points."""

    columns: Ints
    low: Floats
    high: Floats
    mean: Floats


def binned(edges: Ints, values: Floats) -> Bins:
    """Reduce finite values to the minimum, maximum and mean of each non-empty column of a chart.

    Column `i` holds `values[edges[i]:edges[i + 1]]`.
    """
    counts = np.diff(edges)
    columns = np.flatnonzero(counts)
    starts = edges[columns]
    shown = values[: edges[-1]]
    low = np.minimum.reduceat(shown, starts)
    high = np.maximum.reduceat(shown, starts)
    with np.errstate(over="ignore", invalid="ignore"):
        mean = np.nan_to_num(np.add.reduceat(shown, starts) / counts[columns])
    return Bins(columns, low, high, np.clip(mean, low, high))


def smoothing_width(y: Floats, strength: float) -> float:
    """Choose the width of the Gaussian for `y`, which must be scaled to about [0, 1], in points.

    Noisier values get a wider one. `strength` multiplies the width, and 0 turns smoothing off.
    """
    if len(y) < _FEWEST_POINTS or not strength:
        return 0.0
    # Averaging n points divides their noise by the root of n.
    points_to_average = (curve_noise(_without_lone_spikes(y)) / _ACCEPTED_WOBBLE) ** 2
    width_cap = max(_LOWEST_WIDTH_CAP, _WIDTH_CAP_SHARE * len(y))
    return min(points_to_average / _POINTS_PER_WIDTH, width_cap) * strength


def smoothed(x: Floats, y: Floats, width: float, part_starts: Iterable[int] = ()) -> Floats:
    """Smooth `y` with a Gaussian of `width` points.

    Nothing is averaged across an index in `part_starts`, such as that of a restart, since a fall there would
    then seem to have begun before it.
    """
    if width < _NARROWEST_WIDTH:
        return y
    borders = sorted({0, len(y), *(int(start) for start in part_starts if 0 < start < len(y))})
    parts = [slice(start, end) for start, end in pairwise(borders)]
    kernel = _gaussian(round(width, 1))
    return np.concatenate([_local_line(x[part], _without_lone_spikes(y[part]), kernel) for part in parts])


def usual_gap(x: Floats | Ints) -> float:
    """Return the mean distance between neighbouring points. It converts a width in points to one in x."""
    if len(x) < 2:
        return 1.0
    return float(x[-1] - x[0]) / (len(x) - 1)


def _local_line(x: Floats, y: Floats, kernel: Floats) -> Floats:
    """Smooth by local linear regression, weighted by `kernel`. A moving average would lag at the ends."""

    def weighted_sum(values: Floats) -> Floats:
        reach = len(kernel) // 2
        return np.convolve(values, kernel)[reach : reach + len(values)]

    weight = weighted_sum(np.ones(len(y)))
    mean_x = weighted_sum(x) / weight
    mean_y = weighted_sum(y) / weight
    variance = weighted_sum(x * x) / weight - mean_x**2
    covariance = weighted_sum(x * y) / weight - mean_x * mean_y
    slope = covariance / np.maximum(variance, _LEAST_VARIANCE)
    return np.clip(mean_y + _SLOPE_SHARE * slope * (x - mean_x), y.min(), y.max())


def _without_lone_spikes(y: Floats) -> Floats:
    """Clip one-point spikes to the range of their neighbours, so that they do not distort the line.

    The chart still shows the spikes, in the band between each column's minimum and maximum.
    """
    if len(y) < 3:
        return y
    previous = np.append(y[1], y[:-1])
    following = np.append(y[1:], y[-2])
    between_neighbours = np.clip(y, np.minimum(previous, following), np.maximum(previous, following))
    jumps = np.sort(np.abs(np.diff(y)))
    usual_jump = jumps[int(_USUAL_JUMP_QUANTILE * len(jumps))]
    is_spike = np.abs(y - between_neighbours) > _SPIKE_JUMPS * usual_jump
    if is_spike.mean() > _MOST_SPIKE_SHARE:
        return y
    return np.where(is_spike, between_neighbours, y)


@lru_cache(maxsize=64)
def _gaussian(width: float) -> Floats:
    """Return the weights of a Gaussian whose standard deviation is `width` points."""
    reach = int(_REACH_IN_WIDTHS * width) + 1
    return np.exp(-0.5 * (np.arange(-reach, reach + 1) / width) ** 2)
