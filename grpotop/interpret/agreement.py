"""Compares the values of two logs, to tell whether they are of the same training."""

from collections.abc import Iterator, Mapping
from itertools import islice

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from grpotop.interpret.vocabulary import LOSS, NOISY_METRICS, RUNNING_TOTALS, is_training_metric
from grpotop.model.log import Log
from grpotop.model.series import EMPTY, Floats, Ints, Mask, Series
from grpotop.trainers.recognition import SCHEDULED_METRICS

# These limits are our own choice. They bound the time that one comparison takes.
_COMPARED_METRICS = 40
_METRICS_TRIED_FIRST = 2  # Unrelated runs nearly always differ in these already.
_COMPARED_STEPS = 48
_TRIED_ALIGNMENTS = 20
# Unrelated runs can both log zeros, so only other values count as evidence of the same run.
_FEWEST_NONZERO_VALUES = 3
_ROUNDS_TO_ZERO = 0.005  # With two decimals, which is how a console prints the epoch.


class _Tolerance(Struct, frozen=True):
    relative: float
    absolute: float

    def are_close(self, values: Floats, others: Floats) -> Mask:
        """Compare two arrays element by element. Any two values that are not finite count as equal."""
        with np.errstate(all="ignore"):
            are_near = np.abs(values - others) <= self.absolute + self.relative * np.abs(others)
        are_close: Mask = are_near | ~(np.isfinite(values) | np.isfinite(others))
        return are_close


_ROUNDED = _Tolerance(relative=1e-3, absolute=5.1e-4)  # A console keeps four digits, or three decimals.
_EXACT = _Tolerance(relative=1e-6, absolute=1e-8)  # TensorBoard keeps a float32.


def share_most_metrics(log: Log, other: Log) -> bool:
    """Tell whether more than half of each log's training metrics are in the other log too."""
    names = set(filter(is_training_metric, log.metrics))
    other_names = set(filter(is_training_metric, other.metrics))
    return 2 * len(names & other_names) > max(len(names), len(other_names))


def first_disagreement(log: Log, other: Log) -> int | None:
    """Find the first shared step at which a value differs by more than rounding."""
    tolerance = _tolerance_between(log, other)
    if tolerance.are_close(*_sampled_pairs(log.metrics, other.metrics)).all():
        return None
    first_steps = []
    for series, other_series in _overlapping_series(log.metrics, other.metrics):
        if not tolerance.are_close(*_paired_values(_sampled_points(series), other_series)).all():
            first_steps.append(_differing_points(series, other_series, tolerance).first_step)
    return min(first_steps, default=None)


def agree(log: Log, other: Log) -> bool:
    """Tell whether two logs have equal values at their shared steps.

    A restart may have replaced the values that the other log has, so each log's first launch is tried too. If
    only one log has real steps, the other is first aligned with it.
    """
    if log.steps_inferred and not other.steps_inferred:
        return _aligned_by_values(log, other) is not None
    if other.steps_inferred and not log.steps_inferred:
        return _aligned_by_values(other, log) is not None
    tolerance = _tolerance_between(log, other)
    return (
        _metrics_agree(log.metrics, other.metrics, tolerance)
        or _metrics_agree(log.first_launch_metrics, other.metrics, tolerance)
        or _metrics_agree(log.metrics, other.first_launch_metrics, tolerance)
    )


def training_rows(log: Log) -> Series:
    """Return a series with a point for each training row: the loss, or every row if no loss is logged."""
    return log.metrics.get(LOSS, log.rows)


def aligned(counted: Log, exact: Log) -> Log:
    """Renumber `counted`, whose steps are only row counts, to the real steps of the same run's log `exact`.

    If the logs overlap, equal values show the offset. Otherwise `counted` is put after the end of `exact` if
    a running total shows that it continues from there, and is returned unchanged if not.
    """
    by_values = _aligned_by_values(counted, exact)
    if by_values:
        return by_values
    if not _continues(counted, exact):
        return counted
    rows = training_rows(counted)
    following_steps = _steps_after(exact.rows, exact.rows.last_step, len(rows))
    return renumbered(counted, rows.steps, following_steps, inferred=True)


def renumbered(log: Log, old_steps: Ints, new_steps: Ints, *, inferred: bool) -> Log:
    """Move the row at each of `old_steps` to the corresponding one of `new_steps`.

    A row between two old steps moves with the earlier one. Rows before the first old step are dropped.
    """

    def translated(steps: Ints) -> Ints:
        positions = np.maximum(old_steps.searchsorted(steps, "right") - 1, 0)
        return new_steps[positions]

    def moved(series: Series) -> Series:
        series = series[series.steps.searchsorted(old_steps[0]) :]
        return Series(translated(series.steps), series.values)

    launches = []
    for launch in log.launches:
        first_step, last_step = translated(np.array([launch.first_step, launch.last_step])).tolist()
        launches.append(replace(launch, first_step=first_step, last_step=last_step))
    metrics = {
        name: moved(series) for name, series in log.metrics.items() if series.last_step >= old_steps[0]
    }
    return replace(
        log, metrics=metrics, rows=moved(log.rows), launches=tuple(launches), steps_inferred=inferred
    )


