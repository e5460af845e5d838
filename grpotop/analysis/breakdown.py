"""Which reward components drive the total."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import permutations

import numpy as np

from grpotop.analysis.trend import change, tame
from grpotop.interpret.trainer import run_setting
from grpotop.model.run import Run
from grpotop.model.series import Floats, Ints, Series
from grpotop.model.terms import Role
from grpotop.trainers.record import Knob

_MAX_FITTED_ROWS = 1000
_MAX_FITTED_COMPONENTS = 64
_MAX_PERMUTED_COMPONENTS = 4
# How far a logged total may be from its parts, relative to their size: float32, or four digits.
_TOLERANCE, _ROUNDED_TOLERANCE = 1e-4, 2e-3


@dataclass(frozen=True)
class Component:
    name: str
    metric: str
    series: Series
    change: float | None
    weight: float | None
    share: float | None
    """Of the total's change."""
    dead: bool


@dataclass(frozen=True)
class Breakdown:
    parts: tuple[Component, ...]
    """The largest contribution first."""
    remarks: tuple[str, ...]
    """Where the weights come from, or why there are no shares, in ever fewer words."""


@dataclass(frozen=True)
class Weights:
    by_name: dict[str, float | None]
    """None where the data cannot tell, as for a component that is always 0."""
    origin: str
    add_up: bool = True
    """False where a function scores only some samples, so that its mean is not its part of the total."""


def breakdown(run: Run, first_step: int, last_step: int) -> Breakdown:
    """Compares the first tenth of the rows between two steps with the last tenth."""
    total = run.series(Role.REWARD).between(first_step, last_step).finite()
    weights, moved = reward_weights(run), change(total)
    parts = []
    for name, metric in run.roles.components.items():
        series = run.metrics[metric].between(first_step, last_step)
        own = change(series)
        weight = weights.by_name[name] if weights else None
        share = None
        if weights and weights.add_up and moved and moved.significant:
            on_total_rows = change(Series(total.steps, _values_at(series, total.steps)))
            contribution = on_total_rows.amount if on_total_rows else 0.0
            if weight is not None or not contribution:
                share = (weight or 0.0) * contribution / moved.amount
        dead = not run.metrics[metric].values.any()
        parts.append(Component(name, metric, series, own.amount if own else None, weight, share, dead))
    parts.sort(
        key=lambda part: (part.dead, -(part.share or 0), -abs((part.change or 0) * (part.weight or 1)))
    )
    if not weights or not weights.add_up:
        remarks = "No shares: the components do not add up to the total", "No shares: parts do not add up"
        return Breakdown(tuple(parts), remarks)
    if moved and moved.significant:
        remark, brief = "Shares of the total's change, first tenth to last", "Shares of the total's change"
    else:
        remark, brief = "No shares: the total has not moved beyond its noise", "No shares: within noise"
    return Breakdown(tuple(parts), (f"{remark}. Weights {weights.origin}", remark, brief))


