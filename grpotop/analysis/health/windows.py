"""Statistics that look only backwards, and two that date a change once it has been found.

A verdict on step n therefore stays the same however long the run goes on, which is what keeps
findings from flickering.
"""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from grpotop.model.series import Floats, Mask

_ROWS_A_SORT = 4096  # Each window is copied to be sorted, so a long run is taken in parts.
_ROWS_FOR_A_TURN = 2048
_ROWS_THAT_MARGINS_SUIT = 1024


class Episode(NamedTuple):
    first: int
    last: int


def trailing_mean(values: Floats | Mask, width: int, least: int | None = None) -> Floats:
    """The mean of each row and those before it. NaN until there are `least` rows, or else `width`."""
    sums = values.cumsum(dtype=np.float64)
    sums[width:] -= sums[:-width]
    means: Floats = sums / np.minimum(np.arange(1, len(values) + 1), width)
    means[: (least or width) - 1] = np.nan
    return means


def trailing_median(values: Floats, width: int) -> Floats:
    """`width` is odd. NaN until there are that many rows."""
    medians = np.full(len(values), np.nan)
    for first in range(width - 1, len(values), _ROWS_A_SORT):
        windows = sliding_window_view(values[first - width + 1 : first + _ROWS_A_SORT], width)
        medians[first : first + _ROWS_A_SORT] = np.sort(windows)[:, width // 2]
    return medians


def delayed(values: Floats, rows: int) -> Floats:
    return np.append(np.full(rows, np.nan), values)[: len(values)]


def trailing_noise(values: Floats, lag: int = 1) -> Floats:
    """The standard deviation between rows `lag` apart so far, which a trend hardly affects."""
    squares = np.nan_to_num(values - delayed(values, lag)) ** 2
    noise: Floats = np.sqrt(squares.cumsum() / np.maximum(1, np.arange(len(values)) + 1 - lag) / 2)
    return noise


def wander(values: Floats) -> Floats:
    """The noise that counts when rows are averaged. It is larger where neighbours move together."""
    near, far = trailing_noise(values), trailing_noise(values, lag=4)
    together = np.clip(np.nan_to_num(1 - (near / far) ** 2), 0, 0.6)
    noise: Floats = np.maximum(near, far) * np.sqrt((1 + together) / (1 - together))
    return noise


def rise_scores(values: Floats) -> Floats:
    """For each row, the slope of a line through all rows so far, in standard errors."""
    rows = np.arange(1.0, len(values) + 1)
    centred = values - values[0]
    covariance = (rows * centred).cumsum() - (rows + 1) / 2 * centred.cumsum()
    spread = np.sqrt(rows * (rows**2 - 1) / 12)
    scatter = trailing_noise(values) + 1e-5 * abs(values[0]) + 1e-30
    scores: Floats = covariance / np.maximum(spread, 1e-30) / scatter
    return scores


def luck_factor(rows: int) -> Floats:
    """For each row, how much wider a margin must be, since a longer run has more chances of a fluke.

    The largest of n normal values grows as the root of log n.
    """
    counts = np.maximum(np.arange(1, rows + 1), _ROWS_THAT_MARGINS_SUIT)
    factors: Floats = np.sqrt(np.log(counts) / np.log(_ROWS_THAT_MARGINS_SUIT))
    return factors


def episodes(begins: Mask, lasts: Mask) -> list[Episode]:
    """Stretches that begin on a strict test and last while a looser one holds."""
    if not begins.any():
        return []
    rows = np.arange(len(begins))
    last_begin = np.maximum.accumulate(np.where(begins, rows, -1))
    last_break = np.maximum.accumulate(np.where(lasts | begins, -1, rows))
    edges = np.flatnonzero(np.diff(np.concatenate(([0], last_begin > last_break, [0]))))
    return [Episode(int(first), int(end) - 1) for first, end in edges.reshape(-1, 2)]


def holds_now(begins: Mask, lasts: Mask) -> bool:
    found = episodes(begins, lasts)
    return bool(found) and found[-1].last == len(begins) - 1


def turning_point(values: Floats) -> int:
    """The row at which a level turns into a slope, by least squares."""
    if (stride := len(values) // _ROWS_FOR_A_TURN) > 1:
        return stride * turning_point(trailing_mean(values, stride)[stride - 1 :: stride])
    rows = np.arange(len(values))
    turns = np.unique(np.linspace(0, max(0, len(values) - 3), 60).astype(int))
    ramps = np.maximum(0.0, rows - turns[:, None])
    ramps -= ramps.mean(axis=1, keepdims=True)
    return int(turns[((ramps @ values) ** 2 / np.maximum((ramps**2).sum(axis=1), 1e-30)).argmax()])


def change_point(values: Floats) -> int:
    """The row at which one level gives way to another, by least squares."""
    if len(values) < 2:
        return 0
    before = np.arange(1, len(values))
    sums = (values - values.mean()).cumsum()[:-1]
    return int((sums**2 / (before * (len(values) - before))).argmax()) + 1


def level_where(levels: Floats, holds: Mask, episode: Episode) -> float:
    """The typical level while an episode's strict test held, without the way up and down."""
    rows = slice(episode.first, episode.last + 1)
    return float(np.median(levels[rows][holds[rows]]))
