"""Merges what is left of a run's logs. The most precise wins at each step, and the others fill its gaps."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from grpotop.model.log import Log
from grpotop.model.series import EMPTY, Series
from grpotop.parsing import EARLIEST_TIMESTAMP

# A double that is written in full has about 17 digits. Both of these are our own choice.
_LONGEST_ROUNDED_NUMBER = 14
_VALUES_LOOKED_AT = 4


def merged_metrics(logs: Sequence[Log]) -> dict[str, Series]:
    """Merge each metric across logs. Among equally precise ones, the first wins."""
    if len(logs) == 1:
        return dict(logs[0].metrics)
    holders: dict[str, list[Log]] = defaultdict(list)
    for log in logs:
        for name in log.metrics:
            holders[name].append(log)
    return {name: _merged_metric(name, holders[name]) for name in holders}


def merged_clock(logs: Sequence[Log]) -> Series:
    """Give each step its time of day if any log has one, or else the time that a log says has elapsed."""
    clocks = list(filter(len, (log.rows.finite() for log in logs)))
    times_of_day = [clock for clock in clocks if clock.values[0] > EARLIEST_TIMESTAMP]
    if times_of_day:
        return _overlaid(times_of_day)
    return max(clocks, key=len, default=EMPTY)


def _merged_metric(name: str, logs: Sequence[Log]) -> Series:
    most_precise_first = sorted(logs, key=lambda log: -_precision(log, log.metrics[name]))
    return _overlaid([log.metrics[name] for log in most_precise_first])


def _precision(log: Log, series: Series) -> int:
    """Rank a metric's source. A console that prints whole doubles beats TensorBoard's float32."""
    if log.format.precision_in_full:
        last_values = series.values[-_VALUES_LOOKED_AT:].tolist()
        if any(len(repr(value)) > _LONGEST_ROUNDED_NUMBER for value in last_values):
            return log.format.precision_in_full
    return log.format.precision


def _overlaid(layers: Sequence[Series]) -> Series:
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
    """Pick the points that `base` lacks from some that lie between its first step and its last."""
    if not len(inside) or np.array_equal(
        inside.steps, base.between(inside.first_step, inside.last_step).steps
    ):
        return EMPTY
    return inside[base.steps[base.steps.searchsorted(inside.steps)] != inside.steps]