def reward_weights(run: Run) -> Weights | None:
    """Weights that reproduce the total: from the settings, all 1, or by least squares."""
    total, names = run.series(Role.REWARD).finite(), list(run.roles.components)
    if not len(total) or not 0 < len(names) <= _MAX_FITTED_COMPONENTS:
        return None
    total = total[:: len(total) // _MAX_FITTED_ROWS + 1]
    columns = [_values_at(run.metrics[metric], total.steps) for metric in run.roles.components.values()]
    parts, target = np.column_stack(columns), tame(total.values)

    def reproduces(weights: Floats) -> bool:
        size = np.abs(parts) @ np.abs(weights)
        allowed = (_ROUNDED_TOLERANCE if run.rounded else _TOLERANCE) * (size + size.mean())
        return bool((np.abs(parts @ weights - target) <= allowed).all())

    given = run_setting(run, Knob.REWARD_WEIGHTS)
    given = given if isinstance(given, tuple) and len(given) == len(names) else None
    alive = parts.any(axis=0)
    if reproduces(np.ones(len(names))):
        found, origin = np.where(alive, 1.0, np.nan), "all 1: a plain sum"
    elif given and (order := next(filter(reproduces, _orders(given)), None)) is not None:
        found, origin = np.where(alive & parts.std(axis=0).astype(bool), order, np.nan), "from the settings"
    elif len(total) > len(names) + 2 and reproduces(fitted := _least_squares(parts, target)):
        found, origin = np.where(_well_determined(parts, target, fitted), fitted, np.nan), "by least squares"
    else:
        return _weights_from_settings(run, given, total) if given else None
    if given and (placed := _placed(given, found)) is not None:
        found, origin = placed, "from the settings"
    elif given and np.isclose(found[:, None], given, rtol=0.01).any():
        # Those that differ may score a fixed share of the samples.
        return _weights_from_settings(run, given, total)
    known = [None if np.isnan(weight) else float(weight) for weight in found]
    return Weights(dict(zip(names, known, strict=True)), origin)


def _values_at(series: Series, steps: Ints) -> Floats:
    """A function that applied to no sample adds nothing to the total, so a gap counts as 0."""
    values = series.values_at(steps, 0.0)
    return tame(np.where(np.isfinite(values), values, 0.0))


def _orders(weights: tuple[float, ...]) -> Iterator[Floats]:
    """The settings list weights in the order of the reward functions, which logs do not keep."""
    orders = permutations(weights) if len(weights) <= _MAX_PERMUTED_COMPONENTS else [weights]
    return (np.array(order, np.float64) for order in orders)


def _weights_from_settings(run: Run, given: tuple[float, ...], total: Series) -> Weights | None:
    all_series = [run.metrics[metric] for metric in run.roles.components.values()]
    unknown = np.concatenate([series.steps[~np.isfinite(series.values)] for series in all_series])
    total = total[~np.isin(total.steps, unknown)]
    parts = np.column_stack([_values_at(series, total.steps) for series in all_series])
    order = _possible_order(given, parts, tame(total.values)) if len(total) else None
    if order is None:
        return None
    known = [None if np.isnan(weight) else float(weight) for weight in order]
    return Weights(dict(zip(run.roles.components, known, strict=True)), "from the settings", add_up=False)


def _possible_order(weights: tuple[float, ...], parts: Floats, target: Floats) -> Floats | None:
    """A function that skips samples adds only some of its weighted mean, which rules out most orders.

    Of the rest, those that reproduce far fewer rows than another go. NaN where those that stay disagree.
    """
    if len(weights) > _MAX_PERMUTED_COMPONENTS:
        return np.array(weights) if len(set(weights)) == 1 else None
    orders = np.array(list(_orders(weights)))
    terms, slack = orders[:, None, :] * parts, _ROUNDED_TOLERANCE * np.abs(target).max()
    lowest, highest = np.minimum(terms, 0).sum(axis=2), np.maximum(terms, 0).sum(axis=2)
    is_possible = ((target >= lowest - slack) & (target <= highest + slack)).all(axis=1)
    exact_rows = (np.abs(terms.sum(axis=2) - target) <= slack)[:, target != 0].sum(axis=1)
    best = orders[is_possible & (exact_rows >= exact_rows[is_possible].max(initial=0) / 2 - 5)]
    return np.where((best == best[0]).all(axis=0), best[0], np.nan) if len(best) else None


def _least_squares(parts: Floats, target: Floats) -> Floats:
    return np.asarray(np.linalg.lstsq(parts, target, rcond=None)[0], np.float64)


def _well_determined(parts: Floats, target: Floats, weights: Floats) -> list[bool]:
    """A weight is known only through what its component does that the others do not."""
    error = max(float(np.std(parts @ weights - target)), 1e-9 * float(np.abs(target).max()))
    known = []
    for index, own in enumerate(parts.T):
        others = np.delete(parts, index, axis=1)
        distinct = np.linalg.norm(own - others @ _least_squares(others, own))
        precise = error < 0.05 * distinct * max(abs(weights[index]), 1e-4)
        known.append(bool(precise and distinct > 1e-6 * np.linalg.norm(own)))
    return known


def _placed(given: tuple[float, ...], found: Floats) -> Floats | None:
    """The settings' weights in the order of the `found` ones, if they are the same numbers."""
    left, placed = list(given), found.copy()
    for index in np.flatnonzero(~np.isnan(found)):
        placed[index] = min(left, key=lambda weight: abs(weight - found[index]))
        if not np.isclose(placed[index], found[index], rtol=0.01, atol=1e-6):
            return None
        left.remove(placed[index])
    if len(set(left)) == 1:
        placed[np.isnan(found)] = left[0]
    return placed
