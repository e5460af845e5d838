"""Merges a run's logs. At each step the most precise log wins, and the others fill in its missing steps."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from grpotop.model.log import Log
from grpotop.model.series import EMPTY, Series
from grpotop.parsing import EARLIEST_TIMESTAMP

# A double that is printed in full has about 17 digits. So a metric counts as unrounded if any of its last few
# values is longer than this many characters. Both numbers are our own choice.
_MAX_ROUNDED_CHARACTERS = 14
_SAMPLED_VALUES = 4


def merged_metrics(logs: Sequence[Log]) -> dict[str, Series]:
    """Merge each metric across logs. Among equally precise ones, the first wins."""
    if len(logs) == 1:
        return dict(logs[0].metrics)
    logs_by_metric: dict[str, list[Log]] = defaultdict(list)
    for log in logs:
        for name in log.metrics:
            logs_by_metric[name].append(log)
    return {name: _merged_metric(name, logs_by_metric[name]) for name in logs_by_metric}


def merged_clock(logs: Sequence[Log]) -> Series:
    """Return the time of each step: the merged timestamps if any log has them, or else elapsed times.

    Elapsed times from different logs cannot be combined, so the longest such series is used alone.
    """
    clocks = list(filter(len, (log.rows.finite() for log in logs)))
    times_of_day = [clock for clock in clocks if clock.values[0] > EARLIEST_TIMESTAMP]
    if times_of_day:
        return _overlaid(times_of_day)
    return max(clocks, key=len, default=EMPTY)


def _merged_metric(name: str, logs: Sequence[Log]) -> Series:
    most_precise_first = sorted(logs, key=lambda log: -_precision(log, log.metrics[name]))
    return _overlaid([log.metrics[name] for log in most_precise_first])


def _precision(log: Log, series: Series) -> int:
    """Rank how precisely a log records one metric. Higher is more precise.

    A format that sometimes rounds gets its higher rank if these values are unrounded. A console that prints
    full doubles then beats TensorBoard's float32.
    """
    if log.format.precision_in_full:
        last_values = series.values[-_SAMPLED_VALUES:].tolist()
        if any(len(repr(value)) > _MAX_ROUNDED_CHARACTERS for value in last_values):
            return log.format.precision_in_full
    return log.format.precision


def _overlaid(layers: Sequence[Series]) -> Series:
    """Merge series. At each step, the first series that has a value there provides it."""
    merged = layers[0]
    for layer in layers[1:]:
        merged = _with_missing_steps(merged, layer)
    return merged


def _with_missing_steps(base: Series, layer: Series) -> Series:
    """Add the points of `layer` at the steps that `base` lacks."""
    if np.array_equal(layer.steps, base.steps):
        return base
    before = layer.before(base.first_step)
    after = layer[layer.steps.searchsorted(base.last_step, "right") :]
    in_gaps = _points_in_gaps(base, layer[len(before) : len(layer) - len(after)])
    if not (len(before) or len(after) or len(in_gaps)):
        return base
    pieces = (before, base, after, in_gaps)
    merged = Series(
        np.concatenate([piece.steps for piece in pieces]), np.concatenate([piece.values for piece in pieces])
    )
    if len(in_gaps):
        return merged[merged.steps.argsort(kind="stable")]
    return merged


def _points_in_gaps(base: Series, inside: Series) -> Series:
    """Return the points of `inside` at steps that `base` lacks. `inside` must lie within `base`'s range."""
    if not len(inside):
        return EMPTY
    overlap = base.between(inside.first_step, inside.last_step)
    if np.array_equal(inside.steps, overlap.steps):
        return EMPTY
    next_base_steps = base.steps[base.steps.searchsorted(inside.steps)]
    return inside[next_base_steps != inside.steps]
