"""What runs are ranked, sorted and filtered by. A measure is `eval`, or the name of a role or a metric."""

from collections.abc import Mapping, Sequence

from grpotop.analysis.trend import recent_mean
from grpotop.analysis.validation import validation_score
from grpotop.interpret.vocabulary import LOSS, names_a_score, words
from grpotop.model.run import Run
from grpotop.model.sample import DERIVED_PREFIX
from grpotop.model.series import EMPTY, Series
from grpotop.model.terms import Role

REWARD = "reward"
EVALUATION = "eval"

_ROLES_BY_NAME = {role.name.lower(): role for role in Role}
_COST_ROLES = (Role.LOSS, Role.TRUNCATION, Role.STEP_TIME)


def series_of(run: Run, measure: str, sets: tuple[str, ...] = ()) -> Series:
    """Find the series that a measure names in a run, or an empty series if there is none.

    For `eval`, `sets` chooses the validation sets.
    """
    if measure == EVALUATION:
        score = validation_score(run, sets)
        return score.series if score else EMPTY
    return run.metrics.get(metric_behind(measure, run), EMPTY)


def metric_behind(measure: str, run: Run) -> str:
    """Return the name of the metric that a measure refers to in a run, or "" if there is none.

    `reward` is always the role. Any other measure is tried as a metric, a role, a reward component, and the
    last part of one training metric's name.
    """
    if measure in run.metrics and measure != REWARD:
        return measure
    if measure in _ROLES_BY_NAME:
        return run.roles.names.get(_ROLES_BY_NAME[measure], "")
    if measure in run.roles.components:
        return run.roles.components[measure]
    names = [name for name in run.metrics if name.endswith(f"/{measure}")]
    training_names = [name for name in names if name not in run.roles.evaluations]
    return training_names[0] if len(training_names) == 1 else ""


def recent_value(run: Run, measure: str) -> float | None:
    """Return a run's latest validation score, or the recent mean of any other measure."""
    series = series_of(run, measure)
    if measure == EVALUATION:
        return series.latest
    return recent_mean(series)


def default_measure(runs: Sequence[Run]) -> str:
    """Choose the reward, unless the runs have only validation scores."""
    has_reward = any(Role.REWARD in run.roles.names for run in runs)
    has_validation = any(run.roles.validation for run in runs)
    if has_validation and not has_reward:
        return EVALUATION
    return REWARD


def measures_of(runs: Sequence[Run], pins: Sequence[str]) -> list[str]:
    """List the measures to offer: the default one, then `eval` and the pinned metrics if any run has them."""
    measures = [default_measure(runs)]
    if any(run.roles.validation for run in runs):
        measures.append(EVALUATION)
    for pin in pins:
        if any(pin in run.metrics for run in runs):
            measures.append(pin)
    return list(dict.fromkeys(measures))


def is_cost(measure: str, runs: Sequence[Run]) -> bool:
    """Tell whether a lower value of a measure is better."""
    if LOSS in words(measure) or _ROLES_BY_NAME.get(measure) in _COST_ROLES:
        return True
    return any(run.roles.role_of(measure) in _COST_ROLES for run in runs)


def is_score(measure: str) -> bool:
    """Tell whether a higher value of a measure is better. A standard deviation of a score does not count."""
    if measure == EVALUATION:
        return True
    return names_a_score(measure) and "std" not in words(measure)


def reward_functions(run: Run) -> frozenset[str]:
    """Return the names of the reward components that a run logs, without those derived from its samples."""
    components = run.roles.components.items()
    return frozenset(name for name, metric in components if not metric.startswith(DERIVED_PREFIX))


def equivalent_metric(metric: str, source: Run, other: Run) -> str | None:
    """Find the metric in the run `other` that measures the same thing as `metric` in the run `source`.

    Trainers name their metrics differently, so the match is by validation set, role or reward component. If
    that finds nothing, a metric with the same name is used.
    """
    validation_set = _name_of(metric, source.roles.validation)
    role = source.roles.role_of(metric)
    if validation_set:
        equivalent = other.roles.validation.get(validation_set)
    elif role:
        equivalent = other.roles.names.get(role)
    else:
        equivalent = other.roles.components.get(_name_of(metric, source.roles.components))
    if equivalent:
        return equivalent
    return metric if metric in other.metrics else None


def _name_of(metric: str, metrics_by_name: Mapping[str, str]) -> str:
    """Look up the validation set or component that maps to `metric`. Return "" if there is none."""
    for name, candidate in metrics_by_name.items():
        if candidate == metric:
            return name
    return ""
