"""Evidence of flat groups, in whichever form a trainer logs it.

A group is flat when all its answers get the same reward. Their advantages are then 0, and they teach nothing.
"""

from dataclasses import dataclass
from enum import Enum, auto
from fnmatch import fnmatchcase

import numpy as np

from grpotop.analysis.health.evidence import SkippedError
from grpotop.interpret.trainer import positive_run_setting, run_setting, trainer_of
from grpotop.interpret.vocabulary import is_evaluation
from grpotop.model.run import Run
from grpotop.model.series import Ints, Mask, Series
from grpotop.model.terms import Role
from grpotop.trainers.record import Knob

# Every threshold in this module is our own choice.

# Some groups vary at a step if less than this share of them are flat.
_ALL_FLAT_SHARE = 0.95
# Where no spread is logged, indirect signs are believed only if they show in more than this share of steps.
_LEAST_SHARE_OF_INDIRECT_SIGNS = 0.2
# Nothing is concluded about a KL penalty from fewer batches than this in which all rewards were equal.
_FEWEST_FLAT_BATCHES = 3
# A gradient is put down to the KL penalty alone if it is at most this many times that of such a batch.
_PENALTY_GRADIENT_FACTOR = 2.5


class FlatnessBasis(Enum):
    """What the values of a `Flatness` are."""

    GROUPS = auto()
    """The share of each step's groups that were flat."""
    STEPS = auto()
    """1 at a step where every group was flat, and 0 at any other."""
    GRADIENT = auto()
    """The same as `STEPS`, but only guessed from the size of the gradient."""


@dataclass(frozen=True)
class Flatness:
    """How flat the groups were at each step, and the metric that shows it best."""

    metric: str
    series: Series
    basis: FlatnessBasis


def flatness(run: Run) -> Flatness:
    """Gather every sign of flat groups in a run into one series. Skip the check if there is none."""
    groups = share_of_flat_groups(run)
    if groups:
        # A logged share can miss a wholly flat step that another metric shows.
        steps = groups.series.steps
        shares = groups.series.values
        for sign in _signs_of_a_flat_step(run).values():
            shares = np.where(sign.values_at(steps, np.nan) == 0, 1, shares)
        return Flatness(groups.metric, Series(steps, shares), FlatnessBasis.GROUPS)
    if _penalty_hides_flat_groups(run):
        return _flatness_by_gradient(run)
    return _flat_steps(run)


def share_of_flat_groups(run: Run) -> Flatness | None:
    """Return the share of each step's groups that were flat, if the run's metrics give it."""
    names = run.roles.names
    if Role.ZERO_STD in names and _logged_share_is_true(run):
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
    """Tell at each of some steps whether the metrics show that some group had unequal rewards."""
    unknown = np.zeros(len(steps), bool)
    if is_evaluation(run.roles.names.get(Role.REWARD, "")):
        return unknown
    groups = share_of_flat_groups(run)
    if groups:
        return groups.series.values_at(steps, np.nan) < _ALL_FLAT_SHARE
    # A share that is logged, but was refused for no KL penalty, is of whole batches. The spreads are then
    # of whole batches too, and say nothing about groups.
    if Role.ZERO_STD in run.roles.names and not _penalty_hides_flat_groups(run):
        return unknown
    spreads = list(_spreads(run).values())
    if not spreads:
        return unknown
    return spreads[0].values_at(steps, np.nan) > 0


def _logged_share_is_true(run: Run) -> bool:
    """Tell whether the trainer's share of flat groups really counts groups whose rewards are equal."""
    return not _spread_is_of_the_batch(run) and not _penalty_hides_flat_groups(run)


def _spread_is_of_the_batch(run: Run) -> bool:
    """Tell whether a setting makes the logged share of flat groups describe whole batches instead."""
    settings = trainer_of(run).batch_spread_settings
    return any(run.settings.get(name) == value for name, value in settings.items())


def _penalty_hides_flat_groups(run: Run) -> bool:
    """Tell whether the logged share of flat groups is of rewards less a KL penalty, which are never equal.

    The settings may show it. So does a share of 0 at steps where the whole batch scored alike.
    """
    if trainer_of(run).penalised_spread_setting in run.settings:
        return run_setting(run, Knob.KL_WEIGHT) != 0
    spread = run.series(Role.REWARD_STD)
    steps_of_flat_batches = spread.steps[spread.values == 0]
    shares_in_flat_batches = run.series(Role.ZERO_STD).values_at(steps_of_flat_batches, np.nan)
    contradictions = int(np.count_nonzero(shares_in_flat_batches == 0))
    return Role.KL in run.roles.names and contradictions >= _FEWEST_FLAT_BATCHES


def _share_from_counts(run: Run) -> Flatness | None:
    """Add up the metrics that count the flat groups at each reward, for a trainer that logs such counts."""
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
    """Return each spread of the advantages or the rewards, by metric. The most telling comes first."""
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


def _signs_of_a_flat_step(run: Run) -> dict[str, Series]:
    """Return the series, by metric, that are 0 only at a step where every group was flat."""
    signs = _spreads(run)
    norms = run.series(Role.GRAD_NORM)
    if norms:
        # A gradient of 0 is no sign of flat groups at a step where their rewards are known to vary.
        has_another_cause = varies_within_groups(run, norms.steps)
        telling_norms = np.where(has_another_cause, np.nan, norms.values)
        signs[run.roles.names[Role.GRAD_NORM]] = Series(norms.steps, telling_norms)
    return signs


def _flat_steps(run: Run) -> Flatness:
    """Find the wholly flat steps of a run that does not log a share of flat groups."""
    signs = _signs_of_a_flat_step(run)
    has_spread = bool(_spreads(run))
    reward = run.series(Role.REWARD)
    if not has_spread and len(reward) > 1:
        # A mean that does not move at all is that of samples that all score alike.
        signs[run.roles.names[Role.REWARD]] = Series(reward.steps[1:], np.diff(reward.values))
    if not signs:
        raise SkippedError("no reward spread is logged")

    first_sign = next(iter(signs.values()))
    steps = (reward or first_sign).steps
    zeros = {metric: sign.values_at(steps, np.nan) == 0 for metric, sign in signs.items()}
    is_flat = np.any(list(zeros.values()), axis=0)
    if not has_spread and is_flat.mean() <= _LEAST_SHARE_OF_INDIRECT_SIGNS:
        raise SkippedError("no reward spread is logged")
    clearest_metric = max(zeros, key=lambda metric: zeros[metric].sum())
    return Flatness(clearest_metric, Series(steps, is_flat.astype(float)), FlatnessBasis.STEPS)


def _flatness_by_gradient(run: Run) -> Flatness:
    """Take a step for flat if its gradient is no larger than at the steps where all rewards were equal.

    At those steps the KL penalty alone made the gradient, so they show how large that part of it is.
    """
    norms = run.series(Role.GRAD_NORM).finite()
    is_flat_batch = run.series(Role.REWARD_STD).values_at(norms.steps, np.nan) == 0
    if np.count_nonzero(is_flat_batch) < _FEWEST_FLAT_BATCHES:
        raise SkippedError("a KL penalty in the reward hides how many groups are flat")
    penalty_alone = float(np.median(norms.values[is_flat_batch]))
    is_flat = is_flat_batch | (norms.values <= _PENALTY_GRADIENT_FACTOR * penalty_alone)
    series = Series(norms.steps, is_flat.astype(float))
    return Flatness(run.roles.names[Role.GRAD_NORM], series, FlatnessBasis.GRADIENT)
