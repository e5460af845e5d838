"""Evidence of flat groups, in whichever form a trainer logs it.

A group is flat when all its answers get the same reward. Their advantages are then 0, and they teach nothing.
"""

from enum import Enum, auto
from fnmatch import fnmatchcase

import numpy as np
from msgspec import Struct

from grpotop.analysis.health.evidence import SkippedError
from grpotop.interpret.trainer import positive_run_setting, run_setting, trainer_of
from grpotop.interpret.vocabulary import is_evaluation
from grpotop.model.run import Run
from grpotop.model.series import Ints, Mask, Series, median
from grpotop.model.terms import Role
from grpotop.trainers.record import Knob

# Every threshold in this module is our own choice.

# Rewards count as varying at a step if less than this share of its groups are flat.
_ALL_FLAT_SHARE = 0.95
# Where no reward spread is logged, a zero gradient or an unchanged mean reward is only indirect evidence. It
# is trusted only if it occurs in more than this share of the steps.
_LEAST_SHARE_WITHOUT_SPREAD = 0.2
# A flat batch is a step at which all rewards were equal. Conclusions about a KL penalty need this many.
_FEWEST_FLAT_BATCHES = 3
# A gradient is attributed to the KL penalty alone if it is at most this many times a flat batch's.
_PENALTY_GRADIENT_FACTOR = 2.5


class FlatnessBasis(Enum):
    """What the values of a `Flatness` are."""

    GROUPS = auto()
    """The share of each step's groups that were flat."""
    STEPS = auto()
    """1 at a step where every group was flat, and 0 at any other."""
    GRADIENT = auto()
    """The same as `STEPS`, but only guessed from the size of the gradient."""


class Flatness(Struct, frozen=True):
    """How flat the groups were at each step, and the metric that shows it best."""

    metric: str
    series: Series
    basis: FlatnessBasis


def flatness(run: Run) -> Flatness:
    """Measure how flat a run's groups were at each step, from the best evidence that the run logs.

    Raise `SkippedError` if the run logs no such evidence.
    """
    groups = share_of_flat_groups(run)
    if groups:
        # The logged share can miss a step at which every group was flat, so it is set to 1 wherever another
        # metric shows such a step.
        steps = groups.series.steps
        shares = groups.series.values
        for indicator in _flat_step_indicators(run).values():
            shares = np.where(indicator.values_at(steps, np.nan) == 0, 1, shares)
        return Flatness(groups.metric, Series(steps, shares), FlatnessBasis.GROUPS)
    if _penalty_hides_flat_groups(run):
        return _flatness_by_gradient(run)
    return _flat_steps(run)


def share_of_flat_groups(run: Run) -> Flatness | None:
    """Return the share of each step's groups that were flat, if the run's metrics give it."""
    names = run.roles.names
    if Role.ZERO_STD in names and _is_logged_share_reliable(run):
        return Flatness(names[Role.ZERO_STD], run.series(Role.ZERO_STD), FlatnessBasis.GROUPS)
    mixed = run.series(Role.MIXED)
    if mixed:
        return Flatness(names[Role.MIXED], Series(mixed.steps, 1 - mixed.values), FlatnessBasis.GROUPS)
    wrong = run.series(Role.ALL_WRONG)
    right = run.series(Role.ALL_RIGHT)
    if wrong and right:
        shares = wrong.values + right.values_at(wrong.steps, np.nan)
        return Flatness(names[Role.ALL_WRONG], Series(wrong.steps, shares), FlatnessBasis.GROUPS)
    return _share_from_counts(run)


def varies_within_groups(run: Run, steps: Ints) -> Mask:
    """Tell at each of `steps` whether some group is known to have had unequal rewards.

    False means either that every group was flat, or that the metrics do not show it.
    """
    unknown = np.zeros(len(steps), bool)
    if is_evaluation(run.roles.names.get(Role.REWARD, "")):
        return unknown
    groups = share_of_flat_groups(run)
    if groups:
        return groups.series.values_at(steps, np.nan) < _ALL_FLAT_SHARE
    # A share of flat groups is logged, but `share_of_flat_groups` rejected it. Unless a KL penalty was the
    # reason, the trainer computes spreads over whole batches, and those say nothing about single groups.
    if Role.ZERO_STD in run.roles.names and not _penalty_hides_flat_groups(run):
        return unknown
    spreads = list(_spreads(run).values())
    if not spreads:
        return unknown
    return spreads[0].values_at(steps, np.nan) > 0


def _is_logged_share_reliable(run: Run) -> bool:
    """Tell whether the trainer's share of flat groups really counts groups whose rewards are equal."""
    return not _spread_is_of_the_batch(run) and not _penalty_hides_flat_groups(run)


def _spread_is_of_the_batch(run: Run) -> bool:
    """Tell whether a setting makes the logged share of flat groups describe whole batches instead."""
    settings = trainer_of(run).batch_spread_settings
    return any(run.settings.get(name) == value for name, value in settings.items())


