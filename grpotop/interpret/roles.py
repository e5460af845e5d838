"""Decides which of a run's metrics plays each role."""

from collections.abc import Mapping
from functools import lru_cache

from grpotop.interpret.role_guesses import is_statistic, with_guesses
from grpotop.interpret.spellings import Match, Spellings, spellings_of
from grpotop.interpret.trainer import detect_trainer, records_of
from grpotop.interpret.vocabulary import EVAL_PREFIX, is_evaluation
from grpotop.model.run import Roles
from grpotop.model.series import Series
from grpotop.model.terms import Role
from grpotop.trainers.record import Names, Trainer, matches_any
from grpotop.trainers.unknown import UNKNOWN_TRAINER

CustomRoles = tuple[tuple[str, str], ...]
"""The user's own roles: pairs of a role's name in lower case, or `component`, and a pattern for a metric."""

# Names that fit a component's pattern, but are spreads, totals, or the scores of preference trainers.
_NOT_COMPONENTS = frozenset(
    {
        "std",
        "group_std",
        "min",
        "max",
        "mean",
        "sum",
        "overall",
        "chosen",
        "rejected",
        "margins",
        "accuracies",
    }
)


def assign_roles(metrics: Mapping[str, Series], custom: CustomRoles = ()) -> Roles:
    """Give roles by the user's configuration, then by the trainer's record, and last by guessing."""
    return with_guesses(_recorded_roles(tuple(metrics), custom), metrics)


@lru_cache(maxsize=256)
def _recorded_roles(metrics: Names, custom: CustomRoles) -> Roles:
    """Assign the roles that the user's configuration and the trainer's record give, with no guessing."""
    trainer = detect_trainer(metrics)
    spellings = spellings_of(metrics)
    names = _metric_by_role(trainer, spellings, custom)
    components = {**_recorded_components(trainer, spellings), **_custom_components(custom, spellings)}
    validation = _validation_sets(trainer, spellings, custom)

    first_validation = next(iter(validation.values()), None)
    if first_validation and Role.REWARD in names:
        # The dict is rebuilt to keep the roles in order, with the evaluation's reward after the reward.
        names = {Role.REWARD: names[Role.REWARD], Role.EVAL_REWARD: first_validation, **names}
    elif first_validation:
        # There is no training reward. Some runs log rewards and lengths only in evaluation rows, so the
        # `eval_` metrics fill the roles that are still empty.
        evaluated = _without_eval_prefix(metrics)
        names = {Role.REWARD: first_validation, **_metric_by_role(trainer, evaluated, ()), **names}
        components = components or _recorded_components(trainer, evaluated)

    return Roles(
        trainer=None if trainer is UNKNOWN_TRAINER else trainer.name,
        names=names,
        components=components,
        validation=validation,
        evaluations=_evaluations(metrics, trainer),
    )


def _evaluations(metrics: Names, trainer: Trainer) -> frozenset[str]:
    """Return the metrics that are named like evaluations, except those that the trainer's record excludes."""
    exceptions = tuple(name for record in trainer.lineage for name in record.not_evaluation)
    return frozenset(name for name in metrics if is_evaluation(name) and not matches_any(name, exceptions))


def _without_eval_prefix(metrics: Names) -> Spellings:
    """Index the `eval_` metrics without their prefix, so that the pattern `reward` finds `eval_reward`."""
    evaluated = (metric for metric in metrics if metric.startswith(EVAL_PREFIX))
    return Spellings({metric.removeprefix(EVAL_PREFIX): metric for metric in evaluated})


def _custom_patterns(custom: CustomRoles, key: str) -> list[str]:
    return [pattern for role_name, pattern in custom if role_name == key]


def _patterns(role: Role, trainer: Trainer, custom: CustomRoles) -> list[str]:
    """List the names and patterns that may play a role, the best first."""
    patterns = _custom_patterns(custom, role.name.lower())
    for record in records_of(trainer):
        patterns.extend(record.roles.get(role, ()))
    return patterns


def _metric_by_role(trainer: Trainer, spellings: Spellings, custom: CustomRoles) -> dict[Role, str]:
    """Find the metric for each role except `Role.EVAL_REWARD`, which comes from `_validation_sets`."""
    names: dict[Role, str] = {}
    for role in Role:
        if role is Role.EVAL_REWARD:
            continue
        for pattern in _patterns(role, trainer, custom):
            metrics = [match.metric for match in spellings.matches(pattern)]
            if metrics:
                # Ties go to the fewest slashes and then the alphabet, because W&B shuffles a log's metrics.
                names[role] = min(metrics, key=lambda metric: (metric.count("/"), metric))
                break
    return names


def _validation_sets(trainer: Trainer, spellings: Spellings, custom: CustomRoles) -> dict[str, str]:
    """Map each validation set's name to its score metric, ordered by pattern and then alphabetically.

    For example, the pattern `val/*/score` gives `{"gsm8k": "val/gsm8k/score"}`.
    """
    metric_by_set: dict[str, str] = {}
    custom_patterns = _custom_patterns(custom, Role.EVAL_REWARD.name.lower())
    for pattern in _patterns(Role.EVAL_REWARD, trainer, custom):
        for match in sorted(spellings.matches(pattern)):
            set_name = match.wildcards[0] if match.wildcards else match.metric
            if is_statistic(set_name) and pattern not in custom_patterns:
                continue  # The `*` matched a length or the like. The user's own patterns are always trusted.
            is_new = set_name not in metric_by_set and match.metric not in metric_by_set.values()
            if is_new:
                metric_by_set[set_name] = match.metric
    return metric_by_set


def _recorded_components(trainer: Trainer, spellings: Spellings) -> dict[str, str]:
    """Map each reward function's name to its metric, using the patterns in the trainer's record."""
    components: dict[str, str] = {}
    for pattern in trainer.components:
        for match in spellings.matches(pattern):
            name = _component_name(match, pattern)
            if name.rpartition("/")[2] not in _NOT_COMPONENTS and match.metric not in components.values():
                components.setdefault(name, match.metric)
    return components


def _custom_components(custom: CustomRoles, spellings: Spellings) -> dict[str, str]:
    """Map each reward function's name to its metric, using the user's `component` patterns."""
    components: dict[str, str] = {}
    for pattern in _custom_patterns(custom, "component"):
        for match in spellings.matches(pattern):
            if match.metric not in components.values():
                components[_component_name(match, pattern)] = match.metric
    return components


def _component_name(match: Match, pattern: str) -> str:
    """Name a reward function by the text that matched the last `*`, or else by the pattern's last segment."""
    if match.wildcards:
        return match.wildcards[-1]
    return pattern.rpartition("/")[2]