def _continues(counted: Log, exact: Log) -> bool:
    """Tell whether `counted` continues from `exact`, by a running total such as `num_tokens`.

    It started over if its first total is in the lower half of the totals of `exact`, and further below the
    last of them than rounding explains. Without a shared running total, the answer is False.
    """
    for name in RUNNING_TOTALS:
        if name in counted.metrics and name in exact.metrics:
            first_total = counted.metrics[name].values[0]
            totals = exact.metrics[name].values
            halfway = (totals[0] + totals[-1]) / 2
            started_over = first_total < min(totals[-1] - _ROUNDS_TO_ZERO, halfway)
            return not started_over
    return False


def _steps_after(series: Series, last_step: int, amount: int) -> Ints:
    """Return the steps of `amount` further rows, at the interval with which `series` ends."""
    step_before_last = int(series.steps[-2]) if len(series) > 1 else 0
    interval = max(1, series.last_step - step_before_last)
    return last_step + interval * np.arange(1, amount + 1)


def _aligned_by_values(counted: Log, exact: Log) -> Log | None:
    """Renumber `counted` so that its values match those of `exact`. Return None if no offset does that.

    The offsets to try are those at which `exact` has the first value of a noisy metric, such as `grad_norm`.
    """
    noisy_names = [name for name in NOISY_METRICS if name in counted.metrics]
    if not noisy_names or noisy_names[0] not in exact.metrics:
        return None
    series = counted.metrics[noisy_names[0]]
    exact_series = exact.metrics[noisy_names[0]]
    starts = np.flatnonzero(_ROUNDED.are_close(exact_series.values, series.values[:1]))
    for start in starts[:_TRIED_ALIGNMENTS]:
        known_steps = exact_series.steps[start : start + len(series)]
        further_steps = _steps_after(exact_series, int(known_steps[-1]), len(series) - len(known_steps))
        candidate = renumbered(counted, series.steps, np.append(known_steps, further_steps), inferred=False)
        if _metrics_agree(candidate.metrics, exact.metrics, _ROUNDED):
            return candidate
    return None


def _metrics_agree(
    metrics: Mapping[str, Series], others: Mapping[str, Series], tolerance: _Tolerance
) -> bool:
    """Tell whether a sample of the shared points all match, and enough of them are not zero."""
    for most_metrics in (_METRICS_TRIED_FIRST, _COMPARED_METRICS):
        values, other_values = _sampled_pairs(metrics, others, most_metrics)
        if not tolerance.are_close(values, other_values).all():
            return False
    return bool(np.count_nonzero(np.abs(values) > _ROUNDS_TO_ZERO) >= _FEWEST_NONZERO_VALUES)


def _sampled_pairs(
    metrics: Mapping[str, Series], others: Mapping[str, Series], most_metrics: int = _COMPARED_METRICS
) -> tuple[Floats, Floats]:
    """Return the values that each of two logs has at a sample of their shared points, over all metrics."""
    pairs = [(EMPTY.values, EMPTY.values)]
    for series, other_series in islice(_overlapping_series(metrics, others), most_metrics):
        pairs.append(_paired_values(_sampled_points(series), other_series))
    values, other_values = zip(*pairs, strict=True)
    return np.concatenate(values), np.concatenate(other_values)


def _overlapping_series(
    metrics: Mapping[str, Series], others: Mapping[str, Series]
) -> Iterator[tuple[Series, Series]]:
    """Yield both series of each shared metric, with the first cut to the second's range of steps.

    Counters and learning rates are left out, because unrelated runs have the same values for them.
    """
    names = (name for name in metrics if name in others and name not in SCHEDULED_METRICS)
    for name in islice(names, _COMPARED_METRICS):
        other_series = others[name]
        overlap = metrics[name].between(other_series.first_step, other_series.last_step)
        if len(overlap):
            yield overlap, other_series


def _sampled_points(series: Series) -> Series:
    """Pick evenly spaced points, from the last backwards.

    Once two launches diverge, their values keep differing, so a sample that has the last point detects it.
    """
    stride = len(series) // _COMPARED_STEPS + 1
    return series[::-stride]


def _paired_values(series: Series, other: Series) -> tuple[Floats, Floats]:
    """Return the values of two series at their shared steps. No step may lie past the end of `other`."""
    positions = other.steps.searchsorted(series.steps)
    is_shared = other.steps[positions] == series.steps
    return series.values[is_shared], other.values[positions[is_shared]]


def _differing_points(series: Series, other: Series, tolerance: _Tolerance) -> Series:
    """Return the points of `series` for which `other` has a different value at the same step."""
    positions = other.steps.searchsorted(series.steps)
    is_shared = other.steps[positions] == series.steps
    return series[is_shared & ~tolerance.are_close(series.values, other.values[positions])]


def _tolerance_between(log: Log, other: Log) -> _Tolerance:
    return _ROUNDED if log.format.rounded or other.format.rounded else _EXACT