def _penalty_hides_flat_groups(run: Run) -> bool:
    """Tell whether the trainer subtracts a KL penalty from the rewards before it counts flat groups.

    The penalty differs for each answer, so no group then looks flat. The settings may show this. Otherwise it
    shows as a logged share of 0 at steps where every reward in the batch was equal.
    """
    if trainer_of(run).penalised_spread_setting in run.settings:
        return run_setting(run, Knob.KL_WEIGHT) != 0
    spread = run.series(Role.REWARD_STD)
    steps_of_flat_batches = spread.steps[spread.values == 0]
    shares_in_flat_batches = run.series(Role.ZERO_STD).values_at(steps_of_flat_batches, np.nan)
    contradictions = int(np.count_nonzero(shares_in_flat_batches == 0))
    return Role.KL in run.roles.names and contradictions >= _FEWEST_FLAT_BATCHES


def _share_from_counts(run: Run) -> Flatness | None:
    """Compute the share of flat groups for a trainer that logs one count of them for each reward value."""
    pattern = trainer_of(run).flat_group_counts
    if not pattern:
        return None
    counts = [name for name in run.metrics if fnmatchcase(name, pattern)]
    steps = run.series(Role.REWARD).steps
    groups_per_step = positive_run_setting(run, Knob.PROMPTS)
    if not counts or not len(steps) or not groups_per_step:
        return None
    flat_groups = np.nansum([run.metrics[name].values_at(steps, np.nan) for name in counts], axis=0)
    shares = np.minimum(1, flat_groups / groups_per_step)
    return Flatness(counts[0], Series(steps, shares), FlatnessBasis.GROUPS)


def _spreads(run: Run) -> dict[str, Series]:
    """Return each logged spread of the advantages or rewards by metric name, the most reliable first."""
    names = run.roles.names
    spreads = {}
    if Role.ADVANTAGE_STD in names:
        spreads[names[Role.ADVANTAGE_STD]] = run.series(Role.ADVANTAGE_STD)
    for low_role, high_role in ((Role.ADVANTAGE_MIN, Role.ADVANTAGE_MAX), (Role.REWARD_MIN, Role.REWARD_MAX)):
        low = run.series(low_role)
        high = run.series(high_role)
        if low and high:
            spreads[names[high_role]] = Series(high.steps, high.values - low.values_at(high.steps, np.nan))
    if Role.REWARD_STD in names:
        spreads[names[Role.REWARD_STD]] = run.series(Role.REWARD_STD)
    return spreads


def _flat_step_indicators(run: Run) -> dict[str, Series]:
    """Return, by metric name, the series in which a 0 means that every group of that step was flat."""
    indicators = _spreads(run)
    norms = run.series(Role.GRAD_NORM)
    if norms:
        # A gradient of 0 must have another cause at a step where rewards are known to vary.
        has_another_cause = varies_within_groups(run, norms.steps)
        usable_norms = np.where(has_another_cause, np.nan, norms.values)
        indicators[run.roles.names[Role.GRAD_NORM]] = Series(norms.steps, usable_norms)
    return indicators


def _flat_steps(run: Run) -> Flatness:
    """Find the steps at which every group was flat, in a run that logs no share of flat groups."""
    indicators = _flat_step_indicators(run)
    has_spread = bool(_spreads(run))
    reward = run.series(Role.REWARD)
    if not has_spread and len(reward) > 1:
        # If the mean reward is exactly that of the previous step, the samples probably all scored alike.
        indicators[run.roles.names[Role.REWARD]] = Series(reward.steps[1:], np.diff(reward.values))
    if not indicators:
        raise SkippedError("no reward spread was recognised")

    first_indicator = next(iter(indicators.values()))
    steps = (reward or first_indicator).steps
    is_zero_by_metric = {
        metric: indicator.values_at(steps, np.nan) == 0 for metric, indicator in indicators.items()
    }
    is_flat = np.any(list(is_zero_by_metric.values()), axis=0)
    if not has_spread and is_flat.mean() <= _LEAST_SHARE_WITHOUT_SPREAD:
        raise SkippedError("no reward spread was recognised")
    clearest_metric = max(is_zero_by_metric, key=lambda metric: is_zero_by_metric[metric].sum())
    return Flatness(clearest_metric, Series(steps, is_flat.astype(float)), FlatnessBasis.STEPS)


def _flatness_by_gradient(run: Run) -> Flatness:
    """Guess which steps were flat from their gradient norms, where a KL penalty hides flat groups.

    At a step where all rewards were equal, the KL penalty alone made the gradient. Any step whose gradient is
    not much larger than that is taken to be flat too.
    """
    norms = run.series(Role.GRAD_NORM).finite()
    is_flat_batch = run.series(Role.REWARD_STD).values_at(norms.steps, np.nan) == 0
    if np.count_nonzero(is_flat_batch) < _FEWEST_FLAT_BATCHES:
        raise SkippedError("a KL penalty in the reward hides how many groups are flat")
    penalty_alone = median(norms.values[is_flat_batch])
    is_flat = is_flat_batch | (norms.values <= _PENALTY_GRADIENT_FACTOR * penalty_alone)
    series = Series(norms.steps, is_flat.astype(float))
    return Flatness(run.roles.names[Role.GRAD_NORM], series, FlatnessBasis.GRADIENT)
