"""What a run's reward is made of. Two runs' rewards can be compared only if that is the same."""

from collections.abc import Sequence

from msgspec import Struct

from grpotop.analysis.comparison.measures import reward_functions
from grpotop.analysis.comparison.settings import has_settings
from grpotop.analysis.reward_weights import reward_weights
from grpotop.interpret.trainer import run_setting
from grpotop.memo import remembered
from grpotop.model.run import Run
from grpotop.model.terms import Role, Setting
from grpotop.trainers.record import Knob


class RewardDefinition(Struct, frozen=True):
    """What a run's total reward is made of. Two totals can be compared only if this is the same."""

    functions: frozenset[str]
    weights: Setting | None
    is_evaluation: bool


def reward_definition(run: Run, all_runs: Sequence[Run]) -> RewardDefinition:
    """Describe the reward of a run that logs one. `all_runs` may show weights that its own logs lack."""
    run = _with_known_weights(run, all_runs)
    weights = run_setting(run, Knob.REWARD_WEIGHTS)
    if isinstance(weights, tuple) and set(weights) == {1}:
        # Weights that are all 1 are the default, so they equal setting none.
        weights = None
    is_evaluation = run.roles.names[Role.REWARD] in run.roles.evaluations
    return RewardDefinition(reward_functions(run), weights, is_evaluation)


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
    return {name: weight and round(weight, 2) for name, weight in weights.by_name.items()}
