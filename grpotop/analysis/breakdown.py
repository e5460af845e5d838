"""Which reward components drive the total."""

from msgspec import Struct

from grpotop.analysis.reward_weights import Weights, component_values, reward_weights
from grpotop.analysis.trend import change
from grpotop.model.run import Run
from grpotop.model.series import Series
from grpotop.model.terms import Role


class Component(Struct, frozen=True):
    """One reward function, over the steps in view."""

    name: str
    metric: str
    series: Series
    change: float | None
    weight: float | None
    share: float | None
    """Its share of the total reward's change, or None if no share can be computed."""
    dead: bool
    """Whether it has been 0 throughout the run."""


class Breakdown(Struct, frozen=True):
    parts: tuple[Component, ...]
    """The largest contribution comes first."""
    remarks: tuple[str, ...]
    """Versions of one remark to fit different widths, the longest first. It explains the shares."""


def breakdown(run: Run, first_step: int, last_step: int) -> Breakdown:
    """Attribute the total reward's change between two steps to its components.

    A change is the mean of the last tenth of the rows between those steps, minus that of the first tenth.
    """
    total = run.series(Role.REWARD).between(first_step, last_step).finite()
    weights = reward_weights(run)
    total_change = _attributable_change(total, weights)
    parts = []
    for name, metric in run.roles.components.items():
        series = run.metrics[metric].between(first_step, last_step)
        weight = weights.by_name[name] if weights else None
        share = None
        if total_change is not None:
            share = _share(series, weight, total, total_change)
        is_dead = not run.metrics[metric].values.any()
        parts.append(Component(name, metric, series, _amount_of_change(series), weight, share, is_dead))
    parts.sort(key=_contribution_key)
    return Breakdown(tuple(parts), _remarks(weights, has_shares=total_change is not None))


def _attributable_change(total: Series, weights: Weights | None) -> float | None:
    """Return the total's change, provided that it is beyond noise and that the components add up to it."""
    if weights is None or not weights.sums_to_reward:
        return None
    total_change = change(total)
    if total_change is None or not total_change.significant:
        return None
    return total_change.amount


def _amount_of_change(series: Series) -> float | None:
    series_change = change(series)
    return series_change.amount if series_change else None


def _share(component: Series, weight: float | None, total: Series, total_change: float) -> float | None:
    """Compute a component's share of the total's change, or return None if its weight is unknown.

    The component is sampled at the total's steps, so that all the shares add up to 1.
    """
    on_rows_of_total = Series(total.steps, component_values(component, total.steps))
    own_change = _amount_of_change(on_rows_of_total)
    if not own_change:
        # A component that did not change contributed nothing, even if its weight is unknown.
        return 0.0
    if weight is None:
        return None
    return weight * own_change / total_change


def _contribution_key(part: Component) -> tuple[bool, float, float]:
    """Return a key that sorts components by share, and then by weighted change, with the dead ones last."""
    share = part.share or 0
    weighted_change = (part.change or 0) * (part.weight or 1)
    return part.dead, -share, -abs(weighted_change)


def _remarks(weights: Weights | None, *, has_shares: bool) -> tuple[str, ...]:
    """Write the versions of `Breakdown.remarks`, which say what the shares are or why there are none."""
    if weights is None or not weights.sums_to_reward:
        return "No shares: the components do not add up to the total", "No shares: parts do not add up"
    if has_shares:
        remark = "Shares of the total's change, first tenth to last"
        brief_remark = "Shares of the total's change"
    else:
        remark = "No shares: the total has not moved beyond its noise"
        brief_remark = "No shares: within noise"
    return f"{remark}. Weights {weights.source.value}", remark, brief_remark
