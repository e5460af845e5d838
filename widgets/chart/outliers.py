"""Picks the values that a chart's y scale must hold. The thresholds were chosen by eye."""

import numpy as np

from grpotop.model.series import Floats, Mask

# Outliers are judged against the usual range, which leaves out the lowest and the highest twentieth of the
# values. Very short series are not clipped, and long ones are subsampled to keep the sort quick.
_TAIL_PARTS = 20
_FEWEST_VALUES_TO_CLIP = 5
_MOST_VALUES_TO_SORT = 4096
# Values are divided by this before their range is added to them, so that the sum cannot overflow.
_OVERFLOW_GUARD = 4

# A shorter series is drawn point by point, so every point stays on the scale.
_FEWEST_VALUES_FOR_SPIKES = 20
# Outliers are a spike if there are at most this many in a row, or at most this share of a long series.
_LONGEST_SPIKE = 3
_LONGEST_SPIKE_SHARE = 0.005
# Spikes are left off the scale if the other values would otherwise get less than this share of its height.
_LEAST_SHARE_FOR_THE_REST = 0.35


def without_outliers(values: Floats) -> Floats:
    """Drop the values that lie outside the usual range by more than that range's width."""
    if len(values) < _FEWEST_VALUES_TO_CLIP:
        return values
    kept: Floats = values[~_outlier_mask(values)]
    return kept


def without_flattening_spikes(values: Floats) -> Floats:
    """Drop the brief spikes, if they would flatten the other values into a line.

    A lasting change is kept, and so is one that has not ended yet, since that may be a run blowing up.
    """
    if len(values) < _FEWEST_VALUES_FOR_SPIKES:
        return values
    is_outlier = _outlier_mask(values)
    if not is_outlier.any():
        return values

    starts, ends = np.flatnonzero(np.diff(is_outlier, prepend=False, append=False)).reshape(-1, 2).T
    is_brief = ends - starts <= max(_LONGEST_SPIKE, _LONGEST_SPIKE_SHARE * len(values))
    is_spike = is_brief & (ends < len(values))
    is_kept = ~is_outlier
    is_kept[is_outlier] = np.repeat(~is_spike, ends - starts)
    rest: Floats = values[is_kept]

    # If the rest is constant, the spikes are all that there is to see.
    is_flattened = 0 < _span(rest) < _LEAST_SHARE_FOR_THE_REST * _span(values)
    return rest if is_flattened else values


def _outlier_mask(values: Floats) -> Mask:
    scaled = values / _OVERFLOW_GUARD
    stride = len(values) // _MOST_VALUES_TO_SORT + 1
    ordered = np.sort(scaled[::stride])
    tail = len(ordered) // _TAIL_PARTS
    usual_low = ordered[tail]
    # The highest value is always left out of the usual range, so that one spike in a short series is dropped.
    usual_high = ordered[-1 - max(1, tail)]
    usual_width = usual_high - usual_low
    is_outlier: Mask = (scaled < usual_low - usual_width) | (scaled > usual_high + usual_width)
    return is_outlier


def _span(values: Floats) -> float:
    return float(values.max() / _OVERFLOW_GUARD - values.min() / _OVERFLOW_GUARD)
