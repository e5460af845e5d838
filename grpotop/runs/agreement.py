"""Whether two logs tell of the same training."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import islice

import numpy as np

from grpotop.formats.base import Log
from grpotop.model.series import Floats, Ints, Mask, Series
from grpotop.model.terms import Role
from grpotop.trainers import hugging_face, listed

_COMPARED_METRICS = 40
_PROBES = 48
# Settings and counters are the same in many runs, so they are no evidence. Consoles round the epoch.
_UNTELLING = frozenset(
    listed(lambda trainer: f"{trainer.counters} {trainer.roles.get(Role.LEARNING_RATE, '')}")
)
_ENOUGH_VALUES = 3


def first_disagreement(one: Log, other: Log) -> int | None:
    """The first shared step at which a value differs by more than rounding."""
    found = None
    for mine, theirs in _overlaps(one.metrics, other.metrics):
        if _compare(_probes(mine), theirs, _is_rounded(one, other))[1].all():
            continue
        shared, close = _compare(mine, theirs, _is_rounded(one, other))
        step = int(shared.steps[close.argmin()])
        found = step if found is None else min(found, step)
    return found


def agree(one: Log, other: Log) -> bool:
    """Whether they have equal values at their shared steps, now or before one of them was relaunched."""
    if one.steps_inferred != other.steps_inferred:
        inferred, exact = (one, other) if one.steps_inferred else (other, one)
        return _aligned_by_values(inferred, exact) is not None
    pairs = (
        (one.metrics, other.metrics),
        (one.first_launch, other.metrics),
        (one.metrics, other.first_launch),
    )
    return any(_metrics_agree(mine, theirs, _is_rounded(one, other)) for mine, theirs in pairs)


def aligned(log: Log, exact: Log) -> Log:
    """`log`, whose steps are only a count, on the steps of `exact`."""
    if by_values := _aligned_by_values(log, exact):
        return by_values
    # These rows replace all of `exact`'s, or come after them. Only a running total can say which.
    name = next(
        (name for name in hugging_face.RUNNING_TOTALS if name in log.metrics and name in exact.metrics), None
    )
    if not name:
        return log
    mine, theirs = log.metrics[name].values, exact.metrics[name].values
    if mine[0] < theirs[-1] - 0.005 and mine[0] < (theirs[0] + theirs[-1]) / 2:
        return log
    rows = log.metrics.get(hugging_face.LOSS, log.rows)
    beyond = (exact.last_step or 0) + _interval(exact.rows) * np.arange(1, len(rows) + 1)
    return renumbered(log, rows.steps, beyond, inferred=True)


def _interval(series: Series) -> int:
    return max(1, int(series.steps[-1] - series.steps[-2]) if len(series) > 1 else series.last_step)


def renumbered(log: Log, former: Ints, new: Ints, *, inferred: bool) -> Log:
    def move(series: Series) -> Series:
        series = series[series.steps.searchsorted(former[0]) :]
        return Series(new[former.searchsorted(series.steps, "right") - 1], series.values)

    restarts = np.array(log.restarts, np.int64)
    return replace(
        log,
        metrics={name: moved for name, series in log.metrics.items() if len(moved := move(series))},
        rows=move(log.rows),
        restarts=tuple(move(Series(restarts, restarts.astype(float))).steps.tolist()),
        steps_inferred=inferred,
    )


def _aligned_by_values(log: Log, exact: Log) -> Log | None:
    name = next((name for name in hugging_face.NOISY_METRICS if name in log.metrics), "")
    mine, theirs = log.metrics.get(name), exact.metrics.get(name)
    if not mine or not theirs:
        return None
    for start in np.flatnonzero(_close(theirs.values, mine.values[:1], rounded=True))[:20]:
        known = theirs.steps[start : start + len(mine)]
        beyond = known[-1] + _interval(theirs) * np.arange(1, len(mine) - len(known) + 1)
        candidate = renumbered(log, mine.steps, np.append(known, beyond), inferred=False)
        if _metrics_agree(candidate.metrics, exact.metrics, rounded=True):
            return candidate
    return None


def _metrics_agree(mine: Mapping[str, Series], theirs: Mapping[str, Series], rounded: bool) -> bool:
    telling = 0
    for one, other in _overlaps(mine, theirs):
        shared, close = _compare(_probes(one), other, rounded)
        if not close.all():
            return False
        telling += int(np.count_nonzero(np.abs(shared.values) > 0.005))
    return telling >= _ENOUGH_VALUES


def _overlaps(mine: Mapping[str, Series], theirs: Mapping[str, Series]) -> Iterator[tuple[Series, Series]]:
    names = (name for name in mine if name in theirs and name not in _UNTELLING)
    for name in islice(names, _COMPARED_METRICS):
        other = theirs[name]
        if len(other) and len(one := mine[name].between(other.first_step, other.last_step)):
            yield one, other


def _probes(series: Series) -> Series:
    """Launches that part ways stay apart, so a spread of steps that ends on the last is enough."""
    return series[:: -(len(series) // _PROBES + 1)]


def _compare(one: Series, other: Series, rounded: bool) -> tuple[Series, Mask]:
    """The points of `one` at shared steps, and which of them equal `other`'s."""
    index = other.steps.searchsorted(one.steps)
    shared = other.steps[index] == one.steps
    return one[shared], _close(one.values[shared], other.values[index[shared]], rounded=rounded)


def _close(one: Floats, other: Floats, *, rounded: bool) -> Mask:
    """A console keeps four digits or three decimals, and TensorBoard a float32."""
    relative, absolute = (1e-3, 5.1e-4) if rounded else (1e-6, 1e-8)
    with np.errstate(all="ignore"):
        near = np.abs(one - other) <= absolute + relative * np.abs(other)
    close: Mask = near | ~(np.isfinite(one) | np.isfinite(other))
    return close


def _is_rounded(*logs: Log) -> bool:
    return any(log.format.rounded for log in logs)
