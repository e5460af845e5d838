"""Decides whether two runs' values of a measure can be compared. Rewards must be made of the same parts."""

from collections.abc import Hashable, Sequence

from msgspec import Struct

from grpotop.analysis.comparison.measures import EVALUATION, metric_behind, reward_functions
from grpotop.analysis.comparison.settings import has_settings
from grpotop.analysis.reward_weights import reward_weights
from grpotop.analysis.validation import headline_sets
from grpotop.interpret.trainer import run_setting
from grpotop.memo import remembered
from grpotop.model.run import Run
from grpotop.model.terms import Role, Setting
from grpotop.trainers.record import Knob

# Fitted weights are compared to this many decimals. It is our own choice.
_WEIGHT_DECIMALS = 2
_OTHER_SETS = "it has other validation sets"


class _RewardDefinition(Struct, frozen=True):
    """What a run's total reward is made of. Two totals can be compared only if this is the same."""

    functions: frozenset[str]
    weights: Setting | None
    evaluation: str | None
    """The validation metric that stands in for the reward, in a run that logs no training reward."""


def comparability_key(
    measure: str, run: Run, shared_sets: tuple[str, ...], all_runs: Sequence[Run]
) -> Hashable:
    """Return a key that two runs must share for their values of a measure to be comparable.

    For a validation score the key is the validation sets, and for the reward it is the reward's definition.
    It is None if the run can be compared with any other, as for any other measure or a run that lacks it.
    """
    if measure == EVALUATION:
        sets = shared_sets or headline_sets([run])
        return sets or None
    metric = metric_behind(measure, run)
    if metric == run.roles.names.get(Role.REWARD):
        return _reward_definition(run, all_runs)
    return tuple(name for name, scores in run.roles.validation.items() if scores == metric) or None


def why_not_comparable(measure: str, run: Run, other: Run) -> str | None:
    """Say how a run's reward or validation score is defined differently from another's, if that shows."""
    both = (run, other)
    own_key, other_key = (comparability_key(measure, one, headline_sets(both), both) for one in both)
    if own_key is None or other_key is None or own_key == other_key:
        return None
    if isinstance(own_key, _RewardDefinition) and isinstance(other_key, _RewardDefinition):
        return _difference_between(own_key, other_key, are_settings_known=all(map(has_settings, both)))
    return _OTHER_SETS


def _difference_between(
    own: _RewardDefinition, other: _RewardDefinition, *, are_settings_known: bool
) -> str | None:
    """Say how two rewards differ. Functions that one run does not log are not taken for a difference."""
    if own.evaluation != other.evaluation:
        return _OTHER_SETS if own.evaluation and other.evaluation else "only one logs a training reward"
    if own.functions and other.functions and own.functions != other.functions:
        return "it has other reward functions"
    if own.weights != other.weights:
        return "it has other reward weights" if are_settings_known else "its reward weights may differ"
    return None


def _reward_definition(run: Run, all_runs: Sequence[Run]) -> _RewardDefinition:
    """Describe the reward of a run that logs one. `all_runs` may show weights that its own logs lack."""
    run = _with_known_weights(run, all_runs)
    weights = run_setting(run, Knob.REWARD_WEIGHTS)
    if isinstance(weights, tuple) and set(weights) == {1}:
        # Weights that are all 1 are the default, so they equal setting none.
        weights = None
    metric = run.roles.names[Role.REWARD]
    evaluation = metric if metric in run.roles.evaluations else None
    return _RewardDefinition(reward_functions(run), weights, evaluation)


def _with_known_weights(run: Run, all_runs: Sequence[Run]) -> Run:
    """Find a run whose settings list the weights that this run's values show, or else return this run.

    A run that has only a console so far has no settings, and so seems to have no weights.
    """
    if has_settings(run):
        return run
    for other in all_runs:
        lists_weights = run_setting(other, Knob.REWARD_WEIGHTS) is not None
        if lists_weights and _rounded_weights(run) and _rounded_weights(run) == _rounded_weights(other):
            return other
    return run


@remembered
def _rounded_weights(run: Run) -> dict[str, float | None]:
    weights = reward_weights(run)
    if weights is None:
        return {}
    return {
        name: None if weight is None else round(weight, _WEIGHT_DECIMALS)
        for name, weight in weights.by_name.items()
    }
