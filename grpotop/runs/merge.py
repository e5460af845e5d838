"""The logs of one job as one.

The newest launch wins. Within it the most precise source wins at each step, and the freshest
extends the tail.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from grpotop.formats.base import Format, Log
from grpotop.formats.limits import MAX_STEP
from grpotop.formats.rows import EARLIEST_TIMESTAMP
from grpotop.model.series import EMPTY, Series
from grpotop.runs.agreement import aligned, first_disagreement, renumbered
from grpotop.runs.found_log import FoundLog
from grpotop.trainers import hugging_face

# A checkpoint is saved after its step is logged. Only a clear lead makes it the newer launch.
_CHECKPOINT_LAG_SECONDS = 2.0


@dataclass(frozen=True)
class Merged:
    metrics: dict[str, Series]
    clock: Series
    restarts: tuple[int, ...]
    replaced_rows: int
    steps_inferred: bool
    current: tuple[Log, ...]
    """The logs that no later launch has cut short, the freshest first."""


def merge(logs: Sequence[FoundLog]) -> Merged:
    kept: list[Log] = []
    current: list[Log] = []
    restarts: set[int] = set()
    replaced: Counter[Format] = Counter()
    for log in _on_one_axis([found.log for found in _newest_first(logs)]):
        replaced[log.format] += log.replaced_rows
        whole, takeover = log, MAX_STEP
        # The next launch of the same writer knows exactly where it began, so it is asked first.
        for newer in sorted(kept, key=lambda other: other.format is not whole.format):
            if (step := _takeover_step(log, newer)) is not None:
                log, takeover = _cut(log, step), min(step, takeover)
        if log is whole:
            current.append(log)
        else:
            replaced[log.format] += len(whole.rows) - len(log.rows)
            restarts.add(takeover)
        restarts.update(log.restarts)
        kept.append(log)
    for state in (found for found in logs if found.log.format.is_checkpoint and found.log in current):
        if (step := _relaunch_since(state, kept, restarts)) is not None:
            kept[kept.index(state.log)] = _cut(state.log, step)
            current.remove(state.log)
    return Merged(
        metrics=_overlaid_metrics(kept),
        clock=_clock(kept),
        restarts=tuple(sorted(restarts)),
        replaced_rows=max(replaced.values(), default=0),
        steps_inferred=any(log.steps_inferred and log.metrics for log in kept),
        current=tuple(current),
    )


def _newest_first(logs: Sequence[FoundLog]) -> list[FoundLog]:
    """By file time. But files of one format are launches, which their own rows date more surely."""

    def written_at(found: FoundLog) -> float:
        return found.reading.modified_at - (_CHECKPOINT_LAG_SECONDS if found.log.format.is_checkpoint else 0)

    by_start = sorted(logs, key=lambda found: (not found.is_console_copy, found.started_at, found.path))
    launches: dict[Format, list[FoundLog]] = {}
    for found in by_start:
        launches.setdefault(found.log.format, []).append(found)
    return [launches[found.log.format].pop() for found in sorted(logs, key=written_at, reverse=True)]


def _on_one_axis(logs: list[Log]) -> list[Log]:
    """Give true steps to the logs that only count their rows, where the others know them."""
    exact = [log for log in logs if log.metrics and not log.steps_inferred]
    announced = next((log.announced_steps for log in logs if log.announced_steps), ())
    placed: list[Log] = []
    for log in logs:
        rows = log.metrics.get(hugging_face.LOSS, log.rows)
        if log.steps_inferred and exact:
            placed.append(aligned(log, max(exact, key=lambda other: len(other.rows))))
        elif log.steps_inferred and 0 < len(rows) <= len(announced) and _is_steady(announced):
            placed.append(renumbered(log, rows.steps, np.array(announced[: len(rows)]), inferred=False))
        else:
            placed.append(log)
    return placed


def _is_steady(steps: tuple[int, ...]) -> bool:
    """An evaluation between two logging steps would break the pairing of marks with rows."""
    gaps = np.diff(steps)
    return bool((gaps > 0).all()) and len(set(gaps[1:-1].tolist())) <= 1


def _takeover_step(older: Log, newer: Log) -> int | None:
    """The step from which `newer` is another launch than `older`, if it is."""
    begins = newer.first_step
    if begins is None or not older.metrics:
        return None
    if older.format is newer.format:
        # A tracker opens a new file for each launch. Two scripts can write the other formats at once.
        starts_later = newer.rows.values[0] > older.rows.values[-1] > EARLIEST_TIMESTAMP
        if not older.shares_most_metrics(newer):
            return None
        if starts_later or (newer.format.is_tracker and begins != older.first_step):
            return begins
    return first_disagreement(older, newer)


def _relaunch_since(state: FoundLog, logs: list[Log], restarts: set[int]) -> int | None:
    """A relaunch with the same seed repeats every value. It shows as a restart after the last save."""
    others = [log for log in logs if not log.format.is_checkpoint]
    if any((log.last_step or 0) >= (state.log.last_step or 0) for log in others):
        return None
    saved_at = state.reading.modified_at
    return min(
        (step for step in restarts for log in others if (log.rows.at(step) or 0) > saved_at), default=None
    )


def _cut(log: Log, step: int) -> Log:
    return replace(
        log,
        metrics={name: left for name, series in log.metrics.items() if len(left := series.before(step))},
        rows=log.rows.before(step),
        restarts=tuple(restart for restart in log.restarts if restart < step),
    )


def _overlaid_metrics(logs: list[Log]) -> dict[str, Series]:
    if len(logs) == 1:
        return dict(logs[0].metrics)
    layers: dict[str, list[tuple[float, Series]]] = {}
    for log in logs:
        for name, series in log.metrics.items():
            layers.setdefault(name, []).append((_precision(log, series), series))
    return {
        name: _overlaid(series for _, series in sorted(ranked, key=lambda layer: -layer[0]))
        for name, ranked in layers.items()
    }


def _precision(log: Log, series: Series) -> int:
    """A console that prints whole doubles beats TensorBoard's float32."""
    in_full = log.format.precision_in_full
    if in_full and any(len(repr(value)) > 14 for value in series.values[-4:].tolist()):
        return in_full
    return log.format.precision


def _overlaid(layers: Iterable[Series]) -> Series:
    """Each layer adds the steps that those before it lack."""
    base = EMPTY
    for layer in layers:
        if not len(base):
            base = layer
        if layer is base or np.array_equal(layer.steps, base.steps):
            continue
        before = layer.before(base.first_step)
        after = layer[layer.steps.searchsorted(base.last_step, "right") :]
        inside = layer[len(before) : len(layer) - len(after)]
        pieces = [before, base, after]
        if len(inside) and not np.array_equal(
            inside.steps, base.between(inside.first_step, inside.last_step).steps
        ):
            pieces.append(inside[base.steps[base.steps.searchsorted(inside.steps)] != inside.steps])
        if sum(map(len, pieces)) > len(base):
            steps = np.concatenate([piece.steps for piece in pieces])
            base = Series(steps, np.concatenate([piece.values for piece in pieces]))
            base = base[steps.argsort(kind="stable")] if len(pieces) > 3 else base
    return base


def _clock(logs: list[Log]) -> Series:
    """Times of day where any source has them, or else the time that a bar or a row says has elapsed."""
    clocks = [clock for log in logs if len(clock := log.rows.finite())]
    absolute = [clock for clock in clocks if clock.values[0] > EARLIEST_TIMESTAMP]
    return _overlaid(absolute) if absolute else max(clocks, key=len, default=EMPTY)
